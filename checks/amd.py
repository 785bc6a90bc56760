"""Reads AMD's code of every kernel for its registers, spills and barriers.

The exit status is 1 if an operation of a sub-group, or a kernel whose items share nothing, holds a
barrier of the whole work-group, or if a kernel spills more than it is known to.
"""

import argparse
import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import msgpack
import numpy as np
from elftools.elf.elffile import ELFFile

from build_support import toolchain
from build_support.images import Image, images_in

from .images import installed_libraries, may_spill, readable

HERE = Path(__file__).parent
# s_barrier before RDNA3, and on it. RDNA4 has other instructions.
_BARRIERS = {"gfx9": 0xBF8A0000, "gfx10": 0xBF8A0000, "gfx11": 0xBFBD0000}
_NT_AMDGPU_METADATA = 32
# The compiler allows 128 registers, so that a group may have 1024 items. These kernels want more,
# and may spill up to this many.
_KNOWN_SPILLS = {
    r"Draw<Team, u(16|32)>": 80,
    r"VerifyDraft<u(16|32)>": 40,
    r"Packing::Packing": 32,
    r"SearchPieces<u64>": 8,
    r"JoinTiles<Spread<double>": 40,
}


class Usage(NamedTuple):
    registers: int
    spilled: int  # vector registers
    barriers: int


def usage_of(image: Image) -> Usage:
    binary = ELFFile(io.BytesIO(image.code))
    notes = binary.get_section_by_name(".note").iter_notes()
    metadata = next(note["n_desc"] for note in notes if note["n_type"] == _NT_AMDGPU_METADATA)
    kernels = msgpack.unpackb(metadata)["amdhsa.kernels"]
    kernel = next(each for each in kernels if each[".name"] == image.kernels[0])
    words = np.frombuffer(binary.get_section_by_name(".text").data(), "<u4")
    barriers = int((words == _BARRIERS[image.target[:-2]]).sum())
    return Usage(kernel[".vgpr_count"], kernel[".vgpr_spill_count"], barriers)


def probes(sources: Path) -> list[Image]:
    """A kernel for each operation of a sub-group, and one with a team's barrier."""
    flags = toolchain.target_flags({"amd": ["gfx90a", "gfx942", "gfx1100"]})
    flags += ["-fsycl", "-fsycl-device-code-split=per_kernel", "-std=c++20", "-O3", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "probes.so")
        inputs = [f"-I{sources}", "-shared", str(HERE / "sub_group_probes.cpp"), "-o", str(library)]
        subprocess.run([str(toolchain.find_compiler()), *flags, *inputs], check=True)
        return list(images_in(library))


def fault_in(name: str, usage: Usage) -> str:
    if name == "ProbeTeam":
        return "" if usage.barriers else "this check cannot see barriers"
    if usage.barriers and not name.startswith("Entry<Team"):
        return "a barrier of the whole work-group"
    known = next((most for each, most in _KNOWN_SPILLS.items() if re.search(each, name)), 0)
    return "spills" if usage.spilled > known and not may_spill(name) else ""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m checks.amd", description=__doc__)
    parser.add_argument("libraries", nargs="*", type=Path, help="default: the installed ones")
    parser.add_argument("--sources", type=Path, default=HERE.parent / "kernels_sycl")
    options = parser.parse_args()
    images = [
        image
        for library in options.libraries or installed_libraries()
        for image in images_in(library)
        if image.target[:-2] in _BARRIERS
    ]
    if not images:
        sys.exit("checks.amd: the build lacks the `amd` target")
    images += probes(options.sources)
    faults = 0
    print("target | registers | spilled | barriers | kernel")
    for image in images:
        name, usage = readable(image.kernels[0]), usage_of(image)
        faults += bool(fault := fault_in(name, usage))
        print(image.target, *usage, name[:150] + f" <- FAULT: {fault}" * bool(fault), sep=" | ")
    print(f"{len(images)} images, {faults} with a fault")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
