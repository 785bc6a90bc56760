from typing import Any

import numpy as np

import sycl_algos as sa

from .data import Comparisons, check


@check("softmax", "float32", "float64", needs_fp64=True)
def softmax(queue: Any, dtype: str) -> Comparisons:
    """A group's rows are equal or far below, so each share is exact."""
    index = np.arange(2560) // 8
    values = np.where(np.arange(2560) % 2, -np.inf, index * 9.0).astype(dtype)
    shares, table = np.isfinite(values).astype(dtype) / 4, np.repeat(values[:, None], 5, 1)
    yield sa.softmax(values, offsets=np.arange(0, 2561, 8), sycl_queue=queue), shares
    yield (
        sa.softmax(table, index=index, size=321, sycl_queue=queue),
        np.repeat(shares[:, None], 5, 1),
    )
    logs = np.array([0, -np.inf], dtype)
    yield sa.softmax(logs + 5, log=True, sycl_queue=queue), logs
