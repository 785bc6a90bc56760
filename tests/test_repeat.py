import numpy as np
import pytest
from oracles import assert_same, hostile

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


def owners_of(offsets, size):
    owners = np.searchsorted(offsets, np.arange(size), "right") - 1
    return np.where(owners < len(offsets) - 1, owners, -1)


@pytest.mark.parametrize("choices", [[0], [1], [0, 0, 0, 3], [0] * 200 + [2047, 2049], [1, 9, 40]])
@pytest.mark.parametrize("rows", [0, 1, 3000])
def test_any_lengths(rng, up, rows, choices):
    offsets = np.cumsum([3, *rng.choice(choices, rows)]).astype("i4")
    columns = hostile(rng, rows, "f2"), hostile(rng, (rows, 3), "i4")
    for size in (None, 0, 2, offsets[-1] // 2, offsets[-1] + 2050):
        owners = owners_of(offsets, offsets[-1] if size is None else size)
        assert_same(sa.repeat(None, up(offsets), size=size), owners)
        found = sa.repeat(tuple(map(up, columns)), offsets, size=size)
        for one, column in zip(found, columns, strict=True):
            zero = np.zeros((1, *column.shape[1:]), column.dtype)
            assert_same(one, np.concatenate([column, zero])[owners])


@pytest.mark.sanitized
def test_wild_offsets_are_repaired_or_refused(rng, up):
    offsets = np.arange(5000) + rng.integers(-3000, 30, 5000)
    offsets[4000] = 2**62
    right = owners_of(np.maximum.accumulate(offsets.clip(0)), 6000)
    assert_same(sa.repeat(None, up(offsets), size=6000, check=False), right)
    with pytest.raises(ValueError, match="must not decrease"):
        sa.repeat(None, up(offsets), size=6000)
    with pytest.raises(MemoryError):
        sa.repeat(None, up(offsets), check=False)
    with pytest.raises(ValueError, match="offsets has 2 entries, but 2 rows need 3"):
        sa.repeat(up([1, 2]), [0, 1])
