import torch
from torch import Tensor

import sycl_algos.torch as library

from ..._ops.operation import Arguments, Parts
from .rule import Found, Grads, Rule, Shapes, along_axis, integers_on, kept, repaired


def _save(given: Arguments, parts: Parts) -> Arguments:
    names = "offsets op indices weights" + " values" * bool(given.get("skipna"))
    return kept(given, names + " rows_per_table batch_offsets" * ("table" in given))


def _rows_read(saved: Arguments, owners: Tensor, bags: int, rows: int) -> Tensor:
    """For each index, its row of the stacked tables, or -1 if it is skipped."""
    indices = integers_on(owners.device, saved["indices"])
    first: Tensor | int = 0
    stop: Tensor | int = rows
    if saved.get("rows_per_table") is not None:
        stops = integers_on(owners.device, saved["rows_per_table"]).clamp(0, rows).cumsum(0)
        stops = torch.cat([stops.new_zeros(1), stops.clamp(max=rows)])
        if saved["batch_offsets"] is None:
            tables = owners.clamp(0, bags - 1) // (bags // (stops.shape[0] - 1))
        else:
            ends = repaired(saved["batch_offsets"][1:-1], bags, owners.device)
            tables = torch.searchsorted(ends, owners, right=True)
        first, stop = stops[tables], stops[tables + 1]
    is_read = (owners >= 0) & (owners < bags) & (indices >= 0) & (indices < stop - first)
    return (indices + first).where(is_read, -1)


def _widened(tensor: Tensor, rank: int) -> Tensor:
    """With further axes of one element."""
    return tensor[(..., *[None] * (rank - tensor.ndim))]


def _unpooled(grad: Tensor, shape: torch.Size, saved: Arguments) -> Tensor:
    device, bags = grad.device, grad.shape[0]
    weights, values = saved["weights"], saved.get("values")
    if bags == 0:
        return grad.new_zeros(shape)
    count = shape[0] if saved["indices"] is None else saved["indices"].shape[0]
    offsets = repaired(saved["offsets"], count, device)
    owners = torch.searchsorted(offsets, torch.arange(count, device=device), right=True) - 1
    rows = None if saved["indices"] is None else _rows_read(saved, owners, bags, shape[0])
    if weights is not None:
        weights = torch.as_tensor(weights).detach().to(device)
    if values is not None:
        values = values.detach().to(device)
    if saved["op"] == "mean":
        options: Arguments = {"indices": rows, "skipna": True, "check": False}
        sizes = library.segment_reduce(values, offsets, "count", **options).clamp(min=1)
        # A size may be beyond what float16 holds.
        wide = torch.promote_types(grad.dtype, torch.float32)
        grad = grad.to(wide) / _widened(sizes, grad.ndim)

    if rows is None:
        # Elements before the first segment and after the last get a row of zeros.
        zeros = grad.new_zeros(1, *shape[1:])
        spread = torch.cat([zeros, grad, zeros])[owners + 1]
        if weights is not None:
            spread = spread * _widened(weights, grad.ndim)
    else:
        # Each row pools the segments that read it.
        rows, order = library.sort_by_key(rows, torch.arange(count, device=device))
        starts = torch.searchsorted(rows, torch.arange(shape[0] + 1, device=device))
        options = {"weights": None if weights is None else weights[order], "check": False}
        spread = library.segment_reduce(grad, starts, indices=owners[order], **options)
    return spread if values is None else spread.where(~values.isnan(), 0)


def pooling(name: str) -> Rule:
    """For the sums and means of that argument's rows."""

    def backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
        ops = saved["op"] if isinstance(saved["op"], tuple) else [saved["op"]]
        used = [(op, grad) for op, grad in zip(ops, grads, strict=True) if grad is not None]
        if name not in shapes or any(op not in ("sum", "mean") for op, _ in used):
            return {}
        first, *others = (_unpooled(grad, shapes[name], saved | {"op": op}) for op, grad in used)
        return {name: sum(others, first)}

    return Rule((f"{name} weights",), _save, backward)


RULES = {"reduce": Rule(vmap=along_axis("a")), "segment_reduce": pooling("values")}
