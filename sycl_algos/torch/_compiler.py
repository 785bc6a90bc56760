"""The part of a call that torch.compile reads as Python. It cannot follow the native preview, so it
puts the rest into its graph unread, and later traces that with tensors that have no memory."""

import ctypes
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._arrays.place import Shape
from .._ops.operation import Arguments, Operation, Parts
from ._functions import parts_of
from ._operators import with_uniform
from ._rules import rule_of
from ._tensors import draw_on

_IN_A_GRAPH = type(None), bool, int, float, str, Tensor, torch.dtype, torch.device
# A graph cannot hold a generator, so it holds its number, and may use that at any time.
_generators: dict[int, torch.Generator] = {}
# Each draw claims to change it, so that a compiler neither merges two nor swaps them.
with torch.inference_mode(False):
    _TURN = torch.zeros(1, device="cpu")


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _remember(number: int) -> None:
    """It runs once, as the graph is traced. PyTorch 2.11 can pass it nothing but constants."""
    _generators[number] = ctypes.cast(number, ctypes.py_object).value


@torch.library.custom_op(  # type: ignore[untyped-decorator]
    "sycl_algos::draw", mutates_args=("turn",), tags=(torch.Tag.cudagraph_unsafe,)
)
def _draw(turn: Tensor, device: torch.device, number: int, shape: list[int]) -> Tensor:
    return draw_on(device, _generators[number], tuple(shape))


@_draw.register_fake  # type: ignore[untyped-decorator]
def _(turn: Tensor, device: torch.device, number: int, shape: list[int]) -> Tensor:
    return torch.empty(shape, dtype=torch.float32, device=device)


def _draw_in_graph(device: torch.device, rng: torch.Generator | None, shape: Shape) -> Tensor:
    if rng is None:
        return draw_on(device, rng, shape)
    _remember(id(rng))
    return _draw(_TURN, device, id(rng), shape)


# A compiler would drop a plain clone, and keep its source for the backward pass.
@torch.library.custom_op("sycl_algos::copy", mutates_args=())  # type: ignore[untyped-decorator]
def _copy(tensor: Tensor) -> Tensor:
    return tensor.clone()


_copy.register_fake(lambda tensor: torch.empty_like(tensor))
torch.compiler.allow_in_graph(parts_of)


def _for_graph(name: str, given: Any, copies: bool) -> Any:
    if isinstance(given, _IN_A_GRAPH):
        return given
    if isinstance(given, (tuple, list)):
        items = [_for_graph(name, each, copies) for each in given]
        return tuple(items) if isinstance(given, tuple) else items
    if name.endswith("dtype"):
        return np.dtype(given).name
    tensor = torch.as_tensor(np.asarray(given))
    return _copy(tensor) if copies else tensor


def in_graph(operation: Operation[Any], arguments: Arguments) -> Parts:
    if arguments["sycl_queue"] is not None:
        raise TypeError(f"{operation.name}: sycl_queue cannot be traced; name a device instead")
    arguments = with_uniform(operation, arguments, _draw_in_graph)
    wants = [isinstance(each, Tensor) and each.requires_grad for each in arguments.values()]
    copies = torch.is_grad_enabled() and any(wants) and bool(rule_of(operation.name).save)
    return parts_of(
        operation.name, {name: _for_graph(name, each, copies) for name, each in arguments.items()}
    )
