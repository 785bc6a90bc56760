"""The pool, scratch, and running out of memory."""

import numpy as np
import pytest
from oracles import Device, assert_same, offsets_of
from pools import attempts
from processes import python, succeeded

import sycl_algos as sa
from bench import arrays

MIB = 2**20


def test_the_pool_reuses_memory_and_gives_it_back(pool, up, rng):
    before = pool.usage().in_use
    a = up(rng.permutation(2**20))
    result = sa.sort(a)
    view, held = result[5:], sum(pool.usage()[:2])
    del result
    assert pool.usage().in_use == before + 8 * MIB
    del view
    for _ in range(30):
        sa.sort(a)
    assert sum(pool.usage()[:2]) == held
    sa.empty_cache()
    assert pool.usage()[:2] == (before, 0)


def test_the_cache_is_bounded(pool, up, queue):
    pool.chain.limit_pool(2**63, 4 * MIB)
    results = [sa.sort(up(np.ones(2**17 + 2**15 * step, "i8"))) for step in range(12)]
    arrays.finish(queue)
    del results
    sa.sort(up([1]))
    assert MIB < pool.usage().cached <= 4 * MIB + 1024


def test_the_cache_is_given_back_before_an_allocation_fails(pool, up):
    usage = pool.usage()
    pool.chain.limit_pool(usage.in_use + 20 * MIB, usage.cache_limit)
    sa.scan(up(np.ones(2**20, "i8")))
    assert_same(sa.scan(up(np.ones(2**21, "i8"))), np.arange(2**21) + 1)


