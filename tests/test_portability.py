"""Other vendors' shapes and runtimes, without their hardware."""

import re

import pytest
from processes import python, succeeded

pytestmark = [pytest.mark.portability, pytest.mark.usefixtures("on_intel_cpu")]

# Compiling for wide sub-groups is slow on a CPU, so one dtype goes down every path.
ONE_DTYPE = (
    r"(?<!covariance \()float32(?!, (prod|mean|log))|bounds \(int32|group-by|strides|passes \(int32"
)
# These checks of float32 would bring in further operators.
NO_OTHERS = "".join(rf"(?<!{each} \()" for each in ("bags", "aggregate", "covariance", "product"))
# These would bring in the other kernels of sampling, whose sub-group code is that of its draw.
NO_OTHERS += "".join(rf"(?<!{each} \()" for each in ("probabilities", "logprobs", "verify_draft"))
# All operators share their sub-group code, and on wide ones each takes minutes to compile.
ONE_OPERATOR = NO_OTHERS + r"float32(\)|, sum)|bounds \(int32|strides|passes \(int32"
# At the widest, only a group-by reaches that code.
ONE_REDUCTION = NO_OTHERS + r"float32\)|bounds \(int32|group-by|strides|passes \(int32"


def run_selftest(device, only, **environment):
    program = f"""
import sys, dpctl
from sycl_algos._system.selftest import selftest
sys.exit(selftest({device}, only={only!r}))
"""
    # The runtime's cache of compiled kernels does not know the settings that they were made under.
    environment |= {"SYCL_ALGOS_LOG": "launch", "SYCL_CACHE_PERSISTENT": "0"}
    process = python("-c", program, timeout=2400, **environment)
    assert re.search(r"\n\d\d+ passed, 0 failed", succeeded(process))
    return lambda field: set(map(int, re.findall(rf" {field}=(\d+)", process.stderr)))


@pytest.mark.parametrize(
    ("width", "group_size"), [(64, 1024), (32, 1024), (16, 64), (8, 1024), (4, 256)]
)
def test_gpu_kernels_at_each_width_with_32_kib_of_local_memory(width, group_size):
    seen = run_selftest(
        "'cpu'",
        {64: ONE_REDUCTION, 32: ONE_OPERATOR}.get(width, ONE_DTYPE),
        CL_CONFIG_CPU_VECTORIZER_MODE=str(width),
        CL_CONFIG_CPU_FORCE_LOCAL_MEM_SIZE="32KB",
        # Unrolling and register allocation take most of the compiler's time at these widths. The
        # last option avoids a crash of that compiler.
        CL_CONFIG_LLVM_OPTIONS=(
            "-unroll-threshold=0 -pragma-unroll-threshold=0 -optimize-regalloc=false "
            "-sycl-barrier-copy-instruction-threshold=0"
        ),
        # With these settings a kernel's frame can pass the 8 MiB that the driver gives a thread.
        CL_CONFIG_STACK_EXTRA_SIZE="32MB",
        SYCL_ALGOS_KERNELS="gpu",
        SYCL_ALGOS_MAX_GROUP_SIZE=str(group_size),
    )
    assert seen("sub_group") == {width}
    assert max(seen("local_bytes")) <= 32768
    assert min(group_size, 256) <= max(seen("group_size")) <= group_size


def test_cpu_kernels_on_pocl():
    prefix = succeeded(python("-m", "build_support.tools", "pocl")).strip()
    pocl = """next(
        d.filter_string for d in dpctl.get_devices()
        if d.sycl_platform.name == "Portable Computing Language"
    )"""
    seen = run_selftest(
        pocl, ONE_DTYPE, OCL_ICD_FILENAMES=f"{prefix}/lib/libpocl.so.2", POCL_KERNEL_CACHE="0"
    )
    assert seen("group_size") == {1}
