"""The oneAPI releases that can be built for, and the packages that each needs at run time.

A process holds one SYCL runtime, so the kernels are built for the one that the user's dpnp has. The
build backend calls the last three functions. Run as a program, it prints the dependencies.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any


class ToolchainError(Exception):
    """The build cannot go on; the message says what to do."""


@dataclass(frozen=True)
class Release:
    name: str
    own_compilers: str  # a pattern for the versions that the user may have
    fetched_compiler: str
    libsycl: str
    vendors: tuple[str, ...]
    newest_python: tuple[int, int]
    dependencies: tuple[str, ...]
    # The runtime that the fetched compiler's kernels are converted for, if that is newer.
    paired_runtime: str | None = None


DEFAULT = Release(
    name="2025.3",
    own_compilers=r"2025\.3\.",
    fetched_compiler="2025.3.2",
    libsycl="libsycl.so.8",
    vendors=("intel", "nvidia", "amd"),
    newest_python=(3, 13),
    dependencies=(
        "dpctl==0.21.1",
        "dpnp==0.19.1",
        "intel-sycl-rt==2025.3.*",
        "intel-opencl-rt==2025.3.*",
        "numpy>=1.26",
    ),
)
# No registry has its compiler. See kernels_sycl/runtime/images.cpp.
NEWEST = Release(
    name="2026.2",
    own_compilers=r"2026\.[012]\.",
    fetched_compiler=DEFAULT.fetched_compiler,
    libsycl="libsycl.so.9",
    # For NVIDIA its headers call built-ins that the older compiler lacks. Its runtime has no HIP.
    vendors=("intel",),
    newest_python=(3, 14),
    dependencies=(
        "dpctl==0.22.1",
        "dpnp==0.20.0",
        "intel-sycl-rt==2026.2.1",
        "intel-opencl-rt==2026.2.1",
        "numpy>=1.26",
    ),
    paired_runtime="2026.2.1",
)
# The only release that numba-dpex loads on.
FOR_NUMBA_DPEX = Release(
    name="2024.2",
    own_compilers=r"2024\.2\.",
    fetched_compiler="2024.2.1",
    libsycl="libsycl.so.7",
    vendors=("intel",),
    newest_python=(3, 11),
    dependencies=(
        "dpctl==0.17.0",
        "dpnp==0.15.0",
        "numba-dpex==0.23.0",
        "numba==0.59.1",
        "dpcpp-llvm-spirv==2024.2.*",
        "dpcpp-cpp-rt==2024.2.1",
        "intel-opencl-rt==2024.2.1",
        "mkl-dpcpp==2024.2.1",
        "numpy==1.26.*",
    ),
)
# For every release.
DEPENDENCIES = "nanoarrow>=0.7", "tqdm>=4.60"
# Those on which the self-test has passed, besides NEWEST's. PyTorch for xpu requires one exactly.
_OLDER_2026_RUNTIMES = "2026.0.0", "2026.1.0", "2026.1.1", "2026.1.2"


def _on_runtime(release: Release, version: str) -> Release:
    series = version.rpartition(".")[0]
    pinned = [
        re.sub(r"^(intel-\w+-rt==).*", rf"\g<1>{version}", each) for each in release.dependencies
    ]
    release = replace(release, name=series, dependencies=tuple(pinned))
    if not release.paired_runtime:
        return release
    return replace(
        release,
        own_compilers=rf"2026\.[0-{series[-1]}]\.",
        # dpnp would take a later oneMKL, which does not load on this runtime.
        dependencies=(*pinned, f"mkl=={series}.*"),
        paired_runtime=version,
    )


RELEASES = {
    release.name: release
    for release in (
        DEFAULT,
        NEWEST,
        *(_on_runtime(NEWEST, each) for each in _OLDER_2026_RUNTIMES),
        FOR_NUMBA_DPEX,
    )
}

_LIST_VERSIONS = r"""
import importlib.metadata, re
for name in ("dpnp", "dpctl"):
    for found in importlib.metadata.distributions(name=name):
        print(name, found.version)
for found in importlib.metadata.distributions(name="torch"):
    for need in found.requires or []:
        if pinned := re.match(r"intel.sycl.rt\W*==\s*([\d.]+)", need):
            print("xpu", pinned[1])
