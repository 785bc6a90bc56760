import math

import numpy as np
import torch
from torch import Tensor

import sycl_algos.torch as library

from ..._ops.operation import Arguments, Parts
from .rule import Rule, along_axis, kept, offsets_on, without_waits


def _gives_columns(given: Arguments) -> bool:
    """Whether Top-K's indices are the winners' columns and nothing else, with none saturated."""
    plain = all(given[name] is None for name in ("offsets", "begin", "end", "index_offset"))
    return plain and bool(given["check"])


def _prepare(given: Arguments) -> Arguments:
    """The backward pass may have to select again, and must then find the same order."""
    unordered = isinstance(given["sorted"], bool | np.bool_) and not given["sorted"]
    return given | {"sorted": "index"} if unordered and not _gives_columns(given) else given


def _save(given: Arguments, parts: Parts) -> Arguments:
    if _gives_columns(given):
        return {"columns": parts[1], "axis": given["axis"], "offsets": None}
    return kept(given, "a k axis offsets mode sorted nan_policy begin end view_as")


def _spread(grad: Tensor, shape: torch.Size, saved: Arguments) -> Tensor:
    columns = saved.get("columns")
    if columns is None:
        options = without_waits(saved)
        columns = library.top_k(options.pop("a").detach(), return_values=False, **options).indices
    axis = saved["axis"] or 0
    rows = [math.prod(shape)] if saved["axis"] is None else list(shape)
    length, places = rows[axis], columns.long()
    if saved["offsets"] is not None:
        places = places + offsets_on(grad.device, saved["offsets"], length, repairs=True)[:-1, None]
        columns, places, grad = columns.flatten(), places.flatten(), grad.flatten()
    if "columns" in saved:
        return grad.new_zeros(rows).scatter(axis, places, grad).reshape(shape)
    # The padding's gradient goes to one more place, which is then cut off.
    rows[axis] += 1
    spread = grad.new_zeros(rows).scatter(axis, places.where(columns >= 0, length), grad)
    return spread.narrow(axis, 0, length).reshape(shape)


RULES = {
    "top_k": Rule(
        ("a", ""),
        _save,
        lambda grads, saved, shapes: {"a": _spread(grads[0], shapes["a"], saved)},
        _prepare,
        along_axis("a", "begin end index_offset"),
    )
}
