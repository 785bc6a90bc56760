"""Time, threads, the pool and launch limits."""

import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import dpctl
import numpy as np
import pytest
import workload
from oracles import assert_same, offsets_of

import sycl_algos as sa
from bench import arrays
from sycl_algos._dpctl import pending_events
from sycl_algos._lanes import lane_for

MIB = 2**20


class Usage(NamedTuple):
    in_use: int
    cached: int
    peak: int
    cache_limit: int


class Pool:
    def __init__(self, queue):
        self.native = lane_for(queue).native

    def usage(self):
        return Usage(*self.native.pool_usage())

    def settle(self):
        gc.collect()
        sa.empty_cache()
        return self.usage().in_use


@pytest.fixture
def pool(queue):
    pool = Pool(queue)
    limit = pool.usage().cache_limit
    pool.settle()
    yield pool
    pool.native.limit_pool(2**63, limit)


def new_queue(queue, in_order):
    options = {"property": "in_order"} if in_order else {}
    return dpctl.SyclQueue(queue.sycl_context, queue.sycl_device, **options)


def test_calls_are_ordered_with_dpnp_before_and_after(dpnp, queue, rng):
    keys = rng.permutation(2_000_000).astype("i4")
    x = dpnp.asarray(keys, sycl_queue=queue)
    for _ in range(4):
        for _ in range(5):
            x += 1
        ordered = sa.sort(x, descending=True)
        x[...] = ordered[::-1] * 1
    assert_same(dpnp.asnumpy(x), np.sort(keys) + 20)


def test_a_dropped_result_is_not_reused_while_dpnp_reads_it(dpnp, queue):
    ones, twos = (dpnp.full(1_000_000, value, dtype="i4", sycl_queue=queue) for value in (1, 2))
    other = new_queue(queue, False)
    twos = twos.to_device(other)
    for _ in range(10):
        total = dpnp.cumsum(sa.sort(ones))
        sa.sort(twos)
        assert int(total[-1]) == 1_000_000


def test_calls_return_early_and_hold_their_inputs(up, queue, rng):
    keys = rng.permutation(2**23)
    sa.sort(up(keys))
    a = up(keys)
    alive = weakref.ref(a)
    results = [sa.sort(a) for _ in range(3)]
    del a
    assert pending_events(queue)
    assert alive() is not None
    assert_same(results[-1], np.arange(2**23))
    sa.sort(up([1]))
    assert alive() is None


def test_the_backlog_stays_short(up, queue, rng):
    small = up([2, 1])
    sa.sort(small)
    sa.sort(up(rng.permutation(2**22)))
    for _ in range(200):
        sa.sort(small)
        assert len(pending_events(queue)) <= 10


@pytest.mark.parametrize("queues", ["one", "one in order", "several"])
def test_eight_threads(queue, queues):
    shared = new_queue(queue, queues == "one in order")

    def work(seed):
        own = new_queue(queue, seed % 2) if queues == "several" else shared
        for _ in range(2):
            workload.run_all(lambda host: arrays.upload(host, own), np.random.default_rng(seed))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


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
    pool.native.limit_pool(2**63, 4 * MIB)
    results = [sa.sort(up(np.ones(2**17 + 2**15 * step))) for step in range(12)]
    arrays.finish(queue)
    del results
    sa.sort(up([1]))
    assert MIB < pool.usage().cached <= 4 * MIB + 1024


def test_the_cache_is_given_back_before_an_allocation_fails(pool, up):
    usage = pool.usage()
    pool.native.limit_pool(usage.in_use + 20 * MIB, usage.cache_limit)
    sa.sort(up(np.ones(2**20)))
    assert_same(sa.sort(up(np.ones(2**20 - 2**17))), np.ones(2**20 - 2**17))


def test_running_out_of_memory_anywhere_leaks_nothing(pool, family, up, rng):
    for call, check in workload.calls(up, rng):
        before, limit = pool.settle(), pool.usage().cache_limit
        for attempt in itertools.count():
            pool.native.limit_pool(before + int(200 * 1.15**attempt), limit)
            try:
                check(call())
                break
            except MemoryError as error:
                assert "cannot allocate" in str(error)
            assert pool.usage().in_use == before
        assert attempt > 0


def test_scratch_stays_within_its_limits(pool, family, up, rng):
    count = 2**23
    keys = up(rng.standard_normal(count, np.float32))
    runs, rows = up(np.arange(count, dtype="i4") // 64), up(offsets_of([64] * (count // 64)))
    size = keys.nbytes

    def scratch(call):
        before = pool.settle()
        result = call()
        usage = pool.usage()
        del result
        return usage.peak - usage.in_use, usage.in_use - before

    # The documented limits, with less than their allowance of 16 MiB, which would hide too much.
    assert scratch(lambda: sa.sort(keys))[0] <= 1.25 * size + MIB
    assert scratch(lambda: sa.sort(keys, out=keys))[0] <= 1.25 * size + MIB
    assert scratch(lambda: sa.sort_by_key(keys, runs))[0] <= 1.25 * 2 * size
    assert scratch(lambda: sa.argsort(keys))[0] <= 2 * 3 * size
    assert scratch(lambda: sa.argsort(keys, index_dtype="i4"))[0] <= 2 * 2 * size
    for k in (10, 8192, 100_000):
        assert scratch(lambda k=k: sa.top_k(keys, k))[0] <= size / 4 + 2 * 12 * k + 16 * MIB
    assert scratch(lambda: sa.segment_reduce(keys, rows, check=False))[0] <= 0.05 * size
    used, held = scratch(lambda: sa.reduce_by_segment(runs, keys))
    assert used <= 0.05 * 2 * size
    assert held == 2 * size // 64
    assert scratch(lambda: sa.bounds_check_indices([count], runs, rows))[0] <= 0.01 * size


def test_each_family_runs_its_own_kernels(family, launches, up, rng):
    workload.run_all(up, rng)
    seen = launches()
    names = {launch["kernel"] for launch in seen}
    if family == "cpu":
        assert {launch["group_size"] for launch in seen} == {1}
        assert {
            "sort.scatter_alone",
            "sort.cached_rows",
            "top_k.pieces_alone",
            "reduce.walk",
        } <= names
    else:
        assert min(launch["group_size"] for launch in seen) > 1
        assert {
            "sort.scatter",
            "sort.local_rows",
            "top_k.pieces",
            "top_k.pass",
            "reduce.tiles",
        } <= names
    assert all(launch["group_size"] <= launch["kernel_limit"] for launch in seen)


@pytest.mark.parametrize("limit", [64, 100])
def test_the_group_size_can_be_lowered(monkeypatch, launches, up, rng, limit):
    monkeypatch.setenv("SYCL_ALGOS_KERNELS", "gpu")
    monkeypatch.setenv("SYCL_ALGOS_MAX_GROUP_SIZE", str(limit))
    workload.run_all(up, rng)
    assert max(launch["group_size"] for launch in launches()) == limit
