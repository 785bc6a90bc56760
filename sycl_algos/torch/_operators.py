"""Any call as a `torch.library` operator, for tracers. Its entry point states the results.

An operator takes the call's tensors, its symbolic integers, and a recipe: the arguments and the
results' layouts as JSON, with the places of those in them.
"""

import json
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.graph import increment_version
from torch.profiler import record_function

from .. import _native
from .._arrays.place import Description
from .._arrays.queues import choose_queue
from .._ops.operation import OPERATIONS, Arguments, Operation, Parts
from . import _gradients, _private
from ._tensors import (
    Writes,
    describe,
    draw_on,
    element_of,
    host_copy,
    is_dispatched,
    is_pytorchs,
    tensors_in,
    torch_dtype,
)

# For a size that depends on the data. Few checks refuse a large number with many factors.
_ANY_SIZE = 5040


def _example(given: Any, is_followed: bool = False) -> Any:
    if isinstance(given, torch.SymInt):
        value = _private.example_of(given, _ANY_SIZE)
        return _native.Symbol(value, given) if is_followed else value
    if isinstance(given, torch.SymFloat):
        return _private.example_of(given, 0.0)
    if isinstance(given, list):
        return list(map(_example, given))
    return tuple(map(_example, given)) if isinstance(given, tuple) else given


class Preview:
    """What a call would do: its `results` are None or a shape, a dtype and what receives it."""

    def __init__(self, operation: Operation[Any], arguments: Arguments) -> None:
        self.written: list[Any] = []
        self._homes: list[torch.device] = []
        examples = {name: _example(each, True) for name, each in arguments.items()}
        if isinstance(axis := arguments.get("axis"), torch.SymInt):
            examples["axis"] = int(axis)  # which ties the graph to it
        self.waits, results = operation.preview(examples, self._describe)
        self.has_host_arrays = any(each.type == "cpu" for each in self._homes)
        self.device = min(self._homes, key=lambda each: each.type == "cpu")
        chosen = arguments["device"]
        self.results = [one and (one[0], self._dtype(one[1], chosen), one[2]) for one in results]

    def _describe(self, name: str, array: Any, written: bool) -> Description:
        """As a dense device array that overlaps no other."""
        shape: Any
        if isinstance(array, Tensor):
            shape = tuple(_example(each, True) for each in array.shape)
            element = element_of(array.dtype)
        else:
            _, _, shape, _, element, *_ = describe(name, array, written)
        self._homes.append(array.device if isinstance(array, Tensor) else torch.device("cpu"))
        self.written += [array] * written
        return shape, len(self._homes) << 52, shape, None, element, True, False, None

    def _dtype(self, element: _native.Element | None, chosen: Any) -> torch.dtype:
        if element:
            return torch_dtype(element.name)
        has_fp64, kind = True, self.device.type
        if kind == "cpu":
            has_fp64 = choose_queue(None, chosen or "cpu", None).sycl_device.has_aspect_fp64
        elif kind == "xpu":
            has_fp64 = torch.xpu.get_device_properties(self.device).has_fp64
        return torch.float64 if has_fp64 else torch.float32


