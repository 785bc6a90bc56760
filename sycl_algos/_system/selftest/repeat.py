from typing import Any

import numpy as np

import sycl_algos as sa

from .data import LENGTH, OFFSETS, WIDTHS, Comparisons, check, hard_keys


@check("repeat", *WIDTHS)
def repeat(queue: Any, dtype: str) -> Comparisons:
    lengths, ends = np.diff(OFFSETS), (OFFSETS[0], LENGTH - OFFSETS[-1])
    column = hard_keys(dtype, len(lengths))
    right = np.pad(np.repeat(column, lengths), ends)
    yield sa.repeat(column, OFFSETS, size=LENGTH, sycl_queue=queue), right
    yield (
        sa.repeat(None, OFFSETS - 5, sycl_queue=queue),
        np.repeat(np.arange(len(lengths)), lengths),
    )
