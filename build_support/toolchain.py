"""Finds or downloads the compiler and the vendors' tools, and describes them to CMake.

Run without arguments, it only makes sure that they are there.
"""

import argparse
import asyncio
import contextlib
import fcntl
import importlib.metadata
import math
import multiprocessing
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .fat_binary import stand_in_for_tools
from .releases import (
    FOR_NUMBA_DPEX,
    ToolchainError,
    chosen_release,
    own_compiler,
    paired_runtime,
    reports_version,
)
from .targets import choose_targets, oldest_ptx

CORE_MINUTES = {"intel": 9, "nvidia": 7, "amd": 7}  # of a clean build; AMD's for one architecture
USEFUL_CORES = 8
# See kernels_sycl/runtime/images.cpp.
WRAPS = [f"-Wl,--wrap=__sycl_{verb}_lib" for verb in ("register", "unregister")]


@dataclass(frozen=True)
class Download:
    folder: str
    title: str
    packages: tuple[str, ...]
    size: str
    licence: str


def dpcpp(version: str) -> Download:
    return Download(
        f"dpcpp-{version}",
        f"Intel's oneAPI DPC++ compiler {version}",
        (f"dpcpp_impl_linux-64={version}",),
        "about 0.6 GB to download, 3.1 GB on disk",
        "the Intel End User License Agreement for Developer Tools, "
        "https://www.intel.com/content/www/us/en/developer/articles/license/"
        "end-user-license-agreement.html",
    )


# CUDA 13's fatbinary rejects the flags that this compiler passes.
CUDA = Download(
    "cuda-12.9",
    "NVIDIA's CUDA 12.9 assembler and device library",
    ("cuda-nvcc-tools=12.9", "cuda-nvvm-tools=12.9", "cuda-cudart-dev=12.9"),
    "about 0.3 GB on disk",
    "NVIDIA's CUDA End User License Agreement, https://docs.nvidia.com/cuda/eula/",
)
ROCM = Download(
    "rocm-6.4.3",
    "AMD's ROCm 6.4.3 device libraries",
    ("rocm-device-libs=6.4.3",),
    "under 0.1 GB on disk",
    "the University of Illinois/NCSA licence",
)


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
    # pip hides a build's output, and this is something that the user must see.
    if not sys.stderr.isatty():
        with contextlib.suppress(OSError), open("/dev/tty", "w") as terminal:
            print(message, file=terminal)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sycl_algos"


async def install(download: Download, prefix: Path) -> None:
    import rattler

    packages = cache_folder() / "packages"
    records = await rattler.solve(
        ["conda-forge"],
        list(download.packages),
        gateway=rattler.Gateway(cache_dir=packages),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=packages, show_progress=False)


def fetch(download: Download, prefix: Path) -> str | None:
    """Returns what went wrong."""
    try:
        asyncio.run(install(download, prefix))
    except Exception as error:
        return str(error) or repr(error)
    return None


def provide(download: Download) -> Path:
    """The folder that holds `download`, which is fetched on first use."""
    prefix = cache_folder() / download.folder
    finished = prefix / ".finished"
    if finished.exists():
        return prefix
    if os.environ.get("SYCL_ALGOS_DOWNLOAD", "1") != "1":
        raise ToolchainError(
            f"the build needs {download.title}, and SYCL_ALGOS_DOWNLOAD forbids fetching it. "
            "Install it yourself (see docs/install.md), or unset that variable."
        )
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(prefix.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if finished.exists():
            return prefix
        announce(
            f"sycl_algos: fetching {download.title} from conda-forge into {prefix}\n"
            f"  Size: {download.size}.\n"
            f"  Licence: {download.licence}\n"
            "  Set SYCL_ALGOS_DOWNLOAD=0 to forbid downloads."
        )
        shutil.rmtree(prefix, ignore_errors=True)
        # In a child that ends without finalising Python, during which rattler's threads can crash.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            if failure := child.submit(fetch, download, prefix).result():
                raise ToolchainError(f"could not fetch {download.title}: {failure}")
        finished.touch()
    return prefix


def find_compiler() -> Path:
    release = chosen_release()
    return own_compiler(release) or provide(dpcpp(release.fetched_compiler)) / "bin/icpx"


def find_cpu_driver() -> Path:
    """The compiler brings one. Every driver from its release on loads the code that it makes."""
    lib = find_compiler().resolve().parent.parent / "lib"
    for driver in (lib / "intel-ocl-cpu/libintelocl.so", lib / "libintelocl.so"):
        if driver.exists():
            return driver
    raise ToolchainError(f"the compiler's CPU driver, libintelocl.so, is not in {lib}")


def pairing_flags() -> tuple[list[str], list[str]]:
    """For compiling and for linking, if the compiler is older than the runtime."""
    release = chosen_release()
    if not (version := paired_runtime(release)):
        return [], []
    for wheel in importlib.metadata.distributions(name="intel-sycl-rt"):
        if wheel.version == version:
            library = next(each for each in wheel.files or [] if each.name == release.libsycl)
            prefix = Path(library.locate()).resolve().parent.parent
            # The linker would drop a library that comes before the objects that need it.
            links = ["-nolibsycl", f"-Wl,--no-as-needed,{prefix}/lib/{release.libsycl}"]
            return [f"-isystem{prefix}/include", "-DSA_PAIRING"], links
    raise ToolchainError(f"the build needs the headers of: pip install intel-sycl-rt=={version}")


def find_cuda(architectures: list[str]) -> Path:
    own = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))
    # Blackwell needs 12.9.
    release = (
        r"release 12\.9"
        if any(len(each.rstrip("a")) > 5 for each in architectures)
        else r"release 12\."
    )
    if reports_version(own / "bin/ptxas", release) and (own / "nvvm/libdevice").is_dir():
        return own
    # The compiler wants these four side by side, which conda's layout does not give.
    prefix = provide(CUDA)
    toolkit = prefix / "toolkit"
    toolkit.mkdir(exist_ok=True)
    target = "targets/x86_64-linux"
    layout = {
        "bin": "bin",
        "nvvm": "nvvm",
        "include": f"{target}/include",
        "lib64": f"{target}/lib",
    }
    for name, source in layout.items():
        with contextlib.suppress(FileExistsError):
            (toolkit / name).symlink_to(prefix / source)
    return toolkit


