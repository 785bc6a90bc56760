"""What only a fresh process can show."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from processes import ended_quietly, python, succeeded

from sycl_algos._system import startup


def test_import_needs_no_dpnp_and_gives_no_warning(selector):
    program = f"""
import sys
sys.modules["dpnp"] = None
import sycl_algos as sa
print(sa.sort([2, 1], device="{selector}"))
"""
    assert succeeded(python("-W", "error", "-c", program)) == "[1 2]\n"


def test_dpnp_may_be_used_before_the_import(on_intel_cpu):
    program = """
import dpnp
x = dpnp.asarray([2, 1], device="cpu")
import sycl_algos as sa
print(sa.sort(x))
"""
    assert succeeded(python("-c", program)) == "[1 2]\n"


def test_a_list_of_devices_that_was_fixed_before_is_named_as_the_cause(on_intel_cpu, tmp_path):
    """As when the package is on a path whose .pth files Python does not read."""
    program = """
import sys
sys.meta_path[:] = [each for each in sys.meta_path if type(each).__name__ != "_Watcher"]
import dpctl
dpctl.get_devices()
import sycl_algos as sa
sa.sort([2, 1], device="cpu")
"""
    process = python("-c", program, OCL_ICD_VENDORS=str(tmp_path))
    assert re.search(r"DeviceError: .* Another library had SYCL list its devices", process.stderr)


def test_starting_python_loads_nothing_for_us():
    program = "import sys; print(sorted(sys.modules.keys() & {'ctypes', 'dpctl', 'sycl_algos'}))"
    assert succeeded(python("-c", program)) == "[]\n"


def test_oneapi_device_selector(queue):
    program = "import sycl_algos as sa; print(sa.sort([2, 1]))"
    kind = queue.sycl_device.device_type.name
    for backend in ("*", queue.backend.name):
        chosen = python("-c", program, ONEAPI_DEVICE_SELECTOR=f"{backend}:{kind}")
        assert succeeded(chosen) == "[1 2]\n"
    hidden = python("-c", program, ONEAPI_DEVICE_SELECTOR="native_cpu:*")
    assert re.search(
        r"DeviceError: sort: there is no SYCL device.*ONEAPI_DEVICE_SELECTOR=native_cpu:\*",
        hidden.stderr,
    )
    process = python("-m", "sycl_algos", "doctor", ONEAPI_DEVICE_SELECTOR="native_cpu:*")
    assert process.returncode == 1
    assert "hides all other devices" in process.stdout


def test_doctor(selector):
    output = succeeded(python("-m", "sycl_algos", "doctor"))
    assert f"targets: {startup.TARGETS}" in output
    assert re.search(rf"{selector}: .*\n +ok: ", output)


def test_another_runtime_is_an_import_error(tmp_path, monkeypatch):
    monkeypatch.setattr(startup, "PAIRED_RUNTIME", "")
    with pytest.raises(
        ImportError, match=rf"built for .* {startup.ONEAPI} .* loaded /x/libsycl\.so\.6"
    ):
        startup.require_matching(Path("/x/libsycl.so.6"))
    (tmp_path / "python3.12/site-packages/intel_sycl_rt-2025.1.1.dist-info").mkdir(parents=True)
    with pytest.raises(ImportError, match=r"loaded oneAPI 2025\.1 "):
        startup.require_matching(tmp_path / startup.LIBSYCL)


def test_an_older_compiler_s_kernels_load_on_the_tested_runtime_only(tmp_path, monkeypatch):
    monkeypatch.setattr(startup, "PAIRED_RUNTIME", f"{startup.ONEAPI}.1")
    advice = rf"pip install intel-sycl-rt=={startup.ONEAPI}\.1 "
    with pytest.raises(ImportError, match=f"an unknown version .*{advice}"):
        startup.require_matching(tmp_path / startup.LIBSYCL)
    record = tmp_path / f"python3.12/site-packages/intel_sycl_rt-{startup.ONEAPI}.1.dist-info"
    record.mkdir(parents=True)
    startup.require_matching(tmp_path / startup.LIBSYCL)
    record.rename(str(record).replace(".1.dist", ".2.dist"))
    with pytest.raises(ImportError, match=rf"loaded {startup.ONEAPI}\.2 .*{advice}"):
        startup.require_matching(tmp_path / startup.LIBSYCL)


def test_exit_with_work_in_flight(selector):
    program = f"""
