from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import sycl_algos.torch as library

from ..._ops.operation import Arguments, Parts
from .. import _steps
from .._derivatives import needs_values, of_reduction, wide
from .._groups import Grouping, along, in_segments, widened
from .rule import (
    Found,
    Grads,
    Rule,
    Shapes,
    along_axis,
    as_columns,
    integers_on,
    kept,
    offsets_on,
    tensor_on,
)


def save_values(given: Arguments, name: str, others: str) -> Arguments:
    reads = needs_values(given["op"], given["skipna"]) or given.get("weights") is not None
    saved = kept(given, f"op skipna ddof {others}" + f" {name}" * reads)
    return saved | {"values": saved.pop(name, None)}


def _summed(grads: Grads, saved: Arguments, term: Callable[[str, Tensor], Tensor]) -> Tensor:
    """Over the call's operators."""
    ops = saved["op"] if isinstance(saved["op"], tuple) else [saved["op"]]
    first, *others = (term(*each) for each in zip(ops, grads, strict=True) if each[1] is not None)
    return sum(others, first)


def of_values(
    groups: Grouping, grads: Grads, saved: Arguments, x: Tensor | None, shape: torch.Size
) -> Tensor:
    options = x, shape, saved["skipna"], saved["ddof"]
    return _summed(grads, saved, lambda op, grad: of_reduction(op, groups, grad, *options))


def device_of(grads: Grads) -> torch.device:
    device: torch.device = next(each for each in grads if each is not None).device
    return device


def _of_rows(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    shape, x = shapes["a"], tensor_on(device_of(grads), saved["values"])
    if saved["axis"] is not None:
        return {"a": of_values(along(saved["axis"] % len(shape)), grads, saved, x, shape)}
    flat = torch.Size([shape.numel()])
    x = x if x is None else x.reshape(flat)
    return {"a": of_values(along(0), grads, saved, x, flat).reshape(shape)}


def of_weighted_sum(
    grad: Tensor, table: Tensor | None, weights: Tensor | None, reads: Parts, shapes: list[Any]
) -> list[Tensor | None]:
    """For the table and the weights, where `shapes` has theirs."""
    found: list[Tensor | None] = [None, None]
    if shapes[0] is not None:
        parts = torch.view_as_real(grad.resolve_conj()) if grad.is_complex() else grad
        (sums,) = _steps.spread_rows(parts, *reads, shapes[0][0], weights)
        found[0] = torch.view_as_complex(sums) if grad.is_complex() else sums
    if shapes[1] is not None:
        assert table is not None
        pair = [table.to(grad.dtype), grad]
        pair = [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in pair]
        found[1] = _steps.row_dots(*pair, *reads, len(shapes[1]) - 1)
    return found


def _of_segments(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    device, skipna = device_of(grads), saved["skipna"]
    x, weights = (tensor_on(device, saved[name]) for name in ("values", "weights"))
    shape = shapes["values"] if x is None else x.shape
    indices = None if saved["indices"] is None else integers_on(device, saved["indices"])
    count = shape[0] if indices is None else indices.shape[0]
    offsets = offsets_on(device, saved["offsets"], count)
    if indices is None and weights is None:
        groups = in_segments(offsets, count, saved["op"] != "sum" or skipna)
        return {"values": of_values(groups, grads, saved, x, shape)}

    indices = torch.arange(count, device=device) if indices is None else indices
    rows, bags = _steps.list_reads(indices, offsets, shape[0])
    if needs_values(saved["op"], False):
        groups = in_segments(offsets, count, False)._replace(owners=bags.where(rows >= 0, -1))
        gathered = library.take(x, rows, check=False)
        total = of_values(groups, grads, saved, gathered, gathered.shape)
        return {"values": library.scatter_reduce(rows, total, size=shape[0], check=False)}

    def as_of_sum(op: str, grad: Tensor) -> Tensor:
        if op == "sum":
            return grad
        options: Arguments = {"indices": rows, "skipna": skipna, "check": False}
        sizes = library.segment_reduce(x if skipna else None, offsets, "count", **options)
        return wide(grad) / widened(sizes.clamp(min=1), grad.ndim)

    grad = _summed(grads, saved, as_of_sum)
    is_skipped = x.isnan() if skipna and x is not None else None
    x = x if is_skipped is None or x is None else x.where(~is_skipped, 0)
    wanted = [shapes.get("values"), shapes.get("weights")]
    of_x, of_weights = of_weighted_sum(grad, x, weights, (rows, bags), wanted)
    if of_x is not None and is_skipped is not None:
        of_x = of_x.where(~is_skipped, 0)
    return {"values": of_x, "weights": of_weights}


RULES = {
    "reduce": Rule(
        ("a",), lambda given, _: save_values(given, "a", "axis"), _of_rows, vmap=along_axis("a")
    ),
    "segment_reduce": Rule(
        ("values weights",),
        lambda given, _: save_values(given, "values", "offsets indices weights"),
        _of_segments,
        vmap=as_columns("values"),
    ),
}