def find_rocm_bitcode() -> Path:
    if "ROCM_PATH" in os.environ:
        return Path(os.environ["ROCM_PATH"]) / "amdgcn/bitcode"
    return next(provide(ROCM).rglob("ockl.bc")).parent


def target_flags(targets: dict[str, list[str]], links: bool = True) -> list[str]:
    triples = [f"amd_gpu_{each}" for each in targets.get("amd", [])]
    triples += [f"nvidia_gpu_{oldest_ptx(targets['nvidia'])}"] if "nvidia" in targets else []
    # The host learns of the kernels from the last target, and only this one has the CPU's. But the
    # linker gives each target the options of those before it, which a driver would refuse.
    if "intel" in targets:
        triples.insert(0 if links else len(triples), "spir64")
    flags = ["-fsycl-targets=" + ",".join(triples)]
    if targets.keys() - {"intel"}:
        # Otherwise each kernel is compiled twice, for a deprecated kind of launch.
        flags += ["-mllvm", "-enable-global-offset=false"]
    if "nvidia" in targets:
        flags += [f"--cuda-path={find_cuda(targets['nvidia'])}", "-Wno-unknown-cuda-version"]
    if "amd" in targets:
        flags.append(f"--rocm-device-lib-path={find_rocm_bitcode()}")
    return flags


def describe(build: Path | None) -> dict[str, str]:
    """The variables that CMakeLists.txt reads, for a build in that folder."""
    targets = choose_targets(os.environ.get("SYCL_ALGOS_TARGETS", ""))
    names = [":".join([vendor, *architectures]) for vendor, architectures in targets.items()]
    release, (compile_flags, link_flags) = chosen_release(), pairing_flags()
    if "intel" not in targets:
        compile_flags.append("-DSA_WITHOUT_CPU")
    if "nvidia" in targets and build:
        tools = build / "-".join(["tools", *targets["nvidia"]])
        stand_in_for_tools(tools, find_cuda(targets["nvidia"]), targets["nvidia"])
        link_flags.append(f"-B{tools}")
    is_wrapped = release is not FOR_NUMBA_DPEX
    return {
        "SA_COMPILER": str(find_compiler()),
        "SA_TARGETS": ",".join(names),
        "SA_CPU_DRIVER": str(find_cpu_driver()) if is_wrapped and "intel" in targets else "",
        "SA_ONEAPI": release.name,
        "SA_LIBSYCL": release.libsycl,
        "SA_PAIRED_RUNTIME": paired_runtime(release) or "",
        "SA_COMPILE_FLAGS": ";".join(target_flags(targets, links=False) + compile_flags),
        "SA_LINK_FLAGS": ";".join(target_flags(targets) + link_flags + WRAPS * is_wrapped),
    }


def forecast(targets: str) -> str:
    work = sum(
        CORE_MINUTES[vendor] * (len(architectures) if vendor == "amd" else 1)
        for vendor, *architectures in (each.split(":") for each in targets.split(","))
    )
    cores = len(os.sched_getaffinity(0))
    minutes = math.ceil(work / min(cores, USEFUL_CORES))
    return (
        f"sycl_algos: compiling the kernels for {targets}. "
        f"A first build takes about {minutes} minutes on {cores} cores."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cmake", type=Path, help="write the findings to this CMake file")
    parser.add_argument("--announce", help="only show this line, which pip cannot hide")
    options = parser.parse_args()
    if options.announce:
        return announce(options.announce)
    destination = options.cmake
    try:
        variables = describe(destination and destination.parent)
    except ToolchainError as error:
        sys.exit(f"sycl_algos: {error}")
    if destination:
        announce(forecast(variables["SA_TARGETS"]))
        lines = [f"set({name} [=[{value}]=])\n" for name, value in variables.items()]
        destination.write_text("".join(lines))


if __name__ == "__main__":
    main()
