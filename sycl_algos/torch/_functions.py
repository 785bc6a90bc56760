"""The way that a call takes: straight to the native call, through autograd, or as an operator."""

import functools
import inspect
from typing import Any

import torch
from torch.autograd import forward_ad

from .._ops.operation import OPERATIONS, Arguments, Operation
from . import _private
from ._autograd import through_autograd
from ._operators import eagerly
from ._rules import rule_of
from ._tensors import NOT_DENSE, NeedsPyTorch, argument_of, describe, tensors_in


def _require_no_lost_gradient(operation: Operation[Any], tensors: dict[str, torch.Tensor]) -> None:
    names = {argument_of(path) for path in tensors}
    written = names.intersection(operation.writes)
    for path, tensor in tensors.items():
        if tensor.is_nested:
            raise TypeError(f"{operation.name}: {path} {NOT_DENSE}")
        if _private.may_have_tangents() and forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError(f"{operation.name}: {path} has a forward-mode gradient")
        if written and tensor.requires_grad and torch.is_grad_enabled():
            name = argument_of(path)
            if name in written or rule_of(operation.name).uses(name):
                raise RuntimeError(
                    f"{operation.name}: {min(written)} cannot be used while {name} requires grad"
                )


def parts_of(name: str, arguments: Arguments) -> tuple[Any, ...]:
    """For a call that PyTorch must know of."""
    operation, tensors = OPERATIONS[name], tensors_in(arguments)
    _require_no_lost_gradient(operation, tensors)
    return through_autograd(operation, arguments, tensors)


def _result_of(operation: Operation[Any], arguments: Arguments, parts: tuple[Any, ...]) -> Any:
    """It stands as deep as `Operation.__call__`, which a warning's line number counts on."""
    return operation.finish(parts, arguments, describe)


def for_tensors(function: Any) -> Any:
    if function.__name__ not in OPERATIONS:
        return function
    operation, signature = OPERATIONS[function.__name__], inspect.signature(function)
    parameters = list(signature.parameters.values())
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    positional = tuple(each.name for each in parameters if each.kind is not each.KEYWORD_ONLY)
    most, total, may_be_watched = len(positional), len(parameters), _private.may_be_watched
    always_writes = operation.is_a_check or "table" in operation.writes
    # What may follow by keyword, for each number of positional arguments.
    keywords = [
        {each.name for each in parameters[count:] if each.kind is not each.POSITIONAL_ONLY}
        for count in range(most + 1)
    ]

    def bind(args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        """`signature.bind` would cost half of a small call, so it is left to word the errors."""
        arguments = defaults | kwargs
        arguments.update(zip(positional, args))  # noqa: B905
        count = len(args)
        fits = count <= most and len(arguments) == total
        if not fits or (kwargs and not keywords[count].issuperset(kwargs)):
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{operation.name}: {error}") from None
        return arguments

    @functools.wraps(function, assigned=("__name__", "__qualname__", "__doc__"))
    def call(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            from ._compiler import in_graph  # it imports the compiler, which takes a second

            if not operation.has_fixed_shapes(arguments := bind(args, kwargs)):
                return torch.compiler.disable(call)(*args, **kwargs)
            return operation.finish(in_graph(operation, arguments), arguments, describe)
        arguments = bind(args, kwargs)
        if not may_be_watched():
            try:
                if always_writes or "out" in kwargs or "into" in kwargs:
                    return _result_of(operation, arguments, eagerly(operation, arguments))
                return operation(arguments, describe)
            except NeedsPyTorch:
                pass
        return _result_of(operation, arguments, parts_of(operation.name, arguments))

    call.__module__ = "sycl_algos.torch"
    return call
