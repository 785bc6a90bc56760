"""The calls that the tuner times: each primitive with tunable numbers, at its usual shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import sycl_algos as sa

from .. import _dpctl
from .._ops.staging import placed_like

VOCABULARY = 2**17


def workloads(queue: Any, size: int) -> dict[str, Callable[[], Any]]:
    """The large ones have `size` elements, a power of two from VOCABULARY on."""
    rng = np.random.default_rng(0)
    up = partial(placed_like, _dpctl.usm_ndarray((1,), "u1", buffer_ctor_kwargs={"queue": queue}))
    host = rng.standard_normal(size, np.float32)
    reals, words = up(host), up(rng.integers(0, 2**32, size, "u4"))
    few, many = (up(rng.integers(0, count, size, "i4")) for count in (100, 10_000))
    ends = np.minimum(np.cumsum(1 / (1 - rng.random(size // 16))).astype("i8"), size)
    ragged = {"offsets": up(np.unique([0, *ends])), "check": False}
    small, bags = reals[: size // 32], up(np.arange(0, size + 1, 16))

    def rows(length: int) -> Any:
        return _dpctl.usm_ndarray((size // length, length), "f4", buffer=reals.usm_data)

    logits, table = rows(VOCABULARY), rows(64)
    lookups = up(rng.integers(0, len(table), size // 16)), bags[: size // 256 + 1]
    some_rows, gradients = up(np.arange(2048)), table[: size // 256]
    reads = up(rng.zipf(1.2, size // 16) % 2048), lookups[1]

    def update() -> Any:
        copy = sa.take(table, some_rows, check=False)
        sa.embedding_bag_update(copy, gradients, *reads, lr=0.5, check=False)
        return copy

    return {
        "sort": partial(sa.sort, words),
        "sort, small": partial(sa.sort, small),
        "argsort": partial(sa.argsort, reals[: size // 2]),
        "sort, short rows": partial(sa.sort, rows(64)),
        "sort, long rows": partial(sa.sort, rows(4096)),
        "sort, ragged": partial(sa.sort, reals, **ragged),
        "top_k, one row": partial(sa.top_k, reals, 100),
        "top_k, large k": partial(sa.top_k, logits[:4], 2048, sorted="index"),
        "top_k, logits": partial(sa.top_k, logits, 50),
        "top_k, long rows": partial(sa.top_k, rows(16384), 512),
        "top_k, few rows": partial(sa.top_k, rows(16384)[:8], 64),
        "top_k, short rows": partial(sa.top_k, rows(256), 8),
        "top_k, tiny rows": partial(sa.top_k, rows(32), 4),
        "sample, top_p": partial(sa.sample, logits, top_p=0.9, seed=0),
        "sample, top_p, one row": partial(sa.sample, logits[:1], top_p=0.9, seed=0),
        "sample, top_k": partial(sa.sample, logits, top_k=50, top_p=0.9, seed=0),
        "beam_step": partial(sa.beam_step, logits[:4], 0, 8),
        "median": partial(sa.quantile, reals, 0.5),
        "median, long rows": partial(sa.quantile, rows(16384), 0.5),
        "median, short rows": partial(sa.quantile, rows(256), 0.5),
        "histogram": partial(sa.histogram, reals, 256, range=(-4, 4)),
        "group-by, few keys": partial(sa.groupby_reduce, few, reals),
        "group-by, many keys": partial(sa.groupby_reduce, many, reals),
        "lexsort": partial(sa.lexsort, (few[: size // 2], many[: size // 2])),
        "searchsorted": partial(sa.searchsorted, up(np.sort(host)), reals[: size // 8]),
        "take": partial(sa.take, reals, many, check=False),
        "embedding_bag": partial(sa.embedding_bag, table, *lookups),
        "embedding_bag_update": update,
        "scan": partial(sa.scan, reals),
        "bounds check": lambda: sa.bounds_check_indices([10_000], many, bags, "ignore").count,
    }
