from typing import Any

import numpy as np

import sycl_algos as sa

from .data import OFFSETS, ROWS, WIDTHS, Comparisons, check, hard_keys, order_of


@check("top_k rows", *WIDTHS)
def top_k_rows(queue: Any, dtype: str) -> Comparisons:
    for rows, length, k in [
        (9, 5, 2),
        (9, 30, 7),
        (5, 900, 300),
        (3, 200, 200),
        (40, 17_000, 70),
        (1, 700_000, 2500),
        (2, 40_000, 9000),
        (1, 150_000, 70_000),
        (17, 70_000, 2500),
    ]:
        keys = hard_keys(dtype, rows * length).reshape(rows, length)
        best = order_of(keys, descending=True)[:, :k]
        result = sa.top_k(keys, k, sorted="index", sycl_queue=queue)
        best.sort()
        yield from zip(result, (np.take_along_axis(keys, best, 1), best), strict=True)


@check("top_k columns", *WIDTHS)
def top_k_columns(queue: Any, dtype: str) -> Comparisons:
    keys = hard_keys(dtype, 3000 * 11).reshape(3000, 11)
    yield sa.top_k(keys, 5, axis=0, sycl_queue=queue).indices, order_of(keys.T, True)[:, :5].T


@check("top_k segments", *WIDTHS)
def top_k_segments(queue: Any, dtype: str) -> Comparisons:
    keys = hard_keys(dtype)
    for k in (10, 1200):
        best = np.full((len(ROWS), k), -1, np.int32)
        for row, (begin, end) in enumerate(ROWS):
            best[row, : end - begin] = order_of(keys[begin:end])[:k]
        options: dict[str, Any] = {"mode": "smallest", "index_dtype": "int32", "sycl_queue": queue}
        yield sa.top_k(keys, k, offsets=OFFSETS, **options).indices, best
