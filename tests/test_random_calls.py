"""Seeded whole calls whose layouts gather at the tiles' edges. `--random-cases` says how many.

The values are small whole numbers, so each right result is exact in any order of operations.
"""

import edges
import numpy as np
import pytest
from oracles import assert_same, host, possible
from reductions import assert_equal, empty_result

import sycl_algos as sa

pytestmark = [
    pytest.mark.usefixtures("family"),
    pytest.mark.parametrize("family", ["cpu", "gpu", "nvidia"], indirect=True),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

UFUNCS = {"sum": np.add, "min": np.minimum, "max": np.maximum}
MOST = 200_000  # elements of a case


def pick(rng, *options):
    return options[rng.integers(len(options))]


def numbers(rng, shape, *dtypes):
    dtype = pick(rng, *possible(*(dtypes or ("f4", "f4", "i4", "i8", "f8"))))
    return rng.integers(-9, 10, shape).astype(dtype)


def table(rng, *dtypes):
    """Offsets that cover the values, and those."""
    width = edges.columns(rng)
    offsets = edges.segments(rng, MOST // max((*width, 1)), MOST // max((*width, 10)))
    return offsets.astype(pick(rng, "i4", "i8")), numbers(rng, (offsets[-1], *width), *dtypes)


def reduced(op, slots, values, size):
    if op == "count":
        counts = np.bincount(slots, minlength=size)
        return np.broadcast_to(counts, (*values.shape[1:], size)).T
    dtype = np.sum(values[:0]).dtype if op == "sum" else values.dtype
    results = np.full((size, *values.shape[1:]), empty_result(op, dtype), dtype)
    UFUNCS[op].at(results, slots, values)
    return results


def within_segments(offsets, keys):
    """The stable order of each segment, as positions in the whole array."""
    return np.lexsort((keys, edges.owners(offsets)))


def segment_reduce(up, rng):
    (offsets, values), op = table(rng), pick(rng, "sum", "sum", "min", "max", "count")
    slots, options = edges.owners(offsets), {"check": pick(rng, True, False)}
    elements = values
    if len(values) and rng.random() < 0.4:
        indices = rng.integers(-1, len(values), len(values))
        slots, elements = slots[indices >= 0], values[indices[indices >= 0]]
        options["indices"] = up(indices)
    result = sa.segment_reduce(up(values), up(offsets), op, **options)
    assert_equal(result, reduced(op, slots, elements, len(offsets) - 1))


def positions(up, rng):
    offsets, values = table(rng, "f4")
    slots, size = edges.owners(offsets), len(offsets) - 1
    places = np.broadcast_to(np.arange(len(values)) - offsets[slots], values.T.shape).T
    is_best = values == reduced("max", slots, values, size)[slots]
    first = reduced("min", slots, np.where(is_best, places, MOST), size)
    assert_equal(
        sa.segment_reduce(up(values), up(offsets), "argmax"), np.where(first < MOST, first, -1)
    )


def scatter_reduce(up, rng):
    (offsets, values), op = table(rng), pick(rng, *UFUNCS)
    slots, size = rng.permutation(edges.owners(offsets)), len(offsets) - 1
    expected = reduced(op, slots, values, size)
    assert_equal(sa.scatter_reduce(up(slots), up(values), op, size=size), expected)
    before = numbers(rng, expected.shape, expected.dtype)
    result = sa.scatter_reduce(up(slots), up(values), op, into=up(before))
    assert_equal(result, UFUNCS[op](before, expected))


def runs_and_groups(up, rng):
    (offsets, values), op = table(rng), pick(rng, *UFUNCS)
    slots = edges.owners(offsets).astype("i4")
    present, expected = np.unique(slots), reduced(op, slots, values, len(offsets) - 1)
    order = rng.permutation(len(slots))
    for result in (
        sa.reduce_by_segment(up(slots), up(values), op),
        sa.groupby_reduce(up(slots[order]), up(values[order]), op),
    ):
        assert_same(result.keys, present)
        assert_equal(result.values, expected[present])
    assert_same(sa.run_length_encode(up(slots)).counts, np.bincount(slots)[present])


def bags(up, rng):
    offsets, values = table(rng, "f4")
    width, slots = max((*values.shape[1:], 1)), edges.owners(offsets)
    # How often each row is read is such a layout too, for the gradient.
    rows = edges.owners(edges.segments(rng, len(slots), MOST // max(width, 10)))
    indices = rng.permutation(np.append(rows, np.full(len(slots) - len(rows), -1)))
    weights, is_read = numbers(rng, (rows.max(initial=0) + 1, width), "f4"), indices >= 0
    pooled = reduced("sum", slots[is_read], weights[indices[is_read]], len(offsets) - 1)
    assert_equal(sa.embedding_bag(up(weights), up(indices), up(offsets)), pooled)
    grad = numbers(rng, pooled.shape, "f4")
    found = sa.embedding_bag_grad(up(grad), up(indices), up(offsets))
    dense = reduced("sum", indices[is_read], grad[slots[is_read]], len(weights))
    assert_same(found.keys, np.unique(rows))
    assert_equal(found.values, dense[np.unique(rows)])


def scan(up, rng):
    offsets, values = table(rng)
    slots, exclusive = edges.owners(offsets), pick(rng, False, True)
    sums = np.cumsum(np.concatenate([np.zeros((1, *values.shape[1:]), values.dtype), values]), 0)
    expected = (sums[:-1] if exclusive else sums[1:]) - sums[offsets[slots]]
    by = pick(rng, {"offsets": offsets}, {"keys": slots})
    result = sa.scan(up(values), exclusive=exclusive, **{name: up(by[name]) for name in by})
    assert_equal(result, expected)


def sort(up, rng):
    offsets = edges.segments(rng, MOST)
    keys = rng.integers(0, pick(rng, 3, 1000, 2**31), offsets[-1]).astype(pick(rng, "i4", "i8"))
    order = within_segments(offsets, keys)
    assert_same(sa.sort(up(keys), offsets=up(offsets)), keys[order])
    assert_same(sa.argsort(up(keys), offsets=up(offsets)), order - offsets[edges.owners(offsets)])


def top_k(up, rng):
    k = max(edges.near_edge(rng, 3000), 1)
    offsets = edges.segments(rng, MOST, MOST // max(k, 10))
    keys = rng.integers(0, pick(rng, 3, 1000, 2**24), offsets[-1]).astype("f4")
    slots = edges.owners(offsets)
    ranks, best = np.arange(len(keys)) - offsets[slots], np.full((len(offsets) - 1, k), -1)
    best[slots[ranks < k], ranks[ranks < k]] = (within_segments(offsets, -keys) - offsets[slots])[
        ranks < k
    ]
    assert_same(sa.top_k(up(keys), k, offsets=up(offsets)).indices, best)


def quantile(up, rng):
    q = rng.integers(0, 65, pick(rng, 1, 2, 9)) / 64
    offsets = edges.segments(rng, MOST)
    keys = rng.integers(0, pick(rng, 3, 2**24), offsets[-1]).astype("f4")
    ordered, lengths = np.append(keys[within_segments(offsets, keys)], np.nan), np.diff(offsets)
    places = np.where(lengths, offsets[:-1] + (q[:, None] * (lengths - 1)).astype(int), -1)
    result = sa.quantile(up(keys), q, offsets=up(offsets), method="lower")
    assert_equal(result, ordered[places].astype("f4"))


def lexsort(up, rng):
    count = max(edges.near_edge(rng, 300), 1)
    rows = edges.near_edge(rng, MOST // count)
    # Most columns are the same in many rows, so that the others get a say.
    wild = rng.integers(-(2**62), 2**62, (count, rows)) * (rng.random((count, rows)) < 2 / count)
    keys = wild >> rng.choice([0, 0, 30, 60], (count, 1))
    assert_same(sa.lexsort(up(keys)), np.lexsort(keys))


def sample(up, rng):
    """Every kept token has the same weight."""
    tokens = max(edges.near_edge(rng, 20_000), 1)
    rows = max(edges.near_edge(rng, MOST // max(tokens, 50)), 1)
    allowed = rng.random((rows, tokens)) < pick(rng, 0.01, 0.5, 1)
    top_k = rng.integers(0, min(tokens, 2000) + 1, rows) * pick(rng, 0, 1)
    passed = np.cumsum(allowed, 1)
    kept = np.where(top_k, np.minimum(top_k, passed[:, -1]), passed[:, -1])
    nth = (rng.random(rows) * kept).astype(int)
    uniform = ((nth + 0.5) / np.maximum(kept, 1)).astype("f4")
    logits = np.where(allowed, 1.5, -np.inf).astype("f4")
    result = sa.sample(up(logits), top_k=up(top_k), uniform=up(uniform))
    assert_same(result, np.where(kept, np.argmax(passed > nth[:, None], 1), -1))


def beam_step(up, rng):
    """All beams hold the same logits, and their scores interleave them."""
    beams = max(edges.near_edge(rng, 256), 1)
    tokens, requests = max(edges.near_edge(rng, 2000 // beams), 1), pick(rng, 1, 3)
    k = max(edges.near_edge(rng, beams * tokens), 1)
    logits = rng.permuted(np.tile(np.arange(tokens), (requests, beams, 1)), axis=-1)
    scores = rng.permutation(beams) / beams
    best = np.argsort(-(logits + scores[:, None]).reshape(requests, -1))[:, :k]
    result = sa.beam_step(up(logits.astype("f4")), up(scores.astype("f4")), k)
    assert_same(result.indices, best)


CALLS = [
    *[segment_reduce, positions, scatter_reduce, runs_and_groups, bags, scan],
    *[sort, top_k, quantile, lexsort, sample, beam_step],
]


@pytest.mark.parametrize("call", CALLS)
def test_random_calls(up, call, request):
    for seed in range(request.config.getoption("--random-cases")):
        try:
            call(up, np.random.default_rng(seed))
        except Exception as error:
            raise AssertionError(f"with seed {seed}") from error


@pytest.mark.parametrize("columns", [2, 3, 32, 33, 64, 130])
def test_empty_segments_that_span_several_blocks_are_written(up, columns):
    for lengths in ([33, 33], [1] * 128, [128]):
        for before, between, after in [(1, 63, 128), (0, 0, 384), (700, 0, 1)]:
            ends = np.cumsum([0, *[0] * before, lengths[0], *[0] * between, *lengths[1:]])
            offsets = np.append(ends, [ends[-1]] * after)
            result = sa.segment_reduce(up(np.ones((ends[-1], columns), "f4")), up(offsets))
            assert (np.diff(offsets) == host(result).T).all()
