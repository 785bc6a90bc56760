"""datetime64 and timedelta64, whose NaN is NaT."""

import numpy as np
import pytest
from oracles import assert_same, hostile, offsets_of

import sycl_algos as sa

pytestmark = pytest.mark.parametrize("dtype", ["M8[ns]", "m8[D]", ">M8[s]"])
ENDS = np.iinfo(np.int64)


def times(rng, count, dtype):
    """With NaT, and the values next to it at both ends."""
    numbers = hostile(rng, count, "i8")
    numbers[rng.random(count) < 0.05] = ENDS.min + 1
    return numbers.astype(np.dtype("i8").newbyteorder(np.dtype(dtype).byteorder)).view(dtype)


def counts(array):
    return array.astype(array.dtype.newbyteorder("=")).view("i8").tolist()


def order_of(keys, descending, nan_policy):
    numbers, sign = counts(keys), -1 if descending else 1
    nat = -1 if descending and nan_policy == "largest" else 1
    places = [(nat, 0) if each == ENDS.min else (0, sign * each) for each in numbers]
    return np.array(sorted(range(len(keys)), key=places.__getitem__))


@pytest.mark.parametrize("count", [20, 3000, 70_000])
def test_as_keys(queue, family, rng, dtype, count):
    keys = times(rng, count, dtype)
    for descending, policy in [(False, "last"), (True, "last"), (True, "largest")]:
        order, options = order_of(keys, descending, policy), {"nan_policy": policy, "device": queue}
        assert_same(sa.argsort(keys, descending=descending, **options), order)
        mode = "largest" if descending else "smallest"
        assert_same(sa.top_k(keys, 15, mode=mode, **options).values, keys[order[:15]])
    assert_same(sa.sort(keys, device=queue), keys[np.argsort(keys, kind="stable")])
    _, first, sizes = np.unique(counts(keys), return_index=True, return_counts=True)
    by_time = np.argsort(keys[first], kind="stable")
    groups = sa.groupby_reduce(keys, np.ones(count, "i8"), device=queue)
    assert_same(groups.keys, keys[first][by_time])
    assert_same(groups.values, sizes[by_time])


@pytest.mark.parametrize("op", ["min", "max", "argmin", "argmax"])
def test_extremes(queue, family, rng, dtype, op):
    offsets = offsets_of([*rng.integers(1, 9, 300), 5000])
    values = times(rng, offsets[-1], dtype)
    native = values.astype(values.dtype.newbyteorder("="))
    expected = np.array([getattr(np, op)(part) for part in np.split(native, offsets[1:-1])])
    assert_same(sa.segment_reduce(values, offsets, op, device=queue), expected)


@pytest.mark.parametrize("op", ["min", "max"])
def test_with_skipna_an_extreme_is_nat_only_if_all_are(queue, family, rng, dtype, op):
    offsets = offsets_of([*rng.integers(1, 4, 300), 5000, 9000])
    values = times(rng, offsets[-1], dtype)
    values[(rng.random(len(values)) < 0.5) | (np.arange(len(values)) >= offsets[-2])] = "NaT"
    native = values.astype(values.dtype.newbyteorder("="))
    parts = np.split(native, offsets[1:-1])
    expected = np.array([getattr(np, f"f{op}").reduce(part) for part in parts])
    assert_same(sa.segment_reduce(values, offsets, op, skipna=True, device=queue), expected)
    slots = np.repeat(np.arange(len(parts)), np.diff(offsets))
    assert_same(sa.groupby_reduce(slots, values, op, skipna=True, device=queue).values, expected)
    empty = sa.segment_reduce(values, [0, 0], op, skipna=True, device=queue)
    assert counts(empty) == [ENDS.max if op == "min" else ENDS.min + 1]


def test_empty_segments_and_padding_are_the_worst_time_that_is_not_nat(queue, dtype):
    one = np.array([5]).astype(dtype)
    assert counts(sa.segment_reduce(one, [0, 0], "min", device=queue)) == [ENDS.max]
    assert counts(sa.segment_reduce(one, [0, 0], "max", device=queue)) == [ENDS.min + 1]
    assert counts(sa.top_k(one, 2, end=1, device=queue).values) == [5, ENDS.min + 1]
    nat = np.array(["NaT"], dtype)[0]
    assert counts(sa.top_k(one, 2, end=1, fill_value=nat, device=queue).values) == [5, ENDS.min]


def test_refusals(queue, dtype):
    keys = np.array([ENDS.max, ENDS.min + 1, 0, ENDS.min]).view(np.dtype(dtype).newbyteorder("="))
    sa.sort(keys[:3], nan_policy="raise", device=queue)
    for error, message, call in [
        (ValueError, "holds a NaT", lambda: sa.sort(keys, nan_policy="raise", device=queue)),
        (TypeError, "begin_bit", lambda: sa.sort(keys, begin_bit=8)),
        (TypeError, "not 'sum'", lambda: sa.segment_reduce(keys, [0, 2])),
        (TypeError, "cannot hold", lambda: sa.segment_reduce(keys, [0, 2], "min", dtype="M8[h]")),
        (TypeError, "fill_value must be a NumPy", lambda: sa.top_k(keys, 1, fill_value=0)),
    ]:
        with pytest.raises(error, match=message):
            call()
