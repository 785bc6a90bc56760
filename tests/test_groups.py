import array
import collections
import types

import numpy as np
import pandas as pd
import pytest
from oracles import DTYPES, assert_same, by_value, host, hostile, possible, stable_order

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


def order_of(columns, descending=None, **options):
    """The first column is the most significant."""
    order = np.arange(len(columns[0]))
    for column, flag in list(zip(columns, descending or [False] * len(columns), strict=True))[::-1]:
        order = order[stable_order(column[order], flag, **options)]
    return order


def check_groups(up, columns):
    order = order_of(columns)
    begins = np.zeros(len(order), bool)
    for column in columns:
        values = by_value(column[order])
        begins[1:] |= (values[1:] != values[:-1]) & (
            (values[1:] == values[1:]) | (values[:-1] == values[:-1])
        )
    begins[:1] = True
    result = sa.group(tuple(map(up, columns)))
    assert_same(result.order, order)
    assert_same(result.offsets, np.append(np.flatnonzero(begins), len(order)))
    for keys, column in zip(result.keys, columns, strict=True):
        assert_same(keys, column[order[begins]])


def table_of(rng, dtypes, rows, distinct):
    return [rng.choice(hostile(rng, distinct, dtype), rows) for dtype in dtypes]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_dtype_beside_others(up, rng, dtype):
    for dtypes in ([dtype], ["u1", dtype], [dtype, "i8", "f4"]):
        check_groups(up, table_of(rng, dtypes, 20_000, 30))


