import itertools
import math

import numpy as np
import pytest
from oracles import (
    DTYPES,
    around,
    assert_same,
    damaged,
    host,
    hostile,
    offsets_of,
    possible,
    repaired,
    stable_order,
)
from reductions import OPS, assert_equal, by_numpy, exact_values, run_offsets

import sycl_algos as sa

pytestmark = [
    pytest.mark.usefixtures("family"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

# Ends on, before and after every boundary of every tile size; then segments that span tiles.
EDGES = np.array([0, 0, 1, *around(*range(256, 8193, 256)), 8193, 8193, 20_000, 20_001, 40_960])


def keys_for(offsets):
    return (np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)) % 3).astype("u4")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("op", OPS)
def test_every_dtype_and_operator_at_every_tile_boundary(up, rng, dtype, op):
    for columns in [(), (3,)]:
        values = exact_values(rng, (EDGES[-1], *columns), dtype, op)
        assert_equal(sa.segment_reduce(up(values), up(EDGES), op), by_numpy(values, EDGES, op))
        ends = np.unique(EDGES)
        result = sa.reduce_by_segment(up(keys_for(ends)), up(values), op)
        assert_same(result.keys, keys_for(ends)[ends[:-1]])
        assert_equal(result.values, by_numpy(values, ends, op))


@pytest.mark.parametrize("columns", [(), (2,)], ids=str)
@pytest.mark.parametrize("lengths", ["ones", "mixed", "single", "mostly empty", "bursts"])
def test_segment_lengths_with_elements_outside(up, rng, lengths, columns):
    lengths = {
        "ones": np.ones(50_000, int),
        "mixed": rng.permutation([*rng.integers(0, 9, 20_000), 300_000, 1_200_000, 270_000]),
        "single": [2_500_000],
        "mostly empty": rng.random(100_000) < 0.001,
        "bursts": np.concatenate(
            [[*rng.integers(1, 300, 20), *[0] * empty] for empty in around(64, 512, 1024, 16384)]
        ),
    }[lengths]
    for first, dtype in [(0, "i8"), (4096, "i4"), (5001, "i8")]:
        offsets = offsets_of(lengths, first, dtype)
        values = hostile(rng, (offsets[-1] + first, *columns), "i8")
        sums = np.concatenate([np.zeros((1, *columns), "i8"), np.cumsum(values, axis=0)])
        expected = sums[offsets[1:]] - sums[offsets[:-1]]
        for check in (True, False):
            assert_same(sa.segment_reduce(up(values), up(offsets), check=check), expected)


