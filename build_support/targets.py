"""The vendors and architectures to build for."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from .releases import RELEASES, ToolchainError, chosen_release

DEFAULT_ARCHITECTURES = {"intel": [], "nvidia": ["sm_80", "sm_90"], "amd": ["gfx90a", "gfx942"]}
DRIVER_FILES = {"nvidia": ["/proc/driver/nvidia/version", "/dev/nvidiactl"], "amd": ["/dev/kfd"]}
AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
# The cards that both the kernels and the vendors' tools allow.
_KNOWN = re.compile(
    r"sm_(75|8[0679]|90|10[013]|12[01])|gfx(908|90a|942|103[0-6]|110[0-3]|115[01]|120[01])"
)


def _nvidia_cards() -> list[str]:
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    with contextlib.suppress(OSError):
        output = subprocess.run(query, capture_output=True, text=True).stdout
        return [f"sm_{major}{minor}" for major, minor in re.findall(r"(\d+)\.(\d)", output)]
    return []


def _amd_cards() -> list[str]:
    cards = []
    for node in sorted(AMD_NODES.glob("*/properties")):
        # A container may list cards that it cannot read. A CPU's version is 0.
        with contextlib.suppress(OSError):
            for digits in re.findall(r"gfx_target_version (\d{5,})", node.read_text()):
                cards.append(f"gfx{digits[:-4]}{int(digits[-4:-2]):x}{int(digits[-2:]):x}")
    return cards


def default_architectures(vendor: str) -> list[str]:
    present = _nvidia_cards() if vendor == "nvidia" else _amd_cards() if vendor == "amd" else []
    known = list(filter(_KNOWN.fullmatch, present))
    # An NVIDIA card that is not built for runs the PTX, but an AMD one has nothing to run.
    return known if known and vendor == "nvidia" else DEFAULT_ARCHITECTURES[vendor] + known


def oldest_ptx(architectures: list[str]) -> str:
    """What the kernels are compiled for. They use nothing that came after sm_80."""
    return f"sm_{min(80, *(int(each[3:].rstrip('a')) for each in architectures))}"


def choose_targets(request: str) -> dict[str, list[str]]:
    """Architectures by vendor, from text such as ``intel,nvidia:sm_90,amd``."""
    names = [name for name in re.split(r"[,;\s]+", request.lower()) if name]
    release = chosen_release()
    if not names:
        present = [v for v, files in DRIVER_FILES.items() if any(map(os.path.exists, files))]
        names = [vendor for vendor in ["intel", *present] if vendor in release.vendors]
    targets: dict[str, list[str]] = {}
    for name in names:
        if not re.fullmatch(r"intel|nvidia(:sm_\d+a?)?|amd(:gfx[0-9a-f]+)?", name):
            raise ToolchainError(
                f"SYCL_ALGOS_TARGETS has {name!r}; it takes intel, nvidia and amd, "
                "or an architecture such as nvidia:sm_90 or amd:gfx1100"
            )
        vendor, _, architecture = name.partition(":")
        if vendor not in release.vendors:
            other = next(each for each in RELEASES.values() if vendor in each.vendors)
            raise ToolchainError(
                f"SYCL_ALGOS_TARGETS has {name!r}, but oneAPI {release.name} is only for "
                f"'intel'. Set SYCL_ALGOS_ONEAPI={other.name}, "
                f"which installs {other.dependencies[1]}."
            )
        wanted = [architecture] if architecture else default_architectures(vendor)
        targets[vendor] = list(dict.fromkeys([*targets.get(vendor, []), *wanted]))
    return targets
