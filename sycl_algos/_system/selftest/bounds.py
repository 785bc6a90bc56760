from typing import Any

import numpy as np

import sycl_algos as sa

from .data import Comparisons, check


@check("bounds", "int32", "int64")
def bounds(queue: Any, dtype: str) -> Comparisons:
    for bags in (100, 100_000):
        indices = np.random.default_rng(0).integers(-2, 1002, 3 * bags).astype(dtype)
        rows, offsets = np.array([1000, 900]), np.arange(0, 3 * bags + 1, 3, dtype=dtype)
        bad = (indices < -1) | (indices >= np.repeat(rows, len(indices) // 2))
        offsets[7] = 1
        right = np.where(bad, 0, indices), np.maximum.accumulate(offsets)
        report = sa.bounds_check_indices(rows, indices, offsets, "ignore", sycl_queue=queue)
        yield from zip((indices, offsets), right, strict=True)
        yield np.array([report.bad_indices, report.bad_offsets]), [bad.sum(), 1]
