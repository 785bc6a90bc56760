"""Compiles the yardsticks, and the native peers whose headers and compilers are present."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from build_support import releases, targets, toolchain
from sycl_algos._system.startup import ONEAPI

ROOT = Path(__file__).parent.parent
SOURCES = ROOT / "bench/native"
_FOLDER = "bench" if releases.DEFAULT.name == ONEAPI else f"bench-{ONEAPI}"
LIBRARIES = ROOT / "build" / _FOLDER


def _compile(source: str, command: list[str]) -> None:
    target = LIBRARIES / f"{Path(source).stem}.so"
    print(f"compiling {target.name}", file=sys.stderr, flush=True)
    LIBRARIES.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [*command, "-O3", "-shared", str(SOURCES / source), "-o", str(target)], check=True
    )


def _sycl_command() -> list[str]:
    os.environ["SYCL_ALGOS_ONEAPI"] = ONEAPI  # the peers share a runtime with the package
    chosen = targets.choose_targets(os.environ.get("SYCL_ALGOS_TARGETS", ""))
    compile_flags, link_flags = toolchain.pairing_flags()
    command = [str(toolchain.find_compiler()), "-fsycl", *toolchain.target_flags(chosen)]
    command += [*compile_flags, *link_flags, "-fPIC", "-no-intel-lib", "-w"]
    converter = [*toolchain.WRAPS, "-std=c++20", str(ROOT / "kernels_sycl/runtime/images.cpp")]
    return command + converter * bool(link_flags)


def build_yardsticks() -> None:
    _compile("plain.cpp", _sycl_command())


def _headers(folder: str, member: str = "") -> list[str]:
    """Of a package from PyPI, which need not be importable."""
    return [f"-I{path}" for root in sys.path if ((path := Path(root, folder)) / member).exists()][
        :1
    ]


def _build_cuda_peers(nvcc: str) -> None:
    cccl, flashinfer = _headers("cuda/cccl/headers/include"), _headers("flashinfer/data/include")
    architectures = [
        "-gencode=arch=compute_80,code=[sm_80,compute_80]",
        "-gencode=arch=compute_90,code=sm_90",
    ]
    command = [nvcc, *cccl, *architectures, "-std=c++17", "-Xcompiler=-fPIC", "-w"]
    _compile("cub.cu", command)
    if cccl:
        _compile("cub_top_k.cu", command)
    else:
        print("CUB's Top-K is absent: pip install --no-deps cuda-cccl==1.2.1", file=sys.stderr)
    if flashinfer:
        # It includes cuRAND's headers, which a small CUDA toolkit lacks and PyTorch brings.
        headers = [*flashinfer, *_headers("nvidia/cu13/include", "curand.h")]
        # The options that FlashInfer compiles itself with.
        _compile("flashinfer.cu", [*command, *headers, "-use_fast_math", "-DNDEBUG"])
    else:
        advice = "pip install --no-deps flashinfer-python==0.7.8 nvidia-curand"
        print(f"FlashInfer is absent: {advice}", file=sys.stderr)


def build_all() -> None:
    build_yardsticks()
    include = Path(sys.prefix) / "include"
    if (include / "oneapi/dpl").is_dir():
        options = ["-DONEDPL_USE_TBB_BACKEND=0", "-DONEDPL_USE_OPENMP_BACKEND=0"]
        _compile("onedpl.cpp", [*_sycl_command(), *options, "-idirafter", str(include)])
    else:
        print("oneDPL is absent: pip install onedpl-devel==2022.10.0", file=sys.stderr)
    if nvcc := shutil.which("nvcc"):
        _build_cuda_peers(nvcc)
    else:
        print("CUB and FlashInfer are absent: nvcc is not on PATH", file=sys.stderr)