def test_scratch_stays_within_its_limits(pool, family, up, rng):
    count = 2**23
    keys = up(rng.standard_normal(count, np.float32))
    runs, rows = up(np.arange(count, dtype="i4") // 64), up(offsets_of([64] * (count // 64)))
    size = keys.nbytes

    scratch = pool.scratch

    # The documented limits, with less than their allowance of 16 MiB, which would hide too much.
    assert scratch(lambda: sa.sort(keys))[0] <= 1.25 * size + 4 * MIB
    assert scratch(lambda: sa.sort(keys, out=keys))[0] <= 1.25 * size + MIB
    assert scratch(lambda: sa.sort_by_key(keys, runs))[0] <= 1.25 * 2 * size
    wide = up(rng.integers(0, 2**63, count))
    assert scratch(lambda: sa.sort(wide))[0] <= 1.25 * 2 * size + 8 * MIB
    assert scratch(lambda: sa.top_k(wide, 8192))[0] <= 2 * size / 4 + 13 * MIB
    assert scratch(lambda: sa.argsort(keys))[0] <= 2 * 3 * size
    assert scratch(lambda: sa.argsort(keys, index_dtype="i4"))[0] <= 2 * 2 * size
    for k in (10, 8192, 100_000):
        assert scratch(lambda k=k: sa.top_k(keys, k))[0] <= size / 4 + 2 * 12 * k + 16 * MIB
    assert scratch(lambda: sa.segment_reduce(keys, rows, check=False))[0] <= 0.05 * size
    used, held, _ = scratch(lambda: sa.reduce_by_segment(runs, keys))
    assert used <= 0.05 * 2 * size
    assert held == 2 * size // 64
    assert scratch(lambda: sa.bounds_check_indices([count], runs, rows))[0] <= 0.01 * size


# The allowance of 16 MiB is then one byte for each element, so it hides little.
LARGE = 2**24


@pytest.mark.parametrize("dtype", ["u1", "i8"])
@pytest.mark.parametrize("k", [LARGE, LARGE // 2, LARGE // 40, LARGE // 170])
def test_top_k_stays_within_its_scratch_limit_for_a_large_k(pool, family, up, rng, dtype, k):
    keys = up(rng.integers(0, 200, LARGE).astype(dtype))
    used = pool.scratch(lambda: sa.top_k(keys, k, return_values=False))[0]
    assert used <= keys.nbytes / min(2 * keys.itemsize, 4) + 64 * k + 16 * MIB


def test_a_sort_stays_within_its_scratch_limit_in_its_worst_layouts(pool, family, up, rng):
    keys, odd = up(rng.integers(0, 200, LARGE, "u2")), up(np.zeros((LARGE, 3), "u1"))
    for length in (1, 257, 16385):
        rows = up(np.arange(0, LARGE, length, dtype="i4"))
        used = pool.scratch(lambda rows=rows: sa.sort(keys, offsets=rows))[0]
        assert used <= 1.25 * keys.nbytes + 16 * MIB
    assert pool.scratch(lambda: sa.sort_by_key(keys, odd))[0] <= 2 * (2 + 4) * LARGE + 16 * MIB


def test_what_sorts_first_stays_within_its_scratch_limit(pool, family, up, rng):
    """Every row is a group of its own."""
    count = 2**21
    keys, values = up(rng.permutation(count) << 30), up(np.ones(count, "i8"))
    narrow, pairs = up(np.ones(count, "f4")), up(np.arange(count) // 2 << 30)
    slots, bags, grad = up(rng.permutation(count)), up([0, count]), up(np.ones((1, 1), "f4"))
    for call in (
        lambda: sa.groupby_reduce(keys, values, ("argmax", "median")),
        lambda: sa.groupby_reduce((keys, keys), values, ("argmax", "median")),
        lambda: sa.groupby_reduce(keys, values),
        lambda: sa.scatter_reduce(slots, values, size=count),
        lambda: sa.aggregate(keys, [(values, "nunique"), (values, "sum")], where=values),
        lambda: sa.aggregate(keys, [((narrow, narrow), "corr")]),
        lambda: sa.join(keys, keys),
        lambda: sa.join(keys, pairs),
        lambda: sa.unique_all(keys),
        lambda: sa.group((keys, keys)),
        lambda: sa.lexsort((keys, keys)),
        lambda: sa.embedding_bag_grad(grad, keys, bags, "mean"),
    ):
        assert pool.scratch(call)[0] <= 64 * count + limit_of_reductions(keys, values)


@pytest.mark.parametrize("groups", [100, 2000])
def test_bins_stay_within_the_reductions_limit(pool, family, up, rng, groups):
    if family == "cpu" and not Device.has_fp64:
        pytest.skip("the CPU's bins are float64")
    keys, values = up(rng.integers(0, groups, LARGE, "i2")), up(np.ones(LARGE, "f4"))
    asked = [(values, op) for op in ("sum", "mean", "max")]
    used = pool.scratch(lambda: sa.aggregate(keys, asked, where=keys))[0]
    assert used <= limit_of_reductions(keys, values)


@pytest.mark.parametrize("tables", [1, 2**21])
def test_a_bounds_check_stays_within_its_scratch_limit(pool, family, up, rng, tables):
    """Offsets, all damaged, are nearly the whole input."""
    inputs = (
        up(np.ones(tables, "i4")),
        up(np.ones(9, "i4")),
        up(rng.integers(-9, 99, LARGE + 1, "i4")),
    )
    used = pool.scratch(lambda: sa.bounds_check_indices(*inputs, "ignore"))[0]
    assert used <= 0.01 * sum(each.nbytes for each in inputs) + MIB + 9 * tables


@pytest.mark.parametrize("shape", [(3_000_000, 1), (300_000, 65), (3, 2**23)], ids=str)
def test_sampling_stays_within_its_scratch_limit(pool, family, up, shape):
    logits, uniform = up(np.zeros(shape, "f2")), up(np.zeros(shape[0], "f4"))
    used, _, tokens = pool.scratch(lambda: sa.sample(logits, uniform=uniform))
    assert used <= logits.nbytes / 4 + 16 * MIB
    assert_same(tokens, np.zeros(shape[0], "i8"))


def test_long_histories_stay_within_sampling_s_scratch_limit(pool, family, up):
    logits, history = up(np.zeros((40, 2**17), "f2")), up(np.arange(1, 2**17, dtype="i4"))
    options = {"generated": history, "presence_penalty": 99, "top_p": 0.9, "logprobs": 5, "seed": 0}
    used, _, drawn = pool.scratch(lambda: sa.sample(logits, **options))
    assert used <= logits.nbytes / 4 + 16 * MIB
    assert_same(drawn.tokens, np.zeros(40, "i8"))


def test_the_last_position_s_logits_are_not_copied(pool, family, up):
    logits = up(np.zeros((64, 2, 100_000), "f4"))[:, -1, :99_990]
    assert pool.scratch(lambda: sa.sample(logits, seed=0))[0] <= logits.nbytes / 4


def limit_of_reductions(*inputs):
    return 0.05 * sum(each.nbytes for each in inputs) + 16 * MIB


def test_runs_of_narrow_keys_stay_within_the_scratch_limit(pool, family, up, rng):
    lengths = rng.integers(1, 4000, 140_000)
    keys = up(np.repeat((np.arange(len(lengths)) % 3).astype("u1"), lengths))
    assert keys.size / 8 > limit_of_reductions(keys)
    used, _, runs = pool.scratch(lambda: sa.run_length_encode(keys))
    assert used <= limit_of_reductions(keys)
    assert_same(runs.counts, lengths)


@pytest.mark.parametrize(
    "shape", [(5_000_001,), (1_700_001, 3), (2100, 2500), (3, 3_000_001)], ids=str
)
def test_a_cast_stays_within_the_scratch_limit(pool, family, up, rng, shape):
    host = rng.integers(-100, 100, shape, np.int8)
    starts = np.unique([0, *rng.integers(0, len(host), len(host) // 1000 + 1)])
    offsets = np.append(starts, len(host))
    values, keys = up(host), up(np.repeat(np.arange(len(starts)), np.diff(offsets)).astype("u2"))
    for call in (
        lambda: sa.segment_reduce(values, offsets, "max", dtype="u8"),
        lambda: sa.reduce_by_segment(keys, values, "max", dtype="u8").values,
    ):
        used, _, result = pool.scratch(call)
        assert used <= limit_of_reductions(values)
        assert_same(result, np.maximum.reduceat(host.astype("u8"), starts))


@pytest.mark.parametrize(("count", "columns"), [(3_000_000, 40), (60_000, 9000)])
def test_a_lookup_in_a_small_table_stays_within_the_scratch_limit(
    pool, family, up, rng, count, columns
):
    table, indices = rng.integers(-1, 2, (5, columns)).astype("f4"), rng.integers(0, 5, count, "i4")
    inputs = up(table), up(indices), up([0, 10, count])
    used, _, pooled = pool.scratch(lambda: sa.embedding_bag(*inputs, "mean"))
    assert used <= limit_of_reductions(*inputs)
    sums = np.bincount(indices[10:]) @ table
    np.testing.assert_allclose(arrays.download(pooled)[1], sums / (count - 10), 1e-6)


def test_a_variance_of_bytes_stays_within_the_scratch_limit(pool, family, up):
    values = up(np.tile(np.int8([0, 2]), 125_000_000))
    used, _, spread = pool.scratch(lambda: sa.reduce(values, "var"))
    assert used <= limit_of_reductions(values)
    np.testing.assert_allclose(arrays.download(spread), 1, 1e-5)


@pytest.mark.fp64
def test_casting_in_windows_gives_the_bits_of_casting_first(family, up, rng):
    values, offsets = rng.standard_normal(6_000_000), [0, 5, 2_100_000, 6_000_000]
    expected = arrays.download(sa.segment_reduce(up(values.astype("f4")), offsets))
    assert_same(sa.segment_reduce(up(values), offsets, dtype="f4"), expected)


def test_a_failed_allocation_leaves_what_is_written_in_place_untouched(pool, family, up, rng):
    keys = rng.permutation(150_000)
    offsets = offsets_of([3, 0, 700, 5000, 140_000])
    for call in (
        lambda a, b: sa.sort(a, out=a),
        lambda a, b: sa.sort(a[::-1], offsets=offsets, out=b[::-1]),
        lambda a, b: sa.sort_by_key(a, b, offsets=offsets, out=(a, b)),
        lambda a, b: sa.argsort(a, out=b),
        lambda a, b: sa.top_k(a, 70_000, out=(b[:70_000], b[70_000:140_000])),
        lambda a, b: sa.top_k(a, 2000, end=100_000, out=(None, b[:2000])),
        lambda a, b: sa.segment_reduce(a, offsets, "min", out=b[:5]),
        lambda a, b: sa.segment_reduce(a, offsets, ("min", "count"), out=(b[:5], b[5:10])),
        lambda a, b: sa.scatter_reduce(a, a, into=b),
        lambda a, b: sa.bounds_check_indices([9], a[::2], b[:99], "ignore"),
    ):
        a, b = up(keys), up(-keys)
        for _ in attempts(pool, lambda call=call, a=a, b=b: call(a, b)):
            assert_same(a, keys)
            assert_same(b, -keys)


def test_a_size_that_cannot_fit_is_refused_without_emptying_the_cache(pool, up, queue):
    a = up(np.ones(1000, "f4"))
    sa.sort(a)
    cached = pool.usage().cached
    with pytest.raises(MemoryError, match=r"top_k: cannot allocate \d+ bytes"):
        sa.top_k(a, queue.sycl_device.global_mem_size, end=5)
    assert pool.usage().cached == cached > 0


def test_an_allocation_that_the_driver_refuses(on_intel_cpu):
    program = """
import numpy as np, pytest, sycl_algos as sa
from bench import arrays
with pytest.raises(MemoryError, match="400000000 bytes .* 268435456 in one block.* CL_CONFIG_CPU"):
    sa.top_k(arrays.upload(np.ones(1, "i8"), arrays.queue_for("cpu")), 50_000_000, end=1)
print(sa.sort([2, 1], device="cpu"))
"""
    limit = {"CL_CONFIG_CPU_FORCE_MAX_MEM_ALLOC_SIZE": "256MB"}
    assert succeeded(python("-c", program, **limit)) == "[1 2]\n"


def test_100_000_mixed_calls_leave_memory_flat(selector):
    output = succeeded(python("tests/programs/mixed_calls.py", selector, 100_000))
    # After each tenth of the calls. The first compiles kernels and fills the caches.
    resident, pooled = np.loadtxt(output.splitlines(), np.int64)[1:].T
    assert resident[-1] - resident[0] < 2 * MIB
    assert pooled.max() - pooled[0] < MIB // 4
