import torch

import sycl_algos.torch as library

from ..._ops.operation import Arguments
from .._groups import along, widened
from .reduce import device_of
from .rule import Found, Grads, Rule, Shapes, along_axis, kept, tensor_on, without_waits


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    """Sorting again costs less than every forward pass keeping the order would."""
    options, device = without_waits(saved), device_of(grads)
    keys = tensor_on(device, options.pop("a" if "a" in saved else "keys")).detach()
    axis = options.pop("axis")
    keys, axis = (keys.flatten(), 0) if axis is None else (keys, axis % keys.ndim)
    places = along(axis).positions(keys)
    origins = library.sort_by_key(keys, places, axis=axis, **options).values
    found: Found = {}
    for path, shape in shapes.items():
        grad = grads[path == "values"]
        own = widened(origins, grad.ndim).expand(grad.shape)
        found[path] = torch.empty_like(grad).scatter(axis, own, grad).reshape(shape)
    return found


_OPTIONS = "axis offsets descending nan_policy begin_bit end_bit view_as"

RULES = {
    "sort": Rule(
        ("a",), lambda given, _: kept(given, f"a {_OPTIONS}"), _backward, vmap=along_axis("a")
    ),
    "argsort": Rule(("",), vmap=along_axis("a")),
    "sort_by_key": Rule(
        (),
        lambda given, _: kept(given, f"keys {_OPTIONS}"),
        _backward,
        vmap=along_axis("keys values"),
        feeds=lambda path, part, _: path == ("keys", "values")[part],
    ),
}
