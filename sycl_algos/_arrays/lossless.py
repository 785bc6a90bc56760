"""Refuses the inputs whose meaning `np.asarray` drops without a word.

What NumPy read is held against what the container itself says: its dtype if that is NumPy's, else
its columns, else its Arrow schema, else each of its elements. No container is trusted by its name.
"""

import datetime
import itertools
import numbers
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import arrow
from .losses import INTEGERS, MASKED, MISSING, OBJECTS, ORDER, STRINGS, ZONE, Loss, ascend

_INTEGER_SCALARS = int, np.integer, np.bool_
_SCALARS = int, float, complex, str, bytes, np.generic
_OWN_MEMORY = "__array_interface__", "__array_struct__"


def require_lossless(name: str, given: Any, read: NDArray[Any]) -> None:
    try:
        if read.dtype.hasobject and read.size:
            raise _why_objects(read)
        _check(given, read)
    except Loss as loss:
        raise TypeError(f"{name} {loss}") from None


def _why_objects(read: NDArray[Any]) -> Loss:
    found = next((each for each in read.flat if not isinstance(each, numbers.Real)), read.flat[0])
    if isinstance(found, str | bytes):
        return Loss(STRINGS)
    if isinstance(found, datetime.datetime) and found.tzinfo:
        return Loss(ZONE)
    return Loss(OBJECTS.format(type(found).__name__))


def _check(given: Any, read: NDArray[Any]) -> None:
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(given, masked.MaskedArray) and _has_masked(given.mask):
        raise Loss(MASKED)
    if isinstance(given, (np.ndarray, *_SCALARS)) or read.size == 0:
        return
    if isinstance(given, Sequence):
        return None if _is_buffer(given) else _check_parts(given, read)
    dtype = getattr(given, "dtype", None)
    if getattr(dtype, "tz", None):
        raise Loss(ZONE)
    if (categories := getattr(dtype, "categories", None)) is not None and hasattr(dtype, "ordered"):
        if dtype.ordered and not ascend(categories):  # type: ignore[union-attr]
            raise Loss(ORDER)
        dtype = categories.dtype
    dtype = getattr(dtype, "numpy_dtype", dtype)
    if isinstance(dtype, np.dtype) and dtype == read.dtype:
        return
    if read.ndim == 2 and hasattr(given, "items"):
        return _check_parts([column for _, column in given.items()], read.T)
    if not (arrow.check(given, read) or _lends_its_memory(given)):
        _check_elements(list(_elements(given, read.ndim)), read)


def _has_masked(mask: Any) -> bool:
    # The mask of a structured array has a flag for each field.
    return bool(np.frombuffer(np.ascontiguousarray(mask), np.uint8).any()) if mask.size else False


def _lends_its_memory(given: Any) -> bool:
    """Such a view converts nothing. DLPack's cannot be made of an array with missing values."""
    try:
        np.from_dlpack(given)
    except (AttributeError, BufferError, RuntimeError, TypeError, ValueError):
        return _is_buffer(given) or any(hasattr(type(given), each) for each in _OWN_MEMORY)
    return True


def _is_buffer(given: Any) -> bool:
    try:
        memoryview(given)
    except TypeError:
        return False
    return True


def _check_parts(parts: Sequence[Any], read: NDArray[Any]) -> None:
    """Each is read alone, and then widened to the dtype of all."""
    rows: Sequence[Any] = parts
    kinds = set(map(type, rows))
    while kinds <= {list, tuple}:
        rows = list(itertools.chain.from_iterable(rows))
        kinds = set(map(type, rows))
    if all(issubclass(kind, _SCALARS) for kind in kinds):
        return _check_numbers(rows, kinds, read)
    own_kinds: set[str] = set()
    for part, within in zip(rows, read.reshape(len(rows), -1), strict=True):
        _check(part, own := np.asarray(part))
        own_kinds.add(own.dtype.kind)
        if own.dtype.kind in "iu" and read.dtype.kind in "fc":
            large = _large(within)
            _require_equal(own.reshape(-1)[large].tolist(), within[large])
    _require_one_kind(own_kinds, read)


def _check_numbers(given: Sequence[Any], types: set[type], read: NDArray[Any]) -> None:
    integers = {each for each in types if issubclass(each, _INTEGER_SCALARS)}
    _require_one_kind({_kind(each) for each in types}, read)
    if integers and read.dtype.kind in "fc":
        large = _large(flat := read.reshape(-1))
        _require_equal([given[i] for i in large], flat[large])


def _kind(scalar: type) -> str:
    if issubclass(scalar, np.generic):
        return np.dtype(scalar).kind
    return "i" if issubclass(scalar, int) else "U" if issubclass(scalar, str | bytes) else "f"


def _require_one_kind(kinds: set[str], read: NDArray[Any]) -> None:
    if read.dtype.kind in "fc" and kinds <= set("biu"):
        raise Loss(INTEGERS.format(read.dtype))
    if read.dtype.kind in "SU" and not kinds <= set("SU"):
        raise Loss(STRINGS)


def _large(flat: NDArray[Any]) -> NDArray[np.intp]:
    """Where floats are too far apart to hold every integer."""
    return np.flatnonzero(abs(flat.real) >= 2.0 ** (np.finfo(flat.dtype).nmant + 1))


def _require_equal(given: Iterable[Any], read: NDArray[Any]) -> None:
    # Python compares an int with a float exactly.
    for own, value in zip(given, read.tolist(), strict=True):
        if isinstance(own, _INTEGER_SCALARS) and int(own) != value:
            raise Loss(INTEGERS.format(read.dtype))


def _elements(given: Any, rank: int) -> Iterator[Any]:
    """As Python's objects, by the way that has least to do with the reading that is checked."""
    if hasattr(given, "tolist"):
        nested = given.tolist()
    elif rank == 1 and (isinstance(given, Iterable) or hasattr(given, "__getitem__")):
        nested = list(given)
    else:
        nested = np.asarray(given, object).tolist()
    found: Iterator[Any] = iter([nested])
    for _ in range(rank):
        found = itertools.chain.from_iterable(found)
    return found


def _check_elements(given: list[Any], read: NDArray[Any]) -> None:
    flat, kind = read.reshape(-1), read.dtype.kind
    if kind in "mM":
        if any(getattr(each, "tzinfo", None) for each in given):
            raise Loss(ZONE)
        return
    types = {type(each) for each in given if isinstance(each, numbers.Number | np.generic)}
    if types and kind in "fc":
        _require_one_kind({_kind(each) for each in types}, read)
    for own, value in zip(given, flat.tolist(), strict=True):
        # A float's missing value is NaN.
        if value != value and (type(own) not in types or own != own):
            continue
        if isinstance(own, _INTEGER_SCALARS) and int(own) != value:
            raise Loss(INTEGERS.format(read.dtype))
        if (own == value) is not True and (own == value) is not np.True_:
            raise Loss(MISSING.format(f"{own!r}, which NumPy reads as {value!r}"))
