import sycl_algos.torch as library

from ..._ops.operation import Arguments
from .rule import Found, Grads, Rule, Shapes, each_column, feeds_column, kept, tensor_on


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    columns = each_column(grads, shapes)
    is_kept = tensor_on(next(iter(columns.values())).device, saved["mask"]) != 0
    places = library.scan(is_kept, exclusive=True).where(is_kept, -1)
    return {path: library.take(grad, places, check=False) for path, grad in columns.items()}


RULES = {
    "select": Rule(
        ("columns",), lambda given, _: kept(given, "mask"), _backward, feeds=feeds_column
    )
}
