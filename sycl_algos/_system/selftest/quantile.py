from typing import Any

import numpy as np

import sycl_algos as sa

from .data import LENGTH, Comparisons, check


@check("quantile", "float32", "int8", "float16", "int64")
def quantile(queue: Any, dtype: str) -> Comparisons:
    keys = np.random.default_rng(0).integers(0, 120, 2 * LENGTH).astype(dtype)
    offsets = np.array([0, 9, 700, 9000, len(keys)])
    for q in ([0.5], np.arange(9) / 8):
        right = [np.quantile(row, q, method="midpoint") for row in np.split(keys, offsets[1:-1])]
        result = sa.quantile(keys, q, offsets=offsets, method="midpoint", sycl_queue=queue)
        yield result, np.transpose(right).astype(result.dtype)
