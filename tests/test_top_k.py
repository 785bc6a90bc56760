import itertools

import numpy as np
import pytest
from oracles import (
    BFLOAT16,
    KEY_DTYPES,
    PATTERNS,
    around,
    assert_same,
    bits,
    damaged,
    host,
    hostile,
    offsets_of,
    patterned,
    repaired,
    stable_order,
    storable,
)
from selections import check

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")

# (rows, length, k): counted, thinned and then counted, held whole, filtered, cut into pieces, and
# beyond local memory.
REGIMES = [
    (9, 30, 7),
    (9, 255, 5),
    (9, 900, 50),
    (40, 5000, 70),
    (2, 700_001, 300),
    (3, 40_000, 9000),
]


def padded(keys, ranges, origins, k, arrangement=True):
    values, indices = np.full((len(ranges), k), -np.inf, keys.dtype), np.full((len(ranges), k), -1)
    for row, (begin, end) in enumerate(ranges):
        best = begin + stable_order(keys[begin:end], descending=True)[:k]
        best = best if arrangement is True else np.sort(best)
        values[row, : len(best)], indices[row, : len(best)] = keys[best], best - origins[row]
    return values, indices


def assert_pair(actual, expected):
    assert_same(actual.values, expected[0])
    assert_same(actual.indices, expected[1])


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
@pytest.mark.parametrize("regime", REGIMES, ids=str)
def test_every_dtype_mode_and_arrangement(up, rng, dtype, regime):
    keys = hostile(rng, regime[:2], dtype)
    check(up, keys, regime[2])
    check(up, keys, regime[2], "smallest", arrangements=[True])
    check(up, keys, regime[2], nan_policy="largest", arrangements=[True])


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_both_sides_of_every_threshold(up, rng, dtype):
    for length in [1, 2, *around(32, 64, 1024, 1536, 2048, 4096, 16384, 32768)]:
        keys = rng.standard_normal((2, length)) * 1000
        for k in {0, 1, 2, *around(32, 1024, 8192), length // 2, length - 1, length}:
            if k <= length:
                check(up, keys.astype(dtype), k, arrangements=[True])


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("mode", ["largest", "smallest"])
def test_patterns(no_brackets, up, rng, pattern, mode):
    for rows, length, k in [*REGIMES, (33, 16385, 2048), (1, 1_500_000, 1000), (1, 700_000, 8192)]:
        check(up, patterned(rng, pattern, (rows, length)), k, mode, arrangements=[True])


@pytest.fixture
def no_brackets(tune):
    tune({"top_k.smallest_bracketed_k": 2**20})


@pytest.mark.parametrize("dtype", ["i4", "i8"])
@pytest.mark.parametrize(
    ("crowd", "arrangements"),
    [
        (40_000, (True, "index", False)),
        pytest.param(10_000, ["index"], marks=pytest.mark.sanitized),
    ],
)
def test_a_large_k_whose_near_misses_crowd_some_pieces(up, rng, dtype, crowd, arrangements):
    """Only the row's other pieces have room to set aside the keys that share the top digits. With
    the larger crowd, none tries."""
    top = np.iinfo(dtype).max
    keys = rng.integers(-top, top, (2, 300_000), dtype)
    keys[:, ::100] = rng.integers(0, 999, 3000)
    keys[:, 100_000 : 100_000 + crowd] = rng.integers(0, 999, crowd)
    check(up, keys, 150_000, arrangements=arrangements)


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_a_large_k_of_rows_long_enough_for_wide_digits(no_brackets, up, rng, dtype):
    keys = hostile(rng, (2, 140_003), dtype)
    for k in (8193, 70_000, 140_002):
        check(up, keys, k, arrangements=["index"])
        check(up, keys, k, "smallest", "largest", arrangements=["index"])


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8"])
@pytest.mark.parametrize("length", [30_001, 140_003])
def test_a_large_k_whose_threshold_is_settled_by_each_digit(no_brackets, up, rng, dtype, length):
    """The fewer bits a row's keys have, the later the digit that tells them apart, if any."""
    widths = range(0, 8 * np.dtype(dtype).itemsize, 3)
    keys = np.stack([rng.integers(0, 2**width, length, dtype) for width in widths])
    check(up, keys, 9000, arrangements=["index"])
    # The k-th key ends a digit's keys, so no later digit is needed.
    keys[:, rng.permutation(length)[:9000]] += np.iinfo(dtype).max - keys.max(1, keepdims=True)
    check(up, keys, 9000, arrangements=["index"])


@pytest.mark.parametrize("length", [*around(1024), 5001, 70_001])
def test_a_k_that_takes_the_whole_row(up, rng, length):
    check(up, hostile(rng, (3, length), "f4"), length)


def sampled_positions(length, size):
    """Where the kernels look for their first threshold."""
    size = min(length // 16, size) // 8 * 8
    stride = length // (size // 8)
    runs = np.arange(size // 8)
    starts = runs * stride + (((runs + 1) * 0x9E3779B9 % 2**32) * (stride // 8) >> 32) * 8
    return (starts[:, None] + np.arange(8)).ravel()


@pytest.mark.parametrize("sampled", [1e9, -1e9], ids=["too few pass", "the buffer overflows"])
@pytest.mark.parametrize("others", ["random", "equal", "ascending"])
def test_rows_built_to_fool_the_sample(up, rng, sampled, others):
    keys = patterned(rng, others, (3, 16000))
    positions = sampled_positions(16000, 1024)
    keys[:, positions] = sampled + 1000 * np.arange(len(positions))
    check(up, keys, 400)


@pytest.mark.parametrize("k", [1, 50, 2000, 9000])
@pytest.mark.parametrize("arrangement", [True, "index"])
@pytest.mark.parametrize("short_rows", [0, 300])
def test_segments(up, rng, k, arrangement, short_rows):
    lengths = [0, 1, 49, 50, 51, 0, *around(4096, 32768), 250_000, *[7] * short_rows]
    offsets = offsets_of(rng.permutation(lengths), 5, "i4")
    keys = hostile(rng, offsets[-1] + 40_000, "f4")
    expected = padded(keys, list(itertools.pairwise(offsets)), offsets, k, arrangement)
    for options in (
        {"offsets": offsets},
        {"offsets": up(offsets)},
        {"offsets": up(offsets), "check": False},
    ):
        assert_pair(sa.top_k(up(keys), k, sorted=arrangement, **options), expected)


def test_unchecked_offsets_are_read_as_their_repair(up, rng):
    keys = hostile(rng, 50_000, "f4")
    wild = damaged(rng, offsets_of(rng.integers(0, 40, 2500)), len(keys))
    offsets = repaired(wild, len(keys))
    expected = padded(keys, list(itertools.pairwise(offsets)), offsets, 3)
    assert_pair(sa.top_k(up(keys), 3, offsets=up(wild), check=False), expected)


@pytest.mark.parametrize("regime", [*REGIMES, (6, 10, 15), (4, 0, 2)], ids=str)
def test_windows(up, rng, regime):
    rows, length, k = regime
    keys = hostile(rng, (rows, length), "f4")
    begin = rng.integers(-length // 4 - 1, length // 3 + 1, rows)
    end = rng.integers(length // 2, length * 5 // 4 + 1, rows)
    end[0], end[-1] = begin[0] + k // 2, -1 if rows > 2 else length
    origins = np.arange(rows) * length
    first = np.clip(begin, 0, length)
    ranges = list(zip(origins + first, origins + np.clip(end, first, length), strict=True))
    result = sa.top_k(up(keys), k, begin=up(begin.astype("i4")), end=end)
    assert_pair(result, padded(keys.ravel(), ranges, origins, k))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_per_row_arguments_broadcast_from_any_integer_dtype(up, dtype):
    keys = up(np.broadcast_to(np.arange(5, dtype="f4")[:, None], (2, 5, 3)))
    end = np.array([2, 4, np.iinfo(dtype).max], dtype)
    shift = np.array([[10], [100]], dtype)
    for place in (up, np.asarray):
        result = sa.top_k(keys, 1, axis=1, end=place(end), index_offset=place(shift))
        assert host(result.indices).tolist() == [[[11, 13, 14]], [[101, 103, 104]]]


@pytest.mark.parametrize("regime", REGIMES, ids=str)
def test_index_offset_overflow_and_saturation(up, rng, regime):
    rows, length, k = regime
    keys = rng.standard_normal((rows, length), np.float32)
    ranked = stable_order(keys, descending=True)[:, :k]
    for dtype, top in (("int32", 2**31 - 1), ("int64", 2**63 - 1)):
        highest = top - ranked.max(axis=1)
        result = sa.top_k(
            up(keys), k, index_offset=up(highest), index_dtype=dtype, return_values=False
        )
        assert result.values is None
        assert_same(result.indices, (ranked + highest[:, None]).astype(dtype))
        too_high = highest.astype("u8") + np.uint64(1)
        with pytest.raises(OverflowError, match=f"top_k: .* index_dtype={dtype}"):
            sa.top_k(up(keys), k, index_offset=up(too_high), index_dtype=dtype)
        result = sa.top_k(up(keys), k, index_offset=up(too_high), index_dtype=dtype, check=False)
        assert_same(
            result.indices, np.minimum(ranked.astype("u8") + too_high[:, None], top).astype(dtype)
        )
    lowest = -(2**31) - int(ranked.min())
    result = sa.top_k(up(keys), k, index_offset=lowest, index_dtype="int32")
    assert_same(result.indices, (ranked + lowest).astype("i4"))
    with pytest.raises(OverflowError):
        sa.top_k(up(keys), k, index_offset=lowest - 1, index_dtype="int32")


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_padding_values(up, dtype):
    stored, view = storable(np.ones(1, dtype))
    if dtype.kind in "iu":
        worst = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        worst = [False, True] if dtype.kind == "b" else [-np.inf, np.inf]
    for mode, fill_value, expected in [
        ("largest", None, worst[0]),
        ("smallest", None, worst[1]),
        ("largest", 1, 1),
    ]:
        result = sa.top_k(up(stored), 2, end=1, mode=mode, fill_value=fill_value, **view)
        assert_same(result.values, np.array([1, expected], dtype).view(stored.dtype))


@pytest.mark.parametrize("number", [0.1, -0.0, 1.00390625, 1.01171875, 3.4e38, 1e-39, -1e300])
def test_bfloat16_fill_value_is_a_number(queue, number):
    result = sa.top_k(np.zeros(0, BFLOAT16), 1, end=0, fill_value=number, device=queue)
    with np.errstate(over="ignore"):
        assert_same(result.values, np.array([number]).astype(BFLOAT16))


def test_worked_cases(queue):
    def top(values, k, dtype="f4", **options):
        return sa.top_k(np.array(values, dtype), k, device=queue, **options).indices.tolist()

    assert top([0, 1], 1, index_offset=2**31 - 1) == [2**31]
    assert top([5, 7, 9], 3, end=2, index_offset=-1, fill_index=2**31 - 1, index_dtype="int32") == [
        0,
        -1,
        2**31 - 1,
    ]
    assert top([0.5, *[-np.inf] * 4], 3) == [0, 1, 2]
    assert top([3, 2, 3, 2, 1, 1], 3, "i8") == [0, 2, 1]
    assert top([[1, 2, 3]] * 4, 2, end=[-1, 0, 1, 2]) == [[-1, -1], [-1, -1], [0, -1], [1, 0]]
    assert top([9, 1, 2, np.nan], 1, begin=1, end=3, nan_policy="raise") == [2]
    assert top([0] * 250 + [1] * 5, 5, "i1") == [250, 251, 252, 253, 254]
    assert top([1, 2], 1, begin=-(10**30), end=10**30) == [1]
    with pytest.raises(ValueError, match="top_k: a holds a NaN"):
        top([9, 1, np.nan, 3], 1, begin=1, end=3, nan_policy="raise")


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_thresholds_at_the_special_values(up, rng, dtype):
    """With few distinct keys, each in turn is the threshold that a long row is filtered by."""
    common, counts = np.unique(bits(hostile(rng, 4000, dtype)), return_counts=True)
    special = common[np.argsort(-counts)[:9]]
    neighbours = np.concatenate([special, special + 1, special - 1]).view(dtype)
    for mode, nan_policy in [("largest", "last"), ("smallest", "last"), ("largest", "largest")]:
        ranked = neighbours[stable_order(neighbours, mode == "largest", nan_policy)]
        # Row i has a few keys of the first i kinds, and many of the next.
        kinds = np.arange(len(ranked))[:, None]
        chosen = np.where(
            rng.random((len(ranked), 6000)) < 0.005,
            rng.integers(0, len(ranked), 6000),
            rng.integers(0, 3, 6000) + kinds,
        )
        check(up, ranked[np.minimum(chosen, len(ranked) - 1)], 100, mode, nan_policy, [True])


@pytest.mark.parametrize("pattern", ["random", "ascending", "equal", "nan", "periodic"])
def test_short_rows(up, rng, pattern):
    for length in [3, *around(16, 32, 64, 128, 256, 1024)]:
        keys = patterned(rng, pattern, (37, length))
        for k in {1, 2, 8, 9, 16, 32, 33, 64, 65, 128, 129} & set(range(length + 1)):
            check(up, keys, k, arrangements=[True, "index"])


@pytest.mark.parametrize("typical", [3, 100, 700, 3000])
@pytest.mark.parametrize("k", [8, 40])
def test_ragged_rows_of_every_class(up, rng, typical, k):
    lengths = [0, *around(32, 64, 256, 1024, 4096), 9000, *[typical] * 900]
    offsets = offsets_of(rng.permutation(lengths))
    keys = hostile(rng, offsets[-1], "f4")
    expected = padded(keys, list(itertools.pairwise(offsets)), offsets, k)
    assert_pair(sa.top_k(up(keys), k, offsets=offsets), expected)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
@pytest.mark.parametrize("shape", [(1, 1024, 2), (3, 2999, 11), (1, 5003, 300)], ids=str)
def test_rows_down_columns_are_not_copied(up, rng, launches, dtype, shape):
    keys = hostile(rng, shape, dtype)
    ranked = np.moveaxis(stable_order(np.moveaxis(keys, 1, -1), True)[..., :8], -1, 1)
    shift = rng.integers(-9, 9, shape[::2])
    for arrangement, columns in [(True, ranked), ("index", np.sort(ranked, 1))]:
        result = sa.top_k(up(keys), 8, axis=1, sorted=arrangement, index_offset=shift)
        assert_pair(result, (np.take_along_axis(keys, columns, 1), columns + shift[:, None]))
    launches()
    assert_same(sa.top_k(up(keys[0]).T, 8).indices, ranked[0].T)
    names = {launch["kernel"] for launch in launches()}
    assert "top_k.best_of_blocks" in names and "copy" not in names
    with pytest.raises(OverflowError):
        sa.top_k(up(keys), 8, axis=1, index_dtype="int32", index_offset=2**31 - int(ranked.max()))


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "f4", "i8"])
def test_a_large_part_of_a_row_wins(up, rng, dtype):
    for length in [*around(1024), 3001, *around(8192)]:
        for keys in hostile(rng, (5, length), dtype), np.zeros((5, length), dtype):
            for k in (length // 2, length - 1):
                ranked = stable_order(keys, True)[:, :k]
                for arrangement, columns in [(True, ranked), ("index", np.sort(ranked))]:
                    result = sa.top_k(up(keys), k, sorted=arrangement)
                    assert_pair(result, (np.take_along_axis(keys, columns, 1), columns))