class _Packed(NamedTuple):
    """An operator's arguments, but for the recipe."""

    written: list[Tensor]
    tensors: list[Tensor]
    numbers: list[Any]

    def encode(self, given: Any, written: list[Any]) -> Any:
        def placed(kind: str, place: list[Any], value: Any) -> Any:
            place.append(value)
            return {kind: len(place) - 1}

        if isinstance(given, torch.SymInt):
            return placed("number", self.numbers, given)
        if isinstance(given, torch.SymFloat):  # as a scalar argument it would be compiled in
            one = torch.ones((), dtype=torch.float64, device="cpu")
            return placed("real", self.tensors, one * given)
        if isinstance(given, np.generic):
            return {"scalar": [given.dtype.name, given.item()]}
        if given is None or isinstance(given, int | float | str):
            return given
        if isinstance(given, list | tuple):
            items = [self.encode(each, written) for each in given]
            return {"tuple": items} if isinstance(given, tuple) else items
        if isinstance(given, torch.dtype):
            return {"dtype": element_of(given).name}
        if isinstance(given, torch.device | np.dtype | type):
            return str(given if isinstance(given, torch.device) else np.dtype(given))
        if any(given is each for each in written):
            return placed("written", self.written, torch.as_tensor(given))
        tensor = given if isinstance(given, Tensor) else torch.from_numpy(host_copy(given))
        return placed("tensor", self.tensors, tensor)

    def decode(self, recipe: str, reads_reals: bool = False) -> Any:
        readers: dict[str, Callable[[Any], Any]] = {
            "number": self.numbers.__getitem__,
            "real": lambda nth: self.tensors[nth].item() if reads_reals else self.tensors[nth],
            "scalar": lambda pair: np.dtype(pair[0]).type(pair[1]),
            "tuple": tuple,
            "dtype": torch_dtype,
            "written": self.written.__getitem__,
            "tensor": self.tensors.__getitem__,
        }
        return json.loads(recipe, object_pairs_hook=lambda pairs: readers[pairs[0][0]](pairs[0][1]))


def _run(packed: _Packed, recipe: str) -> list[Tensor]:
    name, arguments, _, device = packed.decode(recipe, reads_reals=True)
    operation, arguments = OPERATIONS[name], dict(arguments)
    with torch.no_grad():
        parts = operation.parts(arguments, Writes())
    if isinstance(parts[-1], int):  # findings, which may mean an error
        operation.finish(parts, arguments, describe)
        return [torch.tensor(parts[1:], device=device)]
    return [each for each in parts if all(each is not old for old in [None, *packed.written])]


def _fake(packed: _Packed, recipe: str) -> list[Tensor]:
    *_, layouts, device = packed.decode(recipe)
    return [torch.empty(each[0], dtype=each[1], device=device) for each in layouts if each]


def _remember(ctx: Any, inputs: Any, output: list[Tensor]) -> None:
    name, arguments, layouts, _ = _Packed([], *inputs[:2]).decode(inputs[2])
    made, tensors = iter(output), tensors_in(arguments := dict(arguments))
    _gradients.remember(ctx, name, arguments, tuple(each and next(made) for each in layouts))
    ctx.are_made = [each is not None for each in layouts]
    # A tensor that is given twice has two places, which come in the same order as its paths.
    ctx.operands, ctx.number_count = list(tensors), len(inputs[1])


def _backward(ctx: Any, grads: list[Tensor | None]) -> Any:
    given = iter(grads)
    found = _gradients.gradients(ctx, [next(given) if each else None for each in ctx.are_made])
    return list(map(found.get, ctx.operands)), None if ctx.number_count else [], None


def _define(name: str, tags: tuple[Any, ...], writes: bool) -> Any:
    """PyTorch lets one that writes give just one tensor."""

    def adapted(body: Callable[[_Packed, str], list[Tensor]]) -> Callable[..., Any]:
        if writes:
            return lambda *given: (
                body(_Packed(*given[:3]), given[3]) or [given[0][0].new_empty(0)]
            )[0]
        return lambda tensors, numbers, recipe: body(_Packed([], tensors, numbers), recipe)

    taken = "Tensor[] tensors, SymInt[] numbers, str recipe"
    schema = f"(Tensor(a!)[] written, {taken}) -> Tensor" if writes else f"({taken}) -> Tensor[]"
    options = {"mutates_args": ["written"] * writes, "schema": schema, "tags": tags}
    operator = torch.library.custom_op(f"sycl_algos::{name}", adapted(_run), **options)
    operator.register_fake(adapted(_fake))
    if not writes:
        operator.register_autograd(_backward, setup_context=_remember)
    return operator


