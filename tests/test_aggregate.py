"""Group-by with and without a sort, and the operators that tables brought."""

import math

import numpy as np
import pandas as pd
import pytest
from oracles import KEY_DTYPES, assert_same, by_value, host, hostile, is_float

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")
ROWS = 70_001
# Bins serve the first keys. The others lie too far apart, and are sorted.
STEPS = pytest.mark.parametrize("step", [1, 2**40])


def sorts(launches):
    return any(each["kernel"].startswith("sort") for each in launches())


@STEPS
@pytest.mark.fp64
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    "ops", ["count sum mean", "min max", "first last", "var median nunique any all argmax sum"]
)
def test_pandas_agrees(rng, up, launches, step, masked, ops):
    table = pd.DataFrame(
        {
            "a": rng.integers(-3, 4, ROWS) * step,
            "b": rng.integers(0, 30, ROWS).astype("u1"),
            "x": np.where(rng.random(ROWS) < 0.1, np.nan, rng.integers(0, 999, ROWS)).astype("f4"),
            "y": rng.integers(-99, 99, ROWS).astype("i2"),
        }
    )
    where = (rng.random(ROWS) < 0.5) & (table.b != 7).to_numpy() if masked else np.ones(ROWS, bool)
    asked = [(name, op) for name in "xy" for op in ops.split()]
    columns = {name: up(table[name].to_numpy()) for name in table}
    keys, values = sa.aggregate(
        (columns["a"], columns["b"]),
        [(columns[name], op) for name, op in asked],
        where=up(where) if masked else None,
        skipna=True,
        ddof=1,
    )
    if ops.startswith(("count", "min")):
        assert sorts(launches) == (step > 1)
    groups = table[where].groupby(["a", "b"])
    assert list(zip(*map(host, keys), strict=True)) == list(groups.size().index)
    for (name, op), found in zip(asked, values, strict=True):
        right = groups[name].agg(op.replace("argmax", "idxmax")).to_numpy()
        np.testing.assert_allclose(host(found), right, rtol=1e-5, err_msg=op)


@pytest.mark.parametrize("kind", KEY_DTYPES, ids=str)
def test_bins_give_what_a_sort_gives(rng, queue, kind):
    keys, values = rng.integers(0, 3000, 12_400), hostile(rng, 12_400, kind)
    if is_float(values.dtype):
        values[np.isnan(by_value(values))] = np.nan
    ops = ["min", "max", "first", "last", "count", *["sum"] * (not is_float(values.dtype))]
    for op in ops:
        for skipna in (False, True):
            options = {"skipna": skipna, "device": queue}
            right = sa.groupby_reduce(keys << 40, values, op, **options).values
            found = sa.groupby_reduce(keys, values, op, **options).values
            np.testing.assert_array_equal(by_value(found), by_value(right), strict=True)
            right = sa.scatter_reduce(keys, values[:, None].repeat(2, 1), op, size=3050, **options)
            found = sa.scatter_reduce(keys, values, op, size=3050, **options)
            np.testing.assert_array_equal(by_value(found), by_value(right[:, 0]), strict=True)


