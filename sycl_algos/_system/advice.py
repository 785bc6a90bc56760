"""What `doctor` says about hardware that SYCL does not list, or that will not work."""

import ctypes
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from . import startup

_OLDEST_ROCM = 6, 3  # that loads our code objects
LEVEL_ZERO_LOADER = "libze_loader.so.1"


class _Vendor(NamedTuple):
    name: str
    pci_id: str
    backends: tuple[str, ...]
    driver: str


_VENDORS = [
    _Vendor("NVIDIA", "0x10de", ("cuda",), "NVIDIA's driver, from series 525 on"),
    _Vendor("AMD", "0x1002", ("hip",), "ROCm, and access to /dev/kfd"),
    _Vendor(
        "Intel",
        "0x8086",
        ("level_zero", "opencl"),
        "Intel's compute driver (Level Zero or OpenCL), and access to /dev/dri",
    ),
]


def installed_gpus(pci: Path = Path("/sys/bus/pci/devices")) -> set[str]:
    """The PCI vendor ids of the display controllers and accelerators."""
    return {
        (device / "vendor").read_text().strip()
        for device in pci.glob("*")
        if (device / "class").read_text().startswith(("0x03", "0x12"))
    }


def _load_error(library: str) -> str | None:
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return str(error)
    return None


def _about_plugin(vendor: _Vendor) -> str:
    plugin = startup.loaded_plugin(vendor.backends[0])
    if plugin is None:
        return (
            f" This build has no plugin for it: install again with '{vendor.name.lower()}' in "
            "SYCL_ALGOS_TARGETS."
        )
    if startup.is_our_plugin(plugin):
        return ""
    return (
        f" The plugin {plugin} takes the place of ours. It must be built for oneAPI "
        f"{startup.ONEAPI}; remove it to use ours."
    )


def _about_rocm() -> Iterator[str]:
    root = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
    for record in root.glob(".info/version"):
        version = tuple(map(int, re.findall(r"\d+", record.read_text())[:2]))
        if version and version < _OLDEST_ROCM:
            have, need = (".".join(map(str, each)) for each in (version, _OLDEST_ROCM))
            yield f"ROCm {have} in {root} is too old to load the kernels. Install {need} or later."


def advice(devices: list[Any], gpus: set[str]) -> list[str]:
    lib = (startup.loaded_runtime() or Path()).parent
    backends = {device.backend.name for device in devices if device.is_gpu}
    notes = []
    for vendor in _VENDORS:
        if vendor.pci_id not in gpus:
            continue
        if backends.isdisjoint(vendor.backends):
            plugin = "" if vendor.name == "Intel" else _about_plugin(vendor)
            notes.append(
                f"There is an {vendor.name} GPU that SYCL does not list. It needs {vendor.driver}."
                + plugin
            )
        if vendor.name == "AMD":
            notes += _about_rocm()
        if vendor.name == "Intel" and _load_error(LEVEL_ZERO_LOADER):
            notes.append(
                f"Level Zero's loader, {LEVEL_ZERO_LOADER}, is missing, and no wheel holds it. "
                "Install your distribution's package: libze1, or level-zero."
            )
    if not any(device.is_cpu for device in devices):
        notes.append(
            f"There is no CPU device. It needs libintelocl.so in {lib}: "
            f"pip install 'intel-opencl-rt=={startup.ONEAPI}.*'"
        )
    if notes and (selector := os.environ.get("ONEAPI_DEVICE_SELECTOR")):
        notes.insert(0, f"ONEAPI_DEVICE_SELECTOR={selector} hides all other devices.")
    return [startup.TOO_LATE] * startup.came_too_late + notes
