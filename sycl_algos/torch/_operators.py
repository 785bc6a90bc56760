"""`torch.library` operators, whose schemas come from the functions' annotations."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, get_args, get_origin

import numpy as np
import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import has_static_value

from .._ops.operation import (
    Arguments,
    Array,
    Columns,
    Device,
    DType,
    Flags,
    Number,
    Operation,
    Parts,
    PerRow,
    RealPerRow,
)
from .._ops.reduce import Ops
from ._autograd import gradients, remember
from ._rule import host_copy
from ._rules import RULES
from ._tensors import describe

# An operator always gives all its results, as new tensors, on the current stream. It draws no
# random numbers of its own, so that a compiler may take it for a pure function.
_FIXED = {"out": None, "return_values": True, "sycl_queue": None, "rng": None}
_DTYPES = {
    str(dtype).removeprefix("torch."): dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
}
_BOOLS = {"True": True, "False": False}


def _as_is(given: Any) -> Any:
    return given


def _is_integer(given: Any) -> bool:
    return isinstance(given, (int, torch.SymInt))


def _is_real(given: Any) -> bool:
    return isinstance(given, (int, float, torch.SymInt, torch.SymFloat))


def _varies(given: Any) -> bool:
    """Whether it is a float that is not compiled in. As a scalar argument it would have to be."""
    return isinstance(given, float) and not has_static_value(given)


def _is_scalar(given: Any) -> bool:
    return _is_real(given) and not _varies(given)


def _to_tensor(given: Any, is_written: bool = False) -> Any:
    if given is None or isinstance(given, Tensor):
        return given
    if _varies(given):
        return torch.ones((), dtype=torch.float64, device="cpu") * given
    if torch.compiler.is_dynamo_compiling():  # which takes plain lists and arrays only
        return torch.as_tensor(np.asarray(given))
    return torch.from_numpy(
        describe("a host array", given, True)[0] if is_written else host_copy(given)
    )


# A compiler would drop a plain clone, and keep its source for the backward pass.
@torch.library.custom_op("sycl_algos::copy", mutates_args=())  # type: ignore[untyped-decorator]
def _copy(tensor: Tensor) -> Tensor:
    return tensor.clone()


_copy.register_fake(lambda tensor: torch.empty_like(tensor))


def _is_sequence(given: Any) -> bool:
    return isinstance(given, (list, tuple))


def _flat(values: Sequence[Any]) -> list[Any]:
    return [one for each in values for one in (each if _is_sequence(each) else [each])]


def _to_columns(given: Any) -> list[Tensor]:
    several = _is_sequence(given) and len(given) > 0 and _to_tensor(given[0]).ndim > 0
    return [_to_tensor(each) for each in (given if several else [given])]


def _to_dtype(given: Any) -> Any:
    if given is None or isinstance(given, torch.dtype):
        return given
    # The tracer cannot follow NumPy, so the usual names do not ask it.
    return _DTYPES[given if given in _DTYPES else np.dtype(given).name]


def _to_text(given: Any) -> Any:
    return None if given is None else str(given)


class _Slot(NamedTuple):
    """An argument of an operator. Of the slots of one parameter, at most one is not None."""

    parameter: str
    declaration: str
    encode: Callable[[Any], Any] = _as_is
    decode: Callable[[Any], Any] = _as_is


def _slots(parameter: inspect.Parameter, mutated: tuple[str, ...]) -> list[_Slot]:
    name, kind = parameter.name, parameter.annotation
    optional = "?" if parameter.default is None or type(None) in get_args(kind) else ""
    if kind == Array:
        alias = f"({name}!)" if name in mutated else ""
        return [_Slot(name, f"Tensor{alias}? {name}", lambda x: _to_tensor(x, bool(alias)))]
    if kind == Columns:
        return [_Slot(name, f"Tensor[] {name}", _to_columns, lambda x: x if len(x) > 1 else x[0])]
    if kind == Flags:
        return [
            _Slot(name, f"bool[]? {name}", lambda x: list(x) if _is_sequence(x) else None),
            _Slot(name, f"bool? {name}_of_all", lambda x: None if _is_sequence(x) else x),
        ]
    if kind == PerRow:
        return [
            _Slot(name, f"Tensor? {name}", lambda x: None if _is_integer(x) else _to_tensor(x)),
            _Slot(name, f"SymInt? {name}_of_all", lambda x: x if _is_integer(x) else None),
        ]
    if kind == RealPerRow:
        return [
            _Slot(name, f"Tensor? {name}", lambda x: None if _is_scalar(x) else _to_tensor(x)),
            _Slot(name, f"Scalar? {name}_of_all", lambda x: x if _is_scalar(x) else None),
        ]
    if kind == DType:
        return [_Slot(name, f"ScalarType{optional} {name}", _to_dtype)]
    if kind == Number:
        return [
            _Slot(name, f"Scalar? {name}", lambda x: None if _varies(x) else x),
            _Slot(name, f"Tensor? {name}_varying", lambda x: _to_tensor(x) if _varies(x) else None),
        ]
    if kind in (int, int | None):
        return [_Slot(name, f"SymInt{optional} {name}")]
    if kind is bool:
        return [_Slot(name, f"bool {name}")]
    if kind in (Device, str | None, Ops) or get_origin(kind) is Literal:
        # torch.compile confuses an argument called `mode` with one of its own.
        return [_Slot(name, f"str{optional} {name}_text", _to_text)]
    if bool in get_args(kind):  # or a word
        return [_Slot(name, f"str {name}", _to_text, lambda text: _BOOLS.get(text, text))]
    raise NotImplementedError(f"no schema for {parameter}")


OPERATORS: dict[str, "Operator"] = {}


class Operator:
    """Calling it gives the parts that the native call would."""

    def __init__(
        self, operation: Operation[Any], signature: inspect.Signature, updates: bool = False
    ) -> None:
        """One that `updates` takes the argument that the rule names, and has no result."""
        self._operation, self._rule, self._updates = operation, RULES[operation.name], updates
        updated = self._rule.updates
        name = f"{operation.name}_{updated}" if updates else operation.name
        mutated = (updated,) if updates and updated else self._rule.mutates
        self._slots = [
            slot
            for parameter in signature.parameters.values()
            if parameter.name not in _FIXED
            for slot in _slots(parameter, mutated)
        ]
        self._numbers = [
            each.name for each in signature.parameters.values() if each.annotation == Number
        ]
        declarations = ", ".join(slot.declaration for slot in self._slots)
        results = "" if updates else ", ".join("Tensor" for _ in self._rule.sources)
        overloads = []
        # The tag keeps a call out of CUDA graphs, so the calls that may be in one need another.
        for suffix, tags in [("", ()), ("_on_host", (torch.Tag.cudagraph_unsafe,))]:
            operator = torch.library.custom_op(
                f"sycl_algos::{name}{suffix}",
                self._run,
                mutates_args=mutated,
                schema=f"({declarations}) -> ({results})",
                tags=tags,
            )
            if not updates:
                operator.register_fake(self._fake)
            if any(self._rule.sources) and not updates:
                operator.register_autograd(self._backward, setup_context=self._remember)
            overloads.append(getattr(torch.ops.sycl_algos, name + suffix).default)
        self.overload, self._on_host = overloads
        self._updating = Operator(operation, signature, True) if updated and not updates else None
        OPERATORS[name] = self

    def encode(self, arguments: Arguments) -> list[Any]:
        return [slot.encode(arguments[slot.parameter]) for slot in self._slots]

    def _apply(self, arguments: Arguments) -> Any:
        values = self.encode(arguments)
        tensors = [each for each in _flat(values) if isinstance(each, Tensor)]
        if (
            self._rule.save
            and torch.is_grad_enabled()
            and any([each.requires_grad for each in tensors])
        ):
            values = [
                _copy(value)
                if isinstance(arguments[slot.parameter], np.ndarray) and value is not None
                else value
                for slot, value in zip(self._slots, values, strict=True)
            ]
        # A graph would keep what a host tensor holds at its capture.
        needs_host = any([each.is_cpu for each in tensors]) or self._rule.waits(
            self._decode(values)
        )
        return (self._on_host if needs_host else self.overload)(*values)

    def _decode(self, values: Sequence[Any]) -> Arguments:
        arguments = dict(_FIXED)
        for slot, value in zip(self._slots, values, strict=True):
            if arguments.get(slot.parameter) is None:
                arguments[slot.parameter] = slot.decode(value)
        return arguments

    @staticmethod
    def _device(values: tuple[Any, ...]) -> torch.device:
        devices = (each.device for each in _flat(values) if isinstance(each, Tensor))
        return next((each for each in devices if each.type != "cpu"), torch.device("cpu"))

    def _run(self, *values: Any) -> Any:
        arguments = self._rule.prepare(self._decode(values))
        for name in self._numbers:
            if isinstance(arguments[name], Tensor):
                arguments[name] = arguments[name].item()
        with torch.no_grad():
            parts = self._operation.parts(arguments, describe)
        if parts[0] is None:  # numbers that the call waited for; they may mean an error
            self._operation.finish(parts, arguments, describe)
            return torch.tensor(parts[1:], device=self._device(values))
        return None if self._updates else parts if len(parts) > 1 else parts[0]

    def _fake(self, *values: Any) -> Any:
        assert self._rule.fake
        device = self._device(values)
        layouts = self._rule.fake(self._decode(values))
        parts = tuple(torch.empty(shape, dtype=dtype, device=device) for shape, dtype in layouts)
        return parts if len(parts) > 1 else parts[0]

    def _remember(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        parts = output if isinstance(output, tuple) else (output,)
        remember(ctx, self._operation.name, self._decode(inputs), parts)

    def _backward(self, ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        found = gradients(ctx, grads)
        return tuple(
            found.get(slot.parameter) if slot.declaration.startswith("Tensor") else None
            for slot in self._slots
        )

    def __call__(self, arguments: Arguments) -> Parts:
        name, out = self._operation.name, arguments.get("out")
        if arguments["sycl_queue"] is not None:
            raise TypeError(f"{name}: sycl_queue cannot be traced; name a device instead")
        arguments = self._rule.complete(arguments)
        if self._updating and (updated := arguments[self._rule.updates or ""]) is not None:
            self._updating._apply(arguments)
            return (updated,)
        if len(self._rule.sources) == 1:
            return (_into(name, "out", out, self._apply(arguments)),)
        if out is not None and not (isinstance(out, tuple) and len(out) == 2):
            raise TypeError(f"{name}: out must be a tuple of two tensors or Nones")
        first, second = self._apply(arguments)
        out = out or (None, None)
        if not arguments.get("return_values", True):
            if out[0] is not None:
                raise ValueError(f"{name}: out[0] is given, but return_values is False")
            return None, _into(name, "out[1]", out[1], second)
        _require_fit(name, "out[1]", out[1], second)
        return _into(name, "out[0]", out[0], first), _into(name, "out[1]", out[1], second)


def _require_fit(function: str, name: str, out: Tensor | None, result: Tensor) -> None:
    if out is not None and out.dtype != result.dtype:
        raise TypeError(f"{function}: {name} has dtype {out.dtype}, not {result.dtype}")
    if out is not None and out.shape != result.shape:
        raise ValueError(f"{function}: {name} has shape {out.shape}, not {result.shape}")


def _into(function: str, name: str, out: Tensor | None, result: Tensor) -> Tensor:
    _require_fit(function, name, out, result)
    return result if out is None else out.copy_(result)
