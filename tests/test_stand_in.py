"""Other vendors' GPUs, through a stand-in for their plugins under the real SYCL runtime."""

import re
import subprocess

import pytest
from processes import ROOT, python, succeeded

from sycl_algos._system import startup

pytestmark = pytest.mark.skipif(startup.ONEAPI != "2025.3", reason="it has 2025.3's interface")
BUILT = {vendor: rest for vendor, *rest in (each.split(":") for each in startup.TARGETS.split(","))}
TOP_K = "import numpy as np, sycl_algos as sa; sa.top_k(np.ones(({}), '{}'), 2, device='gpu')"


@pytest.fixture(scope="module")
def on(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "stand_in.so"
    source = ROOT / "tests/programs/stand_in_plugin.cpp"
    headers = f"-I{startup.loaded_runtime().parent.parent / 'include'}"
    command = ["c++", "-std=c++20", "-shared", "-fPIC", headers, source, "-o", library]
    subprocess.run(command, check=True)

    def run(backend, version, *arguments):
        vendor = {"hip": "amd", "cuda": "nvidia", "level_zero": "intel"}[backend]
        if vendor not in BUILT:
            pytest.skip(f"the build lacks `{vendor}`")
        card = {"STAND_IN": backend, "STAND_IN_VERSION": version, "SYCL_ALGOS_LOG": "launch"}
        return python(*arguments, LD_PRELOAD=str(library), SYCL_CACHE_PERSISTENT="0", **card)

    return run


@pytest.mark.parametrize("architecture", BUILT.get("amd", ["gfx90a"]))
def test_each_amd_architecture_gets_its_own_code_and_no_other(on, architecture):
    output = succeeded(
        on("hip", f"{architecture}:sramecc+:xnack-", "-c", TOP_K.format("9, 99", "f4"))
    )
    assert set(output.splitlines()) == {f"launched {architecture}"}


@pytest.mark.parametrize("capability", ["8.0", "8.6", "9.0", "12.0"])
def test_every_nvidia_card_from_sm_80_on_gets_the_image(on, capability):
    process = on("cuda", capability, "-c", TOP_K.format("9, 99", "f4"))
    assert re.fullmatch(r"launched sm_\d+\n", succeeded(process))


def test_a_driver_that_refuses_the_code_gets_advice_on_what_to_build(on, monkeypatch):
    monkeypatch.setenv("STAND_IN_REFUSES", "1")
    process = on("cuda", "12.0", "-c", TOP_K.format("9, 99", "f4"))
    assert re.search(
        "DeviceError: top_k: the driver of Stand-in cannot load .* 'nvidia:sm_120' in "
        "SYCL_ALGOS_TARGETS, or update the driver",
        process.stderr,
    )


def test_the_cpu_kernels_are_refused_on_a_gpu(on, monkeypatch):
    monkeypatch.setenv("SYCL_ALGOS_KERNELS", "cpu")
    process = on("level_zero", "12.55.8", "-c", TOP_K.format("9, 99", "f4"))
    assert "DeviceError: top_k: SYCL_ALGOS_KERNELS is 'cpu', but" in process.stderr


@pytest.mark.parametrize(
    ("backend", "version", "target"),
    [("hip", "gfx906:xnack-", "amd:gfx906"), ("cuda", "6.1", "nvidia:sm_61")],
)
def test_a_card_that_was_not_built_for_is_named(on, backend, version, target):
    advice = f"no code for Stand-in .* Install again with '{target}' in SYCL_ALGOS_TARGETS"
    process = on(backend, version, "-c", TOP_K.format("9, 99", "f4"))
    assert re.search(f"DeviceError: top_k: this build has {advice}", process.stderr)
    assert process.stdout == ""
    process = on(backend, version, "-m", "sycl_algos", "doctor")
    assert re.search(advice, process.stdout) and process.returncode == 1


def first_launch_on_arc(on, shape, dtype="f4"):
    """It has 512 vector engines in 32 Xe-cores, and sub-groups of 8."""
    process = on("level_zero", "12.55.8", "-c", TOP_K.format(shape, dtype))
    succeeded(process)
    found = re.findall(r"launch (\S+) groups=(\d+) group_size=(\d+)", process.stderr)
    return next((int(groups), int(size)) for name, groups, size in found if "top_k" in name)


def test_narrow_sub_groups_make_teams_of_the_tuned_size(on):
    assert first_launch_on_arc(on, "31, 8192") == (31, 512)


def test_work_is_sized_by_xe_cores(on):
    """A long row is cut into a piece for each compute unit."""
    assert first_launch_on_arc(on, "2**17")[0] == 32


def test_a_block_over_the_limit_names_the_limit_and_its_variable(on):
    succeeded(on("level_zero", "12.55.8", "-c", TOP_K.format("2**18 - 1,", "f4")))
    process = on("level_zero", "12.55.8", "-c", TOP_K.format("2**18 + 1,", "f4"))
    assert re.search(
        r"MemoryError: top_k: .* allows 1048576 in one block.* "
        r"UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1",
        process.stderr,
    )
