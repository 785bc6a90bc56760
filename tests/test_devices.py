"""The self-test, and devices that lack something or misbehave."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from oracles import Device
from processes import ROOT, python, succeeded

from sycl_algos._system.selftest import selftest
from sycl_algos._system.startup import ONEAPI

SELFTEST = "-m", "sycl_algos", "selftest"
NVIDIA_ONLY = "sort.count_all", "sort.digit_starts", "scan.pieces_once"


@pytest.fixture(scope="session")
def faulty_driver(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "faulty.so"
    source = ROOT / "tests/programs/faulty_driver.cpp"
    subprocess.run(["c++", "-std=c++17", "-shared", "-fPIC", source, "-o", library], check=True)
    return {"OPENCL_LAYERS": str(library)}


def failures(report):
    cases = ElementTree.parse(report).findall("testcase[failure]")
    return {case.get("name"): case[0].get("message") for case in cases}


@pytest.mark.sanitizer
def test_the_selftest_under_a_sanitizer(selector, family):
    assert selftest(selector) == 0


@pytest.mark.sanitized
def test_the_selftest_passes_and_reaches_every_kernel(selector, launches, use_family, tmp_path):
    families = ["cpu", "gpu"] if ":cpu" in selector else ["gpu"]
    if re.match("cuda|opencl:cpu", selector):
        families.append("nvidia")
    for family in families:
        use_family(family)
        status = selftest(selector, tmp_path / "report.xml")
        assert (failures(tmp_path / "report.xml"), status) == ({}, 0)

    folders = "array", "reducer", "ops"
    paths = [path for each in folders for path in (ROOT / "kernels_sycl" / each).rglob("*pp")]
    code = "".join(path.read_text() for path in paths if path.name != "tuning.hpp")
    sources = re.sub("#include.*", "", code)
    names = {
        *re.findall(r'"(\w+\.\w+)"', sources),
        *re.findall(r'\(\s*launcher,\s*"(\w+)"', sources),
    }
    unreached = set() if "nvidia" in families else set(NVIDIA_ONLY)
    if not Device.has_fp64:
        unreached |= {"bins.parts", "bins.join", "histogram.equal_edges"}
    if "cpu" not in families:
        unreached |= set(re.findall(r'launch<Solo>\(\s*launcher,\s*"([\w.]+)"', sources))
        unreached |= {"top_k.pieces_alone", "top_k.rows_alone"}
        unreached -= {
            "sample.draw",
            "sample.penalise",
            "quantile.rows",
            "histogram",
            "bags.dots",
        }  # which both families have
    assert names - {launch["kernel"] for launch in launches()} == unreached


def test_the_selftest_fails_without_its_device(tmp_path):
    process = python(*SELFTEST, "--device", "gpu:99", "--junit", tmp_path / "new/report.xml")
    assert process.returncode == 1
    assert "'gpu:99' matches no device" in process.stdout
    assert list(failures(tmp_path / "new/report.xml")) == ["the device is present"]


def test_the_selftest_catches_a_kernel_that_does_not_run(on_intel_cpu, faulty_driver, tmp_path):
    report = tmp_path / "report.xml"
    arguments = *SELFTEST, "--device", "cpu", "--junit", report
    # A call's last kernel, since a later one would take what it left unwritten for positions.
    process = python(*arguments, **faulty_driver, FAULT_SKIPPED="DrawINS_4SoloEt")
    assert process.returncode == 1
    found = failures(report)
    names = "sample", "probabilities", "sample with logprobs", "verify_draft"
    assert list(found) == [f"{name} (float16)" for name in names]
    assert all("elements are wrong" in message for message in found.values())


def test_the_suite_poisons_what_no_kernel_writes(on_intel_cpu, faulty_driver):
    program = """
