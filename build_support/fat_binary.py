"""Takes the place of NVIDIA's ptxas and fatbinary, so that one compilation serves several cards.

The compiler makes PTX for the oldest architecture. Machine code for each is assembled from that,
also for cards that the compiler does not know, and the driver picks among them.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

# runtime/launch.hpp starts each kernel with the first, and plugin/cuda.cpp looks for the second.
_START = "// sycl_algos: start"
_SIGN = ".visible .entry sycl_algos_may_start_early() { ret; }"


def stand_in_for_tools(folder: Path, toolkit: Path, architectures: list[str]) -> None:
    """Writes the two programs, which the compiler finds if it is given -B and the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-I", "-S", __file__, str(toolkit / "bin"), ",".join(architectures)]
    for name, line in [("ptxas", "true"), ("fatbinary", f'exec {shlex.join(command)} "$@"')]:
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)


def starting_early(ptx: str) -> str:
    """From sm_90 on, a kernel may be launched while the one before it runs. It waits for that
    one's results before its first step, and then lets the next be launched."""
    if _START not in ptx:
        return ptx
    ptx = ptx.replace(_START, "griddepcontrol.wait; griddepcontrol.launch_dependents;")
    return re.sub(r"(?m)^\.target sm_\d+", ".target sm_90", ptx) + f"\n{_SIGN}\n"


def _pack(tools: str, architectures: str, *arguments: str) -> None:
    others = [each for each in arguments if not each.startswith("--image=")]
    oldest, ptx = re.findall(r"--image=profile=compute_(\w+),file=([^\0]*)", "\0".join(arguments))[
        0
    ]
    cubins = {name: Path(f"{ptx}.{name}") for name in architectures.split(",")}
    newer = Path(f"{ptx}.newer")
    newer.write_text(starting_early(Path(ptx).read_text()))
    for name, cubin in cubins.items():
        options = ["-m64", "-O3", "--gpu-name", name, "--output-file", str(cubin)]
        source = newer if int(name[3:].rstrip("a")) >= 90 else ptx
        subprocess.run([f"{tools}/ptxas", *options, source], check=True)
    images = [f"--image3=kind=elf,sm={name[3:]},file={cubin}" for name, cubin in cubins.items()]
    images.append(f"--image3=kind=ptx,sm={oldest},file={ptx}")
    subprocess.run([f"{tools}/fatbinary", *others, *images], check=True)
    for made in (newer, *cubins.values()):
        made.unlink()


if __name__ == "__main__":
    _pack(*sys.argv[1:])
