"""Applies the rules' gradients, to eager calls and to operators alike."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._ops.operation import Arguments, Parts
from ._rules import rule_of
from ._tensors import argument_of, tensors_in


# An operator, because torch.compile traces a backward pass long before anyone may ask for it.
@torch.library.custom_op("sycl_algos::no_gradient", mutates_args=())  # type: ignore[untyped-decorator]
def _no_gradient(grad: Tensor, shape: list[int], dtype: torch.dtype, message: str) -> Tensor:
    raise NotImplementedError(message)


_no_gradient.register_fake(lambda grad, shape, dtype, message: grad.new_empty(shape, dtype=dtype))


class _LastDerivative(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, of_what: str) -> Tensor:
        return x.view_as(x)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, str], output: Tensor) -> None:
        ctx.of_what = inputs[1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> None:
        raise NotImplementedError(f"sycl_algos has no second derivative of {ctx.of_what}")


def last_derivative(x: Tensor, of_what: str) -> Tensor:
    """`x`, for a backward pass whose own derivative with respect to it would be wrong."""
    return _LastDerivative.apply(x, of_what) if torch.is_grad_enabled() else x


def remember(ctx: Any, name: str, arguments: Arguments, parts: Parts) -> None:
    rule, made = rule_of(name), [each for each in parts if isinstance(each, Tensor)]
    ctx.inputs = {
        path: (each.shape, each.dtype, each.device)
        for path, each in tensors_in(arguments).items()
        if each.requires_grad
    }
    ctx.sources = [
        [path for path in ctx.inputs if rule.is_source(path, nth, arguments)]
        for nth in range(len(parts))
    ]
    constant = [each for each, paths in zip(parts, ctx.sources, strict=True) if not paths]
    ctx.mark_non_differentiable(*[each for each in constant if any(each is one for one in made)])
    ctx.set_materialize_grads(False)
    saved = rule.save(arguments, parts) if rule.save and any(ctx.sources) else {}
    ctx.tensor_names = [key for key, value in saved.items() if isinstance(value, Tensor)]
    ctx.save_for_backward(*[saved.pop(key) for key in ctx.tensor_names])
    ctx.function, ctx.others = name, saved


def gradients(ctx: Any, grads: Sequence[Tensor | None]) -> dict[str, Tensor | None]:
    """By the inputs' paths."""
    rule = rule_of(ctx.function)
    saved = ctx.others | dict(zip(ctx.tensor_names, ctx.saved_tensors, strict=True))
    reaching = {
        path: grad
        for paths, grad in zip(ctx.sources, grads, strict=True)
        for path in paths
        if grad is not None
    }
    shapes = {path: ctx.inputs[path][0] for path in reaching}
    found = rule.backward(grads, saved, shapes) if reaching else {}
    cast = {}
    for path, grad in reaching.items():
        shape, dtype, device = ctx.inputs[path]
        if path not in found:
            message = f"{ctx.function}: no gradient flows to {argument_of(path)}; detach it"
            found[path] = _no_gradient(grad, shape, dtype, message)
        gradient = found[path]
        cast[path] = gradient if gradient is None else gradient.to(device, dtype)
    return cast
