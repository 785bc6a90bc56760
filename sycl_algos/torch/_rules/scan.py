from typing import Any

import torch
from torch import Tensor

import sycl_algos.torch as library

from ..._ops.operation import Arguments
from .._derivatives import wide
from .._gradients import last_derivative
from .._groups import scattered
from .rule import Found, Grads, Rule, Shapes, along_axis, as_columns, kept, offsets_on, tensor_on


class _Rows:
    """The rows of a call, for other scans over them."""

    def __init__(self, grad: Tensor, saved: Arguments) -> None:
        offsets, keys = saved["offsets"], tensor_on(grad.device, saved["keys"])
        if offsets is not None:
            offsets = offsets_on(grad.device, offsets, grad.shape[0], repairs=True)
        self._options: Arguments = {"axis": saved["axis"], "offsets": offsets, "check": False}
        self._keys = keys if keys is None else keys.detach()
        self._exclusive = saved["exclusive"]

    def scan(self, x: Tensor, op: Any, inclusive: bool = False) -> Any:
        exclusive = self._exclusive and not inclusive
        return library.scan(x, op, keys=self._keys, exclusive=exclusive, **self._options)

    def sums_from_the_end(self, x: Tensor) -> Tensor:
        keys, offsets = self._keys, self._options["offsets"]
        axis = (self._options["axis"] or 0) if keys is offsets is None else 0
        mirrored = {"offsets": offsets if offsets is None else x.shape[0] - offsets.flip(0)}
        # PyTorch cannot flip every dtype.
        keys = (
            keys
            if keys is None
            else library.take(
                keys, torch.arange(keys.shape[0], device=x.device).flip(0), check=False
            )
        )
        options: Arguments = self._options | mirrored | {"keys": keys, "exclusive": self._exclusive}
        return library.scan(x.flip(axis), **options).flip(axis)


def _of_products(rows: _Rows, grad: Tensor, x: Tensor) -> Tensor:
    """Only a row's first zero, and what comes before it, changes any product."""
    x = last_derivative(x, "a product")
    zeros = rows.scan(x == 0, "sum", inclusive=True)
    is_first = (x == 0) & (zeros == 1)
    before = rows.sums_from_the_end(grad * rows.scan(x, "prod")) / x
    at_zero = rows.sums_from_the_end(grad * rows.scan(x.where(~is_first, 1), "prod"))
    return at_zero.where(is_first, before.where(zeros == 0, 0))


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    grad, op, shape = grads[0], saved["op"], shapes["values"]
    rows = _Rows(grad, saved)
    if op == "sum":
        return {"values": rows.sums_from_the_end(grad).reshape(shape)}
    x = tensor_on(grad.device, saved["values"]).to(grad.dtype).reshape(grad.shape)
    if op == "prod":
        return {"values": _of_products(rows, wide(grad), wide(x)).reshape(shape)}
    is_taken = (x == rows.scan(x.detach(), op, inclusive=True)) | x.isnan()
    places = torch.arange(x.numel(), device=x.device).reshape(x.shape)
    return {"values": scattered(grad, rows.scan(places.where(is_taken, -1), "max"), shape)}


def _vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
    if given["offsets"] is given["keys"] is None:
        return along_axis("values")(given, batched)
    return as_columns("values")(given, batched)


RULES = {
    "scan": Rule(
        ("values",),
        lambda given, _: kept(
            given, "op axis offsets keys exclusive" + " values" * (given["op"] != "sum")
        ),
        _backward,
        vmap=_vmap,
    )
}
