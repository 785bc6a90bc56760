"""A call's place in autograd, and under the transforms of torch.func."""

from typing import Any

import torch
from torch import Tensor

from .._ops.operation import Arguments, Operation, Parts
from . import _private
from ._gradients import gradients, remember
from ._operators import Preview, as_operator, eagerly, is_traced, with_uniform
from ._rules import rule_of
from ._tensors import describe, map_tensors, tensors_in


class _Call:
    """An object, since torch.func would look into a tuple or a dict for tensors."""

    def __init__(self, operation: Operation[Any], arguments: Arguments, paths: list[str]) -> None:
        self.operation, self._arguments, self.paths = operation, arguments, paths

    def arguments(self, tensors: tuple[Tensor, ...]) -> Arguments:
        """With these in the places of its tensors."""
        at = dict(zip(self.paths, tensors, strict=True))
        arguments: Arguments = map_tensors(self._arguments, lambda path, _: at[path])
        return arguments

    def run(self, arguments: Arguments) -> Parts:
        if is_traced(self.operation, arguments, tensors_in(arguments)):
            return as_operator(self.operation, arguments)
        return eagerly(self.operation, arguments)

    def remember(self, ctx: Any, arguments: Arguments, parts: Parts) -> None:
        remember(ctx, self.operation.name, arguments, parts)
        ctx.paths = self.paths


class _Differentiated(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, call: _Call, arguments: Arguments, *tensors: Tensor) -> Parts:
        parts = eagerly(call.operation, arguments)
        call.remember(ctx, arguments, parts)
        return parts

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, None, *map(gradients(ctx, grads).get, ctx.paths)


class _Transformed(torch.autograd.Function):  # type: ignore[misc]
    """The form that torch.func needs, which costs several times as much."""

    @staticmethod
    def forward(call: _Call, *tensors: Tensor) -> Parts:
        return call.run(call.arguments(tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Parts) -> None:
        inputs[0].remember(ctx, inputs[0].arguments(inputs[1:]), output)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *map(gradients(ctx, grads).get, ctx.paths)

    @staticmethod
    def vmap(info: Any, dims: tuple[Any, ...], call: _Call, *tensors: Tensor) -> tuple[Parts, Any]:
        operation, arguments = call.operation, call.arguments(tensors)
        batched = {
            path: dim for path, dim in zip(call.paths, dims[1:], strict=True) if dim is not None
        }
        first = map_tensors(
            arguments, lambda path, x: x.movedim(batched[path], 0) if path in batched else x
        )

        def run(arguments: Arguments) -> Parts:
            parts = through_autograd(operation, arguments, tensors_in(arguments))
            if isinstance(parts[-1], int):  # findings, which are an error
                operation.finish(parts, arguments, describe)
            return parts

        def each(pick: Any) -> Any:
            return map_tensors(first, lambda path, x: pick(x) if path in batched else x)

        model = each(lambda x: x.new_empty(x.shape[1:]))
        if not operation.has_fixed_shapes(model) or (preview := Preview(operation, model)).written:
            raise TypeError(
                f"{operation.name}: vmap takes no call that writes to an argument, or whose "
                "result's length depends on the data"
            )
        whole, axis = rule_of(operation.name).vmap(first, set(batched)) or (None, 0)
        if whole:
            parts = run(whole)
        elif info.batch_size:
            calls = [run(each(lambda x, nth=nth: x[nth])) for nth in range(info.batch_size)]
            parts = tuple(
                one[0] if one[0] is None else torch.stack(one) for one in zip(*calls, strict=True)
            )
        else:
            parts = tuple(
                one and torch.empty(0, *one[0], dtype=one[1], device=preview.device)
                for one in preview.results
            )
        return parts, tuple(None if part is None else axis % part.ndim for part in parts)


def through_autograd(
    operation: Operation[Any], arguments: Arguments, tensors: dict[str, Tensor]
) -> Parts:
    parts: Parts
    needs_gradient = torch.is_grad_enabled() and any(
        each.requires_grad for each in tensors.values()
    )
    if needs_gradient:
        arguments = rule_of(operation.name).prepare(arguments)
    if _private.is_transformed(tensors.values()):
        tensors = tensors_in(arguments := with_uniform(operation, arguments))
        parts = _Transformed.apply(_Call(operation, arguments, list(tensors)), *tensors.values())
    elif is_traced(operation, arguments, tensors):
        parts = as_operator(operation, arguments)
    elif needs_gradient:
        call = _Call(operation, arguments, list(tensors))
        parts = _Differentiated.apply(call, arguments, *tensors.values())
    else:
        parts = eagerly(operation, arguments)
    return parts
