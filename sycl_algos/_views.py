"""Arrays of any kind, described in one way."""

import math
from types import SimpleNamespace
from typing import Any

import dpctl.memory
import numpy as np
from numpy.typing import NDArray

from . import _native
from ._dpctl import usm_ndarray
from ._dtypes import DType

Shape = tuple[int, ...]

_DTYPES: dict[int, DType] = {}  # by dpctl's type number


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    strides = []
    for size in reversed(shape):
        strides.append(itemsize)
        itemsize *= size
    return tuple(reversed(strides))


def to_last(items: Shape, axis: int) -> Shape:
    return (*items[:axis], *items[axis + 1 :], items[axis])


class View:
    """An array on a device, or with `host` a NumPy array. `dtype` has the native byte order."""

    __slots__ = ("address", "byte_strides", "dtype", "host", "nbytes", "owner", "shape", "size")

    def __init__(
        self,
        owner: Any,
        address: int,
        shape: Shape,
        dtype: DType,
        byte_strides: Shape | None = None,  # None for C order
        host: NDArray[Any] | None = None,
    ) -> None:
        self.owner = owner
        self.address = address
        self.shape = shape
        self.dtype = dtype
        self.byte_strides = byte_strides
        self.host = host
        self.size: int = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    @property
    def strides(self) -> Shape:
        return self.byte_strides or dense_strides(self.shape, self.dtype.itemsize)

    @property
    def declared_dtype(self) -> DType:
        """With the byte order that the caller's array has."""
        return self.dtype if self.host is None else self.host.dtype

    def is_dense(self) -> bool:
        """Whether kernels can use it as it is: on the device, aligned and in C order."""
        if self.host is not None or self.address % self.dtype.itemsize % 8:
            return False
        if self.byte_strides is None:
            return True
        dense = dense_strides(self.shape, self.dtype.itemsize)
        return all(
            size == 1 or have == want
            for size, have, want in zip(self.shape, self.byte_strides, dense, strict=True)
        )

    def repeats_elements(self) -> bool:
        if self.byte_strides is None or self.size == 0:
            return False
        return any(
            size > 1 and step == 0 for size, step in zip(self.shape, self.byte_strides, strict=True)
        )

    def shares_memory(self, other: "View") -> bool:
        if (self.host is None) != (other.host is None):
            return False
        if self.is_dense() and other.is_dense():
            begin = max(self.address, other.address)
            return begin < min(self.address + self.nbytes, other.address + other.nbytes)
        return (
            self.size > 0
            and other.size > 0
            and np.shares_memory(self._as_numpy(), other._as_numpy())
        )

    def _as_numpy(self) -> NDArray[Any]:
        """For NumPy's address arithmetic only: a device's memory must not be read through it."""
        if self.host is not None:
            return self.host
        interface = {
            "version": 3,
            "data": (self.address, True),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": f"|V{self.dtype.itemsize}",
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    def with_last(self, axis: int) -> "View":
        if axis == len(self.shape) - 1:
            return self
        if self.host is not None:
            return view_of_host(np.moveaxis(self.host, axis, -1))
        shape, strides = to_last(self.shape, axis), to_last(self.strides, axis)
        return View(self.owner, self.address, shape, self.dtype, strides)

    def broadcast_to(self, shape: Shape) -> "View":
        """`shape` must be one that it broadcasts to."""
        if self.host is not None:
            return view_of_host(np.broadcast_to(self.host, shape))
        own = (
            0 if size == 1 else step for size, step in zip(self.shape, self.strides, strict=True)
        )
        strides = (*[0] * (len(shape) - len(self.shape)), *own)
        return View(self.owner, self.address, shape, self.dtype, strides)


def view_of_host(array: NDArray[Any]) -> View:
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return View(array, 0, array.shape, dtype, array.strides, array)


def view_of_usm(array: Any) -> View:
    address, shape, type_number, is_contiguous = _native.describe(array)
    dtype = _DTYPES.get(type_number)
    if dtype is None:
        dtype = _DTYPES[type_number] = array.dtype
    strides = None if is_contiguous else tuple(step * dtype.itemsize for step in array.strides)
    return View(array, address, shape, dtype, strides)


def view_of_interface(array: Any) -> View:
    interface = array.__sycl_usm_array_interface__
    dtype = np.dtype(interface["typestr"])
    if not dtype.isnative:
        raise TypeError(f"a device array must have the native byte order, not dtype {dtype}")
    strides = interface.get("strides")
    return View(
        array,
        interface["data"][0] + interface.get("offset", 0) * dtype.itemsize,
        tuple(interface["shape"]),
        dtype,
        tuple(step * dtype.itemsize for step in strides) if strides else None,
    )


def is_writable(view: View) -> bool:
    if view.host is not None:
        return view.host.flags.writeable
    if isinstance(view.owner, usm_ndarray):
        return bool(view.owner.flags.writable)
    # dpctl's memory objects put "writable" where the interface has "read-only".
    if isinstance(view.owner, dpctl.memory._memory._Memory):
        return True
    return not view.owner.__sycl_usm_array_interface__["data"][1]
