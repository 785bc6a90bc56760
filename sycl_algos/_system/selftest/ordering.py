"""The checks of sorting, Top-K and sampling."""

from typing import Any

import numpy as np

import sycl_algos as sa

from .data import LENGTH, OFFSETS, ROWS, Comparisons, hard_keys, order_of


def sort_segments(queue: Any, dtype: str) -> Comparisons:
    keys, indices = hard_keys(dtype), np.full(LENGTH, -1)
    ordered = keys.copy()
    for begin, end in ROWS:
        indices[begin:end] = order_of(keys[begin:end])
        ordered[begin:end] = keys[begin + indices[begin:end]]
    yield sa.sort(keys, offsets=OFFSETS, sycl_queue=queue), ordered
    yield sa.argsort(keys, offsets=OFFSETS, sycl_queue=queue), indices


def sort_pairs(queue: Any, dtype: str) -> Comparisons:
    keys = hard_keys(dtype)
    order = order_of(keys, descending=True)
    for values in (hard_keys("int64"), hard_keys("int32", 3 * LENGTH).reshape(-1, 3)):
        result = sa.sort_by_key(keys, values, descending=True, sycl_queue=queue)
        yield from zip(result, (keys[order], values[order]), strict=True)


def top_k_rows(queue: Any, dtype: str) -> Comparisons:
    for rows, length, k in [
        (9, 5, 2),
        (9, 30, 7),
        (40, 5000, 70),
        (1, 700_000, 100),
        (2, 40_000, 9000),
    ]:
        keys = hard_keys(dtype, rows * length).reshape(rows, length)
        best = order_of(keys, descending=True)[:, :k]
        result = sa.top_k(keys, k, sorted="index", sycl_queue=queue)
        best.sort()
        yield from zip(result, (np.take_along_axis(keys, best, 1), best), strict=True)


def top_k_columns(queue: Any, dtype: str) -> Comparisons:
    keys = hard_keys(dtype, 3000 * 11).reshape(3000, 11)
    yield sa.top_k(keys, 5, axis=0, sycl_queue=queue).indices, order_of(keys.T, True)[:, :5].T


def top_k_segments(queue: Any, dtype: str) -> Comparisons:
    keys = hard_keys(dtype)
    for k in (10, 1200):
        best = np.full((len(ROWS), k), -1, np.int32)
        for row, (begin, end) in enumerate(ROWS):
            best[row, : end - begin] = order_of(keys[begin:end])[:k]
        options: dict[str, Any] = {"mode": "smallest", "index_dtype": "int32", "sycl_queue": queue}
        yield sa.top_k(keys, k, offsets=OFFSETS, **options).indices, best


def sample(queue: Any, dtype: str) -> Comparisons:
    """Logits that are logarithms of 1, 2 and 4 at this temperature, so the weights are known."""
    levels = np.random.default_rng(0).integers(0, 3, 9000)
    weights, ranked = 2.0**levels, np.argsort(-levels, kind="stable")
    for top_k, count in [(0, 9000), (40, 40), (5000, 5000), (0, 4000), (5000, 3500)]:
        running = np.cumsum(weights[ranked][: top_k or None])
        top_p = (running[count - 1] - 0.5) / running[-1] if count < len(running) else 1.0
        kept = np.sort(ranked[:count])
        wanted = np.array([0, count // 3, count - 1])
        uniform = (np.cumsum(weights[kept])[wanted] - 0.5) / weights[kept].sum()
        settings = {"temperature": 1 / np.log(2), "top_k": top_k, "top_p": top_p}
        logits = np.tile(levels.astype(dtype), (3, 1))
        yield sa.sample(logits, uniform=uniform, **settings, sycl_queue=queue), kept[wanted]
    short = np.array([[0, 9, 0, 9]] * 2, dtype)
    yield sa.sample(short, top_k=2, uniform=[0.4, 0.6], sycl_queue=queue), np.array([1, 3])


def beam_step(queue: Any, dtype: str) -> Comparisons:
    """The beams' logits are permutations of each other, and their scores interleave them."""
    rng = np.random.default_rng(0)
    for beams, tokens in [(4, 2000), (64, 6)]:
        steps = rng.permuted(np.tile(np.arange(tokens), (2, beams, 1)), axis=-1)
        scores = rng.permutation(beams) / beams
        best = np.argsort(-(steps + scores[:, None]).reshape(2, -1))[:, :10]
        yield sa.beam_step(steps.astype(dtype), scores, 10, sycl_queue=queue).indices, best


def sort_with_fewer_passes(queue: Any, dtype: str) -> Comparisons:
    keys = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, 2**22).astype(dtype)
    yield sa.argsort(keys, sycl_queue=queue), np.argsort(keys, kind="stable")
    rows = keys[:5000].reshape(-1, 50)
    yield sa.sort(rows, sycl_queue=queue), np.sort(rows)