@pytest.mark.sanitized
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("groups", [1, 9, 1500, 9000])
def test_sums_of_any_magnitudes(rng, up, dtype, groups):
    info = np.finfo(dtype)
    keys = rng.integers(0, groups, ROWS).astype("i4")
    keys[: ROWS // 3] = 0
    scales = rng.uniform(info.minexp - 10, info.maxexp - 50, groups)[keys] + rng.uniform(
        0, 30, ROWS
    )
    values = (rng.normal(0.5, size=ROWS) * 2.0**scales).astype(dtype)
    order = np.argsort(keys)
    parts = np.split(values[order], np.flatnonzero(np.diff(keys[order])) + 1)
    found = host(sa.groupby_reduce(up(keys), up(values)).values)
    errors = np.abs(found - [math.fsum(part) for part in parts])
    assert (errors <= [64 * info.eps * math.fsum(np.abs(part)) for part in parts]).all()
    assert_same(sa.groupby_reduce(up(keys), up(values)).values, found)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_sums_of_special_values(up, dtype):
    top, inf, nan = np.finfo(dtype).max, np.inf, np.nan
    rows = [
        [inf, 1],
        [-inf, 1],
        [inf, -inf],
        [nan, 1],
        [-0.0, -0.0],
        [1, -1],
        [top, top],
        [nan, nan],
    ]
    values, keys = np.tile(np.array(rows, dtype), 300).ravel(), np.repeat(np.arange(8), 600)
    for skipna, right in [
        (False, [inf, -inf, nan, nan, -0.0, 0.0, inf, nan]),
        (True, [inf, -inf, nan, 300, 0.0, 0.0, inf, 0.0]),
    ]:
        found = host(sa.groupby_reduce(up(keys), up(values), skipna=skipna).values)
        assert str(found.tolist()) == str(np.array(right, dtype).tolist())


@pytest.mark.parametrize("kind", ["?", "i1", "u1", "i2", "i4", "i8", "u8", "m8[s]"])
def test_keys_at_their_dtype_s_ends_and_outside_the_sample(rng, queue, kind):
    plain = np.dtype({"?": "u1", "m8[s]": "i8"}.get(kind, kind))
    for start in (np.iinfo(plain).min, 0, np.iinfo(plain).max - 101):
        for outlier in (0, 100):
            keys = plain.type(start) + rng.integers(0, 2, ROWS).astype(plain)
            keys[12_345] += plain.type(outlier)
            keys = keys.view(kind)
            _, firsts, inverse, counts = np.unique(by_value(keys), True, True, True)
            right = keys[firsts], firsts, inverse, counts
            for found, part in zip(sa.unique_all(keys, device=queue), right, strict=True):
                assert_same(found, part)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_covariance_beside_a_large_mean(rng, up, dtype):
    keys = rng.integers(0, 9, 9000)
    x, noise = rng.normal(size=(2, 9000))
    x, y = (x + 1e5).astype(dtype), (noise - x - 3e4).astype(dtype)
    x[::50], y[::70] = np.nan, np.nan
    pair = up(x), up(y)
    found = sa.aggregate(up(keys), [(pair, "cov"), (pair, "corr")], skipna=True, ddof=1).values
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(
        {"k": keys, "x": x.astype("f8") - 1e5, "y": y.astype("f8") + 3e4}
    ).drop_nans()
    right = frame.group_by("k").agg(cov=pl.cov("x", "y"), corr=pl.corr("x", "y")).sort("k")
    for result, name in zip(found, ("cov", "corr"), strict=True):
        np.testing.assert_allclose(host(result), right[name], rtol=200 * np.finfo(dtype).eps)
    assert np.isnan(host(sa.aggregate(up(keys), [(pair, "cov")]).values[0])).all()


def test_odd_pairs(queue):
    x, y = np.float32([0.1, 0.1, 0.1, 1, np.inf, 2, 5]), np.float16([1, 2, 4, 1, 2, 3, 5])
    asked = [((x, y), "cov"), ((x, y), "corr")]
    found = sa.aggregate([0, 0, 0, 1, 1, 1, 2], asked, skipna=True, ddof=1, device=queue).values
    assert [str(each.tolist()) for each in found] == ["[0.0, nan, nan]", "[nan, nan, nan]"]
    assert found[0].dtype == np.float32


@STEPS
def test_no_rows_are_left(up, step):
    keys = up(np.arange(ROWS) % 5 * step)
    found = sa.aggregate(
        keys, [(None, "count"), (keys, "sum")], where=up(np.zeros(ROWS, "f4") * -1)
    )
    assert [each.shape for each in (found.keys, *found.values)] == [(0,)] * 3


@pytest.mark.parametrize("kind", [*KEY_DTYPES, np.dtype("M8[s]")], ids=str)
@pytest.mark.parametrize("row", [(), (2, 3)])
def test_first_last_any_and_all(rng, queue, kind, row):
    offsets = np.cumsum([2, 0, 1, 1, 2, 2, 3, 40, 0, 9000, 5])
    is_time = kind.kind == "M"
    values = hostile(rng, (offsets[-1], *row), "i8" if is_time else kind).view(kind)
    numbers = by_value(values)
    missing = np.array("NaT" if is_time else np.nan if is_float(kind) else 0).astype(kind)
    ops = ("first", "last") if is_time else ("first", "last", "any", "all")
    for skipna in (False, True):
        found = sa.segment_reduce(values, offsets, ops, skipna=skipna, device=queue)
        for nth, *column in np.ndindex(len(offsets) - 1, *row):
            own = numbers[offsets[nth] : offsets[nth + 1]][(slice(None), *column)]
            own = own[own == own] if skipna else own
            right = [own[0], own[-1]] if len(own) else [by_value(missing)] * 2
            right += [] if is_time else [(own != 0).any(), (own != 0).all()]
            for result, value in zip(found, right, strict=True):
                np.testing.assert_array_equal(by_value(result)[(nth, *column)], value)
        assert [each.dtype for each in found] == [kind, kind, bool, bool][: len(ops)]


@pytest.mark.parametrize("row", [(4, 8), (3, 5), (2, 1, 3), (3, 0)])
@pytest.mark.parametrize("dtype", ["f2", "f4", "i4"])
def test_weights_for_each_head(rng, up, row, dtype):
    values, offsets = rng.integers(0, 3, (50, *row)).astype(dtype), np.array([0, 0, 7, 400, 700])
    indices = rng.integers(0, 50, 700)
    for axes in range(len(row) + 1):
        weights = rng.integers(0, 3, (700, *row[:axes])).astype(dtype)
        terms = values[indices] * weights[(..., *[None] * (len(row) - axes))]
        right = np.stack([part.sum(0) for part in np.split(terms, offsets[1:-1])])
        found = sa.segment_reduce(up(values), offsets, indices=up(indices), weights=up(weights))
        assert_same(found, right)
        assert_same(sa.segment_reduce(up(values[indices]), offsets, weights=up(weights)), right)


@pytest.mark.sanitized
@pytest.mark.parametrize("align", [1, 3, 64])
@pytest.mark.parametrize(("rows", "size"), [(0, 0), (5, 0), (0, 4), (9000, 7), (300, 5000)])
def test_groups_of_slots(rng, up, rows, size, align):
    slots = rng.integers(-2, size + 2, rows)
    parts = [np.flatnonzero(slots == slot) for slot in range(size)]
    parts = [np.pad(each, (0, -len(each) % align), constant_values=-1) for each in parts]
    offsets = np.cumsum([0, *map(len, parts)])
    order = np.concatenate([*parts, np.full(rows + size * (align - 1) - offsets[-1], -1)])
    found = sa.group(up(slots), size=size, align=align, check=False)
    for one, right in zip(found, (np.arange(size), offsets, order), strict=True):
        assert_same(one, right)
    with pytest.raises(sa.BoundsError, match=r"group: keys\[1\] is -2"):
        sa.group(up([-1, -2]), size=size)


@pytest.mark.parametrize(
    ("aggregates", "options", "error", "message"),
    [
        ([], {}, ValueError, "aggregates is empty"),
        ({"x": "sum"}, {}, TypeError, "a list or a tuple of"),
        (["sum"], {}, TypeError, r"aggregates\[0\] must be a pair"),
        ([(None, "count"), ([1], "sum")], {}, ValueError, r"aggregates\[1\]: its column has shape"),
        ([(None, "sum")], {}, TypeError, "only 'count' allows"),
        ([([1, 2], ("sum", "max"))], {}, ValueError, "op must be one of"),
        ([(np.ones(2), "cov")], {}, TypeError, "takes a pair of columns"),
        ([(([1, 2], [1]), "corr")], {}, ValueError, "the columns of a pair have shapes"),
        ([(None, "count")], {"where": [1]}, ValueError, "where has 1 rows"),
    ],
)
def test_refusals(queue, aggregates, options, error, message):
    with pytest.raises(error, match=f"aggregate: .*{message}"):
        sa.aggregate([1, 2], aggregates, **options, device=queue)
