"""The front end for dpnp, dpctl, and whatever has `__sycl_usm_array_interface__`."""

import functools
from collections.abc import Callable
from typing import Any

import dpctl
import dpctl.memory
import numpy as np

from .. import _dpctl, _native
from .._native import Usm
from .elements import Element, element_of
from .host import NUMPY, host_place
from .place import Description, DevicePlace, Place
from .queues import chain_for, choose_queue

# In the order of dpctl's rule: a result has the first of these that an input has.
_USM_TYPES = {
    dpctl.memory.MemoryUSMDevice: Usm.device,
    dpctl.memory.MemoryUSMShared: Usm.shared,
    dpctl.memory.MemoryUSMHost: Usm.host,
}

_SIZES = dpctl.memory.MemoryUSMDevice.__basicsize__, _dpctl.usm_ndarray.__basicsize__
if _dpctl.HAS_ARRAYS and _SIZES != _native.USM_STRUCT_SIZES:
    raise ImportError("sycl_algos does not know this dpctl's arrays; install sycl_algos again")


class _Models(dict[Element, Any]):
    """For each dtype an array made by dpctl, of which results are copies with other memory."""

    def __init__(self, queue: Any, usm: Usm) -> None:
        self._options = {"buffer": usm.name, "buffer_ctor_kwargs": {"queue": queue}}

    def __missing__(self, element: Element) -> Any:
        try:
            return self.setdefault(
                element, _dpctl.usm_ndarray((1,), element.dtype, **self._options)
            )
        except dpctl.memory.USMAllocationError as error:
            raise MemoryError(f"cannot allocate {self._options['buffer']} memory") from error
        except (TypeError, ValueError) as error:
            raise TypeError(f"a device array cannot hold dtype {element.name}: {error}") from None


class UsmPlace(DevicePlace):
    library = "dpctl"

    def __init__(self, queue: Any, memory_type: type, for_dpnp: bool) -> None:
        self._queue, self._for_dpnp = queue, for_dpnp
        self._memory_type = memory_type if memory_type in _USM_TYPES else next(iter(_USM_TYPES))
        usm, wrap = _USM_TYPES[self._memory_type], _dpctl.as_dpnp if for_dpnp else None
        super().__init__(chain_for(queue), pooling=_native.Pooling(usm, _Models(queue, usm), wrap))
        self.order = functools.partial(_dpctl.order_of, queue)

    def joined(self, homes: list[tuple[str, Any, bool]], device: Any, sycl_queue: Any) -> Place:
        for name, other, _ in homes:
            if other._queue != self._queue:
                raise _dpctl.ExecutionPlacementError(
                    f"{name} is on another queue (device {other._queue.sycl_device.name}) than the "
                    f"arrays before it (device {self._queue.sycl_device.name}); move it with "
                    "to_device"
                )
        choose_queue(self._queue, device, sycl_queue)
        inputs = {home._memory_type for _, home, is_input in homes if is_input} or _USM_TYPES
        memory_type = next(each for each in _USM_TYPES if each in inputs)
        return _place(self._queue, memory_type, self._for_dpnp)

    def for_host_arrays(self) -> Place:
        return host_place(NUMPY, self._queue)


_place: Callable[[Any, type, bool], UsmPlace] = functools.cache(UsmPlace)
_BY_TYPE_NUMBER: dict[int, Element] = {}


def describe(name: str, array: Any, written: bool, for_dpnp: bool = False) -> Description:
    address, shape, number, is_dense, writable, queue, memory_type = _native.read_array(array)
    element = _BY_TYPE_NUMBER.get(number) or _BY_TYPE_NUMBER.setdefault(
        number, element_of(array.dtype)
    )
    strides = None if is_dense else tuple(step * element.bytes for step in array.strides)
    place = _place(queue, memory_type, for_dpnp)
    return array, address, shape, strides, element, writable, False, place


def describe_dpnp(name: str, array: Any, written: bool) -> Description:
    return describe(name, array.get_array(), written, True)


def describe_interface(name: str, array: Any, written: bool) -> Description:
    interface, memory = array.__sycl_usm_array_interface__, dpctl.memory.as_usm_memory(array)
    dtype = np.dtype(interface["typestr"])
    if not dtype.isnative:
        raise TypeError(f"a device array must have the native byte order, not dtype {dtype}")
    queue = interface["syclobj"]
    if not isinstance(queue, dpctl.SyclQueue):
        queue = dpctl.get_device_cached_queue((memory.sycl_context, memory.sycl_device))
    address, read_only = interface["data"]
    strides = interface.get("strides")
    return (
        array,
        address + interface.get("offset", 0) * dtype.itemsize,
        tuple(interface["shape"]),
        tuple(step * dtype.itemsize for step in strides) if strides else None,
        element_of(dtype),
        # dpctl's memory objects put "writable" where the interface has "read-only".
        isinstance(array, dpctl.memory._memory._Memory) or not read_only,
        False,
        _place(queue, type(memory), False),
    )