# The tag keeps a call out of CUDA graphs, so those that may be in one need other operators.
_UNSAFE = (torch.Tag.cudagraph_unsafe,)
_CALL, _WRITE = _define("call", (), False), _define("write", (), True)
_CALL_ON_HOST, _CHECK = _define("call_on_host", _UNSAFE, False), _define("check", _UNSAFE, False)
_WRITE_ON_HOST = _define("write_on_host", _UNSAFE, True)
# A compiler keeps it even if nothing uses its result.
torch.fx.node.has_side_effect(torch.ops.sycl_algos.check.default)


def with_uniform(
    operation: Operation[Any], arguments: Arguments, draw: Callable[..., Tensor] = draw_on
) -> Arguments:
    """An operator draws no random numbers, so that a compiler may take it for a pure function."""
    if operation.draws is None or arguments["uniform"] is not None:
        return arguments
    if isinstance(seed := arguments["seed"], int | torch.SymInt) and seed >= 0:
        return arguments | {"rng": None}
    if not is_pytorchs(arguments["rng"]):
        raise TypeError(
            f"{operation.name}: a traced call needs PyTorch's random numbers; leave rng out"
        )
    uniform = draw(arguments["logits"].device, arguments["rng"], operation.draws(arguments))
    return arguments | {"uniform": uniform, "rng": None}


def as_operator(operation: Operation[Any], arguments: Arguments) -> Parts:
    name = operation.name
    if not operation.has_fixed_shapes(arguments):
        raise TypeError(
            f"{name}: the length of its result depends on the data, so it cannot be traced, and "
            "takes only tensors that hold their own elements"
        )
    if arguments["sycl_queue"] is not None:
        raise TypeError(f"{name}: sycl_queue cannot be traced; name a device instead")
    arguments = with_uniform(operation, arguments)
    preview, has_out = Preview(operation, arguments), arguments.get("out") is not None
    for shape, dtype, out in filter(None, preview.results):
        if has_out and out is not None and (out.dtype, tuple(out.shape)) != (dtype, shape):
            raise (TypeError if out.dtype != dtype else ValueError)(
                f"{name}: out has {out.dtype} {tuple(out.shape)}, but the result {dtype} {shape}"
            )

    # It makes new results, which are then copied to `out`. Other arrays it writes in place.
    results, written = preview.results, [] if has_out else preview.written
    layouts = [each[:2] if each and (has_out or each[2] is None) else None for each in results]
    items = list((arguments | {"out": None} if has_out else arguments).items())
    packed = _Packed([], [], [])
    recipe = json.dumps(packed.encode([name, items, layouts, preview.device], written))
    # A graph would keep what a host array holds at its capture.
    on_host = preview.waits or preview.has_host_arrays or any(x.is_cpu for x in packed.tensors)
    call = (_CHECK if operation.is_a_check else _CALL_ON_HOST) if on_host else _CALL
    write = _WRITE_ON_HOST if on_host else _WRITE
    made = iter([write(*packed, recipe)] if written else call(*packed[1:], recipe))

    def part(result: Any) -> Any:
        if result[2] is None:
            return next(made)
        return result[2].copy_(next(made)) if has_out else result[2]

    return tuple(each and part(each) for each in results)


def is_traced(operation: Operation[Any], arguments: Arguments, tensors: dict[str, Tensor]) -> bool:
    is_operator = operation.has_fixed_shapes(arguments)
    is_seen = _private.is_intercepted() if is_operator else _private.is_recorded()
    return is_seen or any(map(is_dispatched, tensors.values()))


def eagerly(operation: Operation[Any], arguments: Arguments) -> Parts:
    """Shows the call to the profiler, and what it wrote, if anything, to autograd."""
    written, is_profiled = Writes(), _private.may_be_profiled()
    try:
        with record_function(f"sycl_algos::{operation.name}") if is_profiled else nullcontext():
            parts = operation.parts(arguments, written)
    except operation.errors_after_writing:
        increment_version(written)
        raise
    if written and operation.wrote(parts, arguments):
        increment_version(written)
    return parts
