import itertools

import numpy as np
import pytest
from oracles import (
    BFLOAT16,
    KEY_DTYPES,
    PATTERNS,
    by_value,
    host,
    hostile,
    is_float,
    offsets_of,
    patterned,
    possible,
    storable,
)
from reductions import assert_close, assert_equal

import sycl_algos as sa

pytestmark = [
    pytest.mark.usefixtures("family"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

inf, nan = np.inf, np.nan
METHODS = ["linear", "lower", "higher", "midpoint", "nearest"]
LENGTHS = [0, 1, 2, 3, 8, 47, 48, 49, 64, 65, 0, 700, 2047, 2048, 2049, 30_000, 600_001, 5]


def by_numpy(keys, offsets, q, method, skipna=False):
    rows = [by_value(keys[begin:end]).astype("f8") for begin, end in itertools.pairwise(offsets)]
    rows = [row[~np.isnan(row)] if skipna else row for row in rows]
    return np.stack([np.quantile(row if len(row) else [nan], q, method=method) for row in rows], -1)


@pytest.mark.sanitized
@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
@pytest.mark.parametrize("q", [[0, 0.3, 0.5, 1], np.linspace(0, 1, 11)], ids=len)
def test_any_bits_in_rows_of_every_length(up, rng, dtype, q):
    offsets = offsets_of(LENGTHS, 3)
    keys = hostile(rng, offsets[-1] + 2, dtype)
    stored, view = storable(keys)
    result_dtype = dtype if is_float(dtype) else possible("f8", "f4")[0]
    for method, skipna in [("lower", True), ("higher", False), ("nearest", True)]:
        result = host(
            sa.quantile(up(stored), q, offsets=up(offsets), method=method, skipna=skipna, **view)
        )
        expected = by_numpy(keys, offsets, q, method, skipna).astype(result_dtype)
        assert_equal(by_value(result.view(result_dtype)), by_value(expected))


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8"), BFLOAT16], ids=str)
@pytest.mark.parametrize("method", ["linear", "midpoint"])
def test_both_neighbours_are_found(up, rng, dtype, method):
    """Few distinct values put the next key in another bin, or far above."""
    offsets, q = offsets_of(LENGTHS), [0.001, 0.25, 0.5, 0.9999]
    for keys in (
        rng.standard_normal(offsets[-1]),
        np.arange(offsets[-1]) % 2 * 100.0,
        rng.permutation(offsets[-1]),
    ):
        stored, view = storable(keys.astype(dtype))
        result = sa.quantile(up(stored), q, offsets=offsets, method=method, **view)
        assert_close(result, by_numpy(keys.astype(dtype), offsets, q, method), dtype)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("shape", [(1, 1_000_000), (3, 400_000), (50, 16384), (3000, 20)], ids=str)
def test_patterns(up, rng, pattern, shape):
    keys = patterned(rng, pattern, shape)
    expected = np.nanquantile(keys, [0.5, 0.999], axis=1, method="higher")
    assert_equal(sa.quantile(up(keys), [0.5, 0.999], method="higher", skipna=True), expected)


@pytest.mark.parametrize("method", METHODS)
def test_positions_are_numpys(up, method):
    """0.29 * 100 is just under 29 in float64, and 0.07 * 100 just over 7."""
    offsets, q = (
        offsets_of([*range(1, 42), 101, 1001]),
        np.append(np.arange(101) / 100, [1e-300, 1 - 2**-53, 5e-324]),
    )
    keys = np.concatenate([np.arange(length, dtype="f4") for length in np.diff(offsets)])
    result = sa.quantile(up(keys), q, offsets=offsets, method=method)
    assert_close(result, by_numpy(keys, offsets, q, method), "f4")


@pytest.mark.parametrize("method", ["lower", "higher", "nearest"])
@pytest.mark.parametrize("count", [3, 101], ids=["selected", "sorted"])
def test_a_float32_q_is_placed_in_float32(up, method, count):
    """0.7 * 10 is 7 in float32, and just under it once that 0.7 is widened."""
    offsets = offsets_of([*range(1, 42), 101, 1001, 70_001])
    q = np.float32([0.7, 0.1, 0.29] if count == 3 else np.arange(101) / 100)
    keys = np.concatenate([np.arange(length, dtype="f4") for length in np.diff(offsets)])
    rounded = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}[method]
    expected = rounded(q[:, None] * (np.diff(offsets) - 1).astype("f4"))
    for given in (q, up(q)):
        assert_equal(sa.quantile(up(keys), given, offsets=offsets, method=method), expected)


def test_very_many_values_of_q_take_as_many_launches_as_a_few(up, rng, launches):
    keys, counts = rng.standard_normal((2, 10_000), np.float32), []
    for q in (rng.random(10), rng.random(10_000)):
        assert_close(sa.quantile(up(keys), q), np.quantile(keys.astype("f8"), q, 1), "f4")
        counts.append(sum(each["kernel"].startswith("quantile") for each in launches()))
    assert counts == [1, 1]


def test_axes_and_shapes(front, rng):
    keys = rng.integers(0, 99, (4, 5, 7)).astype("f4")
    for axis, q in itertools.product([None, 0, 1, -1], [0.5, [0.25], [], 1]):
        assert_equal(
            front.sa.quantile(front.up(keys), q, axis=axis), np.quantile(keys, q, axis).astype("f4")
        )
    assert (
        host(front.sa.quantile(front.up(keys[0, 0]), front.up(np.float32([0])))) == keys[0, 0].min()
    )
    assert np.isnan(host(front.sa.quantile(front.up(keys[:, :, :0]), 0.5))).all()


def test_worked_cases(queue):
    def median(keys, dtype="f4"):
        return sa.quantile(np.array(keys, dtype), 0.5, device=queue).tolist()

    assert (median([7, inf, 1]), median([inf, inf]), median([1, inf]), median([-inf, 1])) == (
        7,
        inf,
        inf,
        -inf,
    )
    assert (median([-3e38, 3e38]), median([100, 120], "i1"), median([True, False], "?")) == (
        0,
        110,
        0.5,
    )
    assert np.isnan([median([-inf, inf]), median([1, nan, 2]), median([])]).all()


@pytest.mark.parametrize(
    ("keys", "q", "options", "error", "message"),
    [
        ([1], 1.5, {}, ValueError, r"q holds 1.5; it must lie in \[0, 1\]"),
        ([1], [0.5, -0.1], {}, ValueError, "q holds -0.1"),
        ([1], nan, {}, ValueError, "q holds nan"),
        ([1], [[0.5]], {}, ValueError, r"q has shape \(1, 1\)"),
        ([1], "half", {}, TypeError, "q has dtype"),
        ([1], 0.5, {"method": "hazen"}, ValueError, "method must be one of"),
        ([1j], 0.5, {}, TypeError, "a has dtype complex128"),
    ],
)
def test_bad_arguments(queue, keys, q, options, error, message):
    with pytest.raises(error, match=f"^quantile: .*{message}"):
        sa.quantile(keys, q, **options, device=queue)
