"""The front end for NumPy, and for whatever NumPy can read."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _dpctl
from .._native import address_of
from .elements import Element, element_of
from .lossless import require_lossless
from .place import Allocation, Description, Place, Shape, cannot_allocate, draw_on_host
from .queues import chain_for, choose_queue


def _read(name: str, given: Any) -> Any:
    torch = sys.modules.get("torch")
    try:
        array = np.asarray(given)
    except (TypeError, RuntimeError) as error:
        if torch and isinstance(given, torch.Tensor):
            raise TypeError(
                f"{name} is a tensor that NumPy cannot read (device {given.device}, {given.dtype}, "
                f"requires_grad={given.requires_grad}); use sycl_algos.torch"
            ) from error
        raise
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    require_lossless(name, given, array)
    return array


def describe(name: str, given: Any, written: bool) -> Description:
    is_plain = type(given) is np.ndarray and not given.dtype.hasobject
    array = given if is_plain else _read(name, given)
    if written and not isinstance(given, np.ndarray):
        hint = "; use sycl_algos.torch" if type(given).__module__.startswith("torch") else ""
        raise TypeError(
            f"{name} is written to, so it must be an array, not {type(given).__name__}{hint}"
        )
    element, writable = element_of(array.dtype), array.flags.writeable
    return array, address_of(array), array.shape, array.strides, element, writable, True, None


def make(shape: Shape, steps: Shape, element: Element) -> Allocation:
    try:
        array = np.empty(shape, element.dtype)
    except MemoryError as error:
        raise MemoryError(cannot_allocate(shape, element)) from error
    return array, address_of(array)


def addresses_host_memory(device: Any) -> bool:
    return bool(device.is_cpu and device.has_aspect_usm_system_allocations)


@dataclass(frozen=True, eq=False)
class HostLibrary:
    make: Callable[[Shape, Shape, Element], Allocation]
    default_device: str | None  # None for dpctl's
    draw: Callable[[Any, Shape], Any]

    def place(self, device: Any, sycl_queue: Any) -> Place:
        """For a call with no device array."""
        if device is None and sycl_queue is None:
            return self._usual_place
        return host_place(self, choose_queue(None, device, sycl_queue))

    @functools.cached_property
    def _usual_place(self) -> Place:
        return host_place(self, choose_queue(None, self.default_device, None))


NUMPY = HostLibrary(make, None, draw_on_host)


class HostPlace(Place):
    def __init__(self, library: HostLibrary, queue: Any) -> None:
        in_place = addresses_host_memory(queue.sycl_device)
        super().__init__(chain_for(queue), on_host=True, addresses_host=in_place)
        self.order = functools.partial(_dpctl.order_of, queue)
        self._library = library

    def make(self, shape: Shape, steps: Shape, element: Element) -> Allocation:
        return self._library.make(shape, steps, element)

    def draw(self, rng: Any, shape: Shape) -> Any:
        return self._library.draw(rng, shape)


host_place = functools.cache(HostPlace)
