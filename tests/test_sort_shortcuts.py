"""Inputs on both sides of each threshold at which the sort leaves passes out."""

import numpy as np
import pytest
from oracles import KEY_DTYPES, around, assert_same, hostile, possible, stable_order, storable

import sycl_algos as sa

LONG = 2**22


def check(up, keys, descending=False):
    order = stable_order(keys, descending)
    a, options = up(keys), {"descending": descending}
    assert_same(sa.sort(a, **options), keys[order])
    assert_same(sa.argsort(a, **options), order)
    places = up(np.arange(len(keys), dtype="u4"))
    sa.sort_by_key(a, places, out=(a, places), **options)
    assert_same(a, keys[order])
    assert_same(places, order.astype("u4"))


def with_runs(rng, dtype, lengths):
    """Uniform keys, some of which share all but their lowest digit, in runs of these lengths."""
    keys = rng.integers(0, np.iinfo(dtype).max, LONG, dtype)
    tops = np.repeat(keys[: len(lengths)] >> 8 << 8, lengths)
    keys[rng.choice(LONG, len(tops), replace=False)] = tops | rng.integers(0, 256, len(tops), dtype)
    return keys


@pytest.mark.parametrize("family", ["gpu", "nvidia"], indirect=True)
@pytest.mark.parametrize("longest", [100, 128, 129, 1000], ids=str)
def test_runs_too_rare_for_a_sample_to_see(family, up, rng, longest):
    check(up, with_runs(rng, "u8", [longest] + [60] * 40))


@pytest.mark.parametrize("family", ["gpu", "nvidia"], indirect=True)
def test_a_long_run_at_each_place_in_a_tile(family, up, monkeypatch, rng):
    """A tile of 64 items owns 384 keys and sees 128 more. Only the run's last pair is swapped."""
    monkeypatch.setenv("SYCL_ALGOS_MAX_GROUP_SIZE", "64")
    ordered = np.sort(rng.integers(0, 2**63, LONG))
    for begin, length in [(383, 128), (383, 129), (383, 130), (300, 211), (384, 129), (10, 890)]:
        keys = ordered.copy()
        keys[begin : begin + length] = keys[begin] | 1
        keys[begin + length - 1] -= 1
        assert_same(sa.sort(up(keys)), np.sort(keys))


