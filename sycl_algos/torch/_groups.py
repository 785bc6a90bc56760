"""The ways that a reduction groups its elements, behind one interface for the derivatives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

import sycl_algos.torch as library


class Grouping(NamedTuple):
    # Takes elements, an operator and its options, and gives a result for each group.
    reduce: Callable[..., Tensor]
    # From the groups to their elements, or to what broadcasts to those. Others get 0.
    spread: Callable[[Tensor], Tensor]
    axis: int = 0
    owners: Tensor | None = None  # each row's group, or -1

    def around(self, x: Tensor, op: str, **options: Any) -> Tensor:
        """Each element's group's result."""
        return self.spread(self.reduce(x, op, **options))

    def positions(self, like: Tensor) -> Tensor:
        places = torch.arange(like.shape[self.axis], device=like.device)
        return widened(places, like.ndim - self.axis).expand(like.shape)


def widened(tensor: Tensor, rank: int) -> Tensor:
    """With further axes of one element."""
    return tensor[(..., *[None] * (rank - tensor.ndim))]


def along(axis: int) -> Grouping:
    return Grouping(
        lambda x, op, **options: library.reduce(x, op, axis=axis, **options),
        lambda results: results.unsqueeze(axis),
        axis,
    )


def in_segments(offsets: Tensor, length: int, lists_owners: bool = True) -> Grouping:
    return Grouping(
        lambda x, op, **options: library.segment_reduce(x, offsets, op, check=False, **options),
        lambda results: library.repeat(results, offsets, size=length, check=False),
        owners=library.repeat(None, offsets, size=length, check=False) if lists_owners else None,
    )


def in_slots(index: Tensor, size: int) -> Grouping:
    return Grouping(
        lambda x, op, **more: library.scatter_reduce(index, x, op, size=size, check=False, **more),
        lambda results: library.take(results, index, check=False),
        owners=index.where((index >= 0) & (index < size), -1),
    )


def scattered(grad: Tensor, places: Tensor, shape: torch.Size) -> Tensor:
    """Adds each of `grad` to its place in the flattened `shape`. Others are skipped."""
    flat = library.scatter_reduce(places.flatten(), grad.flatten(), size=shape.numel(), check=False)
    return flat.reshape(shape)
