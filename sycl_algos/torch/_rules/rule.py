"""The form of a rule, and what the rules share."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import SymFloat, SymInt, Tensor

import sycl_algos.torch as library

from ..._ops.groups import key_parts
from ..._ops.operation import Arguments, Parts
from .._tensors import argument_of, host_copy

Grads = Sequence[Any]  # a tensor or None for each part of the result
Shapes = dict[str, torch.Size]  # of the inputs that need a gradient, by their paths
Found = dict[str, Tensor | None]
Vmap = Callable[[Arguments, set[str]], tuple[Arguments, int] | None]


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
    # From arguments of which those at some paths have a first axis more, to one call, and where its
    # results have that axis. With None, each item of the batch is a call.
    vmap: Vmap = lambda arguments, batched: None
    # Narrows `sources`: whether the tensor at a path goes into a part.
    feeds: Callable[[str, int, Arguments], bool] = lambda path, part, arguments: True

    def uses(self, name: str) -> bool:
        return not self.sources or any(name in each.split() for each in self.sources)

    def is_source(self, path: str, part: int, arguments: Arguments) -> bool:
        nth = max(part - max(key_parts(arguments.get("keys")) - 1, 0), 0)
        names = self.sources[min(nth, len(self.sources) - 1)].split() if self.sources else None
        return (names is None or argument_of(path) in names) and self.feeds(path, part, arguments)


def _column_of(path: str) -> int:
    return int(path.partition(".")[2] or 0)


def feeds_column(path: str, part: int, arguments: Arguments) -> bool:
    return _column_of(path) == part


def each_column(grads: Grads, shapes: Shapes) -> dict[str, Tensor]:
    """The gradients of the results, by the paths of the columns that they were made of."""
    return {path: grads[_column_of(path)] for path in shapes}


def over_rows(alike: str, per_row: str = "") -> Vmap:
    """For a function of the rows of the first of `alike`, whose shape the others of those have."""

    def vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
        names = [name for name in alike.split() if given[name] is not None]
        if not {*names} <= batched <= {*names, *per_row.split()}:
            return None
        model = given[names[0]]
        outer = model.ndim - 1
        if outer < 1 or any(given[name].shape != model.shape for name in names):
            return None
        if any(given[name].ndim > outer for name in batched - {*names}):
            return None
        return given | {
            name: given[name][(slice(None), *[None] * (outer - given[name].ndim))]
            for name in batched - {*names}
        }, 0

    return vmap


def along_axis(alike: str, per_row: str = "") -> Vmap:
    """The same, where the rows run along `axis`."""

    def vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
        if given.get("offsets") is not None or not (
            whole := over_rows(alike, per_row)(given, batched)
        ):
            return None
        if given["axis"] is not None:
            return whole[0] | {"axis": given["axis"] + (given["axis"] >= 0)}, 0
        if not batched <= {*alike.split()}:
            return None
        return given | {name: given[name].flatten(1) for name in batched} | {"axis": 1}, 0

    return vmap


def as_columns(name: str) -> Vmap:
    """For an argument that may have any further axes."""

    def vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
        if batched != {name} or given[name].ndim < 2:
            return None
        return given | {name: given[name].movedim(0, -1)}, -1

    return vmap


def _is_fixed(given: Any) -> bool:
    """Or else autograd cannot see it change."""
    if type(given) is tuple:
        return all(type(each) is str for each in given)
    return given is None or isinstance(
        given, Tensor | str | numbers.Number | np.generic | SymInt | SymFloat
    )


def kept(arguments: Arguments, names: str) -> Arguments:
    return {
        name: given if _is_fixed(given) else host_copy(given)
        for name in names.split()
        for given in [arguments[name]]
    }


def tensor_on(device: torch.device, given: Any) -> Any:
    """From a tensor or a NumPy array; None stays None."""
    tensor = torch.from_numpy(given) if isinstance(given, np.ndarray) else given
    if tensor is None or tensor.device == device or not tensor.is_cpu:
        return tensor
    # Unlike PyTorch's copy from the host, ours can be captured.
    places = torch.arange(tensor.numel(), device=device)
    return library.take(tensor.flatten(), places, check=False).reshape(tensor.shape)


def integers_on(device: torch.device, given: Any) -> Tensor:
    """As int64, each the nearest that it can hold."""
    tensor = tensor_on(device, given)
    wide = tensor.to(torch.int64)
    return wide.where(wide >= 0, 2**63 - 1) if tensor.dtype == torch.uint64 else wide


def offsets_on(device: torch.device, given: Any, length: int, repairs: bool = False) -> Tensor:
    """Within the length. If it `repairs`, they are also as `check=False` reads them."""
    offsets = integers_on(device, given).clamp(0, length)
    return library.scan(offsets, "max") if repairs else offsets


def without_waits(saved: Arguments) -> Arguments:
    """The forward pass has made the checks."""
    policy = "last" if saved["nan_policy"] == "raise" else saved["nan_policy"]
    return saved | {"check": False, "nan_policy": policy}
