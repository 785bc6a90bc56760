from typing import Any

import numpy as np

import sycl_algos as sa

from .data import WIDTHS, Comparisons, check


@check("histogram", *WIDTHS)
def histogram(queue: Any, dtype: str) -> Comparisons:
    keys = (np.arange(90_000) * 37 % 1201 / 10).astype(dtype)
    for bins in (24, 1500):
        yield sa.histogram(keys, bins, sycl_queue=queue), np.histogram(keys, bins)[0]
    edges, weights = np.array([1, 2, 30, 30, 99.5], "f4"), np.arange(len(keys), dtype=np.int32) % 5
    right = np.histogram(keys, edges, weights=weights)[0]
    yield sa.histogram(keys, edges, weights=weights, sycl_queue=queue), right
