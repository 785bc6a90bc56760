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
