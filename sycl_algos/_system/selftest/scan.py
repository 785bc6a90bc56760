from typing import Any

import numpy as np

import sycl_algos as sa

from .data import LENGTH, Comparisons, check


@check("scan by keys")
def by_keys(queue: Any) -> Comparisons:
    """The checks of `reduce` scan with each operator and accumulator."""
    keys, places = np.divmod(np.arange(LENGTH), 9000)
    yield sa.scan(np.ones(LENGTH, "i4"), keys=keys, sycl_queue=queue), places + 1


@check("scan rows", "float32", "int64", "float64", needs_fp64=True)
def rows(queue: Any, dtype: str) -> Comparisons:
    for shape in [(3, 9001), (1, 2**21 + 5)]:
        values = np.random.default_rng(0).integers(-3, 4, shape).astype(dtype)
        yield sa.scan(values, sycl_queue=queue), values.cumsum(1)
