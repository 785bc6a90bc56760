import bisect

import numpy as np
import pytest
from oracles import KEY_DTYPES, assert_same, by_value, exactly, host, hostile, stable_order

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


def places(keys, values, side, descending):
    def ranks(array):
        return [(is_nan, -x if descending else x) for is_nan, x in exactly(array)]

    find, ordered = getattr(bisect, f"bisect_{side}"), ranks(keys)
    return np.array([find(ordered, each) for each in ranks(values)], np.int64)


@pytest.mark.parametrize("kind", KEY_DTYPES, ids=str)
def test_each_pair_of_dtypes_compares_exactly(rng, queue, kind):
    near = np.concatenate([2.0 ** np.arange(-30, 70), np.arange(-300, 300) / 2])
    for other in KEY_DTYPES:
        with np.errstate(all="ignore"):
            keys = np.concatenate(
                [hostile(rng, 300, kind), near.astype(kind), (-near).astype(kind)]
            )
            values = np.concatenate([hostile(rng, 300, other), by_value(keys).astype(other)])
        values = np.concatenate([values, (values.view(f"u{other.itemsize}") + 1).view(other)])
        for side, descending in [
            ("left", False),
            ("right", False),
            ("left", True),
            ("right", True),
        ]:
            ordered = keys[stable_order(keys, descending)]
            found = sa.searchsorted(ordered, values, side=side, descending=descending, device=queue)
            assert_same(found, places(ordered, values, side, descending))


@pytest.mark.parametrize("kind", ["f2", "f4", "f8", "i1", "i4", "u8", "M8[s]"])
@pytest.mark.parametrize("shape", ["normal", "any bits", "one value"])
def test_many_values_in_one_array(rng, queue, kind, shape):
    plain = "i8" if kind == "M8[s]" else kind
    with np.errstate(invalid="ignore"):
        pool = (rng.standard_normal(160_000) * 30 * (shape == "normal")).astype(plain)
    pool[:: 1 if shape == "any bits" else 4000] = hostile(
        rng, 160_000 if shape == "any bits" else 40, plain
    )
    keys, values = np.sort(pool[:80_000].view(kind), kind="stable"), pool[40_000:].view(kind)
    if kind.startswith("f"):
        keys = np.sort(by_value(keys)).astype(kind)
    for side in ("left", "right"):
        right = np.searchsorted(by_value(keys), by_value(values), side)
        assert_same(sa.searchsorted(keys, values, side=side, device=queue), right)
        if not kind.startswith("M"):
            turn = np.negative if kind.startswith("f") else np.invert
            found = sa.searchsorted(
                turn(keys), turn(values), side=side, descending=True, device=queue
            )
            assert_same(found, right)


@pytest.mark.parametrize("length", [0, 1, 70])
def test_rows(rng, up, length):
    keys, values = np.sort(rng.integers(0, 50, (3, 4, length))), rng.integers(-1, 52, (3, 4, 9))
    right = (keys[..., None, :] < values[..., None]).sum(-1).astype("i4")
    assert_same(sa.searchsorted(up(keys), up(values), index_dtype="int32"), right)
    assert_same(sa.searchsorted(up(keys[0, 0]), 20), np.array((keys[0, 0] < 20).sum()))


@pytest.mark.sanitized
def test_keys_out_of_order_give_some_index(rng, up):
    keys, values = hostile(rng, 70_000, "f4"), hostile(rng, 70_000, "f4")
    keys[68], keys[-69] = -1, 1
    found = host(sa.searchsorted(up(keys), up(values)))
    assert ((found >= 0) & (found <= len(keys))).all()


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([1, [1]], {}, ValueError, "needs an axis"),
        ([[[1], [2]], [[1]]], {}, ValueError, "only in the last axis"),
        ([[1], [1]], {"side": "middle"}, ValueError, "side must be one of"),
        ([np.zeros(1, "M8[s]"), np.zeros(1, "M8[D]")], {}, TypeError, "the same unit"),
        ([np.broadcast_to(True, 2**31), [1]], {"index_dtype": "i4"}, OverflowError, "cannot index"),
    ],
)
def test_refusals(queue, arguments, options, error, message):
    with pytest.raises(error, match=f"searchsorted: .*{message}"):
        sa.searchsorted(*arguments, **options, device=queue)