"""


def reports_version(program: Path, pattern: str) -> bool:
    try:
        output = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    except OSError:
        return False
    return re.search(pattern, output) is not None


def own_compiler(release: Release) -> Path | None:
    root = Path(os.environ.get("ONEAPI_ROOT", "/opt/intel/oneapi"))
    installed = sorted(root.glob(f"compiler/{release.name[:4]}.*/bin/icpx"), reverse=True)
    for candidate in filter(None, [shutil.which("icpx"), *installed]):
        if reports_version(Path(candidate), f"Compiler {release.own_compilers}"):
            return Path(candidate)
    return None


@functools.cache
def installed_packages() -> list[tuple[str, str]]:
    """dpnp and dpctl with their versions, in the environment that is being installed into; and as
    "xpu", the SYCL runtime that its PyTorch requires.

    pip hides that environment from a build through PYTHONPATH, which -E ignores.
    """
    output = subprocess.check_output([sys.executable, "-E", "-c", _LIST_VERSIONS], text=True)
    return [(name, version) for name, version in map(str.split, output.splitlines())]


def _series(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def _release_of_pytorch(runtime: str, wanted: str | None) -> Release:
    """pip would replace that runtime with any other that we ask for, and so break PyTorch."""
    if runtime.startswith(f"{DEFAULT.name}."):
        release = _on_runtime(DEFAULT, runtime)
    elif runtime in (*_OLDER_2026_RUNTIMES, NEWEST.paired_runtime):
        release = _on_runtime(NEWEST, runtime)
    else:
        release = None
    if release and wanted in (None, "", release.name, release.name[:4]):
        return release
    reason = f"SYCL_ALGOS_ONEAPI asks for {wanted}" if release else "we have not been tested on it"
    raise ToolchainError(
        f"the installed PyTorch needs the SYCL runtime {runtime}, but {reason}. Nothing has been "
        "changed. Install into an environment without that PyTorch, or with one for the runtime "
        f"{', '.join([DEFAULT.name, *_OLDER_2026_RUNTIMES])} or {NEWEST.paired_runtime}."
    )


def _suitable_release(installed: dict[str, str]) -> Release:
    for name, version in list(installed.items())[:1]:
        pin = next(each for each in NEWEST.dependencies if each.startswith(f"{name}=="))
        if _series(version) > _series(pin):
            raise ToolchainError(
                f"{name} {version} is newer than any that this version knows. To have it replaced "
                f"by {pin}, set SYCL_ALGOS_ONEAPI={NEWEST.name}."
            )
        return NEWEST if _series(version) == _series(pin) else DEFAULT
    return (
        NEWEST if sys.version_info[:2] > DEFAULT.newest_python or own_compiler(NEWEST) else DEFAULT
    )


def chosen_release() -> Release:
    wanted, installed = os.environ.get("SYCL_ALGOS_ONEAPI"), dict(installed_packages())
    if "xpu" in installed:
        release = _release_of_pytorch(installed["xpu"], wanted)
    elif not wanted:
        release = _suitable_release(installed)
    elif found := [each for name, each in RELEASES.items() if wanted in (name, name[:4])]:
        release = found[0]
    else:
        raise ToolchainError(f"SYCL_ALGOS_ONEAPI={wanted}: it must be {' or '.join(RELEASES)}")
    if sys.version_info[:2] > release.newest_python:
        newest = ".".join(map(str, release.newest_python))
        raise ToolchainError(f"the packages of oneAPI {release.name} need Python {newest} or older")
    return release


def paired_runtime(release: Release) -> str | None:
    """The runtime whose headers and library take the place of the compiler's own, if one does."""
    return None if release.paired_runtime and own_compiler(release) else release.paired_runtime


def _chosen_or_exit() -> Release:
    try:
        return chosen_release()
    except ToolchainError as error:
        sys.exit(f"sycl_algos: {error}")


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    return {"dependencies": [*_chosen_or_exit().dependencies, *DEPENDENCIES]}


def dynamic_wheel(settings: Mapping[str, Any]) -> dict[str, bool]:
    return {"dependencies": True}


def get_requires_for_dynamic_metadata(settings: Mapping[str, Any]) -> list[str]:
    runtime = paired_runtime(_chosen_or_exit())
    return [f"intel-sycl-rt=={runtime}"] if runtime else []


if __name__ == "__main__":
    print(*_chosen_or_exit().dependencies, *DEPENDENCIES, sep="\n")
