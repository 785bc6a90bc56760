"""Time, threads and launch limits."""

import functools
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import dpctl
import numpy as np
import pytest
import recorded
from oracles import assert_same

import sycl_algos as sa
from bench import arrays
from sycl_algos._dpctl import pending_events
from sycl_algos._ops.staging import placed_like, to_host
from sycl_algos._system.startup import ONEAPI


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


def test_a_dropped_result_is_not_reused_by_another_queue_while_we_read_it(pool, queue, rng):
    first, second = new_queue(queue, False), new_queue(queue, True)
    keys = rng.permutation(2**20).astype("i4")
    a, other = arrays.upload(keys, first), arrays.upload(np.zeros_like(keys), second)
    for _ in range(5):
        result = sa.argsort(sa.sort(a, descending=True), index_dtype="i4")
        sa.sort(other)
        assert_same(result, np.arange(2**20, dtype="i4")[::-1])


@pytest.mark.parametrize("in_order", [False, True])
def test_arrays_and_queues_may_be_dropped_with_work_in_flight(up, queue, rng, in_order):
    keys, outs = rng.permutation(2**20), []
    for _ in range(4):
        own = new_queue(queue, in_order)
        outs.append(arrays.empty(keys.shape, keys.dtype, own, "shared"))
        sa.sort(sa.argsort(arrays.upload(keys, own)), out=outs[-1])
        outs[-1] = np.frombuffer(outs[-1].usm_data, keys.dtype)
        del own
        gc.collect()
        up(np.zeros_like(keys))  # it would take the place of an input that was freed too soon
    sa.empty_cache()
    for out in outs:
        assert_same(out, np.arange(2**20))


@pytest.mark.skipif(ONEAPI == "2024.2", reason="every call waits")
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
def test_eight_threads(queue, queues, monkeypatch):
    """The copies are ours too: Intel's CPU driver can hang if dpctl waits in it while we do."""
    monkeypatch.setattr("oracles.download", to_host)
    shared = new_queue(queue, queues == "one in order")
    calls = [each for each in recorded.calls(queue) if recorded.arrays_in(each.arguments)]

    def work(seed):
        own = new_queue(queue, seed % 2) if queues == "several" else shared
        recorded.run_all(
            calls[seed:] + calls[:seed],
            functools.partial(placed_like, arrays.empty((1,), "u1", own)),
        )

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


def test_each_family_runs_its_own_kernels(family, launches, queue):
    recorded.check_once(queue)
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
            "top_k.rows",
            "top_k.pass",
            "reduce.tiles",
        } <= names
    assert all(launch["group_size"] <= launch["kernel_limit"] for launch in seen)


@pytest.mark.parametrize("limit", [64, 100])
def test_the_group_size_can_be_lowered(monkeypatch, use_family, launches, queue, limit):
    use_family("gpu")
    monkeypatch.setenv("SYCL_ALGOS_MAX_GROUP_SIZE", str(limit))
    recorded.check_once(queue)
    assert max(launch["group_size"] for launch in launches()) == limit
