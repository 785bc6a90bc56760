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


@check("probabilities", "float32", "float16", "float64", needs_fp64=True)
def probabilities(queue: Any, dtype: str) -> Comparisons:
    """All but four tokens are masked or penalised, and those four end up equal."""
    logits = np.full((2, 1000), 2, dtype)
    logits[:, [5, 700]] = 4, 3
    allowed = np.zeros((2, 32), "i4")
    allowed[:, [0, 21]] = 0b1110_0011, 1 << 28
    options: Any = {
        "allowed": allowed,
        "bias": (np.array([[0, 0, -1]] * 2), np.array([[-4, -5, 9]] * 2, "f4")),
        "prompt": np.array([[5, 5]] * 2),
        "generated": np.array([[700, 6, 700, 1000]] * 2),
    }
    options |= {"repetition_penalty": 2, "presence_penalty": 1.5, "frequency_penalty": -1}
    chances = sa.probabilities(logits, top_k=4, **options, sycl_queue=queue)
    yield chances, np.tile(np.isin(np.arange(1000), [1, 5, 7, 700]) / np.float32(4), (2, 1))


@check("sample with logprobs", "float32", "float16", "float64", needs_fp64=True)
def logprobs(queue: Any, dtype: str) -> Comparisons:
    """Each row's greatest logit has all of its probability, and the next is allowed."""
    logits = np.full((2, 500), -300, dtype)
    logits[:, [77, 400]] = 0, -100
    options: Any = {"generated": np.array([[77]] * 2), "presence_penalty": 1000, "seed": 1}
    drawn = sa.sample(logits, logprobs=3, **options, sycl_queue=queue)
    yield drawn.tokens, np.array([400] * 2)
    yield drawn.logprobs, np.array([-100] * 2, "f4")
    yield drawn.top_tokens, np.array([[77, 400, 0]] * 2)


@check("verify_draft", "float32", "float16", "float64", needs_fp64=True)
def verify_draft(queue: Any, dtype: str) -> Comparisons:
    """The target has two tokens, and the draft only one of them."""
    logits, chances = np.full((2, 3, 300), -np.inf, dtype), np.zeros((2, 2, 300), "f4")
    logits[..., [9, 200]], chances[..., 9] = 1, 1
    uniform = np.array([[0.1, 0.6, 0.1], [0.1, 0.1, 0.1]], "f4")
    found = sa.verify_draft(logits, np.full((2, 2), 9), chances, uniform=uniform, sycl_queue=queue)
    yield found.tokens, np.array([[9, 200, -1], [9, 9, 9]])


@check("beam_step", "float32", "float16", "float64", needs_fp64=True)
def beam_step(queue: Any, dtype: str) -> Comparisons:
    """The beams' logits are permutations of each other, and their scores interleave them."""
    rng = np.random.default_rng(0)
    for beams, tokens in [(4, 2000), (64, 6)]:
        steps = rng.permuted(np.tile(np.arange(tokens), (2, beams, 1)), axis=-1)
        scores = (rng.permutation(beams) / beams).astype("f4")
        best = np.argsort(-(steps + scores[:, None]).reshape(2, -1))[:, :10]
        yield sa.beam_step(steps.astype(dtype), scores, 10, sycl_queue=queue).indices, best
