from typing import Any

import numpy as np

import sycl_algos as sa

from .data import Comparisons, check


@check("join")
def join(queue: Any) -> Comparisons:
    # Keys that lie close and far apart, each with and without repeats on the right.
    for step, kinds in [(1, 200), (1, 50), (2**40, 200), (2**40, 50)]:
        left, right = np.arange(9000) * 7 % 300 * step, np.arange(200) * 3 % kinds * step
        matches = left[:, None] == right
        yield from zip(sa.join(left, right, sycl_queue=queue), np.nonzero(matches), strict=True)
        yield sa.join(left, right, "anti", sycl_queue=queue).left, np.flatnonzero(~matches.any(1))
    pairs = sa.join((left, left), (np.array([0, 7], "u1"),) * 2, "left", sycl_queue=queue)
    yield pairs.right, np.where(left == 0, 0, -1)
    yield sa.join(left, np.array([0]), "left", sycl_queue=queue).right, np.where(left == 0, 0, -1)
