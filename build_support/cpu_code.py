"""Compiles a kernel library's CPU kernels to machine code, with the compiler's own CPU driver.

One build for AVX2 serves every later processor, and gives the same bits on all of them. The file
holds a count, an entry for each kernel, and their code; kernels_sycl/runtime/images.cpp reads it.
"""

import argparse
import ctypes
import functools
import hashlib
import multiprocessing
import os
import struct
from concurrent.futures import ProcessPoolExecutor
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from .images import images_in

# A solo has one work-item, so a vector form across items would never run, and is slow to make.
_SETTINGS = {"CL_CONFIG_CPU_TARGET_ARCH": "core-avx2", "CL_CONFIG_CPU_VECTORIZER_MODE": "1"}
_DEVICE_TYPE_CPU, _BINARY_SIZES, _BINARIES, _BUILD_LOG = 2, 0x1165, 0x1166, 0x1183
_ENTRY = struct.Struct("<4Q")


def _check(status: int, doing: str) -> None:
    if status:
        raise RuntimeError(f"the CPU's driver gave error {status} when {doing}")


@functools.cache
def _start(driver: Path) -> tuple[Any, c_void_p, c_void_p]:
    """The driver, its device, and a context."""
    for name in [name for name in os.environ if name.startswith("CL_CONFIG_")]:
        del os.environ[name]
    os.environ.update(_SETTINGS)
    cl, platform, device, status = ctypes.CDLL(str(driver)), c_void_p(), c_void_p(), c_int()
    cl.clCreateContext.restype = cl.clCreateProgramWithIL.restype = c_void_p
    _check(cl.clGetPlatformIDs(1, byref(platform), None), "starting")
    kind = c_uint64(_DEVICE_TYPE_CPU)
    _check(cl.clGetDeviceIDs(platform, kind, 1, byref(device), None), "listing devices")
    context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, byref(status)))
    _check(status.value, "making a context")
    return cl, device, context


def _compile(driver: Path, spirv: bytes, destination: Path) -> None:
    cl, device, context = _start(driver)
    status, size, word = c_int(), c_size_t(), c_size_t(8)
    program = c_void_p(
        cl.clCreateProgramWithIL(context, spirv, c_size_t(len(spirv)), byref(status))
    )
    _check(status.value, "reading a kernel")
    if failure := cl.clBuildProgram(program, 1, byref(device), b"", None, None):
        log = ctypes.create_string_buffer(1 << 20)
        cl.clGetProgramBuildInfo(program, device, _BUILD_LOG, c_size_t(len(log)), log, None)
        _check(failure, f"compiling a kernel:\n{log.value.decode(errors='replace')}")
    _check(cl.clGetProgramInfo(program, _BINARY_SIZES, word, byref(size), None), "sizing its code")
    code = ctypes.create_string_buffer(size.value)
    address = ctypes.cast(code, c_void_p)
    _check(cl.clGetProgramInfo(program, _BINARIES, word, byref(address), None), "giving its code")
    cl.clReleaseProgram(program)
    # A build that is interrupted must not leave half of it for the next.
    (partial := destination.with_suffix(".partial")).write_bytes(code.raw)
    partial.rename(destination)


def write_machine_code(library: Path, driver: Path) -> None:
    """Beside the library. A kernel that has not changed since the last build is not compiled."""
    kept = library.with_suffix(".kernels")
    kept.mkdir(exist_ok=True)
    solos = [each for each in images_in(library) if each.target == "SPIR-V" and each.is_for_a_cpu]
    recipe = repr((driver.resolve().name, _SETTINGS)).encode()
    files = [kept / hashlib.sha256(recipe + each.code).hexdigest() for each in solos]
    cores = min(len(os.sched_getaffinity(0)), 8)
    with ProcessPoolExecutor(cores, multiprocessing.get_context("fork")) as workers:
        for job in [
            workers.submit(_compile, driver, image.code, file)
            for image, file in zip(solos, files, strict=True)
            if not file.exists()
        ]:
            job.result()
    for stale in set(kept.iterdir()) - set(files):
        stale.unlink()

    entries, codes, start = bytearray(), bytearray(), 8 + len(solos) * _ENTRY.size
    for image, file in zip(solos, files, strict=True):
        code = file.read_bytes()
        entries += _ENTRY.pack(image.address, len(image.code), start + len(codes), len(code))
        codes += code + bytes(-len(code) % 8)
    Path(f"{library}.avx2").write_bytes(struct.pack("<Q", len(solos)) + entries + codes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("driver", type=Path, help="libintelocl.so")
    write_machine_code(**vars(parser.parse_args()))
