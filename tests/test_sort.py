import numpy as np
import pytest
from oracles import (
    DTYPES,
    KEY_DTYPES,
    PATTERNS,
    around,
    assert_same,
    bit_range_order,
    damaged,
    hostile,
    offsets_of,
    patterned,
    repaired,
    segmented_order,
    stable_order,
    storable,
)

import sycl_algos as sa

pytestmark = [
    pytest.mark.usefixtures("family"),
    pytest.mark.parametrize("family", ["cpu", "gpu", "nvidia"], indirect=True),
]

# One length in each regime of both families.
REGIMES = [(37, 20), (5, 700), (2, 70_001)]
MIXED_LENGTHS = [
    0,
    1,
    2,
    0,
    0,
    24,
    25,
    *around(32, 64, 128, 256, 512, 1024, 2048, 16384),
    70_000,
    3,
    140_000,
    0,
]


def check_all_three(up, keys, order, **options):
    stored, view = storable(keys)
    options |= view
    values = np.arange(keys.size, dtype=np.uint32).reshape(keys.shape)
    on_device = up(stored)
    assert_same(sa.sort(on_device, **options), np.take_along_axis(stored, order, -1))
    assert_same(sa.argsort(on_device, **options), order)
    pair = sa.sort_by_key(on_device, up(values), **options)
    assert_same(pair.keys, np.take_along_axis(stored, order, -1))
    assert_same(pair.values, np.take_along_axis(values, order, -1))
    assert_same(on_device, stored)


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
@pytest.mark.parametrize("shape", REGIMES, ids=str)
def test_every_dtype_direction_and_nan_policy(up, rng, dtype, shape):
    keys = hostile(rng, shape, dtype)
    for options in ({}, {"descending": True}, {"descending": True, "nan_policy": "largest"}):
        check_all_three(up, keys, stable_order(keys, **options), **options)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_both_sides_of_every_tile_and_threshold(up, rng, dtype):
    powers = [2**p for p in range(3, 18)]
    for length in [0, 1, 2, *around(24, *powers, 3 * 256, 3 * 2048, 3 * 8192)]:
        keys = hostile(rng, (2, length), dtype)
        check_all_three(up, keys, stable_order(keys))


@pytest.mark.parametrize(
    "shape", [(1, 3_000_001), (40, 66_000), (3000, 130), (50_000, 3), (0, 5)], ids=str
)
def test_many_tiles_and_many_rows(up, rng, shape):
    keys = hostile(rng, shape, "i4")
    check_all_three(up, keys, stable_order(keys))


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns(up, rng, pattern):
    for shape in REGIMES:
        keys = patterned(rng, pattern, shape)
        check_all_three(up, keys, stable_order(keys))


@pytest.mark.parametrize("in_place", [False, True])
def test_any_set_of_passes_may_be_skipped(up, rng, in_place):
    for varying in range(16):
        mask = sum(0xFF << 8 * byte for byte in range(4) if varying >> byte & 1)
        keys = rng.integers(0, 2**32, 70_000, np.uint32) & np.uint32(mask) | np.uint32(0x01020304)
        order = stable_order(keys)
        pair = up(keys), up(np.arange(len(keys)))
        result = sa.sort_by_key(*pair, out=pair if in_place else None)
        assert_same(result.keys, keys[order])
        assert_same(result.values, order)


@pytest.mark.parametrize("keys_in_place", [False, True])
@pytest.mark.parametrize("values_in_place", [False, True])
def test_equal_keys_reach_each_output(up, keys_in_place, values_in_place):
    keys, values = np.full(140_000, 7), np.arange(140_000)
    a, b = up(keys), up(values)
    out = a if keys_in_place else up(-keys), b if values_in_place else up(-values)
    sa.sort_by_key(a, b, out=out)
    assert_same(out[0], keys)
    assert_same(out[1], values)


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_bit_ranges(up, rng, dtype):
    width = 8 * dtype.itemsize
    for shape in REGIMES:
        keys = hostile(rng, shape, dtype)
        for begin, end in [(0, 0), (width, width), (0, 1), (width - 8, width), (3, width - 2)]:
            options = {"descending": begin % 2 == 1}
            order = bit_range_order(keys, begin, end, **options)
            check_all_three(up, keys, order, begin_bit=begin, end_bit=end, **options)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
