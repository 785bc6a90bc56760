from typing import Any

import numpy as np

import sycl_algos as sa

from .data import Comparisons, check, hard_keys


@check("several key columns")
def columns(queue: Any) -> Comparisons:
    first, second = hard_keys("int8"), hard_keys("int64")
    yield sa.lexsort((second, first), sycl_queue=queue), np.lexsort((second, first))
    many = second[:4000].reshape(40, 100)
    yield sa.lexsort(many, sycl_queue=queue), np.lexsort(many)
    for columns in ([first, first[::-1]], [first, second]):
        pairs, counts = np.unique(np.stack(columns, 1), axis=0, return_counts=True)
        keys, offsets, _ = sa.group(tuple(columns), sycl_queue=queue)
        yield from zip((keys[0], np.diff(offsets)), (pairs[:, 0].astype("i1"), counts), strict=True)


@check("groups of slots")
def slots(queue: Any) -> Comparisons:
    keys = np.arange(9000) % 4 - 1
    order = np.arange(9000).reshape(-1, 4).T[1:]
    for align in (1, 4):
        padded = np.pad(order, [(0, 0), (0, -order.shape[1] % align)], constant_values=-1).ravel()
        right = np.pad(padded, (0, 9000 + 5 * (align - 1) - len(padded)), constant_values=-1)
        yield sa.group(keys, size=5, align=align, sycl_queue=queue).order, right
