import numpy as np
import pytest
from oracles import KEY_DTYPES, assert_same, by_value, host, hostile

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


@pytest.mark.parametrize("kind", KEY_DTYPES, ids=str)
def test_any_mask_at_the_tiles_edges(rng, queue, kind):
    for rows in (0, 1, 31, 33, 8191, 8192, 8193, 40_001):
        mask = hostile(rng, rows + 1, kind)[1:]  # not aligned to a wide load
        mask[rng.random(rows) < 0.4] = 0
        kept = np.flatnonzero(by_value(mask) != 0)
        columns = hostile(rng, rows, kind), hostile(rng, (rows, 3), "i2"), np.ones((rows, 0))
        assert_same(sa.select(mask, index_dtype="i4", device=queue), kept.astype("i4"))
        for found, column in zip(sa.select(mask, columns, device=queue), columns, strict=True):
            assert_same(found, column[kept])


@pytest.mark.sanitized
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_a_size_cuts_or_pads(rng, up, share):
    mask = rng.random(20_000) < share
    columns = hostile(rng, 20_000, "f4"), hostile(rng, (20_000, 2, 3), "u1")
    kept = np.flatnonzero(mask)
    for size in (0, 7, len(kept), 9000, 30_000):
        shown = kept[:size]
        numbers, count = sa.select(up(mask), size=size)
        assert_same(numbers, np.pad(shown, (0, size - len(shown)), constant_values=-1))
        assert_same(count, np.array(len(kept)))
        values, _ = sa.select(up(mask), tuple(map(up, columns)), size=size)
        for found, column in zip(values, columns, strict=True):
            padding = np.zeros((size - len(shown), *column.shape[1:]), column.dtype)
            assert_same(found, np.concatenate([column[shown], padding]))


def test_columns_that_are_only_moved(queue):
    mask = [True, False, True]
    for column in (["a", "bcd", "ef"], np.array([1, 2, 3], ">i4"), np.arange(6)[::-2] * 1j):
        assert host(sa.select(mask, column, device=queue)).tolist() == list(column[::2])
    assert sa.select(mask, (4, 5, 6), device=queue).tolist() == [4, 6]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([[[1]]], {}, ValueError, "mask has shape .* 1-D"),
        ([[1j]], {}, TypeError, "mask has dtype complex128"),
        ([[1, 0], [1]], {}, ValueError, "mask has 2 rows, but columns has 1"),
        ([[1], ([1], [1, 2])], {}, ValueError, "the columns differ in length"),
        ([[1], 5], {}, ValueError, "needs an axis of rows"),
        ([[1], np.array([None])], {}, TypeError, "columns"),
        ([[1]], {"size": -1}, ValueError, "size=-1 is negative"),
        ([np.broadcast_to(True, 2**31 + 1)], {"index_dtype": "i4"}, OverflowError, "cannot index"),
    ],
)
def test_refusals(queue, arguments, options, error, message):
    with pytest.raises(error, match=f"select: .*{message}"):
        sa.select(*arguments, **options, device=queue)
