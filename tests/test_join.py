import collections
import itertools

import numpy as np
import pandas as pd
import pytest
from oracles import KEY_DTYPES, assert_same, by_value, exactly, hostile, is_float

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


def check(left, right, up=np.asarray, **options):
    rows = collections.defaultdict(list)
    for row, key in enumerate(zip(*map(exactly, right), strict=True)):
        rows[key].append(row)
    matches = [rows.get(key, []) for key in zip(*map(exactly, left), strict=True)]
    sides = [tuple(map(up, side)) for side in (left, right)]
    for how in ("inner", "left"):
        none = [-1] * (how == "left")
        pairs = [(row, other) for row, own in enumerate(matches) for other in own or none]
        right_pairs = np.array(pairs, options.get("index_dtype", "i8")).reshape(-1, 2).T
        for found, numbers in zip(sa.join(*sides, how, **options), right_pairs, strict=True):
            assert_same(found, numbers)
    for how in ("semi", "anti"):
        found = sa.join(*sides, how, **options)
        kept = np.flatnonzero([bool(own) == (how == "semi") for own in matches])
        assert_same(found.left, kept.astype(right_pairs.dtype))
        assert found.right is None


@pytest.mark.parametrize("kind", KEY_DTYPES, ids=str)
def test_each_pair_of_dtypes_matches_by_value(rng, queue, kind):
    for other in KEY_DTYPES:
        if is_float(kind) == is_float(other):
            left = hostile(rng, 80, kind)
            with np.errstate(all="ignore"):
                right = np.concatenate([hostile(rng, 30, other), by_value(left[:30]).astype(other)])
            check([left], [right], device=queue)


@pytest.mark.sanitized
@pytest.mark.parametrize("step", [1, 2**33])
@pytest.mark.parametrize(
    ("lefts", "rights", "kinds"),
    [(0, 5, 9), (5, 0, 9), (0, 0, 1), (90, 70, 1), (20_000, 9000, 3000), (9000, 20_000, 0)],
)
def test_sizes_and_repeats(rng, up, lefts, rights, kinds, step):
    left = rng.integers(0, kinds or 30_000, lefts) * step - 5
    right = (rng.integers(0, kinds, rights) if kinds else rng.permutation(rights)) * step - 5
    check([left], [right], up, index_dtype="i4")
    check([left // 7, (left % 7).astype("f4")], [right // 7, (right % 7).astype("f2")], up)


def test_large_integers_of_both_signs(queue):
    left, right = np.int64([-1, 2**55, 2**55 + 1]), np.uint64([2**55 + 1, 2**64 - 1])
    assert [each.tolist() for each in sa.join(left, right, device=queue)] == [[2], [0]]


def test_times_match_and_so_does_nat(queue):
    times = np.array(["2020", "NaT", "2022"], "M8[Y]")
    assert sa.join(times, times[:0:-1], "left", device=queue).right.tolist() == [-1, 1, 0]


def test_pandas_and_polars_agree(rng, queue):
    pl = pytest.importorskip("polars")

    def table(rows, name):
        floats = rng.choice([0.0, -0.0, np.nan, 1.5], rows)
        return {"a": rng.integers(0, 90, rows), "b": floats, name: np.arange(rows)}

    left, right = table(900, "l"), table(300, "r")
    for how, frame in itertools.product(["inner", "left"], [pd.DataFrame, pl.DataFrame]):
        merge = frame(left).merge if frame is pd.DataFrame else frame(left).join
        theirs = merge(frame(right), on=["a", "b"], how=how)
        pairs = np.nan_to_num([theirs[name].to_numpy() for name in "lr"], nan=-1).astype("i8")
        found = sa.join((left["a"], left["b"]), (right["a"], right["b"]), how, device=queue)
        assert_same(np.stack(found), pairs[:, np.lexsort(pairs[::-1])])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([[1], [1.0]], TypeError, "an integer is not paired with a float"),
        ([np.zeros(1, "M8[s]"), [1]], TypeError, "the same unit"),
        ([np.zeros(1, "M8[s]"), np.zeros(1, "m8[s]")], TypeError, "the same unit"),
        ([([1], [1]), [1]], ValueError, "left has 2 columns, but right has 1"),
        ([[1], [1], "outer"], ValueError, "how must be one of"),
        ([[1], np.broadcast_to(1, 2**31)], ValueError, "it may have at most"),
        ([np.zeros(10**6, "i1")] * 2, MemoryError, "the result has 1000000000000 rows"),
    ],
)
def test_refusals(queue, arguments, error, message):
    with pytest.raises(error, match=f"join: .*{message}"):
        sa.join(*arguments, device=queue)
