"""What a container says of itself through Arrow's C interface, which costs no read of its data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .losses import INTEGERS, MISSING, ORDER, STRINGS, ZONE, Loss, ascend

_IS_ORDERED = 1
# By the first letter of a format, the kinds of dtype that hold it as it is.
_KINDS = {"b": "biuf", "t": "mM"} | dict.fromkeys("cCsSiIlL", "iu") | dict.fromkeys("efg", "f")


def check(given: Any, read: NDArray[Any]) -> bool:
    """Raises Loss. False if `given` has no such interface."""
    if not (hasattr(given, "__arrow_c_stream__") or hasattr(given, "__arrow_c_array__")):
        return False
    import nanoarrow

    try:
        chunks = list(nanoarrow.c_array_stream(given))
    except ImportError:  # pandas exports through pyarrow, which it does not require
        return False
    missing = 0
    for chunk in chunks:
        is_table = chunk.schema.format == "+s" and read.ndim == 2 and not chunk.view().null_count
        columns = zip(chunk.children, read.T, strict=True) if is_table else [(chunk, read)]
        formats = set()
        for column, values in columns:
            for code, nulls in _leaves(column, 0):
                _check_leaf(code, nulls, values if chunk is chunks[0] or nulls else values[:0])
                formats.add(code[0])
                missing += nulls
        if read.dtype.kind == "f" and formats.isdisjoint("efgn"):
            raise Loss(INTEGERS.format(read.dtype))
    if missing and np.count_nonzero(read != read) < missing:
        raise Loss(MISSING.format("missing values, which NumPy reads as other values"))
    return True


def _leaves(array: Any, nulls: int) -> Iterator[tuple[str, int]]:
    """The format of each plain column within it, and the fewest values that it may lack."""
    nulls = max(nulls, array.view().null_count)
    if array.dictionary is not None:
        import nanoarrow

        if array.schema.flags & _IS_ORDERED:
            categories = nanoarrow.Array(array.dictionary).to_pylist()
            if not ascend(each for each in categories if each is not None):
                raise Loss(ORDER)
        unused = array.dictionary.view().null_count  # no element need name a missing category
        yield array.dictionary.schema.format, nulls or min(unused, 1)
    elif array.n_children:
        for child in array.children:
            yield from _leaves(child, nulls)
    else:
        yield array.schema.format, nulls


def _check_leaf(code: str, nulls: int, read: NDArray[Any]) -> None:
    kinds = _KINDS.get(code[0], "f" * (code == "n"))
    if code.startswith("ts") and code.partition(":")[2]:
        raise Loss(ZONE)
    if kinds == "iu" and read.dtype.kind == "f":
        if nulls or (abs(read) >= 2.0 ** (np.finfo(read.dtype).nmant + 1)).any():
            raise Loss(INTEGERS.format(read.dtype))
    elif code[0] in "uUzZv":
        raise Loss(STRINGS)
    elif read.dtype.kind not in kinds:
        raise Loss(MISSING.format(f"Arrow's type {code!r}, which NumPy reads as {read.dtype}"))
    elif nulls and code == "b":
        raise Loss(MISSING.format("missing values, which a bool cannot"))
