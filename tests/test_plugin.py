"""Our plugin under the real SYCL runtime, over a stand-in for AMD's driver with several cards."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from processes import ROOT, python, succeeded

from sycl_algos._system import startup

BUILT = {vendor: rest for vendor, *rest in (each.split(":") for each in startup.TARGETS.split(","))}
pytestmark = pytest.mark.skipif("amd" not in BUILT, reason="the build lacks `amd`")
PLUGIN = "libur_adapter_hip.so.0"
START = """
import os, sys, threading, dpctl, numpy as np, pytest, sycl_algos as sa
from programs.hip_library import Array, current_card, hip
x = np.ones((9, 99), "f4")
"""


@pytest.fixture(scope="module")
def with_cards(tmp_path_factory):
    folders = [
        Path(os.environ.get("ROCM_PATH", "/opt/rocm")),
        ROOT / "build/hip/triton/backends/amd",
    ]
    headers = [each / "include" for each in folders if (each / "include/hip").exists()]
    if not headers:
        pytest.skip("it needs HIP's header, which `make cross-build` fetches")
    folder = tmp_path_factory.mktemp("hip")
    command = ["c++", "-std=c++20", "-shared", "-fPIC", "-D__HIP_PLATFORM_AMD__", f"-I{headers[0]}"]
    source = ROOT / "tests/programs/stand_in_hip.cpp"
    subprocess.run([*command, source, "-o", folder / "libamdhip64.so.6"], check=True)
    own = [BUILT["amd"][nth % len(BUILT["amd"])] for nth in range(3)]

    def run(*arguments, cards=own, **environment):
        environment |= {"STAND_IN_CARDS": ",".join(cards), "SYCL_CACHE_PERSISTENT": "0"}
        path = os.pathsep.join([str(folder), os.environ.get("LD_LIBRARY_PATH", "")])
        return python(*arguments, LD_LIBRARY_PATH=path, **environment)

    return run


def lines(process):
    return set(succeeded(process).splitlines())


def test_the_import_starts_no_driver_and_listing_uses_no_card(with_cards):
    program = f"""{START}
assert not hip.stand_in_has_started()
for device in dpctl.get_devices("hip"):
    print(device.filter_string, device.name, device.max_compute_units, device.local_mem_size,
          device.sub_group_sizes, device.max_clock_frequency, device.global_mem_cache_size,
          device.has_aspect_fp64, device.has_aspect_usm_shared_allocations)
    dpctl.SyclQueue(device)
assert not any(map(hip.stand_in_has_used, range(3)))
"""
    facts = "104 65536 [64] 1700 8388608 True True"
    assert lines(with_cards("-c", program)) == {
        f"hip:gpu:{n} Stand-in {n} {facts}" for n in range(3)
    }


@pytest.mark.parametrize("card", [0, 1, 2])
def test_a_call_uses_its_own_card_and_code_and_leaves_the_thread_as_it_was(with_cards, card):
    program = f"""{START}
dpctl.get_devices()
hip.hipSetDevice(2)
sa.top_k(x, 2, device="hip:gpu:{card}")
sa.sort(np.ones(300_000, "f4"), device="hip:gpu:{card}")
sa.empty_cache()
assert (current_card(), hip.hipGetLastError()) == (2, 0)
assert [n for n in range(3) if hip.stand_in_has_used(n)] == [{card}]
"""
    assert lines(with_cards("-c", program)) == {f"launched on card {card}, stream made"}


@pytest.mark.parametrize(("stream", "name"), [(0, "zero"), (2, "per-thread")])
def test_a_library_s_stream_is_used_as_it_is_even_in_a_capture(with_cards, stream, name):
    program = f"""{START}
hip.stand_in_capture(True)
sa.top_k(Array(1, {stream}), 2)
assert current_card() == 0 and not hip.stand_in_has_used(0)
"""
    assert lines(with_cards("-c", program)) == {f"launched on card 1, stream {name}"}


def test_dpctl_s_memory_and_events(with_cards):
    program = f"""{START}
import dpctl.memory as m
first, second = (dpctl.SyclQueue("hip:gpu:1") for _ in range(2))
for kind in (m.MemoryUSMDevice, m.MemoryUSMShared, m.MemoryUSMHost):
    a, b = kind(64, queue=first, alignment=4096), kind(64, queue=first)
    assert a._pointer % 4096 == 0 and a.get_usm_type() == kind.__name__[9:].lower()
    a.memset(7)
    second.memcpy_async(b, a, 64, [first.submit_barrier()]).wait()
    assert bytes(b.copy_to_host()) == bytes([7] * 64)
