import numpy as np
import pytest
from oracles import assert_same, hostile

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


@pytest.mark.parametrize("kind", ["?", "i2", "f4", "u8", "c8", "c16"])
@pytest.mark.parametrize("row", [(), (1,), (3,), (4,), (2, 300), (0,)])
def test_any_row_and_any_shape_of_indices(rng, queue, kind, row):
    column = rng.integers(0, 100, (50, *row)).astype(kind)
    with_fill = np.concatenate([column, np.ones_like(column[:1])])
    for shape, index in [((), "i8"), ((0,), "i4"), ((7, 3), "i1"), ((2100,), "i4")]:
        indices = rng.integers(-1, 50, shape).astype(index)
        assert_same(sa.take(column, indices, fill=1, device=queue), with_fill[indices, ...])


def test_more_columns_than_one_launch_takes(rng, queue):
    kinds = ["i1", "f2", "i4", "f8", "c16"] * 3
    columns, indices = (
        tuple(rng.integers(1, 99, 50).astype(x) for x in kinds),
        rng.integers(-1, 50, 9000),
    )
    for found, column in zip(sa.take(columns, indices, device=queue), columns, strict=True):
        assert_same(found, np.append(column, column[:1] * 0)[indices])


def test_each_column_has_its_fill(queue):
    times = np.array(["2020-01-01", "2021-01-01"], "M8[D]")
    columns = np.float32([1, 2]), times, np.array(["ab", "c"])
    found = sa.take(columns, [-1, 1], fill=(np.nan, np.datetime64("NaT", "D"), 0), device=queue)
    assert [each.astype(str).tolist() for each in found] == [
        ["nan", "2.0"],
        ["NaT", "2021-01-01"],
        ["", "c"],
    ]


@pytest.mark.sanitized
@pytest.mark.parametrize("rows", [0, 9])
def test_wild_indices_give_the_fill_or_an_error(rng, up, rows):
    indices = np.append(hostile(rng, 5000, "i8"), np.arange(-2, 11))
    is_good = (indices >= 0) & (indices < rows)
    for shape in [(rows,), (rows, 3)]:
        column = hostile(rng, shape, "i4")
        right = np.full((len(indices), *shape[1:]), -7, "i4")
        right[is_good] = column[indices[is_good]]
        assert_same(sa.take(up(column), up(indices), fill=-7, check=False), right)
        out = up(right + 1)
        with pytest.raises(sa.BoundsError, match=r"take: indices\[\d+\] is"):
            sa.take(up(column), up(indices), out=out)
        assert_same(out, right + 1)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([None, [0]], {}, TypeError, "columns is None"),
        ([[1], [0.0]], {}, TypeError, "indices has dtype float64"),
        ([[1], [0]], {"fill": 0.5}, ValueError, "fill=0.5 is not a value of dtype int64"),
        ([([1], [2]), [0]], {"fill": (0,)}, ValueError, "fill has 1 values, but there are 2"),
        ([["a"], [0]], {"fill": 1}, TypeError, "takes only fill=0"),
    ],
)
def test_refusals(queue, arguments, options, error, message):
    with pytest.raises(error, match=f"take: .*{message}"):
        sa.take(*arguments, **options, device=queue)