@pytest.mark.sanitized
@pytest.mark.parametrize("rows", [0, 1, 200, 150_000])
def test_ranges_on_both_sides_of_each_word(up, rng, rows):
    for widths in (
        [0, 0],
        [16, 16],
        [16, 17],
        [31, 33],
        [32, 33],
        [1, 64],
        [64, 0, 64],
        [50, 50, 50],
    ):
        ends = [
            np.array([0, 2**width - 1, 2**width // 2], "u8").view("i8") - 77 for width in widths
        ]
        columns = [rng.choice(each, rows) for each in ends]
        check_groups(up, columns)
        assert_same(sa.lexsort([up(each) for each in columns[::-1]]), order_of(columns))


def test_one_group_and_groups_of_one(up, rng):
    check_groups(up, [np.full(70_000, np.nan, "f4"), np.full(70_000, -5)])
    check_groups(up, [rng.permutation(70_000) // 2, rng.permutation(70_000).astype("f4")])
    check_groups(up, table_of(rng, ["i1"] * 40, 999, 2))


@pytest.mark.parametrize("nan_policy", ["last", "largest"])
def test_lexsort_in_each_direction(front, rng, nan_policy):
    columns = table_of(rng, possible("f8", "i8", "f2", "?"), 80_000, 12)
    for _ in range(3):
        flags = (rng.random(len(columns)) < 0.5).tolist()
        keys = tuple(map(front.up, columns[::-1]))
        result = front.sa.lexsort(
            keys, descending=flags[::-1], nan_policy=nan_policy, index_dtype="int32"
        )
        assert_same(result, order_of(columns, flags, nan_policy=nan_policy).astype("i4"))
    rows = rng.integers(0, 5, (3, 500))
    assert_same(front.sa.lexsort(front.up(rows)), np.lexsort(rows))
    assert_same(front.sa.lexsort(front.up(rows), descending=True), np.lexsort(-rows))


def test_small_ranges_take_few_passes(use_family, launches, up, rng):
    use_family("gpu")
    sa.group(tuple(up(rng.integers(0, top, 400_000) + 10**12) for top in (100, 1000, 10_000)))
    assert [each["kernel"] for each in launches()].count("sort.scatter") == 4


@pytest.mark.fp64
@pytest.mark.parametrize("front", ["numpy", "numpy copied"], indirect=True)
def test_a_group_by_is_that_of_pandas(front, rng):
    frame = pd.DataFrame(
        {
            "shop": rng.choice([-(2**63), 3, 2**63 - 1], 9000),
            "day": rng.choice(np.array(["NaT", "2026-01-01", "1960-05-05"], "M8[s]"), 9000),
            "size": rng.choice([0.0, -0.0, np.nan, 1.5], 9000),
            "price": np.where(rng.random(9000) < 0.1, np.nan, rng.random(9000)),
        }
    )
    names, ops = ["shop", "day", "size"], ("count", "mean", "std", "argmax", "median")
    groups = frame.groupby(names, dropna=False).price
    expected = groups.agg(["count", "mean", "std", "idxmax", "median"]).reset_index()
    columns = tuple(frame[name] for name in names)
    keys, values = front.sa.groupby_reduce(columns, frame.price, ops, skipna=True, ddof=1)
    for ours, name in zip([*keys, *values], expected, strict=True):
        (np.testing.assert_array_equal if name in names else np.testing.assert_allclose)(
            ours, expected[name]
        )


@pytest.mark.sanitized
@pytest.mark.parametrize("key_dtypes", [["i2"], ["i1", "u2"], ["f4", "i1"], ["i8", "u8"]], ids=str)
def test_values_follow_their_keys(up, rng, key_dtypes):
    """Only integer keys that share a word can carry the values through the sort."""
    columns = table_of(rng, key_dtypes, 150_000, 5)
    values = rng.integers(-99, 99, 150_000).astype("f4")
    keys, offsets, order = sa.group(tuple(map(up, columns)))
    assert_same(order, order := order_of(columns))
    parts = np.split(values[order], host(offsets)[1:-1])
    right = {op: np.array([getattr(np, op)(part) for part in parts]) for op in ("sum", "median")}
    right["argmax"] = order[host(offsets)[:-1] + [part.argmax() for part in parts]]
    for ops in [("median",), ("sum", "median"), ("median", "argmax", "sum")]:
        result = sa.groupby_reduce(tuple(map(up, columns)), up(values), ops)
        for ours, expected in zip(
            (*result.keys, *result.values), (*keys, *map(right.get, ops)), strict=True
        ):
            assert_same(ours, host(expected))
    wide = sa.groupby_reduce(tuple(map(up, columns)), up(np.stack([values] * 3, 1))).values
    assert_same(wide, np.stack([right["sum"]] * 3, 1))


@pytest.mark.parametrize("groups", [3, 27, 400])
def test_later_operators_leave_earlier_results_alone(front, groups):
    """Results are made once their length is known, and each operator then takes more scratch."""
    keys = np.repeat(np.arange(groups), 9000 // groups)
    rows = np.arange(len(keys), dtype="f4").reshape(groups, -1)
    column, values, ops = front.up(keys), front.up(rows.ravel()), ("min", "argmax", "max", "var")
    for found, (least, _, greatest, _) in (
        front.sa.reduce_by_segment(column, values, ops),
        front.sa.groupby_reduce(column, values, ops),
        front.sa.groupby_reduce((column,), values, ops),
    ):
        assert_same(found[0] if isinstance(found, tuple) else found, np.arange(groups))
        assert_same(least, rows[:, 0])
        assert_same(greatest, rows[:, -1])


@pytest.mark.parametrize("count", [1, 2])
def test_key_columns_need_no_shape_attribute(up, queue, count):
    on_device = up([7, 2, 7])
    interface = on_device.__sycl_usm_array_interface__
    for column in (
        array.array("q", [7, 2, 7]),
        collections.deque([7, 2, 7]),
        types.SimpleNamespace(__sycl_usm_array_interface__=interface),
    ):
        keys = (column,) * count
        found = sa.groupby_reduce(keys, [1, 5, 3], ("max", "sum"), sycl_queue=queue)
        assert [host(each).tolist() for each in found.values] == [[5, 3], [5, 4]]
        for distinct in (found.keys, sa.group(keys, sycl_queue=queue).keys):
            assert [host(each).tolist() for each in distinct] == [[2, 7]] * count


def test_medians_of_groups(front):
    keys, values = (
        front.up(np.array([5, 3, 5, 3, 5, 8])),
        front.up(np.float32([9, 1, 2, 2, 4, np.nan])),
    )
    assert_same(front.sa.groupby_reduce(keys, values, "median").keys, np.array([3, 5, 8]))
    for dtype in ("float32", "float16"):
        medians = front.sa.groupby_reduce(keys, values, "median", dtype=dtype).values
        np.testing.assert_array_equal(host(medians), np.array([1.5, 4, np.nan], dtype), strict=True)
    assert host(front.sa.groupby_reduce(keys, keys, "median").values).tolist() == [3, 5, 8]
    assert host(front.sa.groupby_reduce(keys[:0], values[:0], "median").values).shape == (0,)


def test_worked_cases(up, queue):
    shop, day = up([2, 1, 2, 1]), up(np.float32([5, 9, 5, 3]))
    keys, offsets, order = sa.group((shop, day))
    assert [host(each).tolist() for each in (*keys, offsets, order)] == [
        [1, 1, 2],
        [3, 9, 5],
        [0, 1, 2, 4],
        [3, 1, 0, 2],
    ]
    assert host(sa.lexsort((day, shop), descending=(True, False))).tolist() == [1, 3, 0, 2]
    assert host(sa.group(shop).keys).tolist() == [1, 2]
    assert host(sa.groupby_reduce((shop,), None, "count").keys[0]).tolist() == [1, 2]
    # A tuple of numbers is one column.
    for numbers in ((7, 2, 7), tuple(np.int8([7, 2, 7]))):
        assert sa.groupby_reduce(numbers, [1, 2, 3], device=queue).keys.tolist() == [2, 7]
    assert sa.groupby_reduce(([], []), np.float32([]), device=queue).values.shape == (0,)


@pytest.mark.parametrize(
    ("function", "arguments", "options", "error", "message"),
    [
        (sa.group, [([1, 2], [1])], {}, ValueError, "column 0 has 2 rows, but column 1 has 1"),
        (sa.group, [[[1], [2]]], {}, ValueError, r"keys has shape \(2, 1\)"),
        (sa.group, [([1], [1j])], {}, TypeError, "a column of keys has dtype complex128"),
        (sa.groupby_reduce, [([1], [1]), [1, 2]], {}, ValueError, "there are 1 keys"),
        (sa.groupby_reduce, [[1], [[1]], "median"], {}, ValueError, "for a median it must be"),
        (sa.groupby_reduce, [[1], [1j], "median"], {}, TypeError, "not 'median'"),
        (sa.reduce, [[1], "median"], {}, ValueError, "groupby_reduce only; use quantile"),
        (sa.lexsort, [()], {}, ValueError, "keys has no columns"),
        (sa.lexsort, [([1], [1])], {"descending": [True]}, ValueError, "1 flags, but there are 2"),
        (sa.lexsort, [([1], [1])], {"descending": "yes"}, TypeError, "must be True or False"),
        (sa.lexsort, [([1], [np.nan])], {"nan_policy": "raise"}, ValueError, "holds a NaN"),
    ],
)
def test_bad_arguments(queue, function, arguments, options, error, message):
    with pytest.raises(error, match=f"^{function.__name__}: .*{message}"):
        function(*arguments, **options, device=queue)
