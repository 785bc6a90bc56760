"""Each target of the build has code for every kernel that it runs, and for no other."""

import io
import re
import struct
from collections import defaultdict
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from build_support.fat_binary import starting_early
from build_support.images import images_in
from build_support.targets import oldest_ptx
from checks.images import installed_libraries
from sycl_algos._system import startup

BUILT = {vendor: rest for vendor, *rest in (each.split(":") for each in startup.TARGETS.split(","))}


@pytest.mark.parametrize("path", installed_libraries(), ids=lambda path: path.stem)
def test_every_target_has_its_kernels(path):
    strings = ELFFile(io.BytesIO(path.read_bytes())).get_section_by_name(".rodata").data()
    launched = {each.decode() for each in re.findall(rb"_ZTSN2sa\w+", strings)}
    for_gpus = {name for name in launched if "SoloEntry" not in name}
    assert launched or "intel" not in BUILT
    targets = [each.rstrip("a") for each in BUILT.get("nvidia", [])] + BUILT.get("amd", [])
    targets += [f"{oldest_ptx(BUILT['nvidia'])} PTX"] if "nvidia" in BUILT else []
    wanted = dict.fromkeys(targets if for_gpus else [], for_gpus)
    wanted |= {"SPIR-V": launched} if "intel" in BUILT else {}
    found = defaultdict(set)
    for image in images_in(path):
        found[image.target] |= set(image.kernels)
    assert found == wanted


@pytest.mark.skipif("intel" not in BUILT or startup.ONEAPI == "2024.2", reason="it has none")
@pytest.mark.parametrize("path", installed_libraries(), ids=lambda path: path.stem)
def test_every_cpu_kernel_has_machine_code(path):
    file = Path(f"{path}.avx2").read_bytes()
    entries = struct.iter_unpack("<4Q", file[8 : 8 + 32 * struct.unpack_from("<Q", file)[0]])
    codes = {address: file[offset : offset + size] for address, _, offset, size in entries}
    solos = {each.address: each.kernels[0] for each in images_in(path) if each.is_for_a_cpu}
    assert solos.keys() == codes.keys()
    assert all(name.encode() in codes[address] for address, name in solos.items())


def test_a_kernel_that_starts_early_first_waits_for_the_one_before():
    root = Path(__file__).parent.parent
    start = re.search(
        r'"(// sycl_algos.*?)"', (root / "kernels_sycl/runtime/launch.hpp").read_text()
    )
    other = ".target sm_80\n.entry other() { ret; }"
    assert starting_early(other) == other
    marked = starting_early(".target sm_80\n" + f".entry ours() {{\n{start[1]}\nld; ret; }}\n" * 2)
    assert marked.startswith(".target sm_90\n")
    assert marked.count("{\ngriddepcontrol.wait; griddepcontrol.launch_dependents;\nld;") == 2
    sign = re.findall(r"\.entry (\w+)", marked)[-1]
    assert f'"{sign}"' in (root / "plugin/cuda.cpp").read_text()
