from ..._ops.operation import Arguments
from .._groups import in_slots
from .reduce import device_of, of_values, save_values
from .rule import Found, Grads, Rule, Shapes, as_columns, integers_on, tensor_on


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    device = device_of(grads)
    groups = in_slots(integers_on(device, saved["index"]), saved["size"])
    x = tensor_on(device, saved["values"])
    return {"values": of_values(groups, grads, saved, x, shapes["values"])}


RULES = {
    "scatter_reduce": Rule(
        ("values",),
        lambda given, _: save_values(given, "values", "index size"),
        _backward,
        vmap=as_columns("values"),
    )
}
