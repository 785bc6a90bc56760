"""PyTorch's and CuPy's streams, allocators and graphs, on a GPU."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from graphs import Torch
from oracles import assert_same, host, offsets_of
from processes import python, succeeded
from recorded import arrays_in, map_arrays
from sampling import grid, mixed_requests

import sycl_algos as sa

pytestmark = pytest.mark.parametrize("front", ["torch", "cupy"], indirect=True)


@pytest.mark.sanitized
def test_a_side_stream_with_the_library_s_work_before_and_after(front, gpu, rng):
    keys = rng.permutation(2**23).astype("i4")
    x = front.up(keys)
    with gpu.side_stream():
        for _ in range(4):
            for _ in range(20):
                x += 1
            x[...] = -front.sa.sort(-x, descending=True)
    assert_same(x, np.sort(keys) + 80)


def test_a_call_does_not_wait_for_its_stream(front, gpu, rng):
    x = front.up(rng.permutation(2**26))
    with gpu.side_stream():
        for _ in range(2):
            for _ in range(10):
                front.sa.top_k(front.sa.sort(x), 2, offsets=[0, 5, 900])
            event = gpu.cuda.Event()
            event.record()
        assert not (event.done if hasattr(event, "done") else event.query())


@pytest.mark.sanitized
def test_an_input_may_be_freed_and_its_memory_reused_at_once(front, gpu, rng):
    keys = rng.permutation(2**22)
    with gpu.side_stream():
        source, results, reused = front.up(keys), [], 0
        for _ in range(8):
            a = source + 0
            address = a.__cuda_array_interface__["data"][0]
            results.append(front.sa.argsort(a))
            del a
            others = [gpu.xp.zeros_like(source) for _ in range(16)]
            addresses = [each.__cuda_array_interface__["data"][0] for each in others]
            reused += any(abs(each - address) < keys.nbytes for each in addresses)
            del others
    assert reused
    for result in results:
        assert_same(result, np.argsort(keys))


@pytest.mark.sanitized
def test_a_graph_replays_on_new_data(front, gpu, rng):
    offsets = offsets_of([3, 0, 700, 5000, 140_000, *[5] * 3000])
    count, calls = int(offsets[-1]), front.sa
    a, at = front.up(np.zeros(count, "f4")), front.up(offsets)
    indices = front.up(np.zeros(count, "i8"))

    def step():
        return (
            calls.sort(a),
            calls.argsort(a, offsets=at, check=False),
            calls.top_k(a, 50).indices,
            calls.top_k(a, 9000).indices,
            calls.segment_reduce(a, offsets[4:], "max"),
            calls.bounds_check_indices([1000], indices, at, "ignore"),
        )

    (ordered, within, best, many, largest, report), replay = gpu.capture(step)
    for faults in (3, 0, 7):
        keys = rng.permutation(count).astype("f4")
        a[...] = front.up(keys)
        indices[:faults] = 5000
        with gpu.side_stream():
            bystanders = [gpu.xp.zeros_like(a) for _ in range(8)]
        replay()
        assert report.count == faults
        assert_same(ordered, np.sort(keys))
        assert_same(within[703:5703], np.argsort(keys[703:5703]))
        assert_same(best, np.argsort(-keys)[:50])
        assert_same(many, np.argsort(-keys)[:9000])
        assert_same(largest, np.maximum.reduceat(keys, offsets[4:-1]))
        assert not any(host(each).any() for each in [indices, *bystanders])


def test_a_decoding_step_is_captured_with_its_settings_on_the_device(front, gpu, rng):
    shape = (8, 5000)
    logits, top_k = front.up(np.zeros(shape, "f4")), front.up(np.ones(8, "i4"))
    options = {} if isinstance(gpu, Torch) else {"uniform": front.up(rng.random(8))}
    tokens, replay = gpu.capture(lambda: front.sa.sample(logits, top_k=top_k, top_p=0.9, **options))
    for k in (1, 30):
        new = rng.standard_normal(shape, np.float32)
        logits[...], top_k[...] = front.up(new), k
        replay()
        drawn = host(tokens).copy()
        assert (new[range(8), drawn] >= np.sort(new)[:, -k]).all()
        assert (drawn != new.argmax(1)).any() == (k > 1)
    replay()
    assert np.array_equal(host(tokens), drawn) == bool(options)


def test_a_whole_sampler_s_step_is_captured(front, gpu, rng):
    def requests():
        seeds = {name: rng.integers(0, 99, 8).astype("u8") for name in ("seed", "step")}
        return {"logits": grid(rng, (8, 9000))} | mixed_requests(rng, 8, 9000) | seeds

    def step(logits, **options):
        return front.sa.sample(logits, logprobs=5, **options)

    held = map_arrays(requests(), front.up)
    drawn, replay = gpu.capture(lambda: step(**held))
    new = map_arrays(requests(), front.up)
    for array, values in zip(arrays_in(held), arrays_in(new), strict=True):
        array[...] = values
    replay()
    for found, right in zip(drawn, step(**new), strict=True):
        assert_same(found, host(right))


def test_a_beam_step_is_captured(front, gpu, rng):
    logits, scores = front.up(np.zeros((8, 2, 9000), "f4")), front.up(np.zeros((8, 2), "f4"))
    (_, choices), replay = gpu.capture(lambda: front.sa.beam_step(logits, scores, 1))
    for beam in (1, 0):
        new = rng.standard_normal((8, 2, 9000), np.float32)
        logits[...], scores[...] = front.up(new), front.up(99 * np.eye(2, dtype="f4")[beam])
        replay()
        assert_same(choices, 9000 * beam + new[:, beam].argmax(1, keepdims=True))


def test_a_lexsort_a_scan_and_a_quantile_are_captured(front, gpu, rng):
    first, second = (front.up(np.zeros(300_000, "i8")) for _ in range(2))
    calls = front.sa
    (order, running, median), replay = gpu.capture(
        lambda: (
            calls.lexsort((second, first)),
            calls.scan(first, "max", dtype="i4"),
            calls.quantile(first, 0.5),
        )
    )
    for top in (9, 2**62):
        columns = rng.integers(0, 999, 300_000), rng.integers(0, top, 300_000)
        first[...], second[...] = map(front.up, columns)
        replay()
        assert_same(order, np.lexsort(columns[::-1]))
        assert_same(running, np.maximum.accumulate(columns[0]).astype("i4"))
        assert host(median) == np.median(columns[0])


def test_a_lookup_and_a_scatter_are_captured(front, gpu):
    table, indices = front.up(np.float32([[1, 2], [4, 8]])), front.up([0, 0, 0])
    offsets, counts = front.up([0, 1, 3]), front.up([0, 0])

    def step():
        front.sa.scatter_reduce(indices, indices, into=counts, check=False)
        with pytest.raises(sa.DeviceError, match="Pass check=False"):
            front.sa.embedding_bag(table, indices, offsets)
        return front.sa.embedding_bag(table, indices, offsets, rows_per_table=[2], check=False)

    pooled, replay = gpu.capture(step)
    indices[...] = front.up([1, 7, 1])
    replay()
    assert (host(pooled).tolist(), host(counts).tolist()) == ([[4, 8], [4, 8]], [0, 2])


def test_a_stream_that_was_used_before_it_is_captured(front, gpu):
    a = front.up([3.0, 1.0, 2.0])
    with gpu.side_stream():
        front.sa.sort(a)
    result, replay = gpu.capture(lambda: front.sa.sort(a * 2) + 1)
    a += 1
    replay()
    assert host(result).tolist() == [5, 7, 9]


def test_the_first_call_of_a_process_may_be_captured(front, gpu):
    program = f"""
