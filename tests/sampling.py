"""The sampler's contract in float64, and batches of mixed requests."""

import numpy as np
from oracles import by_value, possible
from recorded import map_arrays

inf = np.inf
ERROR = 1e-5
LAST = 1 - 2**-24


def pack(allowed):
    padded = np.pad(allowed, [*[(0, 0)] * (allowed.ndim - 1), (0, -allowed.shape[-1] % 32)])
    return np.packbits(padded, axis=-1, bitorder="little").view("i4")


def of_row(options, nth):
    return map_arrays(options, lambda each: each[nth])


def edited(
    row,
    allowed=None,
    bias=None,
    prompt=(),
    generated=(),
    repetition_penalty=1,
    presence_penalty=0,
    frequency_penalty=0,
    **filters,
):
    """The logits that the filters see, and those."""
    row, n = by_value(row).astype("f8"), len(row)

    def counts(tokens, weights=None):
        tokens = np.asarray(tokens, "i8")
        real = (tokens >= 0) & (tokens < n)
        return np.bincount(tokens[real], None if weights is None else weights[real], n)

    if bias is not None:
        row += counts(*bias)
    repeats = counts(generated)
    scaled = np.where(row > 0, row / repetition_penalty, row * repetition_penalty)
    row = np.where(repeats + counts(prompt), scaled, row)
    row -= np.where(repeats, presence_penalty + repeats * frequency_penalty, 0)
    if allowed is not None:
        row[allowed[np.arange(n) // 32] >> np.arange(n) % 32 & 1 == 0] = -inf
    return np.where(np.isnan(row), -inf, row), filters


def distributions(logits, **options):
    """Of one row. There are several where a cut lies within the error."""
    row, filters = edited(logits, **options)
    temperature, top_k = filters.get("temperature", 1), filters.get("top_k", 0)
    top_p, min_p = filters.get("top_p", 1), filters.get("min_p", 0)
    if not (row > -inf).any():
        return [np.zeros(len(row))]
    if temperature == 0 or row.max() == inf:
        return [1.0 * (np.arange(len(row)) == row.argmax())]
    weights = np.exp((row - row.max()) / temperature)
    ranked = np.argsort(-row, kind="stable")[: top_k if top_k > 0 else None]
    running = np.cumsum(weights[ranked])
    fewest, most = np.searchsorted(running, (top_p + np.array([-ERROR, ERROR])) * running[-1]) + 1
    found = []
    for count in [len(ranked)] if top_p == 1 else range(fewest, most + 1):
        kept = np.zeros(len(row))
        kept[ranked[:count]] = weights[ranked[:count]]
        kept[kept < min_p] = 0
        found.append(kept / kept.sum())
    return found


def draws(chances, uniform, token):
    """Whether the walk in index order may end at that token."""
    if not chances.any():
        return token == -1
    before, total = chances[:token].sum(), chances.sum()
    return chances[token] > 0 and -ERROR <= uniform * total - before <= chances[token] + ERROR


def philox(seed, step):
    generator = np.random.Generator(np.random.Philox(key=int(seed), counter=int(step)))
    return generator.random(dtype="float32")


def grid(rng, shape, spread=3):
    """Penalties that are powers of two leave these exact, so no rounding can change a rank."""
    return np.round(256 * spread * rng.standard_normal(shape, np.float32)) / 256


def reals(rng, choices, rows):
    return rng.choice(choices, rows).astype(possible("f4", "f8")[-1])


def mixed_filters(rng, rows):
    return {
        "temperature": reals(rng, [1, 1, 0.6, 2, 0], rows),
        "top_k": rng.choice([0, 0, 0, 1, 3, 50, 900], rows),
        "top_p": reals(rng, [1, 1, 0.9, 0.9, 0.5, 0], rows),
        "min_p": reals(rng, [0, 0, 0, 0.1, 1e-3], rows),
    }


def mixed_requests(rng, rows, tokens, listed=40):
    def some(count):
        """Low tokens repeat, and some are padding."""
        ends = rng.choice([min(tokens, 12), tokens + 3], (rows, count))
        return rng.integers(-2, ends)

    shares = rng.choice([1, 1, 0.5, 0.01, 0], (rows, 1))
    return mixed_filters(rng, rows) | {
        "allowed": pack(rng.random((rows, tokens)) < shares),
        "bias": (some(9), grid(rng, (rows, 9)) * rng.integers(0, 2, (rows, 9), "i1")),
        "prompt": some(listed).astype("i4"),
        "generated": some(listed),
        "repetition_penalty": reals(rng, [1, 2, 0.5], rows),
        "presence_penalty": reals(rng, [0, 0.5, -2], rows),
        "frequency_penalty": reals(rng, [0, 0.25, -(2.0**-8)], rows),
    }
