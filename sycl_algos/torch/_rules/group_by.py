from typing import Any

import torch
from torch import Tensor

import sycl_algos.torch as library

from ..._ops.groups import key_parts, like_columns
from ..._ops.operation import Arguments, Parts
from .._derivatives import of_pair, of_reduction
from .._groups import in_slots
from .._tensors import map_tensors
from .reduce import device_of, of_values, save_values
from .rule import Found, Grads, Rule, Shapes, kept, tensor_on


def _detached(given: Any) -> Any:
    return map_tensors(given, lambda _, tensor: tensor.detach())


def _owners(given: Arguments, parts: Parts) -> Arguments:
    """Each row's group. The forward pass waits anyway, so the backward pass need not."""
    keys, device = _detached(given["keys"]), parts[0].device
    owners = library.join(keys, _detached(like_columns(keys, parts)), "left").right
    if given.get("where") is not None:
        owners = owners.where(tensor_on(device, kept(given, "where")["where"]) != 0, -1)
    return {"owners": owners, "size": len(parts[0]), "keys": key_parts(keys) or 1}


def _runs(given: Arguments, parts: Parts) -> Arguments:
    keys = tensor_on(parts[0].device, kept(given, "keys")["keys"])
    counts = library.run_length_encode(keys.detach()).counts
    owners = library.repeat(None, torch.cat([counts.new_zeros(1), library.scan(counts)]))
    return {"owners": owners, "size": len(counts), "keys": 1}


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    if "values" not in shapes:
        return {}
    groups, grads = in_slots(saved["owners"], saved["size"]), grads[saved["keys"] :]
    x = tensor_on(device_of(grads), saved["values"])
    return {"values": of_values(groups, grads, saved, x, shapes["values"])}


def _paths(nth: int, op: str) -> list[str]:
    path = f"aggregates.{nth}.0"
    return [f"{path}.0", f"{path}.1"] if op in ("cov", "corr") else [path]


def _save_aggregates(given: Arguments, parts: Parts) -> Arguments:
    saved = kept(given, "skipna ddof") | {"ops": [op for _, op in given["aggregates"]]}
    for nth, (column, op) in enumerate(given["aggregates"]):
        paths = _paths(nth, op)
        columns = dict(zip(paths, column if len(paths) == 2 else [column], strict=True))
        saved |= kept(columns, " ".join(paths))
    return saved | _owners(given, parts)


def _of_aggregates(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    groups, options = in_slots(saved["owners"], saved["size"]), (saved["skipna"], saved["ddof"])
    found: Found = {}
    for nth, (op, grad) in enumerate(zip(saved["ops"], grads[saved["keys"] :], strict=True)):
        paths = _paths(nth, op)
        if grad is None or not shapes.keys() & paths:
            continue
        columns: list[Tensor] = [tensor_on(grad.device, saved[path]) for path in paths]
        if len(paths) == 2:
            found |= zip(paths, of_pair(op, groups, grad, columns, *options), strict=True)
        else:
            found[paths[0]] = of_reduction(op, groups, grad, columns[0], columns[0].shape, *options)
    return found


def _feeds_aggregate(path: str, part: int, given: Arguments) -> bool:
    nth = part - (key_parts(given["keys"]) or 1)
    return path.startswith("keys" if nth < 0 else f"aggregates.{nth}.")


def _rule(find_groups: Any) -> Rule:
    return Rule(
        ("keys", "values"),
        lambda given, parts: save_values(given, "values", "") | find_groups(given, parts),
        _backward,
    )


RULES = {
    "groupby_reduce": _rule(_owners),
    "reduce_by_segment": _rule(_runs),
    "aggregate": Rule(
        ("keys", "aggregates"), _save_aggregates, _of_aggregates, feeds=_feeds_aggregate
    ),
}
