"""The rules of the reductions and of embedding bags."""

import math

import numpy as np
import torch
from torch import Tensor

import sycl_algos.torch as library

from .._arrays.queues import choose_queue
from .._ops.operation import Arguments, Parts
from ._rule import Layouts, Rule, integers_on, kept, repaired

COUNTING = ("argmin", "argmax", "count")


def _has_fp64(values: Tensor, device: str | None) -> bool:
    if values.is_cpu:
        return bool(choose_queue(None, device or "cpu", None).sycl_device.has_aspect_fp64)
    return not values.is_xpu or bool(torch.xpu.get_device_properties(values.device).has_fp64)


def _reduced_dtype(values: Tensor, given: Arguments) -> torch.dtype:
    op, weights = given["op"], given.get("weights")
    if given["dtype"] or op in COUNTING:
        return given["dtype"] or torch.int64
    if (
        op in ("min", "max")
        or values.is_floating_point()
        or values.is_complex()
        or given["view_as"]
    ):
        return values.dtype
    if op not in ("sum", "prod") or (weights is not None and weights.is_floating_point()):
        return torch.float64 if _has_fp64(values, given["device"]) else torch.float32
    signed = values.dtype.is_signed or (weights is not None and weights.dtype.is_signed)
    return torch.int64 if signed or values.dtype == torch.bool else torch.uint64


def _fake_rows(count: int, given: Arguments) -> Layouts:
    values = given["values"]
    return [([count, *([] if values is None else values.shape[1:])], _reduced_dtype(values, given))]


def _fake_reduce(given: Arguments) -> Layouts:
    shape = [] if given["axis"] is None else list(given["a"].shape)
    if given["axis"] is not None:
        del shape[given["axis"]]
    return [(shape, _reduced_dtype(given["a"], given))]


def _fake_scatter_reduce(given: Arguments) -> Layouts:
    if given["size"] is None:
        raise TypeError("scatter_reduce: give either size or into")
    return _fake_rows(given["size"], given)


def _fake_scan(given: Arguments) -> Layouts:
    values = given["values"]
    shape = [values.numel()] if given["axis"] is None else values.shape
    return [(shape, _reduced_dtype(values, given))]


def _fake_quantile(given: Arguments) -> Layouts:
    ((shape, dtype),) = _fake_reduce(given | {"op": "mean", "dtype": None})
    rows = shape if given["offsets"] is None else [given["offsets"].shape[0] - 1]
    return [([*given["q"].shape, *rows], dtype)]


def _fake_embedding_bag(given: Arguments) -> Layouts:
    return [([given["offsets"].shape[0] - 1, given["table"].shape[1]], given["table"].dtype)]


def _save_pooling(given: Arguments, parts: Parts) -> Arguments | None:
    if given["op"] not in ("sum", "mean"):
        return None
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


def _pooling_backward(grad: Tensor, shape: torch.Size, saved: Arguments) -> Tensor:
    device, bags, weights, values = (
        grad.device,
        grad.shape[0],
        saved["weights"],
        saved.get("values"),
    )
    if bags == 0:
        return grad.new_zeros(shape)
    count = shape[0] if saved["indices"] is None else saved["indices"].shape[0]
    offsets = repaired(saved["offsets"], count, device)
    owners = torch.searchsorted(offsets, torch.arange(count, device=device), right=True) - 1
    rows = None if saved["indices"] is None else _rows_read(saved, owners, bags, shape[0])
    if weights is not None:
        weights = (
            weights.detach() if isinstance(weights, Tensor) else torch.tensor(np.array(weights))
        )
        weights = weights.to(device)
    if values is not None:
        values = values.detach().to(device)
    if saved["op"] == "mean":
        options: Arguments = {"indices": rows, "skipna": True, "check": False}
        sizes = library.segment_reduce(values, offsets, "count", **options).clamp(min=1)
        # A size may be beyond what float16 holds.
        wide = torch.promote_types(grad.dtype, torch.float32)
        grad = grad.to(wide) / (sizes[:, None] if sizes.ndim < grad.ndim else sizes)

    if rows is None:
        # Elements before the first segment and after the last get a row of zeros.
        zeros = grad.new_zeros(1, *shape[1:])
        spread = torch.cat([zeros, grad, zeros])[owners + 1]
        if weights is not None:
            spread = spread * weights.reshape(-1, *[1] * (grad.ndim - 1))
    else:
        # Each row pools the segments that read it.
        rows, order = library.sort_by_key(rows, torch.arange(count, device=device))
        starts = torch.searchsorted(rows, torch.arange(shape[0] + 1, device=device))
        options = {"weights": None if weights is None else weights[order], "check": False}
        spread = library.segment_reduce(grad, starts, indices=owners[order], **options)
    return spread if values is None else spread.where(~values.isnan(), 0)


def _quantile_backward(grad: Tensor, shape: torch.Size, saved: Arguments) -> Tensor:
    """For q: the slope between each quantile's two neighbours, of which only "linear" has one."""
    if saved["method"] != "linear":
        return grad.new_zeros(shape)
    a, q = saved["a"], saved["q"].detach()
    a = a.detach() if isinstance(a, Tensor) else torch.from_numpy(a).to(grad.device)
    options = {name: saved[name] for name in ("skipna", "view_as")}
    rows = {"axis": saved["axis"], "offsets": saved["offsets"], "check": False}
    wide = torch.promote_types(grad.dtype, torch.float32)
    lower, higher = (
        library.quantile(a, q, method=method, **rows, **options).to(wide)
        for method in ("lower", "higher")
    )
    if saved["offsets"] is None:
        counts = library.reduce(a, "count", axis=saved["axis"], **options)
    else:
        counts = library.segment_reduce(a, saved["offsets"], "count", check=False, **options)
    slopes = ((higher - lower) * (counts - 1)).where((counts > 1) & (higher != lower), 0)
    return library.reduce((grad * slopes).reshape(math.prod(shape), counts.numel())).reshape(shape)


REDUCTION_RULES = {
    "embedding_bag": Rule(
        ("table",),
        _fake_embedding_bag,
        save=_save_pooling,
        gradients={"table": _pooling_backward},
        factors=("weights",),
    ),
    "embedding_bag_grad": Rule((None, "grad"), factors=("weights",)),
    "groupby_reduce": Rule(("keys", "values")),
    "quantile": Rule(
        ("a",),
        _fake_quantile,
        save=lambda given, parts: kept(given, "a q axis offsets method skipna view_as"),
        gradients={"q": _quantile_backward},
        factors=("q",),
        waits=lambda given: True,  # to read q
    ),
    "scan": Rule(("values",), _fake_scan),
    "reduce": Rule(("a",), _fake_reduce),
    "reduce_by_segment": Rule(("keys", "values")),
    "run_length_encode": Rule(("keys", None)),
    "scatter_reduce": Rule(("values",), _fake_scatter_reduce, updates="into"),
    "segment_reduce": Rule(
        ("values",),
        lambda given: _fake_rows(given["offsets"].shape[0] - 1, given),
        save=_save_pooling,
        gradients={"values": _pooling_backward},
        factors=("weights",),
    ),
    "unique_all": Rule(("a", None, None, None)),
}
