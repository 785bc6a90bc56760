"""A numba-dpex kernel feeds each primitive, whose results feed another kernel."""

import numpy as np
import pytest
from oracles import assert_same
from processes import python, succeeded

import sycl_algos as sa
from sycl_algos import _arrays

import dpnp  # isort: skip
import numba_dpex

COUNT = 200_000
OFFSETS = np.arange(0, COUNT + 1, 100)
KEYS = (np.arange(COUNT) // 3 * 7919 % 1009).astype("i4")


@numba_dpex.kernel
def produce(item, keys):
    i = item.get_id(0)
    keys[i] = i // 3 * 7919 % 1009


@numba_dpex.kernel
def consume(item, result, doubled):
    i = item.get_id(0)
    doubled[i] = 2 * result[i]


def repaired(keys, offsets):
    rows = dpnp.asarray([1000], sycl_queue=keys.sycl_queue)
    sa.bounds_check_indices(rows, keys, offsets, "ignore")
    return keys


ORDER, RUNS = np.argsort(KEYS, kind="stable"), np.arange(0, COUNT, 3)
PRIMITIVES = {
    "sort": (lambda a, _: sa.sort(a), KEYS[ORDER]),
    "argsort": (lambda a, _: sa.argsort(a), ORDER),
    "sort_by_key": (lambda a, _: sa.sort_by_key(a, a).values, KEYS[ORDER]),
    "top_k": (lambda a, _: sa.top_k(a, 500, mode="smallest").indices, ORDER[:500]),
    "segment_reduce": (sa.segment_reduce, KEYS.reshape(-1, 100).sum(1)),
    "reduce_by_segment": (
        lambda a, _: sa.reduce_by_segment(a, a).values,
        np.add.reduceat(KEYS, RUNS),
    ),
    "groupby_reduce": (lambda a, _: sa.groupby_reduce(a, a).values, np.bincount(KEYS, KEYS)),
    "run_length_encode": (lambda a, _: sa.run_length_encode(a).keys, KEYS[RUNS]),
    "unique_all": (lambda a, _: sa.unique_all(a).counts, np.bincount(KEYS)),
    "bounds_check_indices": (repaired, np.where(KEYS < 1000, KEYS, 0)),
}


@pytest.mark.parametrize("name", PRIMITIVES)
def test_between_two_kernels_on_one_queue_with_no_copy(queue, launches, monkeypatch, name):
    monkeypatch.delattr(_arrays, "copy_on_host")
    primitive, expected = PRIMITIVES[name]
    keys = dpnp.zeros(COUNT, dtype="i4", sycl_queue=queue)
    offsets = dpnp.asarray(OFFSETS, sycl_queue=queue)
    # The asynchronous launch leaves it to our call to wait.
    held, _ = numba_dpex.call_kernel_async(produce, numba_dpex.Range(COUNT), (), keys)
    result = primitive(keys, offsets)
    assert isinstance(result, dpnp.ndarray) and result.sycl_queue == queue
    doubled = dpnp.empty(result.size, dtype="i8", sycl_queue=queue)
    numba_dpex.call_kernel(consume, numba_dpex.Range(result.size), result, doubled)
    held.wait()
    assert_same(dpnp.asnumpy(doubled), 2 * expected.astype("i8"))
    copies = [each["kernel"] for each in launches() if each["kernel"] in ("copy", "upload")]
    # Bins upload the short table that describes their work.
    assert copies == ["upload"] * (name in ("groupby_reduce", "unique_all"))


def test_the_example():
    output = succeeded(python("examples/numba_dpex_neighbours.py"))
    assert "query 0: points [4242, " in output and "query 1: points [7, " in output


def test_the_import_says_what_the_library_path_lacks():
    process = python("-c", "import sycl_algos", LD_LIBRARY_PATH="")
    assert "/lib on LD_LIBRARY_PATH" in process.stderr


def test_many_small_calls_from_several_threads(selector):
    program = f"""
import numpy as np, sycl_algos as sa
from concurrent.futures import ThreadPoolExecutor
def least(_):
    return max(sa.sort(np.int32([3, 1, 2]), device="{selector}")[0] for _ in range(50_000))
print(*ThreadPoolExecutor(4).map(least, range(4)))
"""
    assert succeeded(python("-c", program)) == "1 1 1 1\n"


def test_the_driver_s_sse_code_gives_right_reductions(on_intel_cpu):
    program = """
import numpy as np, sycl_algos as sa
print(sa.segment_reduce(np.array([-50, -40, -30, -20]), [0, 4], "mean", device="cpu").tolist())
print(sa.segment_reduce(np.ones((9, 2), "f4"), [0, 3, 9], device="cpu").tolist())
"""
    process = python("-c", program, CL_CONFIG_CPU_TARGET_ARCH="corei7", SYCL_CACHE_PERSISTENT="0")
    assert succeeded(process).splitlines() == ["[-35.0]", "[[3.0, 3.0], [6.0, 6.0]]"]


def test_the_gpu_kernels_are_refused_on_the_old_cpu_driver(on_intel_cpu, up, monkeypatch):
    monkeypatch.setenv("SYCL_ALGOS_KERNELS", "gpu")
    with pytest.raises(sa.DeviceError, match=r"top_k: .* miscompiles the GPU kernels"):
        sa.top_k(up([1, 2]), 1)