PATTERNS = {
    "normal": lambda rng, count: rng.standard_normal(count, np.float32),
    "wide normal": lambda rng, count: rng.standard_normal(count),
    "any floats": lambda rng, count: hostile(rng, count, "f4"),
    "any wide floats": lambda rng, count: hostile(rng, count, "f8"),
    "few distinct": lambda rng, count: rng.choice(rng.integers(-(2**63), 2**63, 300), count),
    "all equal": lambda rng, count: np.full(count, 7, "u4"),
    "zeros of both signs": lambda rng, count: rng.choice(np.float32([0.0, -0.0]), count),
    "three values": lambda rng, count: rng.integers(-1, 2, count, "i4"),
    "one digit": lambda rng, count: rng.integers(512, 768, count),
    "one digit and outliers": lambda rng, count: rng.permutation(
        np.append(rng.integers(512, 768, count - 4), [3, 511, 768, 900])
    ),
    "long stretches": lambda rng, count: -np.arange(count) // 100_000,
    "skewed": lambda rng, count: rng.integers(0, 2**63, count) >> rng.integers(0, 63, count),
    "clustered": lambda rng, count: (np.arange(count) // 500 << 40) + rng.integers(0, 2**20, count),
    "one outlier": lambda rng, count: np.append(rng.integers(0, 2**20, count - 1), 2**62),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_in_long_rows(family, up, rng, pattern):
    counts = [3000, *around(2**17)[1:], 1_000_003] if family == "cpu" else [LONG]
    if "wide" in pattern and not possible("f8"):
        pytest.skip("the device lacks float64")
    for count in counts:
        check(up, PATTERNS[pattern](rng, count), descending=count % 2 == 1)


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_short_rows_on_the_cpu(use_family, up, rng, dtype):
    """Most rows hold only keys that their images give back; the last few hold any."""
    use_family("cpu")
    for length in [*range(1, 35), 100, *around(256, 512), 5000]:
        keys = hostile(rng, (27, length), dtype)
        keys[:20] = (rng.standard_normal((20, length)) * 50).astype("i1").astype(dtype)
        stored, view = storable(keys)
        for descending in (False, True):
            expected = np.take_along_axis(stored, stable_order(keys, descending), -1)
            a = up(stored)
            assert_same(sa.sort(a, descending=descending, **view), expected)
            assert_same(sa.sort(a, descending=descending, out=a, **view), expected)


@pytest.mark.parametrize("family", ["gpu"], indirect=True)
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
@pytest.mark.parametrize(("comparisons", "ways"), [(2**14, 4), (2**14, 13), (2**20, 16)])
def test_few_keys_are_counted_and_merged(tune, up, rng, launches, dtype, comparisons, ways):
    numbers = {"few_keys_per_unit": 4096, "comparisons_per_unit": comparisons, "most_ways": ways}
    numbers["light_row"] = 256
    tune({f"sort.{name}": number for name, number in numbers.items()})
    for shape in [(1, 257), (3, 1025), (1, 1024), (2, 2047), (1, 4096)]:
        for keys in hostile(rng, shape, dtype), rng.integers(0, 2, shape).astype(dtype):
            order = stable_order(keys, descending=True)
            assert_same(sa.argsort(up(keys), descending=True), order)
            values = np.arange(keys.size).reshape(shape)
            pair = up(keys), up(values)
            sa.sort_by_key(*pair, descending=True, out=pair)
            for found, given in zip(pair, (keys, values), strict=True):
                assert_same(found, np.take_along_axis(given, order, -1))
    assert {each["kernel"] for each in launches()} == {"sort.count_places", "sort.merge_runs"}


@pytest.mark.parametrize("dtype", ["i4", "f4", "i8"])
@pytest.mark.parametrize("stray", [None, 0, 400_002, 123_457])
def test_few_values_and_one_that_no_sample_sees(use_family, up, rng, dtype, stray):
    use_family("cpu")
    for step in (1, 1000):
        keys = rng.integers(1, 9, 400_003).astype(dtype) * step
        if stray is not None:
            keys[stray] = 4001
        check(up, keys)


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_rows_of_few_values_in_the_cache(use_family, up, rng, dtype):
    """Some rows have keys that one digit cannot tell apart, or equal keys with other bits."""
    use_family("cpu")
    for length in (4096, 5003):
        keys = hostile(rng, (12, length), dtype)
        for row in range(10):
            keys[row] = rng.choice(keys[row, : 1 + row**2], length)
        keys[1, -1] = keys[11, 0]
        stored, view = storable(keys)
        order = stable_order(keys, descending=True)
        assert_same(sa.argsort(up(stored), descending=True, **view), order)
        for values in hostile(rng, keys.shape, "i8"), hostile(rng, keys.shape, "u1"):
            pair = up(stored), up(values)
            sa.sort_by_key(*pair, descending=True, out=pair, **view)
            for found, given in zip(pair, (stored, values), strict=True):
                assert_same(found, np.take_along_axis(given, order, -1))


def test_few_values_by_some_of_their_bits(use_family, up, rng):
    use_family("cpu")
    keys = rng.integers(0, 9, (2, 5000), "u4") << 8
    keys[1] += rng.integers(0, 2, 5000, "u4")
    order = np.argsort(keys >> 8, kind="stable")
    assert_same(sa.sort(up(keys), begin_bit=8), np.take_along_axis(keys, order, -1))


def test_long_buckets_with_one_value_beside_others_with_two(use_family, up, rng):
    use_family("cpu")
    check(up, rng.choice([-(2**60), 5, 6, 2**40, 2**60], 1_000_003))


@pytest.mark.parametrize("family", ["gpu"], indirect=True)
@pytest.mark.parametrize("light_keys", [1, 2**16])
def test_rows_in_local_memory_with_few_or_many_keys_to_an_item(tune, up, rng, launches, light_keys):
    tune({"sort.light_keys_per_unit": light_keys, "sort.few_keys_per_unit": 1})
    for length in (257, *around(1024, 4096)):
        keys = hostile(rng, (5, length), "f4")
        assert_same(sa.argsort(up(keys)), stable_order(keys))
    assert {each["kernel"] for each in launches()} == {"sort.local_rows"}


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "i4", "f4", "u8", "f8"])
def test_cores_share_one_short_row(use_family, up, rng, dtype):
    use_family("cpu")
    for length in (16_384, 50_003):
        some = hostile(rng, length, dtype)
        for keys in (
            some,
            np.arange(length).astype(dtype),
            np.ones_like(some),
            some[some != some[0]],
        ):
            check(up, keys), check(up, keys, descending=True)
