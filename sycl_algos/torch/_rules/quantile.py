import numpy as np
import torch
from torch import Tensor

import sycl_algos.torch as library

from ..._ops.operation import Arguments
from .._derivatives import wide
from .._groups import in_segments, scattered
from .rule import Found, Grads, Rule, Shapes, along_axis, kept, offsets_on, tensor_on


def _ranked(a: Tensor, saved: Arguments) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Places in the flattened `a`, with each row's in order. Then for each row: where its places
    start, how many it has, and how many of those hold numbers."""
    places = torch.arange(a.numel(), device=a.device)
    if saved["offsets"] is not None:
        offsets = offsets_on(a.device, saved["offsets"], a.numel(), repairs=True)
        order = library.sort_by_key(a, places, offsets=offsets, check=False).values
        numbers = in_segments(offsets, a.numel(), False).reduce(a, "count", skipna=True)
        return order, offsets[:-1], offsets.diff(), numbers
    if saved["axis"] is None:
        a = a.flatten()
    a, places = (each.reshape(a.shape).movedim(saved["axis"] or 0, -1) for each in (a, places))
    numbers = library.reduce(a, "count", skipna=True).flatten()
    starts = torch.arange(numbers.shape[0], device=a.device) * a.shape[-1]
    lengths = torch.full_like(numbers, a.shape[-1])
    return library.sort_by_key(a, places).values.flatten(), starts, lengths, numbers


def _shares(q: object, device: torch.device) -> Tensor:
    """As a column, in the dtype that positions are worked out in."""
    has_fp64 = device.type != "xpu" or torch.xpu.get_device_properties(device).has_fp64
    widest = torch.float64 if has_fp64 else torch.float32
    if isinstance(q, int | float):
        return torch.full((1, 1), q, dtype=widest, device=device)
    shares = tensor_on(device, np.asarray(q) if isinstance(q, np.generic) else q).reshape(-1, 1)
    return shares if shares.dtype == torch.float32 else shares.to(widest)


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    device, method = grads[0].device, saved["method"]
    a, shares = tensor_on(device, saved["a"]), _shares(saved["q"], device)
    order, starts, lengths, numbers = _ranked(a.detach(), saved)
    last = (numbers if saved["skipna"] else lengths) - 1
    # As in PyTorch, a NaN that makes the result gets its gradient.
    position = (shares * last).where(numbers > last, last).minimum(last)
    roundings = {"lower": [torch.floor], "higher": [torch.ceil], "nearest": [torch.round]}
    ranks = torch.stack(
        [each(position.detach()) for each in roundings.get(method, [torch.floor, torch.ceil])]
    )
    places = library.take(order, (starts + ranks.long()).where(last >= 0, -1), fill=-1, check=False)
    grad = wide(grads[0]).reshape(position.shape)
    found: Found = {}
    if "a" in shapes:
        above = position - ranks[0] if method == "linear" else 0.5
        parts = (
            grad[None] if method in roundings else torch.stack([grad * (1 - above), grad * above])
        )
        found["a"] = scattered(parts, places, a.shape)
    if "q" in shapes and method == "linear":
        lower, upper = library.take(a.flatten(), places, check=False).to(grad.dtype)
        # Equal infinities have no slope either.
        slopes = ((upper - lower) * last).where((upper != lower) | upper.isfinite(), 0)
        found["q"] = library.reduce(grad * slopes.where(ranks[0] != ranks[1], 0)).reshape(
            shapes["q"]
        )
    return {"q": grad.new_zeros(shapes["q"]) if "q" in shapes else None} | found


def _vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
    whole = along_axis("a")(given, batched)
    return whole and (whole[0], int(getattr(given["q"], "ndim", hasattr(given["q"], "__len__"))))


RULES = {
    "quantile": Rule(
        ("a q",),
        lambda given, _: kept(given, "a q axis offsets method skipna"),
        _backward,
        vmap=_vmap,
    )
}
