import subprocess
import sys
from types import SimpleNamespace

import dpctl
import pytest
from processes import ROOT

from build_support import releases, targets, toolchain


@pytest.fixture(autouse=True)
def default_release(monkeypatch):
    monkeypatch.delenv("SYCL_ALGOS_ONEAPI", raising=False)
    monkeypatch.setattr(releases, "installed_packages", lambda: [("dpnp", "0.19.1")])
    monkeypatch.setattr(releases, "sys", SimpleNamespace(version_info=(3, 11, 0)))


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    for name in ("XDG_CACHE_HOME", "PATH", "ONEAPI_ROOT", "CUDA_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("SYCL_ALGOS_DOWNLOAD", "0")
    monkeypatch.setattr(targets, "DRIVER_FILES", {"nvidia": [tmp_path / "nvidiactl"], "amd": []})
    monkeypatch.setattr(targets, "AMD_NODES", tmp_path / "nodes")
    return tmp_path


def program(path, output):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{output}'\n")
    path.chmod(0o755)
    return path


def test_default_targets_follow_the_drivers(bare_machine):
    assert targets.choose_targets("") == {"intel": []}
    (bare_machine / "nvidiactl").touch()
    assert targets.choose_targets("") == {"intel": [], "nvidia": ["sm_80", "sm_90"]}


def test_targets_may_name_architectures():
    chosen = targets.choose_targets("nvidia:sm_90, amd,amd:gfx1100;amd:gfx942")
    assert chosen == {"nvidia": ["sm_90"], "amd": ["gfx90a", "gfx942", "gfx1100"]}
    with pytest.raises(toolchain.ToolchainError, match="SYCL_ALGOS_TARGETS has 'cuda'"):
        targets.choose_targets("intel,cuda")


def test_only_a_matching_compiler_is_used(bare_machine):
    icpx = bare_machine / "icpx"
    icpx.touch(0o755)
    icpx.write_text("#!/bin/sh\necho 'Intel(R) oneAPI DPC++/C++ Compiler 2025.3.1 (x)'\n")
    assert toolchain.find_compiler() == icpx
    icpx.write_text(icpx.read_text().replace("2025.3", "2026.0"))
    with pytest.raises(toolchain.ToolchainError, match="SYCL_ALGOS_DOWNLOAD forbids"):
        toolchain.find_compiler()


def test_a_download_is_announced_and_a_broken_one_is_not_kept(bare_machine, monkeypatch, capsys):
    async def broken(download, prefix):
        prefix.mkdir()
        raise OSError("no network")

    monkeypatch.setenv("SYCL_ALGOS_DOWNLOAD", "1")
    monkeypatch.setattr(toolchain, "install", broken)
    for _ in range(2):
        with pytest.raises(toolchain.ToolchainError, match=r"could not fetch .* no network"):
            toolchain.find_compiler()
        said = capsys.readouterr().err
        assert "0.6 GB" in said and "Intel End User License" in said


def test_the_release_chooses_compiler_targets_and_dependencies(bare_machine, monkeypatch):
    assert "dpctl==0.21.1" in releases.dynamic_metadata({}, {})["dependencies"]
    monkeypatch.setenv("SYCL_ALGOS_ONEAPI", "2024.2")
    wanted = {"dpctl==0.17.0", "numba-dpex==0.23.0"}
    assert wanted < set(releases.dynamic_metadata({}, {})["dependencies"])
    (bare_machine / "nvidiactl").touch()
    assert targets.choose_targets("") == {"intel": []}
    with pytest.raises(toolchain.ToolchainError, match=r"2024\.2 is only for 'intel'"):
        targets.choose_targets("nvidia")
    with pytest.raises(toolchain.ToolchainError, match=r"compiler 2024\.2\.1"):
        toolchain.find_compiler()
    releases.sys.version_info = (3, 12, 0)
    with pytest.raises(toolchain.ToolchainError, match=r"need Python 3\.11 or older"):
        releases.chosen_release()
    monkeypatch.setenv("SYCL_ALGOS_ONEAPI", "2027")
    with pytest.raises(toolchain.ToolchainError, match=r"must be 2025\.3 or 2026\.2 or .* 2024\.2"):
        releases.chosen_release()


def test_the_cards_that_are_present_are_built_for_too(bare_machine):
    program(bare_machine / "nvidia-smi", "7.5\n9.0\n6.1")
    for node, version in enumerate([0, 110001, 90010, 90006, 110001]):
        (bare_machine / f"nodes/{node}").mkdir(parents=True)
        properties = f"simd_count 0\ngfx_target_version {version}\n"
        (bare_machine / f"nodes/{node}/properties").write_text(properties)
    assert targets.choose_targets("nvidia,amd") == {
        "nvidia": ["sm_75", "sm_90"],
        "amd": ["gfx90a", "gfx942", "gfx1101"],
    }
    assert targets.choose_targets("amd:gfx90a") == {"amd": ["gfx90a"]}
    assert [targets.oldest_ptx(each) for each in (["sm_90", "sm_75"], ["sm_120", "sm_90a"])] == [
        "sm_75",
        "sm_80",
    ]


@pytest.mark.parametrize("runtime", ["2025.3.1", "2026.0.0", "2026.1.2", "2026.2.1"])
def test_the_runtime_of_pytorch_for_xpu_is_kept(monkeypatch, runtime):
    monkeypatch.setattr(releases, "installed_packages", lambda: [("xpu", runtime)])
    kept = {f"intel-sycl-rt=={runtime}", f"intel-opencl-rt=={runtime}"}
    kept |= {f"mkl=={runtime[:6]}.*"} if runtime.startswith("2026") else set()
    assert kept < set(releases.dynamic_metadata({}, {})["dependencies"])
    assert releases.chosen_release().name == runtime[:6]
    monkeypatch.setenv("SYCL_ALGOS_ONEAPI", "2024.2")
    with pytest.raises(toolchain.ToolchainError, match=r"PyTorch needs .* asks for 2024\.2"):
        releases.chosen_release()


def test_a_pytorch_with_an_untested_runtime_is_refused_before_pip_changes_anything(tmp_path):
    (record := tmp_path / "torch-9.dist-info").mkdir()
    (record / "METADATA").write_text(
        "Name: torch\nVersion: 9\nRequires-Dist: intel-sycl-rt==2027.0.1; sys_platform=='linux'\n"
    )
    ask = f"""
import sys; sys.path[0] = "{ROOT}"
import build_support.releases
build_support.releases.dynamic_metadata({{}}, {{}})
"""
    process = subprocess.run(
        [sys.executable, "-c", ask], cwd=tmp_path, capture_output=True, text=True
    )
    assert "needs the SYCL runtime 2027.0.1, but we have not been tested on it" in process.stderr
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("packages", "without_compiler", "with_compiler"),
    [
        ([], "2025.3", "2026.2"),
        ([("dpnp", "0.18.1"), ("dpctl", "0.20.2")], "2025.3", "2025.3"),
        ([("dpnp", "0.19.1"), ("dpctl", "0.21.1")], "2025.3", "2025.3"),
        ([("dpnp", "0.20.0"), ("dpctl", "0.22.1")], "2026.2", "2026.2"),
        ([("dpctl", "0.22.0")], "2026.2", "2026.2"),
    ],
)
def test_the_release_follows_dpnp_and_then_the_compiler(
    bare_machine, monkeypatch, packages, without_compiler, with_compiler
):
    monkeypatch.setattr(releases, "installed_packages", lambda: packages)
    assert releases.chosen_release().name == without_compiler
    headers = ["intel-sycl-rt==2026.2.1"] * (without_compiler == "2026.2")
    assert releases.get_requires_for_dynamic_metadata({}) == headers

    icpx = program(bare_machine / "compiler/2026.1/bin/icpx", "DPC++/C++ Compiler 2026.1.0 (x)")
    assert releases.chosen_release().name == with_compiler
    monkeypatch.setenv("SYCL_ALGOS_ONEAPI", "2026")
    assert (toolchain.find_compiler(), toolchain.pairing_flags()) == (icpx, ([], []))
    assert releases.get_requires_for_dynamic_metadata({}) == []
    monkeypatch.setenv("SYCL_ALGOS_ONEAPI", "2025.3")
    assert releases.chosen_release().name == "2025.3"


