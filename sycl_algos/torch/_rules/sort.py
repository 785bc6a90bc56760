import torch
from torch import Tensor

import sycl_algos.torch as library

from ..._ops.operation import Arguments
from .rule import Rule, along_axis, kept, without_waits


def _unsorted(grad: Tensor, shape: torch.Size, saved: Arguments) -> Tensor:
    """Sorting again costs less than every forward pass keeping the order would."""
    options = without_waits(saved)
    keys, axis = options.pop("a").detach().reshape(grad.shape), (options.pop("axis") or 0)
    places = torch.arange(grad.shape[axis], device=grad.device)
    places = places.expand(keys.movedim(axis, -1).shape).movedim(-1, axis)
    origins = library.sort_by_key(keys, places, axis=axis, **options).values
    return torch.empty_like(grad).scatter(axis, origins, grad).reshape(shape)


RULES = {
    "sort": Rule(
        ("a",),
        lambda given, _: kept(
            given, "a axis offsets descending nan_policy begin_bit end_bit view_as"
        ),
        lambda grads, saved, shapes: {"a": _unsorted(grads[0], shapes["a"], saved)},
        vmap=along_axis("a"),
    ),
    "argsort": Rule(("",), vmap=along_axis("a")),
    "sort_by_key": Rule(("keys", "values")),
}
