"""One call down each path of each primitive, with its right answer."""

import numpy as np
from oracles import assert_same, bounds_by_rule, offsets_of, segmented_order

import sycl_algos


def calls(up, rng, sa=sycl_algos):
    """Yields (a function that makes the call, a function that checks what it returned)."""
    keys = rng.permutation(150_000).astype("i4")
    offsets = offsets_of([3, 0, 100, 700, 5000, 140_000, *[5] * 40])
    a, bounds = up(keys), up(offsets)

    def equals(expected):
        return lambda result: assert_same(result, expected)

    yield lambda: sa.sort(a[1::2]), equals(np.sort(keys[1::2]))
    yield (
        lambda: sa.argsort(a, offsets=bounds, check=False),
        equals(segmented_order(keys, offsets)[1]),
    )
    for k in (10, 9000):
        yield lambda k=k: sa.top_k(a, k).indices, equals(np.argsort(-keys)[:k])
    logits = up(keys.astype("f4"))
    yield lambda: sa.sample(logits, top_p=0.5), equals(np.array(keys.argmax()))
    beams = up(keys.astype("f4").reshape(2, -1))
    yield (
        lambda: sa.beam_step(beams, [-9, 0], 1).indices,
        equals(75_000 + keys[75_000:].argmax()[None]),
    )
    sums = np.diff(np.append(0, np.cumsum(keys))[offsets])
    yield lambda: sa.segment_reduce(a, bounds), equals(sums)
    groups = up(keys % 7)
    yield (
        lambda: sa.groupby_reduce(groups, a, "max").values,
        equals(np.array([keys[keys % 7 == g].max() for g in range(7)])),
    )

    yield lambda: sa.unique_all(groups).inverse_indices, equals((keys % 7).astype("i8"))
    yield lambda: sa.run_length_encode(sa.sort(groups)).counts, equals(np.bincount(keys % 7))
    yield (
        lambda: sa.reduce_by_segment(a, groups, "min", dtype="i2").values,
        equals((keys % 7).astype("i2")),
    )
    triples = np.stack([keys] * 3, axis=1)
    yield (
        lambda: sa.scatter_reduce(groups, a, size=7),
        equals(np.bincount(keys % 7, keys).astype("i8")),
    )
    table, bags = up(np.eye(7, dtype="f4")), up(np.array([0, 9, 150_000]))
    counts = np.float32([np.bincount(part, minlength=7) for part in np.split(keys % 7, [9])])
    yield lambda: sa.embedding_bag(table, groups, bags), equals(counts)
    yield lambda: sa.embedding_bag_grad(table[:2], groups, bags).values[:, :2], equals(counts.T)
    yield lambda: sa.reduce(table, "argmax", axis=0), equals(np.arange(7))
    yield lambda: sa.sort_by_key(a, triples).values, equals(np.sort(triples, axis=0))

    yield lambda: sa.scan(a), equals(np.cumsum(keys))
    yield lambda: sa.quantile(logits, 0.5), equals(np.array(74_999.5, "f4"))
    yield lambda: sa.group((groups, a)).order, equals(np.lexsort((keys, keys % 7)))
    yield (
        lambda: sa.groupby_reduce((groups, groups), logits, ("max", "median")).values[1],
        equals(np.float32([np.median(keys[keys % 7 == group]) for group in range(7)])),
    )
    wide = up(keys.astype("i8") << 40)
    yield lambda: sa.lexsort((wide, wide, groups)), equals(np.lexsort((keys, keys % 7)))

    def count_faults():
        try:
            return sa.bounds_check_indices([100_000], a, bounds, "fatal").count
        except sa.BoundsError as error:
            return error.report.count

    faults = sum(bounds_by_rule(np.array([100_000]), keys, offsets)[2][:2])
    yield lambda: np.array([count_faults()]), equals(np.array([faults]))


def run_all(up, rng, sa=sycl_algos):
    for call, check in calls(up, rng, sa):
        check(call())
