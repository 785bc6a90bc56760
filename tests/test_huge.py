"""More elements than 32 bits can count."""

import dpctl.memory
import numpy as np
import pytest
from oracles import assert_same, host

import sycl_algos as sa
from bench import arrays

pytestmark = pytest.mark.huge

PERIOD = 2**24 + 43


@pytest.fixture(autouse=True)
def give_memory_back():
    yield
    sa.empty_cache()


def tiled(up, pattern, repeats):
    """`pattern`, over and over, without a copy of it all on the host."""
    source = up(pattern)
    array = arrays.empty((len(pattern) * repeats,), pattern.dtype, source.sycl_queue)
    for nth in range(repeats):
        part = dpctl.memory.as_usm_memory(array[nth * len(pattern) : (nth + 1) * len(pattern)])
        source.sycl_queue.memcpy(part, source.usm_data, pattern.nbytes)
    return array


def put(array, position, value):
    sa.sort(np.array([value], array.dtype), out=array[position : position + 1])


def peek(array, positions):
    """By plain copies, a few elements only."""
    arrays.finish(array.sycl_queue)
    found = np.empty(len(positions), array.dtype)
    for nth, position in enumerate(positions):
        part = array[int(position) : int(position) + 1]
        array.sycl_queue.memcpy(found[nth:], dpctl.memory.as_usm_memory(part), array.itemsize)
    return found


def test_sort_of_more_than_2_to_the_32_keys(up, rng):
    pattern, repeats = rng.integers(0, 2**16, PERIOD, np.uint16), 257
    keys = tiled(up, pattern, repeats)
    counts = np.bincount(pattern) * repeats
    result = sa.sort(keys)
    runs = sa.run_length_encode(result)
    assert_same(runs.keys, np.arange(2**16, dtype=np.uint16))
    assert_same(runs.counts, counts)
    places = [0, 2**31, 2**32 - 1, 2**32, keys.size - 1]
    assert_same(
        peek(result, places), np.searchsorted(np.cumsum(counts), places, "right").astype("u2")
    )


@pytest.mark.parametrize(("repeats", "dtype"), [(257, "int64"), (129, "int32")])
def test_argsort_of_a_huge_row(up, rng, repeats, dtype):
    pattern = rng.integers(0, 256, PERIOD, np.uint8)
    keys = tiled(up, pattern, repeats)
    if dtype == "int32":
        with pytest.raises(OverflowError, match="argsort: index_dtype=int32"):
            sa.argsort(keys, index_dtype=dtype)
    order = sa.argsort(keys, index_dtype=dtype, check=False)
    for key in (0, 128, 255):
        own = np.flatnonzero(pattern == key)
        expected = (np.arange(repeats)[:, None] * PERIOD + own).ravel()
        ranks = np.linspace(0, len(expected) - 1, 300).astype(int)
        found = peek(order, (pattern < key).sum() * repeats + ranks)
        assert_same(found, np.minimum(expected[ranks], np.iinfo(dtype).max).astype(dtype))


@pytest.mark.parametrize("k", [5, 10_000])
def test_top_k_of_a_huge_row(up, rng, k):
    pattern = rng.integers(0, 200, PERIOD, np.uint8)
    keys = tiled(up, pattern, 257)
    planted = [2**32 + 5, 2**31, keys.size - 1]
    for position, value in zip(planted, (255, 250, 240), strict=True):
        put(keys, position, value)
    expected = np.concatenate([planted, np.flatnonzero(pattern == 199)[: k - 3]])
    assert_same(sa.top_k(keys, k).indices, expected)
    with pytest.raises(OverflowError):
        sa.top_k(keys, k, index_dtype="int32")


def test_reductions_of_huge_arrays(up, rng):
    pattern, repeats = rng.integers(0, 100, PERIOD, np.uint8), 257
    values = tiled(up, pattern, repeats)
    total = int(pattern.sum())
    sums = sa.segment_reduce(values, up(np.array([0, 1, 256, 257]) * PERIOD), check=False)
    assert host(sums).tolist() == [total, 255 * total, total]
    keys = tiled(up, (np.arange(PERIOD) > 0).astype("u1"), repeats)
    runs = sa.reduce_by_segment(keys, values)
    assert host(runs.values).tolist() == [pattern[0], total - int(pattern[0])] * repeats
    put(values, 2**32 + 9, 200)
    assert host(sa.segment_reduce(values, [1, values.size], "argmax")).tolist() == [2**32 + 8]


def test_bounds_check_of_more_than_2_to_the_31_indices(up, rng):
    indices = tiled(up, rng.integers(-1, 1000, PERIOD, np.int32), 257)
    offsets = up([0, 5, 2**31 + 7, 2**32 + 1, indices.size])
    bad = [2**31 + 7, 2**32 + 3]
    for position in (2**31 + 6, *bad):
        put(indices, position, 1500)
    report = sa.bounds_check_indices([2000, 1000], indices, offsets, "ignore")
    assert (report.count, report.first) == (2, (1, 0, bad[0], 1500))
    assert peek(indices, [2**31 + 6, *bad]).tolist() == [1500, 0, 0]


def test_a_table_of_more_than_2_to_the_32_values(up, rng):
    pattern = rng.integers(-9, 9, PERIOD * 4).astype("f2")
    flat = tiled(up, pattern, 65)
    table = type(flat)((flat.size // 4, 4), flat.dtype, buffer=flat)
    indices = np.array([0, 2**30 - 1, 2**30, 2**30 + 5, len(table) - 1, 2**29])
    pooled = sa.embedding_bag(table, up(indices.astype("i4")), [0, 2, 4, 6])
    rows = pattern.reshape(-1, 4)[indices % PERIOD]
    assert_same(pooled, rows[::2] + rows[1::2])


def test_a_scan_and_a_quantile_of_a_huge_row(up, rng):
    pattern = rng.integers(0, 100, PERIOD, np.uint8)
    values = tiled(up, pattern, 257)
    put(values, 2**32 + 9, 200)
    places = [2**31, 2**32 + 8, 2**32 + 9, values.size - 1]
    assert peek(sa.scan(values, "max"), places).tolist() == [99, 99, 200, 200]
    assert host(sa.quantile(values, [0.255, 1])).tolist() == [25, 200]


def test_groups_of_more_than_2_to_the_31_rows(up):
    keys = tiled(up, (np.arange(PERIOD) == 5).astype("u1"), 129)
    _, offsets, order = sa.group(keys)
    assert host(offsets).tolist() == [0, keys.size - 129, keys.size]
    assert peek(order, [keys.size - 1]).tolist() == [128 * PERIOD + 5]


def test_more_than_2_to_the_31_rows_are_selected_joined_and_counted(up):
    mask = tiled(up, np.arange(PERIOD) > 0, 130)
    kept = sa.select(mask)
    assert kept.shape == (130 * (PERIOD - 1),)
    assert peek(kept, [0, 129 * (PERIOD - 1), kept.size - 1]).tolist() == [
        1,
        129 * PERIOD + 1,
        130 * PERIOD - 1,
    ]
    del kept
    counts = np.array([130, 130 * (PERIOD - 1)])
    assert_same(sa.histogram(mask, 2), counts)
    assert_same(sa.groupby_reduce(mask, None, "count").values, counts)
    keys = up(np.zeros(50_000, "i4"))
    left, right = sa.join(keys, keys, index_dtype="int32")
    places = [0, 2**31 + 5, 50_000**2 - 1]
    assert left.shape == (50_000**2,)
    assert list(zip(peek(left, places), peek(right, places), strict=True)) == [
        divmod(each, 50_000) for each in places
    ]
