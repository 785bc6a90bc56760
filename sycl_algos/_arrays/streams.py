"""What the front ends of libraries with streams and allocators of their own share."""

import contextlib
import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import dpctl

from .. import _dpctl, _native
from .._errors import DeviceError
from .._system import startup
from . import host
from .elements import Element
from .place import Allocation, DevicePlace, Place, Shape
from .queues import queue_named, why_absent


@functools.cache
def _has_our_plugin(backend: str) -> bool:
    if not dpctl.get_devices(backend):
        raise DeviceError(
            f"the arrays are on a GPU, but SYCL lists no {backend} device. {why_absent()}"
        )
    return startup.is_our_plugin(startup.loaded_plugin(backend))


class StreamPlace(DevicePlace):
    """A library's current stream on one device.

    Its allocator reuses memory in the order of the stream, so the call holds nothing once it has
    submitted its steps.
    """

    def __init__(self, chain: _native.Chain, device: str, is_current: bool) -> None:
        super().__init__(chain, has_scope=not is_current)
        self.device = device  # as the library names it

    def allocate(self, size: int) -> Allocation:
        """Scratch."""
        raise NotImplementedError

    def is_capturing(self) -> bool:
        raise NotImplementedError

    def as_current(self) -> AbstractContextManager[Any]:
        """Makes the device the library's current one, for a while."""
        raise NotImplementedError

    def synchronize(self) -> None:
        """Waits for all streams of the device."""
        raise NotImplementedError

    def draw(self, rng: Any, shape: Shape) -> Any:
        if self.is_capturing():
            raise DeviceError(
                "a graph is being captured, and each replay would repeat the host's random "
                "numbers. Pass `uniform` as a device array, and refill it between replays."
            )
        return super().draw(rng, shape)

    def scope(self) -> AbstractContextManager[Any]:
        """What a call runs within. Intel's plugins leave the device that they used as current."""
        return self.as_current()

    def joined(self, homes: list[tuple[str, Any, bool]], device: Any, sycl_queue: Any) -> Place:
        for name, other, _ in homes:
            if other.device != self.device:
                raise _dpctl.ExecutionPlacementError(
                    f"{name} is on {other.device}, but the arrays before it are on {self.device}"
                )
        for name, given in (("sycl_queue", sycl_queue), ("device", device)):
            if given is None or (name == "device" and str(given) in self._names()):
                continue
            queue, names_a_queue = queue_named(name, given)
            if names_a_queue or not self.chain.is_on_device_of(queue):
                raise _dpctl.ExecutionPlacementError(
                    f"{name}={given!r} contradicts the arrays, which run on {self.library}'s "
                    f"current stream on {self.device}"
                )
        return self

    def _names(self) -> tuple[str, str]:
        return self.device, self.device.partition(":")[0]

    def for_host_arrays(self) -> Place:
        return _HostArraysOnStream(self)


class CudaPlace(StreamPlace):
    """A CUDA or HIP stream. `cuda_place` makes them.

    Intel's plugins cannot take over a stream while it is being captured. Until one has, such a
    stream's steps go to one of ours, which forks from it and joins it again; the graph is the same.
    """

    backend = "cuda"

    def __init__(self, index: int, stream: int, is_current: bool) -> None:
        self.index, self.stream, self._fork = index, stream, None
        has_our_plugin = _has_our_plugin(self.backend)
        with self.as_current():
            if not has_our_plugin and self.is_capturing():
                chain, self._fork = _fork_for(self.backend, index, stream)
            else:
                chain = _native.Chain.borrow_stream(self.backend, index, stream)
        super().__init__(chain, f"cuda:{index}", is_current and self._fork is None)
        if self._fork is None:
            _places[type(self), index, stream, is_current] = self
            return
        # Within a call these go to the library, which may put work of its own on its stream.
        for name in ("make", "allocate", "draw"):
            setattr(self, name, self._leaving(self._fork, stream)(getattr(self, name)))

    def order_streams(self, first: int, second: int) -> None:
        """Makes what is submitted to `second` from now on wait for all that `first` has."""
        raise NotImplementedError

    @contextlib.contextmanager
    def _leaving(self, first: int, second: int) -> Iterator[None]:
        """Work goes on in `second` for a while, in order with what `first` has before and after."""
        with self.as_current():
            self.order_streams(first, second)
            try:
                yield
            finally:
                self.order_streams(second, first)

    def scope(self) -> AbstractContextManager[Any]:
        return self.as_current() if self._fork is None else self._leaving(self.stream, self._fork)


_places: dict[tuple[type, int, int, bool], CudaPlace] = {}


def cuda_place(kind: type[CudaPlace], index: int, stream: int, is_current: bool) -> CudaPlace:
    return _places.get((kind, index, stream, is_current)) or kind(index, stream, is_current)


@functools.cache
def _fork_for(backend: str, index: int, stream: int) -> tuple[_native.Chain, int]:
    return _native.Chain.new_stream(backend, index)


class _HostArraysOnStream(Place):
    def __init__(self, stream: StreamPlace) -> None:
        super().__init__(stream.chain, on_host=True, has_scope=True)
        self.allocate, self.is_capturing = stream.allocate, stream.is_capturing
        self.scope = stream.scope

    def make(self, shape: Shape, steps: Shape, element: Element) -> Allocation:
        return host.make(shape, steps, element)
