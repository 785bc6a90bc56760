"""The oneAPI releases that can be built for, and the packages that each needs at run time.

A process holds one SYCL runtime, and it must be the compiler's. The build backend calls the last
two functions for the package's dependencies.
"""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


class ToolchainError(Exception):
    """The build cannot go on; the message says what to do."""


@dataclass(frozen=True)
class Release:
    name: str
    compiler: str
    libsycl: str
    vendors: tuple[str, ...]
    newest_python: tuple[int, int]
    dependencies: tuple[str, ...]


DEFAULT = Release(
    name="2025.3",
    compiler="2025.3.2",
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
# The only release that numba-dpex loads on.
FOR_NUMBA_DPEX = Release(
    name="2024.2",
    compiler="2024.2.1",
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


def chosen_release() -> Release:
    releases = {release.name: release for release in (DEFAULT, FOR_NUMBA_DPEX)}
    wanted = os.environ.get("SYCL_ALGOS_ONEAPI") or DEFAULT.name
    if wanted not in releases:
        raise ToolchainError(f"SYCL_ALGOS_ONEAPI={wanted}: it must be {' or '.join(releases)}")
    release = releases[wanted]
    if sys.version_info[:2] > release.newest_python:
        newest = ".".join(map(str, release.newest_python))
        raise ToolchainError(f"the packages of oneAPI {wanted} need Python {newest} or older")
    return release


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return {"dependencies": list(chosen_release().dependencies)}
    except ToolchainError as error:
        sys.exit(f"sycl_algos: {error}")


def dynamic_wheel(settings: Mapping[str, Any]) -> dict[str, bool]:
    return {"dependencies": True}