@pytest.mark.parametrize("offsets_dtype", ["i4", "i8"])
def test_segments_of_mixed_length_with_elements_outside(up, rng, dtype, offsets_dtype):
    offsets = offsets_of(rng.permutation(MIXED_LENGTHS + [5, 100] * 300), 7, offsets_dtype)
    keys = hostile(rng, offsets[-1] + 11, dtype)
    values = hostile(rng, (len(keys), 3), "f4")
    positions, indices = segmented_order(keys, offsets, descending=True)
    for options in (
        {"offsets": offsets},
        {"offsets": up(offsets)},
        {"offsets": up(offsets), "check": False},
    ):
        options["descending"] = True
        assert_same(sa.sort(up(keys), **options), keys[positions])
        assert_same(sa.argsort(up(keys), index_dtype="int32", **options), indices.astype("i4"))
        assert_same(sa.sort_by_key(up(keys), up(values), **options).values, values[positions])
        pair = up(keys), up(values[:, 0])
        sa.sort_by_key(*pair, out=pair, **options)
        assert_same(pair[0], keys[positions])
        assert_same(pair[1], values[positions, 0])


@pytest.mark.parametrize("offsets", [[0], [4], [2, 2, 2], [0, 0, 4, 4]], ids=str)
def test_few_or_empty_segments(up, offsets):
    keys = np.array([3, 1, 2, 0])
    positions, indices = segmented_order(keys, offsets)
    assert_same(sa.sort(up(keys), offsets=offsets), keys[positions])
    assert_same(sa.argsort(up(keys), offsets=up(offsets), check=False), indices)


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_unchecked_offsets_are_read_as_their_repair(up, rng, dtype):
    keys = hostile(rng, 200_000, "f4")
    wild = damaged(rng, offsets_of(rng.integers(0, 40, 10_000), dtype=dtype), len(keys))
    _, indices = segmented_order(keys, repaired(wild, len(keys)))
    assert_same(sa.argsort(up(keys), offsets=up(wild), check=False), indices)


@pytest.mark.parametrize("dtype", [*DTYPES, "c8", "c16"], ids=str)
def test_payload_dtypes_and_columns(up, rng, dtype):
    for length in (20, 700, 70_001):
        keys = hostile(rng, length, "i2")
        order = stable_order(keys)
        for columns in [(), (0,), (1,), (2,), (5,)]:
            raw = hostile(rng, (length, *columns, np.dtype(dtype).itemsize), "u1")
            values = raw.reshape(-1).view(dtype).reshape(length, *columns)
            assert_same(sa.sort_by_key(up(keys), up(values)).values, values[order])
            pair = up(keys), up(values)
            sa.sort_by_key(*pair, out=pair)
            assert_same(pair[1], values[order])


@pytest.mark.parametrize(
    "dtype", ["S4", "M8[s]", "U2", ">f8", [("a", "i2"), ("b", ">u2")]], ids=str
)
def test_host_payloads_of_any_plain_dtype(queue, dtype):
    values = np.arange(4).astype(dtype)
    assert_same(sa.sort_by_key([2, 0, 3, 1], values, device=queue).values, values[[1, 3, 0, 2]])


def test_nan_raises_only_where_the_call_looks(up):
    keys = np.array([np.nan, 2, 1, -np.nan], np.float32)
    out = up(np.zeros(4, np.float32))
    assert_same(sa.argsort(up(keys), offsets=[1, 3], nan_policy="raise"), np.array([-1, 1, 0, -1]))
    for offsets in (None, [0, 3], [1, 4]):
        with pytest.raises(ValueError, match="sort: a holds a NaN"):
            sa.sort(up(keys), offsets=offsets, nan_policy="raise", check=False, out=out)
    assert_same(out, np.zeros(4, np.float32))


def test_worked_cases(queue):
    def f32(*values):
        return np.array(values, np.float32)

    def argsort(keys, **options):
        return sa.argsort(keys, device=queue, **options).tolist()

    assert argsort(f32(0.0, -0.0, 0.0)) == [0, 1, 2]
    assert argsort(f32(1, np.nan, 2), descending=True) == [2, 0, 1]
    assert argsort(f32(1, np.nan, 2), descending=True, nan_policy="largest") == [1, 2, 0]
    assert argsort(np.array([0x0102, 0x0101, -0x0100, 3], np.int16), begin_bit=8) == [2, 3, 0, 1]
    assert argsort(f32(1.001, 1.0, -2.0, -2.001, 0.5), begin_bit=16) == [2, 3, 4, 0, 1]
    assert argsort(f32(3, 1, 2, 9, 8), offsets=[0, 3, 3, 5]) == [1, 2, 0, 1, 0]
