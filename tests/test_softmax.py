import numpy as np
import pytest
from oracles import BFLOAT16, host, hostile

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


def expected(values, owners, log):
    wide = values.astype("f8")
    right = np.full(wide.shape, -np.inf)
    for owner in np.unique(owners[owners >= 0]):
        gaps = wide[owners == owner] - wide[owners == owner].max(0)
        right[owners == owner] = gaps - np.log(np.exp(gaps).sum(0))
    return right if log else np.exp(right)


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", BFLOAT16])
@pytest.mark.parametrize("row", [(), (3,), (2, 9), (0,)])
@pytest.mark.parametrize("log", [False, True])
def test_segments_slots_and_all_rows(rng, queue, dtype, row, log):
    if dtype == "f8" and not queue.sycl_device.has_aspect_fp64:
        pytest.skip("the device lacks float64")
    offsets = np.cumsum([3, 0, 1, 9000, 0, *rng.integers(0, 9, 200)])
    values = (rng.normal(0, 3, (offsets[-1] + 2, *row)) - 200).astype(dtype)
    owners = np.searchsorted(offsets, np.arange(len(values)), "right") - 1
    owners[offsets[-1] :], shuffled = -1, rng.permutation(len(values))
    error = {"f4": 1e-5, "f8": 1e-13, "f2": 1e-3}.get(dtype, 1e-2)
    for options, groups in [
        ({"offsets": offsets}, owners),
        ({"index": owners[shuffled], "size": 300}, owners[shuffled]),
        ({"index": owners.astype("i2")}, owners),
        ({}, owners * 0),
    ]:
        found = sa.softmax(values, log=log, device=queue, **options)
        assert found.dtype == values.dtype
        floor = error if log else 1e-7 * (dtype == "f2")
        np.testing.assert_allclose(found.astype("f8"), expected(values, groups, log), error, floor)


def test_far_apart_infinite_and_nan(queue):
    values = np.float32([-500, -500, 200, -np.inf, 1, -np.inf, 1, np.nan, 1, np.inf, 3e38, -3e38])
    options = {"index": [0, 0, 1, 2, 3, 3, 4, 4, 5, 5, 6, 6], "size": 7, "device": queue}
    right = [0.5, 0.5, 1, 0, 1, 0, *[np.nan] * 4, 1, 0]
    np.testing.assert_array_equal(sa.softmax(values, **options), right)
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(sa.softmax(values, log=True, **options), np.log(right), 1e-6)


@pytest.mark.sanitized
def test_wild_groups_stay_in_bounds(rng, up):
    for shape in [(3000,), (3000, 5)]:
        values, index = rng.random(shape, "f4"), hostile(rng, 3000, "i8")
        index[::3] = rng.integers(0, 9, 1000)
        found = sa.softmax(up(values), index=up(index), size=9, check=False)
        owners = np.where((index >= 0) & (index < 9), index, -1)
        np.testing.assert_allclose(host(found), expected(values, owners, False), 1e-5)
        offsets = np.array([5, 2, 900, -(2**62), 2**62, 7])
        found = sa.softmax(up(values), offsets=up(offsets), check=False)
        owners = np.repeat([-1, 0, 1], [5, 895, 2100])
        np.testing.assert_allclose(host(found), expected(values, owners, False), 1e-5)


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (sa.BoundsError, r"index\[1\] is 2", {"index": [0, 2], "size": 2}),
        (sa.BoundsError, r"index\[0\] is -2", {"index": [-2, 2]}),
        (TypeError, "not both", {"index": [0, 0], "offsets": [0, 2]}),
        (TypeError, "size needs index", {"size": 2}),
        (ValueError, "3 indices", {"index": [0, 0, 0]}),
        (ValueError, "offsets", {"offsets": [0, 3]}),
        (MemoryError, "groups", {"index": [0, 2**62]}),
    ],
)
def test_a_refusal_leaves_out_alone(queue, error, message, options):
    out = np.full(2, 7, "f4")
    with pytest.raises(error, match=message):
        sa.softmax(np.ones(2, "f4"), out=out, device=queue, **options)
    assert out.tolist() == [7, 7]
    with pytest.raises(TypeError, match="must be float16"):
        sa.softmax([1, 2], device=queue)
