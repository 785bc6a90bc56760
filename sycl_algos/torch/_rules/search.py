from ..._ops.operation import Arguments
from .rule import Rule


def _vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
    if batched == {"v"} and getattr(given["a"], "ndim", 0) == 1:
        return given, 0
    return (given, 0) if batched == {"a", "v"} and given["a"].ndim == given["v"].ndim else None


RULES = {"searchsorted": Rule(("",), vmap=_vmap)}
