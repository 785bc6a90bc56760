"""Random numbers from a `torch.Generator`, which torch.compile cannot put in a graph.

The graph holds its number instead, and an operator looks it up.
"""

import ctypes

import torch
from torch import Tensor

from .._arrays.place import Shape
from ._tensors import draw_on

_generators: dict[int, torch.Generator] = {}  # a compiled graph may use one at any time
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


def draw_in_graph(device: torch.device, rng: torch.Generator, shape: Shape) -> Tensor:
    _remember(id(rng))
    return _draw(_TURN, device, id(rng), shape)
