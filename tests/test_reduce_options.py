"""`reduce`, the statistics, skipna, bfloat16, gathers, weights and tuples of operators."""

import numpy as np
import pytest
from oracles import BFLOAT16, assert_same, host, hostile, offsets_of, possible, storable
from reductions import (
    ALL_OPS,
    assert_close,
    assert_equal,
    by_definition,
    by_numpy,
    dtype_of,
    tame_values,
)

import sycl_algos as sa

pytestmark = [
    pytest.mark.usefixtures("family"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

inf, nan = np.inf, np.nan
OFFSETS = offsets_of([0, 1, 2, 3, 7, 8, 9, 0, 31, 32, 33, 300, 9000, 1, 17_000, 5], 3)
COUNT = OFFSETS[-1] + 4


def f32(*numbers):
    return np.array(numbers, np.float32)


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8"), BFLOAT16], ids=str)
@pytest.mark.parametrize("op", ALL_OPS)
def test_each_operator_with_nans_and_indices(up, rng, op, dtype):
    for columns in [(), (5,), (12,)]:
        values = tame_values(rng, (COUNT, *columns), dtype, op)
        values[rng.random(values.shape) < 0.1] = nan
        values[OFFSETS[4] : OFFSETS[5]] = nan
        indices = np.where(rng.random(COUNT) < 0.1, -1, rng.integers(0, COUNT, COUNT))
        indices[OFFSETS[5] : OFFSETS[6]] = -1
        stored, view = storable(values)
        for options in ({}, {"skipna": True, "ddof": 1}, {"skipna": True, "indices": indices}):
            result = sa.segment_reduce(up(stored), OFFSETS, op, **options, **view)
            assert_close(result, by_definition(values, OFFSETS, op, **options), dtype_of(op, dtype))


@pytest.mark.parametrize("op", ["sum", "mean", "max", "argmin", "count", "std", "logsumexp"])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8"])
def test_integers_through_indices(up, rng, op, dtype):
    values = rng.integers(0, 5, (50, 3)).astype(dtype)
    offsets, indices = np.array([0, 4, 5000]), rng.integers(-1, 50, 5000).astype("i2")
    indices[0] = 7
    for table in (values, values[:, 0].copy()):
        result = host(sa.segment_reduce(up(table), offsets, op, indices=up(indices)))
        np.testing.assert_allclose(result, by_definition(table, offsets, op, indices), 1e-5)
        real = op in ("mean", "std", "logsumexp")
        assert result.dtype == (
            by_numpy(table, offsets, "mean" if real else op.replace("count", "argmin")).dtype
        )


@pytest.mark.parametrize(
    "shape", [(1,), (70_000,), (3, 5000), (5000, 3), (40, 33, 20), (2, 0, 3)], ids=str
)
def test_reduce_along_every_axis(queue, rng, shape):
    values = rng.integers(-99, 99, shape).astype("f4")
    for a in (values, values.T):
        for axis in [None, *range(-1, len(shape))]:
            assert_equal(sa.reduce(a, axis=axis, device=queue), np.asarray(a.sum(axis)))
            if values.size:
                assert_equal(
                    sa.reduce(a, "argmax", axis=axis, device=queue), np.asarray(a.argmax(axis))
                )


def test_reduce_of_a_strided_view_into_a_strided_out(front, rng):
    values = hostile(rng, (6, 50, 4), "i4")
    a = front.view(front.up(values.ravel()), (3, 50, 4), (400, 4, 1), 0)
    memory = front.up(np.zeros(24, "i4"))
    front.sa.reduce(a, "min", axis=1, out=front.view(memory, (3, 4), (2, 6), 0))
    assert_same(host(memory)[::2].reshape(4, 3).T, values[::2].min(1))


def test_very_many_columns(up, rng):
    values = rng.integers(-99, 99, (600, 2051)).astype("f4")
    assert_equal(sa.reduce(up(values), axis=0), values.sum(0))
    assert_close(sa.reduce(up(values), "var", axis=0), values.astype("f8").var(0), "f4")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_variance_is_not_lost_beside_its_mean(up, rng, dtype):
    mean = 1e6 if dtype == "f4" else 1e15
    noise = rng.integers(-40, 40, 300_000) / 8
    for columns in (noise, np.stack([noise, -noise], 1)):
        result = sa.segment_reduce(up((columns + mean).astype(dtype)), [0, 7, 300_000], "var")
        assert_close(result, by_definition(columns, [0, 7, 300_000], "var"), dtype)


def test_special_values(up):
    rows = up(np.array([[1000, -inf], [-inf, -inf], [inf, inf], [inf, nan], [3e38, 3e38]], "f4"))
    assert_equal(sa.reduce(rows, "logsumexp"), f32(1000, -inf, inf, nan, 3e38))
    assert_equal(sa.reduce(rows, "var"), f32(nan, nan, nan, nan, 0))
    assert_equal(sa.reduce(rows, "mean", skipna=True)[:4], f32(-inf, -inf, inf, inf))
    assert_equal(sa.reduce(up(f32(1, 2)), "std", ddof=2), np.array(nan, "f4"))
    assert_same(sa.reduce(up(f32(nan, nan)), skipna=True), np.array(0, "f4"))


def test_times_skip_nat(queue):
    days = np.array(["NaT", "2026-03-01", "1969-07-20", "NaT"], "datetime64[D]")
    ops = ("min", "argmax", "count")
    least, place, count = sa.segment_reduce(days, [0, 3, 4], ops, skipna=True, device=queue)
    assert (least[0], place.tolist(), count.tolist()) == (days[2], [1, -1], [2, 0])


def test_bfloat16_sums_in_float32_and_rounds_once(queue, rng):
    every = np.arange(2**16, dtype=np.uint16).view(BFLOAT16)
    pairs = np.stack([every, rng.permutation(every)], axis=1)
    result = sa.reduce(pairs, device=queue)
    assert result.dtype == BFLOAT16
    assert_equal(result.astype("f4"), pairs.astype("f4").sum(1).astype(BFLOAT16).astype("f4"))
    assert sa.reduce(np.ones(4096, BFLOAT16), device=queue) == 4096
    assert_equal(sa.reduce(every[:, None], "max", dtype="f4", device=queue), every.astype("f4"))
    assert sa.reduce(f32(1.00390625, 1), "max", dtype=BFLOAT16, device=queue) == 1


@pytest.mark.parametrize("columns", [(), (6,)], ids=str)
def test_weights(up, rng, columns):
    values = rng.integers(-9, 9, (COUNT, *columns))
    indices = rng.integers(-1, COUNT, COUNT)
    real = possible("f8", "f4")[0]
    for dtype, of_weights, result in [
        ("f4", real, "f4"),
        ("f2", "f4", "f2"),
        ("i2", "u1", "i8"),
        ("i1", "f2", real),
    ]:
        weights = (rng.integers(0, 8, COUNT) / (2 if of_weights[0] == "f" else 1)).astype(
            of_weights
        )
        for options in ({}, {"indices": indices}):
            sums = sa.segment_reduce(
                up(values.astype(dtype)), OFFSETS, weights=up(weights), **options
            )
            assert_close(
                sums, by_definition(values, OFFSETS, "sum", weights=weights, **options), result
            )


@pytest.mark.parametrize("columns", [(), (3,)], ids=str)
def test_a_cast_through_indices(up, rng, columns):
    values = (rng.integers(0, 400, (90, *columns)) / 4).astype("f4")
    indices, offsets = rng.integers(-1, 90, 1_500_000), [0, 9, 1_500_000]
    result = sa.segment_reduce(up(values), offsets, indices=up(indices), dtype="i4")
    assert_close(result, by_definition(values.astype("i4"), offsets, "sum", indices), "i4")


def test_a_count_needs_no_values(up):
    offsets = up(np.array([2, 2**40, 5, 2**41]))
    assert host(sa.segment_reduce(None, offsets, "count", check=False)).tolist() == [
        2**40 - 2,
        0,
        2**40,
    ]
    counts = sa.segment_reduce(None, up([0, 3]), "count", indices=[2**40, -1, 0], dtype="i4")
    assert_same(counts, np.int32([2]))
    for function, right in [(sa.reduce_by_segment, [2, 1, 1]), (sa.groupby_reduce, [1, 3])]:
        assert host(function(up([7, 7, 2, 7]), None, "count").values).tolist() == right
    assert host(sa.scatter_reduce(up([2, 2, -1]), None, "count", size=3)).tolist() == [0, 0, 2]


@pytest.mark.parametrize("columns", [(), (3,)], ids=str)
def test_a_tuple_of_operators_gives_each_one_s_bits(up, rng, columns, launches):
    keys = up(rng.integers(0, 50, 30_000) // 2)
    values = up(rng.standard_normal((30_000, *columns), np.float32))
    for ops in [("sum", "count", "mean"), ("std", "argmax", "min", "var")]:
        for reduce in (
            lambda op: sa.reduce(values, op, axis=0),
            lambda op: sa.segment_reduce(values, OFFSETS, op),
            lambda op: sa.scatter_reduce(keys, values, op, size=30),
            lambda op: sa.reduce_by_segment(keys, values, op).values,
            lambda op: sa.groupby_reduce(keys, values, op).values,
        ):
            for together, op in zip(reduce(ops), ops, strict=True):
                assert_same(together, host(reduce(op)))

    def grouping(op):
        launches()
        sa.groupby_reduce(keys, values, op)
        return [
            each["kernel"]
            for each in launches()
            if each["kernel"].startswith(("sort", "reduce.mark"))
        ]

    assert grouping(("sum", "mean", "max")) == grouping("sum")


def test_a_tuple_of_operators_with_out_and_dtype(up):
    values, out = up(np.int8([100, 100, 1])), (up(f32(0)), None, up([0]))
    result = sa.segment_reduce(values, [0, 3], ("sum", "mean", "count"), dtype="f4", out=out)
    assert result[0] is out[0] and result[2] is out[2]
    assert [host(each).tolist() for each in result] == [[201], [67], [3]]


@pytest.mark.parametrize("columns", [(), (2,)], ids=str)
def test_crowds_of_empty_segments(up, rng, columns):
    lengths = np.concatenate(
        [
            np.zeros(70_000),
            rng.random(200_000) < 0.01,
            [9000],
            np.zeros(33_000),
            np.ones(5000),
            np.zeros(90_001),
        ]
    ).astype(int)
    for first in (0, 77):
        offsets = offsets_of(lengths, first)
        values = rng.integers(1, 99, (offsets[-1] + first, *columns))
        expected = np.full((len(lengths), *columns), np.iinfo("i8").max)
        expected[lengths > 0] = np.minimum.reduceat(
            values[: offsets[-1]], offsets[:-1][lengths > 0]
        )
        for check in (True, False):
            out = up(np.zeros_like(expected))
            assert_same(
                sa.segment_reduce(up(values), up(offsets), "min", out=out, check=check), expected
            )
    empty_rows = up(np.ones((100_000, 0, *columns), "f4"))
    assert_equal(sa.reduce(empty_rows, "prod", axis=1), np.ones((100_000, *columns), "f4"))


def test_bad_indices_are_refused_or_skipped(up):
    values, out = up(f32(1, 2, 4)), up(f32(7, 7))
    for bad in (3, -2, 2**32, 2**32 + 1, -(2**63)):
        indices = up([1, bad, 2, bad, 99])
        with pytest.raises(
            sa.BoundsError, match=rf"^segment_reduce: indices\[1\] is {bad},"
        ) as caught:
            sa.segment_reduce(values, [0, 2, 4], indices=indices, out=out)
        assert caught.value.report.bad_indices == 2 and host(out).tolist() == [7, 7]
        assert host(
            sa.segment_reduce(values, [0, 2, 4], "mean", indices=indices, check=False)
        ).tolist() == [2, 4]


def test_worked_cases(queue):
    assert sa.reduce(f32(4, 7, 13, 16) + np.float32(1e6), "var", ddof=1, device=queue) == 30
    result = sa.groupby_reduce(
        [1, 1, 2], f32(3, nan, nan), ("sum", "count"), skipna=True, device=queue
    )
    assert [each.tolist() for each in result.values] == [[3, 0], [1, 0]]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((None, [0]), {}, TypeError, "values is None, which only 'count' allows"),
        ((f32(1), [0], ()), {}, ValueError, "op is an empty tuple"),
        ((f32(1), [0], ("sum", "mode")), {}, ValueError, "op must be one of .* not 'mode'"),
        ((f32(1), [0], "var"), {"ddof": -1}, ValueError, "ddof=-1 is negative"),
        ((f32(1), [0], "var"), {"dtype": "i8"}, TypeError, "dtype=int64 cannot hold the var"),
        ((f32(1), [0]), {"dtype": "i8", "skipna": True}, TypeError, "skipna cannot find"),
        ((f32(1) * 1j, [0]), {"skipna": True}, TypeError, "does not take skipna"),
        ((f32(1) * 1j, [0], "std"), {}, TypeError, "which takes 'sum', 'mean', 'count'"),
        ((f32(1), [0], "max"), {"weights": f32(1)}, ValueError, "weights are for op='sum'"),
        ((f32(1), [0]), {"weights": f32(1, 2)}, ValueError, r"weights has shape \(2,\)"),
        (
            ([1], [0]),
            {"weights": f32(1), "dtype": "i4"},
            TypeError,
            "cannot hold a sum with weights",
        ),
        ((f32(1), [0]), {"indices": f32(0)}, TypeError, "indices has dtype float32"),
        ((f32(1, 2), [0, 2]), {"indices": [0]}, ValueError, r"offsets\[1\] is 2"),
        ((f32(1), [0], ("sum", "min")), {"out": f32()}, TypeError, "out must be a tuple of two"),
    ],
)
def test_bad_arguments(queue, arguments, options, error, message):
    with pytest.raises(error, match=f"^segment_reduce: .*{message}"):
        sa.segment_reduce(*arguments, **options, device=queue)


@pytest.mark.parametrize("columns", [(), (3,)], ids=str)
@pytest.mark.parametrize("op", ["min", "max"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_with_skipna_an_extreme_is_nan_only_if_all_are(up, rng, dtype, op, columns):
    offsets = offsets_of([*rng.integers(0, 4, 300), 5000, 9000])
    values = rng.choice(np.array([nan, -nan, inf, -inf, 1, 2], dtype), (offsets[-1], *columns))
    values[offsets[-2] :] = nan
    slots = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    expected = np.full((len(offsets) - 1, *columns), nan, dtype)
    getattr(np, f"f{op}").at(expected, slots, values)
    expected[np.diff(offsets) == 0] = inf if op == "min" else -inf
    assert_equal(sa.segment_reduce(up(values), offsets, op, skipna=True), expected)
    assert_equal(
        sa.scatter_reduce(slots, up(values), op, size=len(expected), skipna=True), expected
    )
    groups = sa.groupby_reduce(slots, up(values), op, skipna=True)
    assert_equal(groups.values, expected[np.diff(offsets) > 0])
    # What `into` holds is an element too.
    into = sa.scatter_reduce(slots, up(values), op, into=up(np.zeros_like(expected)), skipna=True)
    assert_equal(into, getattr(np, f"f{op}")(expected, 0))
