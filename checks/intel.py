"""Compiles every GPU kernel with Intel's GPU compiler, and lists its width and its spills.

The exit status is 1 if one does not compile, or spills more than it is known to.
"""

import argparse
import io
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from build_support.images import Image, images_in

from .images import installed_libraries, may_spill, readable

# The runtime passes this option on pvc, and without it the spills there would be false.
DEVICES = {"pvc": "-ze-intel-enable-auto-large-GRF-mode", "bmg": "", "dg2": "", "mtl": ""}
WITHOUT_FP64 = {"dg2"}
# These may spill up to so many bytes, as they do on bmg.
_KNOWN_SPILLS = {
    "JoinTiles<ArgExtreme<u32>": 384,
    "ReduceColumns<Extreme<u32>, 0>": 512,
    "ReducePieces<Mean<float>, false>": 128,
}
_OP_CAPABILITY_FLOAT64 = b"\x11\x00\x02\x00\x0a\x00\x00\x00"


class Compiled(NamedTuple):
    width: int
    spilled: int  # bytes

    def __str__(self) -> str:
        return f"SIMD{self.width}" + (f", spills {self.spilled}" if self.spilled else "")


def compiled(ocloc: str, image: Image, device: str) -> Compiled | str:
    """Or why it is not."""
    if device in WITHOUT_FP64 and _OP_CAPABILITY_FLOAT64 in image.code[:1024]:
        return "needs fp64"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.spv").write_bytes(image.code)
        command = [ocloc, "compile", "-spirv_input", "-file", "kernel.spv", "-device", device]
        command += ["-options", DEVICES[device], "-output", "out", "-output_no_suffix"]
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if process.returncode:
            return f"FAILED: {' '.join((process.stdout + process.stderr).split())[-200:]}"
        binary = ELFFile(io.BytesIO(next(Path(folder).glob("out*")).read_bytes()))
    info = binary.get_section_by_name(".ze_info").data().decode()
    # The compiler adds kernels of its own.
    parts = info.split("- name:")
    own = next(part for part in parts if image.kernels[0] in part and "simd_size" in part)
    width, spilled = (re.search(rf"{field}:\s+(\d+)", own) for field in ("simd_size", "spill_size"))
    assert width
    return Compiled(int(width[1]), int(spilled[1]) if spilled else 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m checks.intel", description=__doc__)
    parser.add_argument("ocloc", help="Intel's offline compiler, 26.27 or later")
    parser.add_argument("libraries", nargs="*", type=Path, help="default: the installed ones")
    parser.add_argument("--only", default="", metavar="REGEX", help="of the kernels' names")
    options = parser.parse_args()
    ocloc = os.path.abspath(options.ocloc) if os.sep in options.ocloc else options.ocloc
    kernels = [
        (name, image)
        for library in options.libraries or installed_libraries()
        for image in images_in(library)
        if image.target == "SPIR-V" and not image.is_for_a_cpu
        if re.search(options.only, name := readable(image.kernels[0]))
    ]
    if not kernels:
        sys.exit("checks.intel: no kernel matches, or the build lacks the `intel` target")

    def on_all_devices(kernel: tuple[str, Image]) -> list[Compiled | str]:
        return [compiled(ocloc, kernel[1], device) for device in DEVICES]

    faults = 0
    print(*DEVICES, "kernel", sep=" | ")
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for (name, _), results in zip(kernels, threads.map(on_all_devices, kernels), strict=True):
            known = next((most for part, most in _KNOWN_SPILLS.items() if part in name), 0)
            spills = any(isinstance(each, Compiled) and each.spilled > known for each in results)
            fails = any(str(each).startswith("FAILED") for each in results)
            is_fault = fails or (spills and not may_spill(name))
            faults += is_fault
            print(*results, name[:150] + " <- FAULT" * is_fault, sep=" | ", flush=True)
    print(f"{len(kernels)} kernels, {faults} with a fault")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
