"""Applies the rules' gradients, to eager calls and to operators alike."""

from typing import Any, TypeGuard

import torch
from torch import Tensor

from .._ops.groups import key_parts
from .._ops.operation import Arguments, Operation, Parts
from ._rules import RULES
from ._tensors import describe


# An operator, because torch.compile traces a backward pass long before anyone may ask for it.
@torch.library.custom_op("sycl_algos::no_gradient", mutates_args=())  # type: ignore[untyped-decorator]
def _no_gradient(grad: Tensor, shape: list[int], dtype: torch.dtype, message: str) -> Tensor:
    raise NotImplementedError(message)


_no_gradient.register_fake(lambda grad, shape, dtype, message: grad.new_empty(shape, dtype=dtype))


def _needs_gradient(given: Any) -> TypeGuard[Tensor]:
    return isinstance(given, Tensor) and given.requires_grad


def _input(given: Any) -> Any:
    """Several key columns have no gradient, so any one that needs it can stand for them all."""
    return next(filter(_needs_gradient, given), None) if isinstance(given, tuple) else given


def _made_of(name: str, arguments: Arguments, count: int) -> list[list[str]]:
    """For each of `count` results, the arguments. Further operators repeat the last result."""
    rule = RULES[name]
    sources = [*rule.sources[:1] * (key_parts(arguments.get("keys")) or 1), *rule.sources[1:]]
    sources = [*sources, *sources[-1:] * count][:count]
    return [[source, *rule.factors] if source else [] for source in sources]


def remember(ctx: Any, name: str, arguments: Arguments, parts: Parts) -> None:
    rule = RULES[name]
    ctx.inputs = {
        key: (each.shape, each.dtype, each.device)
        for key in rule.inputs
        if _needs_gradient(each := _input(arguments[key]))
    }
    ctx.made_of = _made_of(name, arguments, len(parts))
    constant = [
        part
        for part, names in zip(parts, ctx.made_of, strict=True)
        if part is not None and ctx.inputs.keys().isdisjoint(names)
    ]
    ctx.mark_non_differentiable(*constant)
    ctx.set_materialize_grads(False)
    needed = not ctx.inputs.keys().isdisjoint(rule.gradients)
    saved = (rule.save(arguments, parts) if rule.save and needed else None) or {}
    ctx.tensor_names = [key for key, value in saved.items() if isinstance(value, Tensor)]
    ctx.save_for_backward(*[saved.pop(key) for key in ctx.tensor_names])
    ctx.function, ctx.others = name, saved


def gradients(ctx: Any, grads: tuple[Tensor | None, ...]) -> dict[str, Tensor]:
    """By the arguments' names."""
    rule, found = RULES[ctx.function], {}
    saved = ctx.others | dict(zip(ctx.tensor_names, ctx.saved_tensors, strict=True))
    for names, grad in zip(ctx.made_of, grads, strict=True):
        for name in names:
            if grad is None or name not in ctx.inputs:
                continue
            shape, dtype, device = ctx.inputs[name]
            if saved and name in rule.gradients:
                found[name] = rule.gradients[name](grad, shape, saved).to(device, dtype)
                continue
            message = (
                f"{ctx.function}: no gradient flows to {name}. Only top_k, sort, quantile's q, and "
                "the sums and means of segment_reduce and embedding_bag have one, and none for "
                "weights; detach what needs none."
            )
            found[name] = _no_gradient(grad, shape, dtype, message).to(device)
    return found


class _Eager(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, operation: Operation[Any], arguments: Arguments, *inputs: Any) -> Parts:
        parts = operation.parts(RULES[operation.name].prepare(arguments), describe)
        if isinstance(parts[-1], int):  # findings, which are an error
            operation.finish(parts, arguments, describe)
        remember(ctx, operation.name, arguments, parts)
        return parts

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        found = gradients(ctx, grads)
        return None, None, *map(found.get, RULES[ctx.function].inputs)


def with_gradients(operation: Operation[Any], arguments: Arguments) -> Parts:
    inputs = [_input(arguments[name]) for name in RULES[operation.name].inputs]
    if torch.is_grad_enabled() and any(map(_needs_gradient, inputs)):
        parts: Parts = _Eager.apply(operation, arguments, *inputs)
        return parts
    with torch.no_grad():
        return operation.parts(arguments, describe)
