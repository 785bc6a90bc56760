from typing import Any

import numpy as np

import sycl_algos as sa

from .data import WIDTHS, Comparisons, check, hard_keys


@check("select", *WIDTHS)
def select(queue: Any, dtype: str) -> Comparisons:
    column = hard_keys(dtype, 30_000)
    mask, rows = (
        (np.arange(30_000) % 7 // 3).astype(dtype),
        hard_keys("int8", 90_000).reshape(-1, 3),
    )
    kept = np.flatnonzero(mask)
    yield sa.select(mask, sycl_queue=queue), kept
    found = sa.select(mask, (column, rows), sycl_queue=queue)
    yield from zip(found, (column[kept], rows[kept]), strict=True)
    values, count = sa.select(mask, column, size=len(kept) + 5, sycl_queue=queue)
    yield values, np.append(column[kept], np.zeros(5, dtype))
    yield count, np.int64(len(kept))
