"""Rows and their order: `axis`, `offsets`, per-row arguments and `nan_policy`."""

import math
from typing import Any, NamedTuple

import numpy as np

from . import _dtypes, _native
from ._arguments import axis_of, choice
from ._call import Call
from ._dtypes import INT32, INT64
from ._views import Shape, View, view_of_host

_NAN_POLICIES = ("last", "largest", "raise")


def take_indices(call: Call, name: str, array: Any) -> View:
    """A 1-D array of int32 or int64."""
    if isinstance(array, (list, tuple)) and not array:
        array = np.empty(0, INT64)
    view = call.take(name, array)
    if view.dtype not in (INT64, INT32):
        raise TypeError(f"{name} has dtype {view.dtype}; it must be int32 or int64")
    if len(view.shape) != 1:
        raise ValueError(f"{name} has shape {view.shape}; it must be 1-D")
    return view


def as_indices(dense: View) -> _native.Indices:
    return _native.Indices(dense.address, dense.dtype.itemsize)


def take_offsets(call: Call, offsets: Any) -> View:
    view = take_indices(call, "offsets", offsets)
    if view.size == 0:
        raise ValueError("offsets is empty; it needs one more entry than there are segments")
    return view


class Segments(NamedTuple):
    offsets: View  # dense
    total: int
    longest: int | None  # None if the offsets have not been checked


def segments_of(call: Call, offsets: View, length: int, check: bool) -> Segments:
    """Host offsets are always checked, as that needs no wait."""
    dense = call.dense(offsets)
    count = offsets.size - 1
    if offsets.host is not None:
        host = offsets.host
        faults = (host < 0) | (host.astype(INT64, copy=False) > length)
        faults[1:] |= host[1:] < host[:-1]
        fault = int(faults.argmax()) if faults.any() else -1
        value, longest = host[fault], int(np.diff(host).max(initial=0))
    elif check:
        fault, value, longest = call.native.check_offsets(as_indices(dense), count + 1, length)
    else:
        return Segments(dense, count, None)
    if fault >= 0:
        raise ValueError(
            f"offsets[{fault}] is {value}; offsets must not decrease, and must lie in [0, {length}]"
        )
    return Segments(dense, count, longest)


class Layout:
    """How an array falls into rows. `shape` and `axis` are those after any flattening."""

    __slots__ = ("_repaired", "axis", "flattens", "length", "longest", "offsets", "outer", "shape")

    def __init__(self, call: Call, name: str, keys: View, axis: Any, offsets: Any) -> None:
        self.flattens = axis is None
        self.shape = shape = (keys.size,) if axis is None else keys.shape
        self.axis = 0 if axis is None else axis_of(call.name, axis, len(shape))
        self.length = self.longest = shape[self.axis]
        self.outer: Shape = shape[: self.axis] + shape[self.axis + 1 :]
        self.offsets = None
        if offsets is not None:
            if len(shape) != 1:
                raise ValueError(f"with offsets, {name} must be 1-D, but it has shape {shape}")
            self.offsets = take_offsets(call, offsets)
            self.outer = (self.offsets.size - 1,)

    def dense(self, call: Call, view: View) -> View:
        return call.dense(view if self.flattens else view.with_last(self.axis))

    def rows(self, call: Call, check: bool) -> _native.Rows:
        """The kernels' description, which is good for as long as this object lives."""
        if self.offsets is None:
            return _native.Rows.uniform(math.prod(self.outer), self.length)
        offsets, count, longest = segments_of(call, self.offsets, self.length, check)
        if longest is None:
            self._repaired = call.scratch(offsets.shape, offsets.dtype)
            call.native.repair_offsets(
                as_indices(self._repaired), as_indices(offsets), count + 1, self.length
            )
            offsets = self._repaired
        else:
            self.longest = longest
        return _native.Rows.segments(count, self.length, self.longest, as_indices(offsets))


def take_per_row(call: Call, name: str, value: Any, outer: Shape) -> int | View | None:
    if value is None or type(value) is int:
        return value
    view = call.take(name, value)
    if view.dtype.kind not in "iu" and view.size:
        raise TypeError(f"{name} has dtype {view.dtype}; it must be an integer or an integer array")
    aligned = zip(reversed(view.shape), reversed(outer), strict=False)
    if len(view.shape) > len(outer) or any(have not in (1, want) for have, want in aligned):
        raise ValueError(f"{name} has shape {view.shape}, which does not broadcast to {outer}")
    if view.host is not None and view.size == 1:
        return int(view.host.item())
    return view if view.size else view_of_host(np.empty(view.shape, INT64))


def per_row(call: Call, value: int | View, outer: Shape) -> _native.PerRow:
    """An int must fit in int64."""
    if isinstance(value, int):
        return _native.PerRow(value, 0, 0)
    dense = call.dense(value.broadcast_to(outer))
    return _native.PerRow(0, dense.address, _dtypes.CODES[dense.dtype])


def order_of(code: int, descending: bool, nan_policy: Any) -> _native.Order:
    policy = choice("nan_policy", nan_policy, _NAN_POLICIES)
    return _native.Order(code, descending, descending and policy == "largest")


def refuse_nan(call: Call, name: str, keys: View, code: int, rows: _native.Rows) -> None:
    if call.native.any_nan(keys.address, code, rows):
        raise ValueError(f"{name} holds a NaN, and nan_policy is 'raise'")