@pytest.mark.parametrize("columns", [(), (2,)], ids=str)
@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_unchecked_offsets_are_read_as_their_repair(up, rng, columns, dtype):
    values = hostile(rng, (200_000, *columns), "i4")
    wild = damaged(rng, offsets_of(rng.integers(0, 40, 10_000), dtype=dtype), len(values))
    for offsets in (
        wild,
        np.array([9000, 3, 150_000, -5], dtype),
        np.array([-7, 2**31 - 1], dtype),
        np.r_[np.arange(9000), rng.integers(-9, 9000, 20_000), np.arange(9000, 9999)].astype(dtype),
    ):
        for op in ("sum", "argmax"):
            expected = by_numpy(values, repaired(offsets, len(values)), op)
            assert_same(sa.segment_reduce(up(values), up(offsets), op, check=False), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("columns", [(), (2,)], ids=str)
def test_float_sums_keep_the_error_bound_and_their_bits(up, rng, dtype, columns):
    offsets = offsets_of([100, 2000, 70_000, 3_000_000])
    eps = np.finfo(dtype).eps
    tiny_after_huge = np.full(offsets[-1], 0.49 * eps)
    tiny_after_huge[offsets[:-1]] = 1
    for column in (np.full(offsets[-1], 0.1), rng.random(offsets[-1]), tiny_after_huge):
        column = column.astype(dtype)
        values = up(np.stack([column] * 2, axis=1) if columns else column)
        sums = host(sa.segment_reduce(values, offsets))
        exact = np.array([math.fsum(column[a:b].tolist()) for a, b in itertools.pairwise(offsets)])
        assert (np.abs(sums.T - exact) <= 64 * eps * exact).all()
        assert_same(sa.segment_reduce(values, offsets), sums)


@pytest.mark.parametrize("op", ["min", "max", "prod"])
@pytest.mark.parametrize("dtype", ["i8", "u8", "f8"])
def test_64_bit_values_with_identities_that_are_not_zero(up, op, dtype):
    offsets = np.append(np.arange(0, 10_000, 37 if op != "prod" else 2), 10_000)
    for sign in (1, -1):
        values = (sign * (2**40 + np.arange(1, 10_001))).astype(dtype)
        result = sa.reduce_by_segment(up(keys_for(offsets)), up(values), op)
        assert_same(result.values, by_numpy(values, offsets, op))


def test_min_and_max_keep_exact_bits(up, rng):
    for dtype, op in itertools.product(possible("f2", "f4", "f8"), ["min", "max"]):
        values = hostile(rng, 5000, dtype)
        assert_same(sa.segment_reduce(up(values), np.arange(5001), op), values)


def test_float16_is_read_exactly_and_rounded_once(up, rng):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    assert_equal(sa.segment_reduce(up(every), np.arange(2**16 + 1), dtype="f4"), every.astype("f4"))
    pairs = np.stack([every, rng.permutation(every)], axis=1)
    expected = pairs.astype("f4").sum(axis=1).astype("f2")
    assert_equal(sa.segment_reduce(up(pairs.ravel()), np.arange(0, 2**17 + 1, 2)), expected)
    halves = up(np.tile(np.float16([0, 1]), 8192))
    assert host(sa.segment_reduce(halves, [0, 16384], "mean")).tolist() == [0.5]


@pytest.mark.fp64
def test_float64_is_rounded_to_float16_once(up):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = np.sort(every[np.isfinite(every)]).astype("f8")
    near_ties = np.concatenate(
        [(finite[1:] + finite[:-1]) / 2 * (1 + e) for e in (0, 1e-12, -1e-12)]
    )
    result = sa.segment_reduce(up(near_ties), np.arange(len(near_ties) + 1), "max", dtype="f2")
    assert_same(result, near_ties.astype("f2"))


@pytest.mark.parametrize("source", ["?", "i1", "u4", "i8", "f2", "f4", "f8"])
def test_dtype_casts_first(up, rng, source):
    offsets = np.array([0, 0, 1, 5, 14])
    values = (rng.integers(0, 12, 14) / 4).astype(source)
    for dtype, op in itertools.product(
        possible("?", "i1", "u2", "i8", "f2", "f4", "f8"), ["sum", "min", "max"]
    ):
        expected = by_numpy(values.astype(dtype), offsets, op).astype(dtype)
        assert_equal(sa.segment_reduce(up(values), offsets, op, dtype=dtype), expected)
    expected = by_numpy(values, offsets, "argmax").astype("i4")
    assert_same(sa.segment_reduce(up(values), offsets, "argmax", dtype="i4"), expected)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_values(up, rng, dtype):
    offsets = np.array([0, 1, 5, 4101])
    for shape, op in itertools.product([(4101,), (4101, 2)], ["sum", "mean"]):
        values = (rng.integers(-9, 9, shape) + 1j * rng.integers(-9, 9, shape)).astype(dtype)
        assert_equal(sa.segment_reduce(up(values), offsets, op), by_numpy(values, offsets, op))
    assert_equal(
        sa.segment_reduce(up(values), offsets, dtype="c8"),
        by_numpy(values, offsets, "sum", dtype="c8"),
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_runs_of_every_key_dtype(up, rng, dtype):
    pool = np.repeat(hostile(rng, 9000, dtype), rng.integers(1, 4, 9000))
    for start, length in itertools.product([0, 1], [1, 2, *around(16, 32, 1024, 2048, 4096), 9000]):
        keys, offsets = pool[start : length + start], run_offsets(pool[start : length + start])
        result = sa.run_length_encode(up(pool)[start : length + start])
        assert_same(result.keys, keys[offsets[:-1]])
        assert_same(result.counts, np.diff(offsets))


def test_runs_over_very_many_tiles(up, rng):
    lengths = rng.integers(1, 3000, 3500)
    result = sa.run_length_encode(up(keys_for(offsets_of(lengths)).astype("u1")))
    assert_same(result.counts, lengths)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_groups_and_unique_values(up, rng, dtype):
    keys = rng.choice(hostile(rng, 300, dtype), 70_000)
    order = stable_order(keys)
    offsets = run_offsets(keys[order])
    firsts = order[offsets[:-1]]
    values = hostile(rng, (len(keys), 2), "i2")
    for columns in (values, values[:, 0]):
        result = sa.groupby_reduce(up(keys), up(columns))
        assert_same(result.keys, keys[firsts])
        assert_same(result.values, by_numpy(columns[order], offsets, "sum"))
    within = by_numpy(values[order], offsets, "argmin")
    assert_same(
        sa.groupby_reduce(up(keys), up(values), "argmin").values, order[offsets[:-1, None] + within]
    )

    inverse = np.empty(len(keys), np.int64)
    inverse[order] = np.repeat(np.arange(len(firsts)), np.diff(offsets))
    expected = keys[firsts], firsts, inverse.reshape(700, 100), np.diff(offsets)
    for actual, right in zip(sa.unique_all(up(keys.reshape(700, 100))), expected, strict=True):
        assert_same(actual, right)


@pytest.mark.parametrize("op", OPS)
def test_nothing_to_reduce(up, op):
    for shape in [(0,), (0, 3), (4, 0)]:
        values = np.ones(shape, np.float32)
        for offsets in ([0], [0, 0, shape[0]]):
            assert_equal(sa.segment_reduce(up(values), offsets, op), by_numpy(values, offsets, op))
        for reduce in (sa.reduce_by_segment, sa.groupby_reduce):
            result = reduce(up(np.zeros(shape[0], "i2")), up(values), op)
            assert result.keys.shape == (min(shape[0], 1),)
            assert result.values.shape == (min(shape[0], 1), *shape[1:])
    assert [part.shape for part in sa.unique_all(up(np.ones((0, 2), "f4")))] == [
        (0,),
        (0,),
        (0, 2),
        (0,),
    ]


def test_worked_cases(queue):
    def show(reduce, *arguments):
        return [part.tolist() for part in reduce(*arguments, device=queue)]

    assert show(sa.reduce_by_segment, [0, 0, 0], [1, 2, 3]) == [[0], [6]]
    assert show(sa.reduce_by_segment, [7, 7, 2, 7], [1, 2, 3, 4]) == [[7, 2, 7], [3, 3, 4]]
    assert show(sa.groupby_reduce, [7, 7, 2, 7], [1, 2, 3, 4]) == [[2, 7], [3, 7]]
    assert show(sa.unique_all, 5) == [[5], [0], 0, [1]]
    assert show(sa.segment_reduce, [np.inf], [0, 1, 1], "min") == [np.inf, np.inf]
    assert_equal(
        sa.segment_reduce([7, np.nan, 1, -2], [0, 1, 3, 4], "max", device=queue),
        np.array([7, np.nan, -2]),
    )


@pytest.mark.parametrize(
    ("dtype", "op"), [("f4", "sum"), ("i2", "sum"), ("f8", "sum"), ("f2", "max"), ("f4", "argmin")]
)
def test_equal_rows_at_the_edges_of_pieces(up, rng, dtype, op):
    shapes = [(3, length) for length in around(512, 4096, 16384, 5 * 4096)]
    for rows, length in [*shapes, (1, 2**21 + 1)]:
        values = exact_values(rng, (rows * length + 1,), np.dtype(dtype), op)
        for first in (0, 1):
            own = values[first : first + rows * length]
            whole = up(values)[first:] if rows == first == 1 else up(own.reshape(rows, -1))
            right = by_numpy(own, np.arange(rows + 1) * length, op)
            assert_equal(host(sa.reduce(whole, op)).reshape(-1), right)


@pytest.mark.parametrize("longest", [255, 256, 257])
@pytest.mark.parametrize("columns", [3, 64])
def test_short_segments_have_the_same_bits_whoever_checks_them(up, rng, longest, columns):
    offsets = offsets_of(rng.permutation([0, 0, longest, *rng.integers(0, 40, 300)]), 5)
    values = rng.standard_normal((offsets[-1] + 7, columns), np.float32)
    sums = host(sa.segment_reduce(up(values), offsets))
    np.testing.assert_allclose(sums, by_numpy(values.astype("f8"), offsets, "sum"), 0, 1e-4)
    for check in (True, False):
        for indices in (None, up(np.arange(len(values)))):
            found = sa.segment_reduce(up(values), up(offsets), indices=indices, check=check)
            assert_same(found, sums)