import sycl_algos{".torch" * isinstance(gpu, Torch)} as sa, graphs
gpu = graphs.{type(gpu).__name__}()
a = gpu.bytes(3)
a[:] = 1
result, replay = gpu.capture(lambda: sa.sort(a * 2) + 1)
a[0] = 4
replay()
print(result.tolist())
"""
    assert succeeded(python("-c", program)) == "[3, 3, 9]\n"


def test_a_refused_wait_leaves_the_capture_whole(front, gpu):
    a, at = front.up([3.0, 1.0, 2.0]), front.up([0, 3])

    def step():
        with pytest.raises(sa.DeviceError, match=r"^sort: a graph .* Pass check=False"):
            front.sa.sort(a, offsets=at)
        with pytest.raises(sa.DeviceError, match=r"^unique_all: a graph"):
            front.sa.unique_all(a)
        return front.sa.sort(a, offsets=at, check=False)

    result, replay = gpu.capture(step)
    replay()
    assert host(result).tolist() == [1, 2, 3]


def test_memory_comes_from_the_library_and_not_from_our_pool(pool, front, gpu, rng):
    a = front.up(rng.permutation(2**20))
    assert pool.scratch(lambda: front.sa.groupby_reduce(a, a))[:2] == (0, 0)


@pytest.mark.huge
def test_a_full_card_is_an_error_and_the_stream_goes_on(front, gpu, rng):
    keys = rng.permutation(2**25)
    a, out = front.up(keys), front.up(np.zeros_like(keys))
    front.sa.sort(a)
    ballast, size = [], 2**36
    while size >= 2**25:
        try:
            ballast.append(gpu.bytes(size))
        except (MemoryError, RuntimeError):
            size //= 2
    for options in ({}, {"out": out}):
        with pytest.raises(MemoryError, match=r"^sort: cannot allocate"):
            front.sa.sort(a, **options)
    del ballast
    assert not host(out).any()
    assert_same(front.sa.sort(a), np.arange(2**25))


def test_threads_that_have_not_touched_the_gpu(front, gpu, rng):
    keys = rng.permutation(100_000)
    a = front.up(keys)

    def work(own_stream):
        with type(gpu)().side_stream() if own_stream else contextlib.nullcontext():
            return [front.sa.argsort(a) for _ in range(20)][-1]

    with ThreadPoolExecutor(8) as threads:
        for result in threads.map(work, [False, True] * 4):
            assert_same(result, np.argsort(keys))


def test_a_captured_call_follows_the_library_s_work_within_it(front, gpu):
    """Drawing its numbers takes so long here that a race would show."""
    if not isinstance(gpu, Torch):
        pytest.skip("only PyTorch puts work on its stream during a call")
    torch, rand = gpu.xp, gpu.xp.rand

    def slow_rand(shape, **options):
        numbers = torch.zeros(shape, **options)
        torch.cuda._sleep(50_000_000)
        return numbers.fill_(0.99)

    logits, torch.rand = front.up(np.zeros((4, 100), "f4")), slow_rand
    try:
        tokens, replay = gpu.capture(lambda: front.sa.sample(logits, top_k=2))
    finally:
        torch.rand = rand
    replay()
    assert host(tokens).tolist() == [1] * 4


def test_the_per_thread_stream(front, gpu, rng):
    if isinstance(gpu, Torch):
        pytest.skip("PyTorch has none")
    keys = rng.permutation(2**22)

    def work(shift):
        with gpu.cuda.Stream.ptds:
            return (front.sa.sort(front.up(keys) + shift) - shift).get()

    with ThreadPoolExecutor(4) as threads:
        for result in threads.map(work, range(8)):
            assert_same(result, np.arange(len(keys)))
