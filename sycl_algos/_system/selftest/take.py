from typing import Any

import numpy as np

import sycl_algos as sa

from .data import WIDTHS, Comparisons, check, hard_keys


@check("take", *WIDTHS)
def take(queue: Any, dtype: str) -> Comparisons:
    column, indices = hard_keys(dtype, 3000), np.arange(20_000) * 7 % 1001 - 1
    for rows in (column, column.reshape(-1, 3)):
        right = np.concatenate([rows, np.ones_like(rows[:1])])[indices]
        yield sa.take(rows, indices, fill=1, sycl_queue=queue), right
    columns, indices = (column, np.arange(3000)), indices % 3000
    for found, own in zip(sa.take(columns, indices, sycl_queue=queue), columns, strict=True):
        yield found, own[indices]