del a, b, first, second
"""
    assert lines(with_cards("-c", program)) == {"waited"}


def test_what_it_does_not_serve_is_refused(with_cards):
    program = f"""{START}
import dpctl.program
with pytest.raises(dpctl.SyclQueueCreationError):
    dpctl.SyclQueue("hip:gpu", property="enable_profiling")
with pytest.raises(dpctl.SyclSubDeviceCreationError):
    dpctl.SyclDevice("hip:gpu").create_sub_devices(partition=2)
"""
    succeeded(with_cards("-c", program))


@pytest.mark.parametrize(
    "function",
    ["hipModuleLoadData", "hipModuleLaunchKernel", "hipMemcpyAsync", "hipEventRecord", "hipMalloc"],
)
def test_a_driver_s_error_is_ours_with_its_name(with_cards, function):
    program = f"""{START}
sa.argsort(x[:1, :2], device="hip:gpu")
os.environ["STAND_IN_FAILING"] = "{function}"
with pytest.raises(sa.DeviceError, match="(?s)^top_k: .*{function} gave hipErrorIllegalAddress"):
    sa.top_k(x, 2, device="hip:gpu")
del os.environ["STAND_IN_FAILING"]
assert hip.hipGetLastError() == 0
sa.sort(x, device="hip:gpu")
with pytest.raises(MemoryError):
    sa.top_k(x[:1], 2**26 + 1, end=1, device="hip:gpu")
"""
    succeeded(with_cards("-c", program))


def test_a_card_that_was_not_built_for_is_named(with_cards):
    process = with_cards("-m", "sycl_algos", "doctor", cards=["gfx906"])
    assert re.search("no code for Stand-in 0 .* with 'amd:gfx906' in", process.stdout)
    assert process.returncode == 1


def test_threads_on_several_cards_then_a_fork_and_an_exit(with_cards):
    program = f"""{START}
def work(card, calls):
    for _ in range(calls):
        sa.top_k(x, 2, device=f"hip:gpu:{{card}}")

threads = [threading.Thread(target=work, args=(nth % 2, 200)) for nth in range(6)]
for each in threads: each.start()
for each in threads: each.join()
threading.Thread(target=work, args=(0, 10**9), daemon=True).start()
if os.fork() == 0:
    for card in (0, 2):
        with pytest.raises(sa.DeviceError, match='"spawn"'):
            work(card, 1)
    sys.exit(0)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    process = with_cards("-c", program)
    assert (process.returncode, process.stderr) == (0, "")


def test_without_a_card_or_a_driver_it_is_silent(with_cards):
    program = "import sycl_algos as sa, dpctl; print(len(dpctl.get_devices('hip')))"
    processes = [with_cards("-c", program, cards=[])]
    if not Path("/dev/kfd").exists():
        processes.append(python("-c", program))
    for process in processes:
        assert (process.stdout, process.stderr) == ("0\n", "")


def test_dpctl_finds_the_cards_before_we_are_imported(with_cards):
    program = "import dpctl; print(len(dpctl.get_devices('hip')))"
    assert succeeded(with_cards("-c", program)) == "3\n"


def test_the_user_s_plugin_wins_and_doctor_says_which(with_cards, tmp_path):
    program = "import sycl_algos._system.doctor as d; d._try_out = lambda _: (1, ''); d.doctor()"
    ours = f"hip plugin: {startup.LIBRARIES / PLUGIN} (ours)"
    assert ours in succeeded(with_cards("-c", program))
    shutil.copy(startup.LIBRARIES / PLUGIN, tmp_path)
    theirs = f"hip plugin: {tmp_path / PLUGIN} (not ours)"
    assert theirs in succeeded(with_cards("-c", program, UR_ADAPTERS_SEARCH_PATH=str(tmp_path)))


def test_ours_is_not_loaded_if_one_lies_beside_the_runtime(tmp_path):
    program = f"""
import runpy
drivers = runpy.run_path("{startup.drivers.__file__}")
drivers["enlist"]("{tmp_path}/libsycl.so", "{startup.LIBRARIES}")
print(len(drivers["loaded_libraries"]("{PLUGIN}")))
"""
    assert succeeded(python("-c", program)) == "1\n"
    (tmp_path / PLUGIN).touch()
    assert succeeded(python("-c", program)) == "0\n"