def test_what_2026_is_chosen_and_refused_for(monkeypatch):
    monkeypatch.setattr(releases, "installed_packages", list)
    releases.sys.version_info = (3, 14, 0)
    assert "dpnp==0.20.0" in releases.dynamic_metadata({}, {})["dependencies"]
    for vendor in ("nvidia", "amd"):
        with pytest.raises(toolchain.ToolchainError, match=rf"'{vendor}'.*_ONEAPI=2025\.3"):
            targets.choose_targets(vendor)
    monkeypatch.setattr(releases, "installed_packages", lambda: [("dpnp", "0.21.0")])
    with pytest.raises(toolchain.ToolchainError, match=r"dpnp 0\.21\.0 is newer"):
        releases.chosen_release()


@pytest.mark.skipif(not dpctl.__file__.startswith(sys.prefix), reason="dpctl is not installed")
def test_dpnp_is_seen_from_within_an_isolated_build(tmp_path):
    """As pip isolates one: a sitecustomize on PYTHONPATH takes the environment off the path."""
    hide = "import sys; sys.path[:] = [each for each in sys.path if 'site-packages' not in each]"
    (tmp_path / "sitecustomize.py").write_text(hide)
    ask = """
import importlib.metadata, build_support.releases as releases
print(list(importlib.metadata.distributions(name="dpctl")), releases.installed_packages()[-1][0])
"""
    isolated = {"PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", ask], env=isolated, cwd=ROOT, text=True)
    assert output == "[] dpctl\n"
