import torch
from torch import Tensor

import sycl_algos.torch as library

from ..._ops.operation import Arguments, Parts
from .. import _steps
from .._derivatives import wide
from .._groups import scattered
from .reduce import of_weighted_sum
from .rule import Found, Grads, Rule, Shapes, integers_on, kept, offsets_on, tensor_on

_LOOKUP = "indices offsets op weights rows_per_table batch_offsets"


def save_lookup(given: Arguments, parts: Parts = ()) -> Arguments:
    reads_table = given["op"] == "max" or getattr(given["weights"], "requires_grad", False)
    return kept(given, _LOOKUP + " table" * reads_table) | {"size": given["table"].shape[0]}


def reads_of(saved: Arguments, device: torch.device) -> tuple[Tensor, Tensor]:
    indices = integers_on(device, saved["indices"])
    tables = saved["rows_per_table"], saved["batch_offsets"]
    reads: tuple[Tensor, Tensor] = _steps.list_reads(
        indices, saved["offsets"], saved["size"], *tables
    )
    return reads


def as_of_sums(grad: Tensor, rows: Tensor, saved: Arguments) -> Tensor:
    if saved["op"] == "sum":
        return grad
    sizes = library.segment_reduce(None, saved["offsets"], "count", indices=rows, check=False)
    return wide(grad) / sizes.clamp(min=1)[:, None]


def _of_maxima(grad: Tensor, table: Tensor, rows: Tensor, offsets: Tensor) -> Tensor:
    best = library.segment_reduce(table.detach(), offsets, "argmax", indices=rows, check=False)
    taken = library.take(
        rows, (offsets[:-1, None] + best).where(best >= 0, -1), fill=-1, check=False
    )
    columns = torch.arange(table.shape[1], device=grad.device)
    return scattered(grad, (taken * table.shape[1] + columns).where(taken >= 0, -1), table.shape)


def _of_bags(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    grad, device = grads[0], grads[0].device
    table, weights = (tensor_on(device, saved.get(name)) for name in ("table", "weights"))
    reads = reads_of(saved, device)
    if saved["op"] == "max":
        offsets = offsets_on(device, saved["offsets"], reads[0].shape[0], repairs=True)
        return {"table": _of_maxima(grad, table, reads[0], offsets)}
    wanted = [shapes.get("table"), shapes.get("weights")]
    found = of_weighted_sum(as_of_sums(grad, reads[0], saved), table, weights, reads, wanted)
    return dict(zip(("table", "weights"), found, strict=True))


# The two steps are each other's derivatives, so sums have those of every order.


def _of_spread(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    if saved["sparse"]:
        return {}
    wanted, reads = [shapes.get("grad"), shapes.get("weights")], (saved["bags"], saved["rows"])
    found = of_weighted_sum(grads[0], saved["grad"], saved["weights"], reads, wanted)
    return dict(zip(("grad", "weights"), found, strict=True))


def _of_dots(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    rows, bags = saved["rows"], saved["bags"]
    sides = {"table": (saved["grad"], rows, bags), "grad": (saved["table"], bags, rows)}
    return {name: _steps.spread_rows(*sides[name], shapes[name][0], grads[0])[0] for name in shapes}


RULES = {
    "embedding_bag": Rule(("table weights",), save_lookup, _of_bags),
    "embedding_bag_update": Rule(("",)),
    "spread_rows": Rule(
        ("grad weights", ""),
        lambda given, _: kept(given, "grad rows bags weights sparse"),
        _of_spread,
    ),
    "row_dots": Rule((), lambda given, _: kept(given, "table grad rows bags"), _of_dots),
}
