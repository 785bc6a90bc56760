"""NumPy's functions that the primitives can serve, for dpnp, NumPy and CuPy arrays.

They have NumPy's signatures, defaults, dtypes and errors. What they do not serve is a
NotImplementedError that names it.
"""

from ._histograms import bincount, histogram
from ._quantiles import median, nanmedian, nanpercentile, nanquantile, percentile, quantile
from ._scans import cumprod, cumsum
from ._searching import digitize, searchsorted
from ._selecting import compress, extract, flatnonzero, nonzero, repeat
from ._sets import isin, unique, unique_all, unique_counts, unique_inverse, unique_values
from ._sorting import argpartition, argsort, lexsort, partition, sort

__all__ = [
    "argpartition",
    "argsort",
    "bincount",
    "compress",
    "cumprod",
    "cumsum",
    "digitize",
    "extract",
    "flatnonzero",
    "histogram",
    "isin",
    "lexsort",
    "median",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "nonzero",
    "partition",
    "percentile",
    "quantile",
    "repeat",
    "searchsorted",
    "sort",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]
