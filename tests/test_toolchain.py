from types import SimpleNamespace

import pytest

from build_support import releases, toolchain


@pytest.fixture(autouse=True)
def default_release(monkeypatch):
    monkeypatch.delenv("SYCL_ALGOS_ONEAPI", raising=False)


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    for name in ("XDG_CACHE_HOME", "PATH", "ONEAPI_ROOT", "CUDA_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("SYCL_ALGOS_DOWNLOAD", "0")
    monkeypatch.setattr(toolchain, "DRIVER_FILES", {"nvidia": [tmp_path / "nvidiactl"], "amd": []})
    return tmp_path


def test_default_targets_follow_the_drivers(bare_machine):
    assert toolchain.choose_targets("") == {"intel": []}
    (bare_machine / "nvidiactl").touch()
    assert toolchain.choose_targets("") == {"intel": [], "nvidia": ["sm_80"]}


def test_targets_may_name_architectures():
    chosen = toolchain.choose_targets("nvidia:sm_90, amd,amd:gfx1100;amd:gfx942")
    assert chosen == {"nvidia": ["sm_90"], "amd": ["gfx90a", "gfx942", "gfx1100"]}
    with pytest.raises(toolchain.ToolchainError, match="SYCL_ALGOS_TARGETS has 'cuda'"):
        toolchain.choose_targets("intel,cuda")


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
    monkeypatch.setattr(releases, "sys", SimpleNamespace(version_info=(3, 11, 0)))
    wanted = {"dpctl==0.17.0", "numba-dpex==0.23.0"}
    assert wanted < set(releases.dynamic_metadata({}, {})["dependencies"])
    (bare_machine / "nvidiactl").touch()
    assert toolchain.choose_targets("") == {"intel": []}
    with pytest.raises(toolchain.ToolchainError, match=r"2024\.2 is only for 'intel'"):
        toolchain.choose_targets("nvidia")
    with pytest.raises(toolchain.ToolchainError, match=r"compiler 2024\.2\.1"):
        toolchain.find_compiler()
    releases.sys.version_info = (3, 12, 0)
    with pytest.raises(toolchain.ToolchainError, match=r"need Python 3\.11 or older"):
        releases.chosen_release()
    monkeypatch.setenv("SYCL_ALGOS_ONEAPI", "2026")
    with pytest.raises(toolchain.ToolchainError, match=r"must be 2025\.3 or 2024\.2"):
        releases.chosen_release()
