import sycl_algos.torch as library

from ..._ops.operation import Arguments
from .rule import Found, Grads, Rule, Shapes, as_columns, each_column, feeds_column, kept, tensor_on


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    found: Found = {}
    for path, grad in each_column(grads, shapes).items():
        indices, (rows, *row) = tensor_on(grad.device, saved["indices"]).flatten(), shapes[path]
        terms = grad.reshape(indices.shape[0], *row)
        found[path] = library.scatter_reduce(indices, terms, size=rows, check=False)
    return found


def _vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
    return (given, 0) if batched == {"indices"} else as_columns("columns")(given, batched)


RULES = {
    "take": Rule(
        ("columns",),
        lambda given, _: kept(given, "indices"),
        _backward,
        vmap=_vmap,
        feeds=feeds_column,
    )
}
