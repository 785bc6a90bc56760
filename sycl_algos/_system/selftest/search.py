from typing import Any

import numpy as np

import sycl_algos as sa

from .data import WIDTHS, Comparisons, check, hard_keys


@check("searchsorted", *WIDTHS)
def searchsorted(queue: Any, dtype: str) -> Comparisons:
    values = hard_keys(dtype, 530_000)
    keys = np.sort(values)
    yield sa.searchsorted(keys, values, sycl_queue=queue), np.searchsorted(keys, values)
    others = np.arange(-300, 300, dtype=np.float32) / 2
    right = np.searchsorted(keys, others, "right")
    yield sa.searchsorted(keys, others, side="right", sycl_queue=queue), right