import numpy as np, sycl_algos as sa
from bench import arrays
x = np.ones(9, "f4")
print(sa.top_k(x, 1, device="cpu").indices.tobytes())
print(arrays.download(sa.top_k(arrays.upload(x, arrays.queue_for("cpu")), 1).indices).tobytes())
"""
    process = python("-c", program, **faulty_driver, FAULT_SKIPPED="SelectAlone")
    assert succeeded(process).split() == ["b'{{{{{{{{'"] * 2


@pytest.mark.skipif(ONEAPI == "2024.2", reason="its kernels are compiled as they are used")
def test_no_cpu_kernel_is_compiled_at_its_first_call(on_intel_cpu, faulty_driver):
    environment = faulty_driver | {"FAULT_NO_COMPILER": "1", "SYCL_CACHE_PERSISTENT": "0"}
    if "avx2" in Path("/proc/cpuinfo").read_text():
        succeeded(python(*SELFTEST, "--device", "cpu", **environment))
    process = python(*SELFTEST, "--device", "cpu", SYCL_ALGOS_KERNELS="gpu", **environment)
    assert re.search(r"\n0 passed", process.stdout)


def test_our_machine_code_leaves_the_driver_its_own_instructions(on_intel_cpu, dpnp, tmp_path):
    """With AVX-512, a driver that had gone down to AVX2 would refuse dpnp's cached kernel."""
    cache = {"SYCL_CACHE_PERSISTENT": "1", "SYCL_CACHE_DIR": str(tmp_path)}
    start = "import dpnp, sycl_algos as sa; x = dpnp.asarray([0.0, 30], 'f4', device='cpu'); "
    theirs = "print(dpnp.cumsum(x))"
    assert succeeded(python("-c", start + theirs, **cache)) == "[ 0. 30.]\n"
    ours = "print(sa.sample(x, min_p=0.1)); "
    assert succeeded(python("-c", start + ours + theirs, **cache)) == "1\n[ 0. 30.]\n"


def test_a_failed_launch_is_an_error_and_the_queue_goes_on(on_intel_cpu, faulty_driver):
    program = """
import pytest, sycl_algos as sa
with pytest.raises(sa.DeviceError, match=r"top_k: work on .* failed: .*doctor"):
    sa.top_k([1, 2], 1, device="cpu")
print(sa.sort([2, 1], device="cpu"))
"""
    process = python("-c", program, **faulty_driver, FAULT_FAILING="SelectInLanes")
    assert succeeded(process) == "[1 2]\n"


def test_a_device_without_fp64(on_intel_cpu, faulty_driver, family):
    program = """
import dpctl, numpy as np, pytest, sycl_algos as sa
assert not dpctl.SyclDevice("cpu").has_aspect_fp64
x, out = np.array([2.5, -1.0, 7.0]), np.ones(1)
for options in ({"out": out}, {"op": "prod"}, {"op": "min", "dtype": "f4"}):
    with pytest.raises(sa.DeviceError, match="segment_reduce: .* lacks float64"):
        sa.segment_reduce(x, [0, 3], **options)
assert out[0] == 1
print(sa.sort(x), sa.top_k(x, 1).values, sa.segment_reduce(x, [0, 3], "min"))
print(repr(sa.segment_reduce([1, 2, 4], [0, 2, 3], "mean")))
"""
    process = python(
        "-c",
        program,
        **faulty_driver,
        FAULT_HIDDEN="cl_khr_fp64",
        ONEAPI_DEVICE_SELECTOR="opencl:cpu",
    )
    assert succeeded(process) == "[-1.   2.5  7. ] [7.] [-1.]\narray([1.5, 4. ], dtype=float32)\n"


def test_a_device_without_64_bit_atomics(on_intel_cpu, faulty_driver):
    program = """
import dpctl, numpy as np, pytest, sycl_algos as sa
assert not dpctl.SyclDevice("cpu").has_aspect_atomic64
x = np.arange(600_000)[::-1]
with pytest.raises(sa.DeviceError, match="quantile: .* lacks 64-bit atomics"):
    sa.quantile(x, 0.5, device="cpu")
print(sa.sort(x, device="cpu")[:2], sa.sort(x, offsets=[0, 5, 600_000], device="cpu")[5:7])
"""
    process = python("-c", program, **faulty_driver, FAULT_HIDDEN="cl_khr_int64_base_atomics")
    assert succeeded(process) == "[0 1] [0 1]\n"
