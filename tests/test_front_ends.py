"""The same cases through every array library."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import layouts
from oracles import DTYPES, assert_same, host, hostile, possible, stable_order

import sycl_algos as sa


def test_out_is_the_result(front):
    out = front.up([0, 0, 0])
    assert front.sa.sort([3, 1, 2], out=out) is out
    assert host(out).tolist() == [1, 2, 3]


@given(st.data())
def test_any_dtype_rank_axis_and_strides(front, data):
    dtype = data.draw(st.sampled_from(possible(*DTYPES)))
    sizes = st.sampled_from([0, 1, 2, 3, 3, 5, 7])
    shape = tuple(data.draw(st.lists(sizes, min_size=1, max_size=3)))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))

    def strided(dtype, writable=False):
        strides, offset, size = data.draw(layouts(shape, writable, front.reverses))
        return front.view(front.up(hostile(rng, size, dtype)), shape, strides, offset)

    a, out = strided(dtype), strided(dtype, writable=True)
    keys = host(a).copy()
    order = np.moveaxis(stable_order(np.moveaxis(keys, axis, -1)), -1, axis)
    assert_same(front.sa.argsort(a, axis=axis), order)
    front.sa.sort(a, axis=axis, out=out)
    assert_same(out, np.take_along_axis(keys, order, axis))
    assert_same(a, keys)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "u4", "u8"])
def test_offsets_and_indices_of_any_integer_dtype(front, dtype):
    values, offsets = front.up(np.arange(200)[::-1]), np.array([1, 4, 4, 127], dtype)
    for each in (offsets, front.up(offsets)):
        sums = front.sa.segment_reduce(values, each)
        assert host(sums).tolist() == [198 + 197 + 196, 0, sum(range(73, 196))]
        assert host(front.sa.top_k(values, 1, offsets=each).values)[::2].tolist() == [[198], [195]]
    rows, indices = front.up(np.array([100], dtype)), front.up(np.array([5, 127, 99], dtype))
    with pytest.raises(sa.BoundsError, match=r"indices\[1\] is 127"):
        front.sa.bounds_check_indices(rows, indices, front.up(np.array([0, 3], dtype)), "fatal")
    with pytest.raises(TypeError, match="indices is written to, so it must be int32 or int64"):
        front.sa.bounds_check_indices(rows, indices, front.up([0, 3]))


def test_unsigned_numbers_beyond_int64_do_not_turn_negative(front):
    values, wild = front.up([1, 2, 4]), front.up(np.array([1, 2**64 - 1], "u8"))
    with pytest.raises(ValueError, match=r"offsets\[1\] is at least 9223372036854775807"):
        front.sa.segment_reduce(values, wild)
    with pytest.raises(sa.BoundsError, match=r"indices\[1\]"):
        front.sa.bounds_check_indices([5], wild, [0, 2], "fatal")


def test_unchecked_unsigned_offsets_are_clipped_to_the_end(up):
    wild = up(np.array([1, 2**64 - 1], "u8"))
    assert host(sa.segment_reduce(up([1, 2, 4]), wild, check=False)).tolist() == [6]


@pytest.mark.parametrize("count", [100, 1500, 100_000])
def test_host_companions_of_any_size_may_change_after_the_call(front, rng, count):
    keys, values = rng.permutation(count), np.arange(count)
    result = front.sa.sort_by_key(front.up(keys), values)
    values[:] = 0
    assert_same(result.values, np.argsort(keys))


def test_repairs_reach_the_caller_s_arrays(front):
    memory, offsets = front.up([9, 7, 10, 7, -1, 7, -3, 7]), front.up(np.int32([0, 3, 2, 4]))
    report = front.sa.bounds_check_indices([10], memory[::2], offsets, "ignore")
    assert (report.bad_indices, report.bad_offsets, report.first) == (2, 1, (0, 0, 1, 10))
    assert host(memory).tolist() == [9, 7, 0, 7, -1, 7, 0, 7]
    assert host(offsets).tolist() == [0, 3, 3, 4]
    with pytest.warns(sa.BoundsWarning) as caught:
        front.sa.bounds_check_indices([5], memory[::2], offsets)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("front", ["numpy", "torch"], indirect=True)
def test_host_arrays_are_used_in_place_on_the_cpu(on_intel_cpu, pool, front, request, rng):
    if request.config.getoption("--exact-allocations"):
        pytest.skip("they are copied, for the checker's sake")
    keys = rng.standard_normal((512, 4096), np.float32)
    a, out = front.up(keys), front.up(np.zeros_like(keys))
    for call in (
        lambda: front.sa.top_k(a, 8),
        lambda: front.sa.sort(a),
        lambda: front.sa.sort(a, out=out),
        lambda: front.sa.segment_reduce(a, np.arange(513)),
    ):
        used, held, _ = pool.scratch(call)
        assert (used < keys.nbytes / 4, held) == (True, 0)
    assert_same(out, np.sort(keys))


@pytest.mark.parametrize("front", ["torch", "cupy", "stand-in"], indirect=True)
def test_device_arrays_of_two_libraries_do_not_mix(front, up):
    with pytest.raises(TypeError, match=r"^sort_by_key: values is dpctl's array"):
        front.sa.sort_by_key(front.up([2, 1]), up([1, 2]))


@pytest.mark.parametrize("front", ["stand-in"], indirect=True)
class TestABorrowedStream:
    def test_memory_comes_from_its_library(self, pool, front, rng):
        keys = rng.permutation(2**18)
        a = front.up(keys)
        used, held, result = pool.scratch(lambda: sa.sort(a))
        assert (used, held) == (0, 0)
        assert sum(a.place.requests) > keys.nbytes
        assert_same(result, np.arange(2**18))

    def test_its_device_is_current_for_the_call_only(self, front):
        a = front.up(np.float32([2, np.nan]))
        sa.sort(a)
        with pytest.raises(ValueError, match="holds a NaN"):
            sa.sort(a, nan_policy="raise")
        assert a.place.scopes == ["entered", "left"] * 2

    def test_device_and_queue_must_agree_with_it(self, front, queue):
        a = front.up([2, 1])
        for device in ("own:0", "own", queue.sycl_device):
            assert host(sa.sort(a, device=device)).tolist() == [1, 2]
        with pytest.raises(sa.ExecutionPlacementError, match="current stream on own:0"):
            sa.sort(a, sycl_queue=queue)

    def test_no_wait_is_made_during_a_capture(self, front):
        a, offsets, one = front.up(np.float32([2, 1, 3])), front.up([0, 3]), front.up(1)
        a.place.capturing = True
        report = sa.bounds_check_indices([9], offsets, front.up([0, 2]), "ignore")
        for call, advice in [
            (lambda: sa.sort(a, offsets=offsets), "check=False"),
            (lambda: sa.sort(a, nan_policy="raise"), "another nan_policy"),
            (lambda: sa.sort(a, out=np.zeros(3, "f4")), "on the device"),
            (lambda: sa.top_k(a, 1, index_offset=one), "check=False"),
            (lambda: sa.groupby_reduce(a, a), "outside the graph"),
            (lambda: sa.run_length_encode(a), "outside the graph"),
            (lambda: sa.unique_all(a), "outside the graph"),
            (lambda: report.count, "to copy"),
            (lambda: sa.bounds_check_indices([9], offsets, front.up([0, 2])), "mode='ignore'"),
        ]:
            with pytest.raises(sa.DeviceError, match=f"a graph is being captured.*{advice}"):
                call()
        many = np.arange(5000) % 4
        many.sort()
        assert host(sa.segment_reduce(a, many)).sum() == 6
