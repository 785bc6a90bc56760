"""What `doctor` says is missing."""

from types import SimpleNamespace

from sycl_algos._system import advice

CPU = SimpleNamespace(is_cpu=True, is_gpu=False)


def gpu(backend):
    return SimpleNamespace(is_cpu=False, is_gpu=True, backend=SimpleNamespace(name=backend))


def test_it_finds_the_gpus_on_the_bus(tmp_path):
    for name, vendor, kind in [("a", "0x10de", "0x030200"), ("b", "0x1002", "0x040300")]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "vendor").write_text(vendor + "\n")
        (tmp_path / name / "class").write_text(kind + "\n")
    assert advice.installed_gpus(tmp_path) == {"0x10de"}


def test_a_plugin_that_is_absent_ours_or_another(tmp_path, monkeypatch):
    assert advice.advice([CPU, gpu("cuda")], {"0x10de"}) == []
    for plugin, ending in [
        (None, "install again with 'nvidia' in SYCL_ALGOS_TARGETS."),
        (advice.startup.LIBRARIES / "plugin.so", "It needs NVIDIA's driver, from series 525 on."),
        (tmp_path / "plugin.so", "remove it to use ours."),
    ]:
        monkeypatch.setattr(advice.startup, "loaded_plugin", {"cuda": plugin}.get)
        assert advice.advice([CPU], {"0x10de"})[-1].endswith(ending)


def test_a_rocm_that_is_too_old(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    (tmp_path / ".info").mkdir()
    for version, too_old in [("6.2.4-139", True), ("6.3.0-39", False), ("6.10.0", False)]:
        (tmp_path / ".info/version").write_text(f"{version}\n")
        notes = advice.advice([CPU, gpu("hip")], {"0x1002"})
        assert any("ROCm 6.2" in note and "6.3 or later" in note for note in notes) == too_old
        assert bool(notes) == too_old


def test_level_zero_s_loader(monkeypatch):
    monkeypatch.setattr(advice, "LEVEL_ZERO_LOADER", "libabsent_loader.so.1")
    assert "loader, libabsent_loader.so.1, is missing" in advice.advice([CPU], {"0x8086"})[-1]
    monkeypatch.setattr(advice, "LEVEL_ZERO_LOADER", "libm.so.6")
    assert advice.advice([CPU, gpu("level_zero")], {"0x8086"}) == []
