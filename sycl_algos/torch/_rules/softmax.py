import torch

import sycl_algos.torch as library

from ..._ops.operation import Arguments, Parts
from .._derivatives import wide
from .._groups import along, in_segments, in_slots
from .rule import Found, Grads, Rule, Shapes, as_columns, integers_on, kept, offsets_on


def _prepare(given: Arguments) -> Arguments:
    """The backward pass needs the size, and must not wait for it."""
    if given["index"] is None or given["size"] is not None:
        return given
    greatest = library.reduce(given["index"], "max", axis=None)
    return given | {"size": max(int(greatest) + 1, 0)}


def _save(given: Arguments, parts: Parts) -> Arguments:
    return kept(given, "offsets index size log") | {"result": parts[0]}


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    grad, result = wide(grads[0]), wide(saved["result"])
    device, rows = grad.device, grad.shape[0]
    groups = along(0)
    if saved["offsets"] is not None:
        groups = in_segments(offsets_on(device, saved["offsets"], rows), rows, False)
    elif saved["index"] is not None:
        groups = in_slots(integers_on(device, saved["index"]), saved["size"])
    if not saved["log"]:
        weighed = grad * result
        return {"values": weighed - result * groups.around(weighed, "sum")}
    # A row in no group, or in one of only -inf, is a constant.
    counts = groups.around(result != -torch.inf, "any")
    return {"values": (grad - result.exp() * groups.around(grad, "sum")).where(counts, 0)}


RULES = {"softmax": Rule(("values",), _save, _backward, _prepare, vmap=as_columns("values"))}
