"""The form of a function's rule, and what the rules share."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import SymInt, Tensor

from .._ops.operation import Arguments, Parts
from ._tensors import describe

Layouts = list[tuple[Sequence[int], torch.dtype]]
# From the first result's gradient, an input's shape and what was saved, to that input's gradient.
Gradient = Callable[[Tensor, torch.Size, Arguments], Tensor]


def usually_waits(given: Arguments) -> bool:
    """For an error that depends on device data."""
    checked = any(given.get(name) is not None for name in ("offsets", "indices", "index"))
    return (checked and bool(given["check"])) or given.get("nan_policy") == "raise"


@dataclass(frozen=True)
class Rule:
    # For each result, the argument whose numbers it is made of.
    sources: tuple[str | None, ...]
    # None if the shapes depend on the data; the function is then no operator.
    fake: Callable[[Arguments], Layouts] | None = None
    mutates: tuple[str, ...] = ()
    # What `gradients` need, or None if these arguments have no gradient.
    save: Callable[[Arguments, Parts], Arguments | None] | None = None
    gradients: Mapping[str, Gradient] = field(default_factory=dict)
    # Changes the arguments of a call that may be differentiated.
    prepare: Callable[[Arguments], Arguments] = dict
    # Supplies what an operator cannot make for itself.
    complete: Callable[[Arguments], Arguments] = dict
    # Further arguments that the results are made of.
    factors: tuple[str, ...] = ()
    # An argument that, if it is given, is changed in place and is the result.
    updates: str | None = None
    # Whether a call on device tensors may wait, and so cannot be part of a CUDA graph.
    waits: Callable[[Arguments], bool] = usually_waits
    errors_after_writing: tuple[type[Exception], ...] = ()

    def written(self, given: Arguments) -> tuple[str, ...]:
        return () if given.get("mode") == "fatal" else ("out", "into", *self.mutates)

    @property
    def inputs(self) -> list[str]:
        return [name for name in (*self.sources, *self.factors) if name]


def host_copy(given: Any) -> NDArray[Any]:
    """Of any host array, in a form that PyTorch can take."""
    array = describe("a host array", given, False)[0]
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _is_fixed(given: Any) -> bool:
    """Or else autograd cannot see it change."""
    return given is None or isinstance(given, Tensor | str | numbers.Number | np.generic | SymInt)


def kept(arguments: Arguments, names: str) -> Arguments:
    return {
        name: given if _is_fixed(given) else host_copy(given)
        for name in names.split()
        for given in [arguments[name]]
    }


def integers_on(device: torch.device, given: Any) -> Tensor:
    """As int64, each the nearest that it can hold."""
    tensor = given if isinstance(given, Tensor) else torch.tensor(np.array(given))
    wide = tensor.to(device, torch.int64)
    return wide.where(wide >= 0, 2**63 - 1) if tensor.dtype == torch.uint64 else wide


def repaired(offsets: Any, length: int, device: torch.device) -> Tensor:
    """As `check=False` reads them."""
    return integers_on(device, offsets).clamp(0, length).cummax(0).values
