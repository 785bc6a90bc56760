"""The form of a rule, and what the rules share."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import SymInt, Tensor

from ..._ops.groups import key_parts
from ..._ops.operation import Arguments, Parts
from .._tensors import host_copy

Grads = Sequence[Any]  # a tensor or None for each part of the result
Shapes = dict[str, torch.Size]  # of the inputs that need a gradient, by their paths
Found = dict[str, Tensor]


@dataclass(frozen=True)
class Rule:
    # For each part, the arguments that its numbers are made of, with spaces between. The last
    # serves further parts too, and the first each key column. By default any part is made of all.
    sources: tuple[str, ...] = ()
    # What `backward` needs.
    save: Callable[[Arguments, Parts], Arguments] | None = None
    # A gradient that it leaves out is a NotImplementedError.
    backward: Callable[[Grads, Arguments, Shapes], Found] = lambda grads, saved, shapes: {}
    # Changes the arguments of a call that will be differentiated.
    prepare: Callable[[Arguments], Arguments] = dict
    # From arguments of which those at some paths have a first axis more, to one call whose results
    # have it too. With None, each item of the batch is a call.
    vmap: Callable[[Arguments, set[str]], Arguments | None] = lambda arguments, batched: None

    def uses(self, name: str) -> bool:
        return not self.sources or any(name in each.split() for each in self.sources)

    def is_source(self, name: str, part: int, arguments: Arguments) -> bool:
        nth = max(part - max(key_parts(arguments.get("keys")) - 1, 0), 0)
        return not self.sources or name in self.sources[min(nth, len(self.sources) - 1)].split()


def along_axis(name: str) -> Callable[[Arguments, set[str]], Arguments | None]:
    """For a function that works on the rows of that argument."""

    def vmap(given: Arguments, batched: set[str]) -> Arguments | None:
        has_rows = given["axis"] is not None and given.get("offsets") is given.get("keys") is None
        if batched != {name} or not has_rows or given[name].ndim < 2:
            return None
        return given | {"axis": given["axis"] + (given["axis"] >= 0)}

    return vmap


def _is_fixed(given: Any) -> bool:
    """Or else autograd cannot see it change."""
    if type(given) is tuple:
        return all(type(each) is str for each in given)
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


def without_waits(saved: Arguments) -> Arguments:
    """The forward pass has made the checks."""
    policy = "last" if saved["nan_policy"] == "raise" else saved["nan_policy"]
    return saved | {"check": False, "nan_policy": policy}
