"""Calls that reach each kernel, with NumPy's answers.

Kernels differ by a key's width and a reduction's accumulator, not by dtype, so one dtype stands
for each. Data goes in as NumPy arrays, which a device without fp64 can sort too.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import sycl_algos as sa

from . import ordering, reducing
from .data import Comparisons, hard_keys, order_of, upload


class Check(NamedTuple):
    name: str
    comparisons: Callable[[], Comparisons]


def _device_arrays(queue: Any) -> Comparisons:
    keys = hard_keys("float32", 6000)
    table = keys.reshape(2000, 3)
    yield sa.argsort(upload(queue, table)[::-1], axis=0), order_of(table[::-1].T).T
    wild = np.array([-3, 40, 20, 90, 2**40])
    parts = np.split(keys, [40, 90])
    result = sa.sort(keys, offsets=upload(queue, wild), check=False)
    yield result, np.concatenate([part[order_of(part)] for part in parts])
    for options in ({"offsets": upload(queue, wild)}, {"nan_policy": "raise"}):
        try:
            sa.sort(keys, **options, sycl_queue=queue)
        except ValueError:
            continue
        raise AssertionError(f"bad input was accepted with {options.popitem()[0]}")


def _host_companions(queue: Any) -> Comparisons:
    values, offsets = np.arange(900, dtype=np.int32), np.arange(0, 901, 9, dtype=np.uint16)
    yield sa.segment_reduce(upload(queue, values), offsets, "max"), values[8::9]


def _times(queue: Any) -> Comparisons:
    keys = hard_keys("int64", 5000).view("datetime64[s]")
    keys[::7] = np.datetime64("NaT", "s")
    yield sa.argsort(keys, sycl_queue=queue), np.argsort(keys, kind="stable")
    right = np.array([keys[1:7].max(), keys[7:].max()])
    yield sa.segment_reduce(keys, [1, 7, 5000], "max", sycl_queue=queue), right
    right = np.array([keys[0], np.fmax.reduce(keys)])
    yield sa.segment_reduce(keys, [0, 1, 5000], "max", skipna=True, sycl_queue=queue), right


def _bounds(queue: Any, dtype: str) -> Comparisons:
    for bags in (100, 100_000):
        indices = np.random.default_rng(0).integers(-2, 1002, 3 * bags).astype(dtype)
        rows, offsets = np.array([1000, 900]), np.arange(0, 3 * bags + 1, 3, dtype=dtype)
        bad = (indices < -1) | (indices >= np.repeat(rows, len(indices) // 2))
        offsets[7] = 1
        right = np.where(bad, 0, indices), np.maximum.accumulate(offsets)
        report = sa.bounds_check_indices(rows, indices, offsets, "ignore", sycl_queue=queue)
        yield from zip((indices, offsets), right, strict=True)
        yield np.array([report.bad_indices, report.bad_offsets]), [bad.sum(), 1]


def all_checks(queue: Any) -> Iterator[Check]:
    def check(name: str, comparisons: Callable[..., Comparisons], *arguments: str) -> Check:
        title = f"{name} ({', '.join(arguments)})" if arguments else name
        return Check(title, functools.partial(comparisons, queue, *arguments))

    for dtype in ("float32", "int8", "uint16", "float64"):
        yield check("sort segments", ordering.sort_segments, dtype)
        yield check("sort pairs", ordering.sort_pairs, dtype)
        yield check("top_k rows", ordering.top_k_rows, dtype)
        yield check("top_k columns", ordering.top_k_columns, dtype)
        yield check("top_k segments", ordering.top_k_segments, dtype)
        yield check("unique_all", reducing.unique, dtype)
    doubles = ["float64"] if queue.sycl_device.has_aspect_fp64 else []
    for dtype in ("int32", "int64"):
        yield check("sort with fewer passes", ordering.sort_with_fewer_passes, dtype)
    for dtype in ("float32", "int8", "float16", "int64"):
        yield check("quantile", reducing.quantile, dtype)
    yield check("several key columns", reducing.columns)
    yield check("medians of groups", reducing.medians)
    for dtype in ("float32", "float16", *doubles):
        yield check("sample", ordering.sample, dtype)
        yield check("beam_step", ordering.beam_step, dtype)
    for dtype, op in itertools.product(["float32", "int64", *doubles], ["sum", "prod"]):
        yield check("reduce", reducing.reduce, dtype, op)
    for dtype, op in [
        ("int16", "min"),
        ("int64", "max"),
        ("float32", "argmax"),
        ("int64", "argmin"),
    ]:
        yield check("reduce", reducing.reduce, dtype, op)
    for dtype in ("float32", *doubles):
        for op in ("mean", "var", "logsumexp"):
            yield check("statistic", reducing.statistic, dtype, op)
        yield check("embedding bags", reducing.bags, dtype)
    yield check("scatter, counts and a cast through indices", reducing.scatter)
    for source in ("int64", "float16", *doubles):
        yield check("reduce after a cast", reducing.cast, source, "int8")
    yield check("group-by and runs", reducing.group_by)
    yield check("strides, device offsets and NaN", _device_arrays)
    yield check("narrow host offsets beside device values", _host_companions)
    yield check("times", _times)
    for dtype in ("int32", "int64"):
        yield check("bounds", _bounds, dtype)
