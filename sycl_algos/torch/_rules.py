"""What PyTorch must know of each function: its results' shapes, and how gradients flow."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

import sycl_algos.torch as library

from .._ops.bounds import BoundsWarning, _Findings
from .._ops.operation import Arguments, Parts
from ._generators import draw_in_graph
from ._reduction_rules import REDUCTION_RULES
from ._rule import Layouts, Rule, kept, repaired, usually_waits
from ._tensors import draw_on, is_pytorchs


def _sorted_shape(keys: Tensor, axis: int | None) -> Sequence[int]:
    return [keys.numel()] if axis is None or keys.ndim == 0 else keys.shape


def _fake_sort(given: Arguments) -> Layouts:
    return [(_sorted_shape(given["a"], given["axis"]), given.get("index_dtype", given["a"].dtype))]


def _first_column(keys: Tensor | Sequence[Tensor]) -> Tensor:
    return keys if isinstance(keys, Tensor) else keys[0]


def _fake_sort_by_key(given: Arguments) -> Layouts:
    keys, values = given["keys"], given["values"]
    shape = _sorted_shape(keys, given["axis"])
    return [(shape, keys.dtype), (values.shape if values.ndim > keys.ndim else shape, values.dtype)]


def _save_sort(given: Arguments, parts: Parts) -> Arguments:
    return kept(given, "a axis offsets descending nan_policy begin_bit end_bit view_as")


def _sort_backward(grad: Tensor, shape: torch.Size, saved: Arguments) -> Tensor:
    """Sorting again costs less than every forward pass keeping the order would."""
    options = _without_waits(saved)
    keys, axis = options.pop("a").detach().reshape(grad.shape), (options.pop("axis") or 0)
    places = torch.arange(grad.shape[axis], device=grad.device)
    places = places.expand(keys.movedim(axis, -1).shape).movedim(-1, axis)
    origins = library.sort_by_key(keys, places, axis=axis, **options).values
    return torch.empty_like(grad).scatter(axis, origins, grad).reshape(shape)


def _without_waits(saved: Arguments) -> Arguments:
    """The forward pass has made the checks."""
    policy = "last" if saved["nan_policy"] == "raise" else saved["nan_policy"]
    return saved | {"check": False, "nan_policy": policy}


def _fake_top_k(given: Arguments) -> Layouts:
    shape = list(_sorted_shape(given["a"], given["axis"]))
    shape[given["axis"] or 0] = given["k"]
    if given["offsets"] is not None:
        shape = [given["offsets"].shape[0] - 1, given["k"]]
    return [(shape, given["a"].dtype), (shape, given["index_dtype"])]


def _gives_columns(given: Arguments) -> bool:
    """Whether Top-K's indices are the winners' columns and nothing else, with none saturated."""
    plain = all(given[name] is None for name in ("offsets", "begin", "end", "index_offset"))
    return plain and bool(given["check"])


def _prepare_top_k(given: Arguments) -> Arguments:
    """The backward pass may have to select again, and must then find the same order."""
    unordered = isinstance(given["sorted"], bool | np.bool_) and not given["sorted"]
    return given | {"sorted": "index"} if unordered and not _gives_columns(given) else given


def _save_top_k(given: Arguments, parts: Parts) -> Arguments:
    if _gives_columns(given):
        return {"columns": parts[1], "axis": given["axis"], "offsets": None}
    return kept(_prepare_top_k(given), "a k axis offsets mode sorted nan_policy begin end view_as")


def _top_k_backward(grad: Tensor, shape: torch.Size, saved: Arguments) -> Tensor:
    columns = saved.get("columns")
    if columns is None:
        options = _without_waits(saved)
        columns = library.top_k(options.pop("a").detach(), return_values=False, **options).indices
    axis = saved["axis"] or 0
    rows = [math.prod(shape)] if saved["axis"] is None else list(shape)
    length, places = rows[axis], columns.long()
    if saved["offsets"] is not None:
        places = places + repaired(saved["offsets"], length, grad.device)[:-1, None]
        columns, places, grad = columns.flatten(), places.flatten(), grad.flatten()
    if "columns" in saved:
        return grad.new_zeros(rows).scatter(axis, places, grad).reshape(shape)
    # The padding's gradient goes to one more place, which is then cut off.
    rows[axis] += 1
    spread = grad.new_zeros(rows).scatter(axis, places.where(columns >= 0, length), grad)
    return spread.narrow(axis, 0, length).reshape(shape)


def _top_k_waits(given: Arguments) -> bool:
    is_short = given["index_dtype"] == torch.int64 or given["a"].numel() < 2**31
    may_overflow = given["index_offset"] is not None or not is_short
    return usually_waits(given) or (may_overflow and bool(given["check"]))


def _fake_beam_step(given: Arguments) -> Layouts:
    logits = given["logits"]
    shape = [*logits.shape[:-2], given["k"]]
    real = torch.float64 if logits.dtype == torch.float64 else torch.float32
    return [(shape, real), (shape, given["index_dtype"])]


def _with_uniform(given: Arguments) -> Arguments:
    logits, rng = given["logits"], given["rng"]
    if given["uniform"] is not None:
        if rng is not None:
            raise TypeError("sample: give either uniform or rng, not both")
        return given
    if not is_pytorchs(rng):
        raise TypeError("sample: a traced call needs PyTorch's random numbers; leave rng out")
    draw = draw_in_graph if rng is not None and torch.compiler.is_dynamo_compiling() else draw_on
    return given | {"uniform": draw(logits.device, rng, logits.shape[:-1])}


RULES = REDUCTION_RULES | {
    "argsort": Rule((None,), _fake_sort),
    "beam_step": Rule(("logits", None), _fake_beam_step, factors=("scores",)),
    "bounds_check_indices": Rule(
        (None,),
        lambda given: [([len(_Findings._fields)], torch.int64)],
        ("indices", "offsets"),
        waits=lambda given: given["mode"] != "ignore" or given["bad_offsets"] != "repair",
        errors_after_writing=(BoundsWarning,),
    ),
    "group": Rule(("keys", None, None)),
    "lexsort": Rule(
        (None,), lambda given: [(_first_column(given["keys"]).shape[-1:], given["index_dtype"])]
    ),
    "sample": Rule(
        (None,),
        lambda given: [(given["logits"].shape[:-1], given["index_dtype"])],
        complete=_with_uniform,
    ),
    "sort": Rule(("a",), _fake_sort, save=_save_sort, gradients={"a": _sort_backward}),
    "sort_by_key": Rule(("keys", "values"), _fake_sort_by_key),
    "top_k": Rule(
        ("a", None),
        _fake_top_k,
        save=_save_top_k,
        gradients={"a": _top_k_backward},
        waits=_top_k_waits,
        errors_after_writing=(OverflowError,),
        prepare=_prepare_top_k,
    ),
}
