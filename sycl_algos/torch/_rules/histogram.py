import sycl_algos.torch as library

from ..._ops.operation import Arguments
from .. import _steps
from .rule import Found, Grads, Rule, Shapes, along_axis, kept, tensor_on


def _backward(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    given = saved | {"a": tensor_on(grads[0].device, saved["a"]).detach()}
    slots = _steps.histogram_slots(**given).reshape(shapes["weights"])
    return {"weights": library.take(grads[0].flatten(), slots, check=False)}


def _save(given: Arguments, parts: object) -> Arguments:
    ends = given["range"]
    return kept(given, "a bins axis offsets") | {"range": ends if ends is None else (*ends,)}


def _vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
    """A range that is found would be that of the whole batch."""
    is_count = not hasattr(given["bins"], "__len__") or not getattr(given["bins"], "ndim", 1)
    return None if is_count and given["range"] is None else along_axis("a weights")(given, batched)


RULES = {
    "histogram": Rule(("weights",), _save, _backward, vmap=_vmap),
    "histogram_slots": Rule(("",)),
}
