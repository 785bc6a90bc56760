"""The front ends, one for each array library, and the rest that the native call asks of Python."""

import sys
from typing import Any

import numpy as np

from .. import _dpctl
from . import host, usm
from .elements import bits_of, parse_element
from .place import Describe, Description, DevicePlace, Place
from .strided import copy_on_host, share_memory

__all__ = ["bits_of", "copy_on_host", "describe", "parse_element", "settle", "share_memory"]

_FRONT_ENDS: dict[type, Describe] = {np.ndarray: host.describe, _dpctl.usm_ndarray: usm.describe}


def is_array_of(library: str, array: Any) -> bool:
    """A library that nobody has imported has no arrays."""
    return isinstance(array, getattr(sys.modules.get(library), "ndarray", ()))


def _front_end(array: Any) -> Describe:
    if isinstance(array, _dpctl.usm_ndarray):
        return usm.describe
    if is_array_of("dpnp", array):
        return _FRONT_ENDS.setdefault(type(array), usm.describe_dpnp)
    if is_array_of("cupy", array):
        from . import cupy

        return _FRONT_ENDS.setdefault(type(array), cupy.describe)
    if hasattr(array, "__sycl_usm_array_interface__"):
        return usm.describe_interface
    return host.describe


def describe(name: str, array: Any, written: bool) -> Description:
    return (_FRONT_ENDS.get(type(array)) or _front_end(array))(name, array, written)


def settle(homes: list[tuple[str, Any, bool]], device: Any, sycl_queue: Any) -> Place:
    """Where a call runs. `homes` has a name, a home and whether it is an input, for each array."""
    on_devices = [entry for entry in homes if isinstance(entry[1], DevicePlace)]
    if isinstance(device, Place):  # from DevicePlace.for_host_arrays
        if not on_devices:
            return device
        device = None
    if not on_devices:
        library: host.HostLibrary = homes[0][1] if homes else host.NUMPY
        return library.place(device, sycl_queue)
    first: DevicePlace = on_devices[0][1]
    for name, other, _ in on_devices:
        if other.library != first.library:
            raise TypeError(
                f"{name} is {other.library}'s array, but {on_devices[0][0]} is {first.library}'s; "
                "the device arrays of one call must be of one library"
            )
    return first.joined(on_devices, device, sycl_queue)
