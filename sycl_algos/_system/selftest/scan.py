from typing import Any

import numpy as np

import sycl_algos as sa

from .data import LENGTH, Comparisons, check


@check("scan by keys")
def by_keys(queue: Any) -> Comparisons:
    """The checks of `reduce` scan with each operator and accumulator."""
    keys, places = np.divmod(np.arange(LENGTH), 9000)
    yield sa.scan(np.ones(LENGTH, "i4"), keys=keys, sycl_queue=queue), places + 1
