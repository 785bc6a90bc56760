import sycl_algos.torch as library

from ..._ops.operation import Arguments
from .rule import (
    Found,
    Grads,
    Rule,
    Shapes,
    as_columns,
    each_column,
    feeds_column,
    kept,
    offsets_on,
)


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    return {
        path: library.segment_reduce(
            grad, offsets_on(grad.device, saved["offsets"], grad.shape[0]), check=False
        )
        for path, grad in each_column(grads, shapes).items()
    }


RULES = {
    "repeat": Rule(
        ("columns",),
        lambda given, _: kept(given, "offsets"),
        _backward,
        vmap=as_columns("columns"),
        feeds=feeds_column,
    )
}