import numpy as np, sycl_algos as sa
from bench import arrays
queue = arrays.queue_for("{selector}")
results = [sa.sort(arrays.upload(np.arange(2**22), queue)) for _ in range(2)]
sa.top_k(results[0], 5)
"""
    ended_quietly(python("-c", program))


@pytest.mark.parametrize("step", [1, 2], ids=["contiguous", "strided"])
def test_valid_input_is_not_written_to(on_intel_cpu, family, step):
    """With its pages read-only, any write kills the process, as the last call shows."""
    program = f"""
import ctypes, mmap, dpctl.memory, numpy as np, sycl_algos as sa
from bench import arrays
from sycl_algos._dpctl import usm_ndarray

def protected(host):
    memory = dpctl.memory.MemoryUSMShared(2**20, alignment=4096, queue=arrays.queue_for("cpu"))
    array = usm_ndarray((len(host) * {step},), "i8", buffer=memory)
    arrays.overwrite(array, np.repeat(host, {step}))
    pages = ctypes.c_void_p(array._pointer), ctypes.c_size_t(2**20)
    assert ctypes.CDLL(None).mprotect(*pages, mmap.PROT_READ) == 0
    return array[::{step}]

indices, offsets = protected(np.arange(60_000) % 11 - 1), protected(np.arange(0, 60_001, 3))
for mode in ("fatal", "warning", "ignore"):
    print(sa.bounds_check_indices([10, 10], indices, offsets, mode).count, flush=True)
print(sa.bounds_check_indices([10, 9], indices, offsets, "ignore").count)
"""
    process = python("-c", program)
    assert process.stdout == "0\n0\n0\n"
    assert process.returncode < 0


def test_ctrl_c_during_each_kind_of_wait(selector):
    assert len(succeeded(python("tests/programs/interrupted.py", selector)).splitlines()) == 6


def test_ctrl_c_anywhere_in_a_call_frees_nothing_that_a_kernel_uses(selector):
    output = succeeded(python("tests/programs/interrupted_anywhere.py", selector))
    assert min(map(int, output.split())) > 20


def test_import_brings_neither_pytorch_nor_cupy(selector):
    program = f"""
import sys, sycl_algos as sa
sa.sort([2, 1], device="{selector}")
print(sorted(sys.modules.keys() & {{"torch", "cupy", "pandas"}}))
"""
    assert succeeded(python("-c", program)) == "[]\n"


def test_5000_queued_calls_from_two_processes(queue, selector, tmp_path):
    keys = 2**12 if queue.sycl_device.is_cpu else 2**22
    arguments = "tests/programs/long_queue.py", selector, 5000, keys, tmp_path
    with ThreadPoolExecutor(2) as threads:
        for process in [threads.submit(python, *arguments) for _ in range(2)]:
            assert succeeded(process.result()) == "right\n"


def test_a_device_that_is_absent_fails_the_suite():
    process = python("-m", "pytest", "--device", "gpu:99", "tests/test_errors.py")
    assert process.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--device gpu:99: no such device" in process.stderr


@pytest.mark.sanitizer
def test_the_sanitizer_sees_a_write_past_the_end_of_pooled_memory(family):
    program = """
import sys, types, numpy as np, sycl_algos as sa
from bench import arrays
from sycl_algos._arrays.queues import chain_for
queue, count = arrays.queue_for("cpu"), int(sys.argv[1])
chain_for(queue).limit_pool(2**63, 0)
block = sa.sort(arrays.upload(np.arange(8), queue))
interface = block.__sycl_usm_array_interface__ | {"shape": (count,)}
out = types.SimpleNamespace(__sycl_usm_array_interface__=interface)
sa.sort(arrays.upload(np.arange(count), queue), out=out)
sa.empty_cache()
"""
    succeeded(python("-c", program, 8))
    process = python("-c", program, 9)
    assert process.returncode != 0
    assert "out-of-bounds-access" in process.stdout + process.stderr
