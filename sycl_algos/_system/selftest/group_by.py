from typing import Any

import numpy as np

import sycl_algos as sa

from .data import LENGTH, WIDTHS, Comparisons, check, hard_keys


@check("unique_all", *WIDTHS)
def unique(queue: Any, dtype: str) -> Comparisons:
    keys = hard_keys(dtype)
    _, first, inverse, counts = np.unique(keys, True, True, True)
    result = sa.unique_all(keys, sycl_queue=queue)
    yield from zip(result, (keys[first], first, inverse, counts), strict=True)


@check("group-by and runs")
def group_by(queue: Any) -> Comparisons:
    keys, values = hard_keys("float32"), np.arange(LENGTH, dtype=np.int32)
    first = np.unique(keys, return_index=True)[1]
    yield sa.groupby_reduce(keys, values, "min", sycl_queue=queue).values, values[first]
    runs = sa.run_length_encode(values // 7, sycl_queue=queue)
    yield from zip(runs, np.unique(values // 7, return_counts=True), strict=True)


@check("medians of groups")
def medians(queue: Any) -> Comparisons:
    keys, values = np.arange(LENGTH) % 3, (np.arange(LENGTH) * 7 % 100).astype(np.float32)
    right = np.array([np.median(values[keys == key]) for key in range(3)])
    for column in (keys, keys.astype(np.float32)):
        yield sa.groupby_reduce(column, values, "median", sycl_queue=queue).values, right


@check("aggregate", "float32", "int8", "int64", "float64", needs_fp64=True)
def aggregate(queue: Any, dtype: str) -> Comparisons:
    rows = np.arange(70_000)
    keys, values, where = (rows % 3, rows.astype("u1") % 2), (rows % 11 - 3).astype(dtype), rows % 5
    parts = [values[(keys[0] * 2 + keys[1] == slot) & (where != 0)] for slot in range(6)]
    right = {"count": len, "sum": np.sum, "max": np.max, "last": lambda part: part[-1]}
    sorted_too = {"any": np.any, "nunique": lambda part: len(set(part))}
    each: Any
    for each in ({"count": len}, right, right | sorted_too):
        found = sa.aggregate(keys, [(values, op) for op in each], where=where, sycl_queue=queue)
        for result, function in zip(found.values, each.values(), strict=True):
            yield result, np.array([function(part) for part in parts])
    yield sa.unique_all(keys[0] + 4, sycl_queue=queue).inverse_indices, keys[0]


@check("covariance", "float32", "float64", needs_fp64=True)
def covariance(queue: Any, dtype: str) -> Comparisons:
    keys, x = np.arange(8192) % 2, (np.arange(8192) // 2 % 2 * 4 + 1000).astype(dtype)
    yield sa.aggregate(keys, [((x, -x), "cov")], sycl_queue=queue).values[0], np.full(2, -4, dtype)
