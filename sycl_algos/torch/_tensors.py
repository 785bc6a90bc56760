"""The front end for PyTorch."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _arrays, _native
from .._arrays.elements import Element, element_of_torch
from .._arrays.host import HostLibrary
from .._arrays.place import Allocation, Description, Shape, cannot_allocate, draw_on_host
from .._arrays.streams import CudaPlace, StreamPlace, cuda_place
from .._errors import DeviceError
from .._ops.operation import NAMED_ERRORS, Arguments
from .._system.startup import loaded_runtimes
from . import _private


class OutOfMemoryError(MemoryError, torch.OutOfMemoryError):  # type: ignore[misc]
    """Handlers written for either library catch it."""


NAMED_ERRORS.add(OutOfMemoryError)


class NeedsPyTorch(Exception):
    """A tensor needs autograd or the dispatcher, so its memory alone will not do."""


@functools.cache
def torch_dtype(name: str) -> torch.dtype:
    dtype = getattr(torch, name, None)
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"a tensor cannot hold dtype {name}")
    return dtype


@functools.cache
def _dtype_of(element: Element) -> torch.dtype:
    return torch_dtype(element.name)


@functools.cache
def element_of(dtype: torch.dtype) -> Element:
    if str(dtype).startswith("torch.q"):
        raise TypeError(f"a tensor of dtype {dtype} is quantized; dequantize it")
    return element_of_torch(dtype)


def _make(kind: str, shape: Shape, steps: Shape, element: Element) -> Allocation:
    """On the current device of that kind."""
    try:
        tensor = _EMPTY[kind](shape, steps, _dtype_of(element))
    except RuntimeError as error:
        # The CPU's allocator has no error type of its own.
        if kind != "cpu" and not isinstance(error, torch.OutOfMemoryError):
            raise
        raise OutOfMemoryError(f"{cannot_allocate(shape, element)}: {error}") from error
    return tensor, tensor.data_ptr()


def is_pytorchs(rng: Any) -> bool:
    return rng is None or isinstance(rng, torch.Generator)


def draw_on(device: torch.device, rng: torch.Generator | None, shape: Shape) -> Tensor:
    if rng is not None and rng.device.type != device.type:
        raise ValueError(f"rng is on {rng.device}, but the logits are on {device}")
    options: dict[str, Any] = {} if rng is None else {"generator": rng}
    return torch.rand(shape, dtype=torch.float32, device=device, **options)


def _draw_on_cpu(rng: Any, shape: Shape) -> Any:
    return (
        draw_on(torch.device("cpu"), rng, shape) if is_pytorchs(rng) else draw_on_host(rng, shape)
    )


_EMPTY = {kind: _private.empty_on(kind) for kind in ("cpu", "cuda", "xpu")}
_ON_CPU = HostLibrary(functools.partial(_make, "cpu"), "cpu", _draw_on_cpu)
_BYTE = element_of(torch.uint8)
_PLAIN = frozenset([type(None), bool, int, float, str])
NOT_DENSE = "is sparse, nested or without storage; make it dense"


class _ByPyTorch:
    library = "PyTorch"
    kind: str  # of device
    index: int

    def allocate(self, size: int) -> Allocation:
        return _make(self.kind, (size,), (1,), _BYTE)

    def draw(self, rng: Any, shape: Shape) -> Any:
        if is_pytorchs(rng):
            return draw_on(torch.device(self.kind, self.index), rng, shape)
        return StreamPlace.draw(cast(StreamPlace, self), rng, shape)

    def is_capturing(self) -> bool:
        # Older releases have no graphs on xpu.
        return bool(getattr(getattr(torch, self.kind), "is_current_stream_capturing", bool)())

    def as_current(self) -> AbstractContextManager[Any]:
        scope: AbstractContextManager[Any] = getattr(torch, self.kind).device(self.index)
        return scope

    def synchronize(self) -> None:
        getattr(torch, self.kind).synchronize(self.index)


class _CudaPlace(_ByPyTorch, CudaPlace):
    kind = "cuda"
    backend = "hip" if torch.version.hip else "cuda"
    make = staticmethod(functools.partial(_make, kind))

    def order_streams(self, first: int, second: int) -> None:
        torch.cuda.ExternalStream(second).wait_stream(torch.cuda.ExternalStream(first))


class _XpuPlace(_ByPyTorch, StreamPlace):
    kind = "xpu"
    make = staticmethod(functools.partial(_make, kind))

    def __init__(self, index: int, queue: int, is_current: bool) -> None:
        # The queue of another runtime is an object of another library.
        if len(runtimes := loaded_runtimes()) > 1:
            raise DeviceError(
                f"PyTorch and dpctl loaded different SYCL runtimes, {runtimes[0]} and "
                f"{runtimes[1]}. Install a PyTorch for the oneAPI release that "
                "`python -m sycl_algos doctor` names."
            )
        self.index = index
        super().__init__(_native.Chain.borrow_queue(queue), f"xpu:{index}", is_current)


_xpu_place = functools.cache(_XpuPlace)


def _home(name: str, tensor: Tensor) -> Any:
    index = tensor.get_device()
    if tensor.is_cuda:
        stream = _private.cuda_stream(index)
        return cuda_place(_CudaPlace, index, stream, index == _private.cuda_device())
    if tensor.is_cpu:
        return _ON_CPU
    if tensor.is_xpu:
        queue = torch.xpu.current_stream(index).sycl_queue
        return _xpu_place(index, queue, index == torch.xpu.current_device())
    raise TypeError(f"{name} is on {tensor.device}; it must be on cpu, cuda or xpu")


def is_dispatched(tensor: Tensor) -> bool:
    """Whether it has no memory of its own to read, as a fake or a distributed tensor has not."""
    own: Callable[..., Any] = type(tensor).__torch_dispatch__
    return own is not Tensor.__torch_dispatch__ or tensor.is_meta


def _describe_other(name: str, array: Any, written: bool) -> Description:
    found = _arrays.describe(name, array, written)
    if found[7] is not None:
        raise TypeError(f"{name} is {found[7].library}'s array; use sycl_algos for it")
    return (*found[:7], _ON_CPU)


def describe(name: str, tensor: Any, written: bool) -> Description:
    if type(tensor) is not Tensor:
        if not isinstance(tensor, Tensor):
            return _describe_other(name, tensor, written)
        if is_dispatched(tensor):
            raise NeedsPyTorch
    if written or (tensor.requires_grad and torch.is_grad_enabled()):
        raise NeedsPyTorch
    if tensor.is_neg() or tensor.is_conj():
        tensor = tensor.resolve_conj().resolve_neg()
    try:
        address, shape, is_dense = tensor.data_ptr(), tensor.shape, tensor.is_contiguous()
    except RuntimeError:
        address = None
    if not address and tensor.is_meta:
        raise NeedsPyTorch
    if address is None or (not address and tensor.numel()):
        raise TypeError(f"{name} {NOT_DENSE}")
    element, home = element_of(tensor.dtype), _home(name, tensor)
    strides = None if is_dense else tuple(step * element.bytes for step in tensor.stride())
    return tensor, address, shape, strides, element, True, home is _ON_CPU, home


class Writes(list[Tensor]):
    """Describes as `describe` does, but also the tensors that are written to, which it lists."""

    def __call__(self, name: str, tensor: Any, written: bool) -> Description:
        if not written or not isinstance(tensor, Tensor):
            return describe(name, tensor, written)
        if tensor.is_neg() or tensor.is_conj():
            raise ValueError(f"{name} is written to, but it is a conjugated or negated view")
        if tensor.is_inference() and not torch.is_inference_mode_enabled():
            raise RuntimeError(
                f"{name} is an inference tensor, which only inference mode can write to"
            )
        self.append(tensor)
        return describe(name, tensor, False)


def host_copy(given: Any) -> NDArray[Any]:
    """Of any host array, in a form that PyTorch can take."""
    array = describe("a host array", given, False)[0]
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def map_tensors(given: Any, function: Callable[[str, Tensor], Any], path: str = "") -> Any:
    """Arguments with each tensor replaced. The path of an item in a sequence is as in "keys.0"."""
    if isinstance(given, Tensor):
        return function(path, given)
    if isinstance(given, dict):
        return {
            name: each if type(each) in _PLAIN else map_tensors(each, function, name)
            for name, each in given.items()
        }
    if isinstance(given, tuple) or (isinstance(given, list) and set(map(type, given)) - _PLAIN):
        items = [map_tensors(each, function, f"{path}.{nth}") for nth, each in enumerate(given)]
        return tuple(items) if isinstance(given, tuple) else items
    return given


def tensors_in(arguments: Arguments) -> dict[str, Tensor]:
    found: dict[str, Tensor] = {}
    map_tensors(arguments, found.__setitem__)
    return found


def argument_of(path: str) -> str:
    return path.partition(".")[0]
