"""Whole steps of an engine's sampler, on tensors. On a GPU they are replayed graphs."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..arrays import Array
from ..data import generator, normal
from ..harness import Bench, Case, Contender, expect
from ..results import OURS
from .sample import Settings, checker

TOKENS, DRAFT = 128256, 4
FILTERS = Settings(top_k=50, top_p=0.9)
PENALTIES = {"repetition_penalty": 1.2, "presence_penalty": 0.3, "frequency_penalty": 0.2}


def _timed(bench: Bench) -> Callable[..., Contender]:
    return bench.replayed if bench.on_cuda else bench.by_torch


def _queue(bench: Bench, function: str, *arguments: Any) -> Any:
    """Calls FlashInfer, and gives the last argument."""
    bench.on_stream(bench.flashinfer, function, *arguments)
    return arguments[-1]


def nucleus(bench: Bench, rows: int) -> Iterator[Contender]:
    host = normal(rows, TOKENS)
    logits, check = bench.tensor(host), checker(host, Settings(top_p=0.9))
    uniform = bench.tensor(generator().random(rows, np.float32))
    sample = bench.for_tensors.sample
    yield bench.replayed(OURS, lambda: sample(logits, top_p=0.9, uniform=uniform), check)
    if bench.flashinfer:
        outputs = [bench.tensor(np.zeros(rows, "i4")) for _ in range(2)]
        given = logits, rows, TOKENS, 900, logits.clone(), *outputs
        yield bench.replayed("FlashInfer", lambda: _queue(bench, "queue_top_p", *given), check)


def _filtered(torch: Any, logits: Any, settings: Settings) -> Any:
    """With a sort, as engines do where each row may have its own settings."""
    if not settings.top_k:
        return logits
    ranked, order = logits.sort(-1)
    ranked.masked_fill_(ranked < ranked[..., -settings.top_k, None], -torch.inf)
    ranked.masked_fill_(ranked.softmax(-1).cumsum(-1) <= 1 - settings.top_p, -torch.inf)
    return ranked.scatter(-1, order, ranked)


def _race(chances: Any) -> Any:
    return (chances / chances.new_empty(chances.shape).exponential_()).argmax(-1)


def _penalised(torch: Any, logits: Any, given: dict[str, Any]) -> Any:
    def counts(tokens: Any) -> Any:
        return torch.zeros_like(logits).scatter_add_(1, tokens, logits.new_ones(tokens.shape))

    bits = given["allowed"][..., None] >> torch.arange(32, dtype=torch.int32).to(logits.device)
    logits = logits.masked_fill(bits.flatten(1) & 1 == 0, -torch.inf).scatter_add_(
        1, *given["bias"]
    )
    repeats, penalty = counts(given["generated"]), PENALTIES["repetition_penalty"]
    factors = torch.where((repeats > 0) | (counts(given["prompt"]) > 0), penalty, 1.0)
    logits *= torch.where(logits > 0, 1 / factors, factors)
    logits -= PENALTIES["frequency_penalty"] * repeats
    logits -= PENALTIES["presence_penalty"] * (repeats > 0)
    return logits


def whole_step(bench: Bench, rows: int) -> Iterator[Contender]:
    """Half of the tokens are allowed, and 32 have a bias."""
    torch, rng, host = bench.torch, generator(), normal(rows := bench.scaled(rows), TOKENS)
    logits, seeds = bench.tensor(host), bench.tensor(np.arange(rows))
    biased = np.array([rng.choice(TOKENS, 32, replace=False) for _ in range(rows)])
    given = {
        "allowed": bench.tensor(rng.integers(-(2**31), 2**31, (rows, TOKENS // 32), "i4")),
        "bias": (bench.tensor(biased), bench.tensor(normal(rows, 32))),
        "prompt": bench.tensor(rng.integers(0, TOKENS, (rows, 2048))),
        "generated": bench.tensor(rng.integers(0, TOKENS, (rows, 512))),
    }
    is_kept = checker(_penalised(torch, logits, given).cpu().numpy(), FILTERS)
    whole = logits.log_softmax(-1).cpu().numpy()

    def check(tokens: Array, of_drawn: Array, top: Array, of_top: Array) -> None:
        is_kept(tokens)
        expect(np.allclose(of_drawn, whole[range(rows), tokens], 0, 1e-4), "a log-probability")
        expect(np.allclose(of_top, -np.sort(-whole)[:, :5], 0, 1e-4), "the greatest ones")

    def theirs() -> Any:
        raw = logits.log_softmax(-1)
        tokens = _race(_filtered(torch, _penalised(torch, logits, given), FILTERS).softmax(-1))
        of_top, top = raw.topk(5)
        return tokens, raw.gather(1, tokens[:, None])[:, 0], top, of_top

    uniform, timed = bench.tensor(rng.random(rows, np.float32)), _timed(bench)
    plain = functools.partial(
        bench.for_tensors.sample, logits, uniform=uniform, **FILTERS._asdict()
    )
    yield timed(
        OURS, lambda: plain(**given, **PENALTIES, seed=seeds, step=seeds, logprobs=5), check
    )
    yield timed("ours, top_k and top_p alone", plain, checker(host, FILTERS))
    if bench.on_cpu:
        yield timed("PyTorch", theirs, check)


def verifying(bench: Bench, settings: Settings) -> Iterator[Contender]:
    """The draft's logits are the target's, with noise."""
    torch, rng, rows = bench.torch, generator(), bench.scaled(64)
    host = 3 * rng.standard_normal((rows, DRAFT + 1, TOKENS), np.float32)
    logits, uniform = bench.tensor(host), bench.tensor(rng.random(host.shape[:2], np.float32))
    noise = bench.tensor(rng.standard_normal((rows, DRAFT, TOKENS), np.float32))
    chances = _filtered(torch, logits[:, :-1] + 0.3 * noise, settings).softmax(-1)
    draft, is_kept = _race(chances), checker(host[:, 0], settings)
    drafted, places = draft.cpu().numpy(), bench.tensor(np.arange(DRAFT + 1))

    def check(tokens: Array, accepted: Any = None) -> None:
        is_kept(tokens[:, 0])
        goes_on = tokens[:, 1:] >= 0
        expect((tokens[:, :-1] == drafted)[goes_on].all(), "a token is not the draft's")
        expect(rows < 64 or 0.3 < goes_on.mean() < 0.95, "the share that is accepted")

    def theirs() -> Any:
        target, each = _filtered(torch, logits, settings).softmax(-1), torch.arange(rows)
        p, q = (one.gather(2, draft[..., None])[..., 0] for one in (target, chances))
        accepted = (uniform[:, :-1] * q < p).cumprod(1).sum(1, keepdim=True)
        left = chances[each, accepted[:, 0].clamp(max=DRAFT - 1)] * (accepted < DRAFT)
        last = _race((target[each, accepted[:, 0]] - left).clamp_(min=0))
        tokens = torch.nn.functional.pad(draft, (0, 1)).where(places < accepted, -1)
        return tokens.scatter_(1, accepted, last[:, None])

    options, verify = settings._asdict() | {"uniform": uniform}, bench.for_tensors.verify_draft
    yield _timed(bench)(OURS, lambda: verify(logits, draft, chances, **options), check)
    if bench.on_cpu:
        yield bench.by_torch("PyTorch", theirs, check)
    if bench.flashinfer:
        sizes = rows, DRAFT, TOKENS, settings.top_k, round(1000 * settings.top_p)
        room = [logits.new_zeros(size) for size in (2 * host.size, 1 << 18, host.size, 2 * rows)]
        tokens = bench.tensor(np.zeros(host.shape[:2], "i4"))
        given = logits, draft.int(), chances, *sizes, *room, tokens
        yield bench.replayed("FlashInfer", lambda: _queue(bench, "queue_verify", *given), check)


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.torch:
        return
    for rows in [1, 16, 64] * bench.on_cuda:
        yield Case(f"{rows} x {TOKENS}, top_p=0.9", functools.partial(nucleus, bench, rows))
    for rows in [1, 64, 256] if bench.on_cuda else [64]:
        yield Case(f"{rows} x {TOKENS}, every feature", functools.partial(whole_step, bench, rows))
    for name, settings in ("no filter", Settings()), ("top_k=50, top_p=0.9", FILTERS):
        case = functools.partial(verifying, bench, settings)
        yield Case(f"verify_draft, 64 x {DRAFT + 1} x {TOKENS}, {name}", case)
