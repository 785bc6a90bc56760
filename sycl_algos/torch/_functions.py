"""The way that a call takes: straight to the native call, through autograd, or as an operator."""

import functools
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version
from torch.profiler import record_function

from .._ops.operation import OPERATIONS, Arguments, Operation, Parts
from . import _private
from ._autograd import with_gradients
from ._operators import Operator
from ._reduction_rules import COUNTING
from ._rules import RULES
from ._tensors import NOT_DENSE, NeedsPyTorch, describe, is_dispatched

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _tensors_in(arguments: Arguments) -> list[tuple[str, Tensor]]:
    return [
        (name, each)
        for name, given in arguments.items()
        for each in (
            given if name in ("out", "keys") and isinstance(given, (tuple, list)) else [given]
        )
        if isinstance(each, Tensor)
    ]


def _require_no_lost_gradient(function: str, arguments: Arguments) -> None:
    tensors = _tensors_in(arguments)
    if _private.may_have_tangents():
        for name, tensor in tensors:
            if forward_ad.unpack_dual(tensor).tangent is not None:
                raise NotImplementedError(f"{function}: {name} has a forward-mode gradient")
    written = [name for name, _ in tensors if name in ("out", "into")]
    if written and torch.is_grad_enabled():
        for name, tensor in tensors:
            if tensor.requires_grad and name in (*written, *RULES[function].inputs):
                raise RuntimeError(
                    f"{function}: {written[0]} cannot be used while {name} requires grad"
                )


def _one_at_a_time(function: str, arguments: Arguments) -> list[Arguments]:
    """For a tuple of operators. PyTorch's operators have a fixed number of results."""
    ops = arguments["op"]
    outs = (None,) * len(ops) if arguments.get("out") is None else arguments["out"]
    if not ops or arguments.get("into") is not None:
        raise ValueError(f"{function}: op cannot be {ops}")
    if not isinstance(outs, tuple) or len(outs) != len(ops):
        raise TypeError(f"{function}: out must be a tuple of {len(ops)} tensors or Nones")
    mixed = any(op not in COUNTING for op in ops)
    return [
        arguments | {"op": op, "out": out} | ({"dtype": None} if mixed and op in COUNTING else {})
        for op, out in zip(ops, outs, strict=True)
    ]


def _splits(operator: Operator | None, arguments: Arguments) -> bool:
    return operator is not None and "ddof" in arguments and isinstance(arguments["op"], tuple)


def _through_pytorch(
    operation: Operation[Any], operator: Operator | None, arguments: Arguments, watched: bool
) -> Any:
    name = operation.name
    for given, tensor in _tensors_in(arguments):
        if tensor.is_nested:
            raise TypeError(f"{name}: {given} {NOT_DENSE}")
    _require_no_lost_gradient(name, arguments)
    if _splits(operator, arguments):
        return tuple(
            _through_pytorch(operation, operator, each, watched)
            for each in _one_at_a_time(name, arguments)
        )
    dispatched = [given for given, tensor in _tensors_in(arguments) if is_dispatched(tensor)]
    if operator and (watched or dispatched):
        return operation.finish(operator(arguments), arguments, describe)
    if dispatched or _private.is_recorded():
        raise TypeError(
            f"{name}: the length of its result depends on the data, so it cannot be traced, and "
            "takes only tensors that hold their own elements"
        )
    return _eagerly(operation, arguments, with_gradients)


def _plainly(operation: Operation[Any], arguments: Arguments) -> Parts:
    return operation.parts(arguments, describe)


def _eagerly(
    operation: Operation[Any],
    arguments: Arguments,
    run: Callable[[Operation[Any], Arguments], Parts],
) -> Any:
    """Shows the call to the profiler, and what it wrote, if anything, to autograd."""
    rule, wrote = RULES[operation.name], False
    profiled = _private.may_be_profiled()
    try:
        with record_function(f"sycl_algos::{operation.name}") if profiled else nullcontext():
            result = operation.finish(run(operation, arguments), arguments, describe)
        wrote = True
    except rule.errors_after_writing:
        wrote = True
        raise
    finally:
        names = rule.written(arguments) if wrote else ()
        increment_version([each for name, each in _tensors_in(arguments) if name in names])
    return result


def for_tensors(function: _Function) -> _Function:
    operation, signature = OPERATIONS[function.__name__], inspect.signature(function)
    operator = Operator(operation, signature) if RULES[operation.name].fake else None
    parameters = list(signature.parameters.values())
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    positional = tuple(each.name for each in parameters if each.kind is not each.KEYWORD_ONLY)
    most, total = len(positional), len(parameters)
    always_writes, may_be_profiled = RULES[operation.name].mutates, _private.may_be_profiled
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
            if operator is None:
                return torch.compiler.disable(call)(*args, **kwargs)
            arguments = bind(args, kwargs)
            _require_no_lost_gradient(operation.name, arguments)
            if _splits(operator, arguments):
                return tuple(
                    [operator(each)[0] for each in _one_at_a_time(operation.name, arguments)]
                )
            return operation.finish(operator(arguments), arguments, describe)
        arguments = bind(args, kwargs)
        if not (watched := _private.is_watched(arguments.values())):
            try:
                if always_writes or "out" in kwargs or "into" in kwargs or may_be_profiled():
                    return _eagerly(operation, arguments, _plainly)
                return operation(arguments, describe)
            except NeedsPyTorch:
                pass
        return _through_pytorch(operation, operator, arguments, watched)

    call.__module__ = "sycl_algos.torch"
    return cast(_Function, call)
