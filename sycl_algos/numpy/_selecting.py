from typing import Any

import sycl_algos as sa

from .._arrays.elements import element_of
from .._native import Kind
from .._ops.operation import Array
from ._libraries import (
    KEYS,
    MOVED,
    REAL,
    along,
    arrays,
    cast,
    delivered,
    flat,
    library,
    moved,
    on_host,
    one,
    placement,
    require,
)


def _as_mask(name: str, array: Array) -> Array:
    is_real = element_of(require(name, array, (*KEYS, Kind.COMPLEX)).dtype).kind in REAL
    return array if is_real else array.astype(bool)


def flatnonzero(a: Any) -> Any:
    """As `numpy.flatnonzero`."""
    return sa.select(flat(_as_mask("a", one("a", a, MOVED))))


def nonzero(a: Any) -> tuple[Any, ...]:
    """As `numpy.nonzero`."""
    a = one("a", a, MOVED)
    if a.ndim == 0:
        raise ValueError("Calling nonzero on 0d arrays is not allowed")
    rest, indices = flatnonzero(a), []
    for length in a.shape[:0:-1]:
        indices.append(rest % max(length, 1))
        rest = rest // max(length, 1)
    return rest, *indices[::-1]


def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    """As `numpy.compress`."""
    a, condition = arrays(a=a, condition=condition)
    if condition is None or condition.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    a, axis = along(require("a", a, MOVED), axis)
    mask, rows, length = _as_mask("condition", condition), moved(a, axis, 0), a.shape[axis]
    if mask.size > length:
        if sa.reduce(mask[length:], "any"):
            raise IndexError(f"condition is true past the end of axis {axis} with size {length}")
        mask = mask[:length]
    elif mask.size < length:
        rows = rows[: mask.size]
    return delivered(moved(sa.select(mask, rows), 0, axis), out)


def extract(condition: Any, arr: Any) -> Any:
    """As `numpy.extract`."""
    arr, condition = arrays(arr=arr, condition=condition)
    return compress(flat(condition), arr)


def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    """As `numpy.repeat`."""
    a, counts = arrays(a=a, repeats=None if isinstance(repeats, int) else repeats)
    a, axis = along(require("a", a, MOVED), axis)
    xp, length = library(a), a.shape[axis]
    if counts is not None:
        if counts.dtype.kind not in "biu" and hasattr(repeats, "shape") and counts.ndim:
            raise TypeError(f"repeats must be integers, not {counts.dtype}")
        if counts.ndim > 1 or counts.size not in (1, length):
            raise ValueError(f"repeats has shape {counts.shape}, but the axis has size {length}")
    if counts is None or counts.size == 1:
        each = int(on_host("repeats", repeats).item())
        if each < 0 or each * length >= 2**63:
            raise ValueError(f"repeats is {each}, which is negative or too large")
        offsets = xp.arange(length + 1, dtype="int64", **placement(a)) * each
        rows = sa.repeat(moved(a, axis, 0), offsets, size=each * length, check=False)
        return moved(rows, 0, axis)
    offsets = xp.zeros(length + 1, dtype="int64", **placement(counts))
    sa.scan(
        cast(counts, "int64") if counts.dtype.kind == "f" else counts,
        dtype="int64",
        out=offsets[1:],
    )
    try:
        return moved(sa.repeat(moved(a, axis, 0), offsets), 0, axis)
    except ValueError as error:
        raise ValueError("repeats holds a negative number, or its sum is too large") from error
