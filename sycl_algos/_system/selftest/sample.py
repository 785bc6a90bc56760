from typing import Any

import numpy as np

import sycl_algos as sa

from .data import Comparisons, check


@check("sample", "float32", "float16", "float64", needs_fp64=True)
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
        tokens = sa.sample(logits, uniform=uniform.tolist(), **settings, sycl_queue=queue)
        yield tokens, kept[wanted]
    short = np.array([[0, 9, 0, 9]] * 2, dtype)
    yield sa.sample(short, top_k=2, uniform=[0.4, 0.6], sycl_queue=queue), np.array([1, 3])


@check("beam_step", "float32", "float16", "float64", needs_fp64=True)
def beam_step(queue: Any, dtype: str) -> Comparisons:
    """The beams' logits are permutations of each other, and their scores interleave them."""
    rng = np.random.default_rng(0)
    for beams, tokens in [(4, 2000), (64, 6)]:
        steps = rng.permuted(np.tile(np.arange(tokens), (2, beams, 1)), axis=-1)
        scores = (rng.permutation(beams) / beams).astype("f4")
        best = np.argsort(-(steps + scores[:, None]).reshape(2, -1))[:, :10]
        yield sa.beam_step(steps.astype(dtype), scores, 10, sycl_queue=queue).indices, best
