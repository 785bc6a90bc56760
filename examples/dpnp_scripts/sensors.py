"""Percentiles and outliers of a week's readings from 64 sensors. It uses dpnp alone."""

import sys

import dpnp
import numpy

length = int(sys.argv[1]) if sys.argv[1:] else 7 * 24 * 3600 // 2
made = numpy.random.default_rng(0).standard_normal((64, length), "float32")
made[:, ::97] = numpy.nan  # the readings that were lost
readings = dpnp.asarray(made)

usual = dpnp.nanmedian(readings, axis=1, keepdims=True)
gaps = dpnp.abs(readings - usual)
spread = dpnp.nanmedian(gaps, axis=1, keepdims=True)
outliers = readings[gaps > 5 * spread]
ordered = dpnp.sort(readings[~dpnp.isnan(readings)])

print("outliers:", outliers.size)
for percent in (1, 50, 99):
    print(f"percentile {percent}: {float(ordered[ordered.size * percent // 100]):.4f}")
