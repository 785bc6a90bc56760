from typing import Any

import numpy as np

import sycl_algos as sa

from .data import OFFSETS, Comparisons, check


@check("scatter, counts and a cast through indices")
def scatter(queue: Any) -> Comparisons:
    for size, count in [(9, 900), (9, 100_000), (70_000, 100_000), (700_000, 100_000)]:
        index = np.random.default_rng(0).integers(0, size, count)
        yield (
            sa.scatter_reduce(index, index, size=size, sycl_queue=queue),
            np.bincount(index, minlength=size) * np.arange(size),
        )
    counts = sa.segment_reduce(None, OFFSETS, "count", sycl_queue=queue)
    yield counts, np.diff(OFFSETS)
    options: dict[str, Any] = {"indices": [2, 2, -1], "dtype": "i4", "sycl_queue": queue}
    yield sa.segment_reduce(np.array([0, 1, 2.5], "f4"), [0, 3], **options), np.array([4], "i4")
