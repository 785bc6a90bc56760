"""The device code within a built kernel library."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

_OP_ENTRY_POINT = 15
_PTX, _CUBIN = 1, 2
_OURS = "_ZTSN2sa"


class Image(NamedTuple):
    target: str  # "SPIR-V", or as in "sm_80", "sm_80 PTX" and "gfx90a"
    kernels: list[str]  # ours, by their mangled names
    code: bytes
    address: int = 0  # within the library

    @property
    def is_for_a_cpu(self) -> bool:
        return self.kernels[0].startswith(f"{_OURS}9SoloEntry")


def _functions_in(binary: bytes) -> list[str]:
    table = ELFFile(io.BytesIO(binary)).get_section_by_name(".symtab")
    return [
        symbol.name
        for symbol in table.iter_symbols()
        if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_size"]
    ]


def _spirv(image: bytes) -> Iterator[Image]:
    at, names = 20, []
    while at < len(image):
        opcode, words = struct.unpack_from("<HH", image, at)
        if opcode == _OP_ENTRY_POINT:
            names.append(image[at + 12 : image.index(0, at + 12)].decode())
        at += 4 * words
    yield Image("SPIR-V", names, image)


def _nvidia(image: bytes) -> Iterator[Image]:
    """A fat binary's PTX is compressed, so a cubin that was made from it names its kernels."""
    at, size = struct.unpack_from("<HQ", image, 6)
    end, parts = at + size, {}
    while at < end:
        kind, header, size, architecture = struct.unpack_from("<H2xIQ12xI", image, at)
        parts[kind, architecture] = image[at + header : at + header + size]
        at += header + size
    kernels = _functions_in(next(code for (kind, _), code in parts.items() if kind == _CUBIN))
    for (kind, architecture), code in parts.items():
        name = f"sm_{architecture}" + " PTX" * (kind == _PTX)
        yield Image(name, kernels, code)


def _amd(image: bytes) -> Iterator[Image]:
    (count,), at = struct.unpack_from("<Q", image, 24), 32
    for _ in range(count):
        offset, size, length = struct.unpack_from("<3Q", image, at)
        target, code = image[at + 24 : at + 24 + length].decode(), image[offset : offset + size]
        if "amdgcn" in target:
            yield Image(target.rpartition("-")[2], _functions_in(code), code)
        at += 24 + length


_READERS = {
    b"\x03\x02\x23\x07": _spirv,
    b"\x50\xed\x55\xba": _nvidia,
    b"__CLANG_OFFLOAD_BUNDLE__": _amd,
}


def images_in(path: Path) -> Iterator[Image]:
    library = ELFFile(io.BytesIO(path.read_bytes()))
    table = library.get_section_by_name(".tgtimg")
    for address, size in struct.iter_unpack("<2Q", table.data() if table else b""):
        library.stream.seek(next(library.address_offsets(address, size)))
        image = library.stream.read(size)
        read = next(read for magic, read in _READERS.items() if image.startswith(magic))
        for target, names, code, _ in read(image):
            if ours := [name for name in names if name.startswith(_OURS)]:
                yield Image(target, ours, code, address)
