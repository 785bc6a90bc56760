"""The installed kernel libraries, and the names of their kernels."""

import re
import subprocess
from pathlib import Path


def installed_libraries() -> list[Path]:
    from sycl_algos import _native

    return sorted(Path(_native.__file__).parent.glob("libsycl_algos_*.so"))


def readable(kernel: str) -> str:
    name = subprocess.check_output(["c++filt", "--no-recurse-limit", kernel], text=True).strip()
    for noise in ("typeinfo name for ", "(anonymous namespace)::", "sa::"):
        name = name.replace(noise, "")
    for word, bits in [("char", 8), ("short", 16), ("int", 32), ("long", 64)]:
        name = name.replace(f"unsigned {word}", f"u{bits}")
    return name


def may_spill(name: str) -> bool:
    """`name` is `readable`. Of those that Intel's and AMD's GPUs run for 4-byte keys, one may."""
    for_nvidia = r"Entry<Team, (ScatterTile|ScanPieces)<.*, true>"
    top_k_of_other_widths = r"Entry<Team, Select\w+<u(8|16|64)\b"
    # Sum<u64> is not among these, since it also sums 4-byte integers.
    kinds = r"Reduce\w+<(?!Sum<u64)\w+|MarkTails|SearchRows|UpdateBySquads"
    kinds += "|Draw|WeighBeams|VerifyDraft"
    of_8_bytes = rf"Entry<\w+, ({kinds})<(Team, )?(u64|double)>"
    of_8_bytes += r"|Entry<Workers, for_each<DrawShortRow<u64>|Entry<Team, TeamBins<u64,"
    of_joins = r"Entry<Workers, RowTable::for_some_rows<RowTable::find"
    return bool(re.match(f"{for_nvidia}|{top_k_of_other_widths}|{of_8_bytes}|{of_joins}", name))
