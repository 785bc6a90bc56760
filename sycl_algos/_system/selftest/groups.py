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
