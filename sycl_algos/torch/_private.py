"""The private interfaces of PyTorch that we use. Each only saves time over a public one, which
takes its place in a release that lacks it."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad


def _found(path: str, public: Any = None) -> Any:
    try:
        return functools.reduce(getattr, path.split("."), torch)
    except AttributeError:
        return public


# What torch.compile's own code calls: torch.empty would cost three times as much.
def empty_on(kind: str) -> Callable[..., Tensor]:
    """It takes the shape, the strides and the dtype, and uses the current device of that kind."""

    def public(shape: Any, strides: Any, dtype: torch.dtype) -> Tensor:
        return torch.empty_strided(shape, strides, dtype=dtype, device=kind)

    found: Callable[..., Tensor] = _found(f"_C._dynamo.guards._empty_strided_{kind}", public)
    return found


# torch.cuda.current_stream() alone would cost a third of a small call.
cuda_stream: Callable[[int], int] = _found(
    "_C._cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)
cuda_device: Callable[[], int] = _found("_C._cuda_getDevice", torch.cuda.current_device)
may_be_profiled: Callable[[], bool] = _found("_C._autograd._profiler_enabled", lambda: True)

_modes = _found("_C._len_torch_dispatch_stack")
_transforms = _found("_C._are_functorch_transforms_active")
_is_tracing = _found("_C._is_tracing", torch.jit.is_tracing)
_CAN_ASK = _modes and _transforms and hasattr(forward_ad, "_current_level")


def sparse_rows(rows: Tensor, values: Tensor, size: tuple[int, int], is_coalesced: bool) -> Tensor:
    """The public way warns about the checks that it skips, in PyTorch 2.11 even when asked to."""
    if make := _found("ops.aten._sparse_coo_tensor_with_dims_and_tensors.default"):
        options = {"dtype": values.dtype, "layout": torch.sparse_coo, "device": values.device}
        return make(1, 1, size, rows[None], values, **options, is_coalesced=is_coalesced)
    return torch.sparse_coo_tensor(
        rows[None], values, size, check_invariants=False, is_coalesced=is_coalesced
    )


def may_have_tangents() -> bool:
    return bool(getattr(forward_ad, "_current_level", 0) >= 0)


def is_recorded() -> bool:
    """Whether a tracer would take a result that it did not see being made for a constant."""
    if _CAN_ASK and not _modes():
        return bool(_is_tracing())
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    return bool(_is_tracing() or get_proxy_mode() is not None)


def is_transformed(tensors: Iterable[Tensor]) -> bool:
    """By torch.func."""
    if _CAN_ASK:
        return bool(_transforms())
    return any(torch.func.debug_unwrap(each) is not each for each in tensors)


def is_intercepted() -> bool:
    """Whether a mode may have to see our operators."""
    return bool(_modes() or _is_tracing()) if _CAN_ASK else is_recorded()


def may_be_watched() -> bool:
    """Whether anything may need more than a call's result."""
    return not _CAN_ASK or bool(
        _modes() or _transforms() or _is_tracing() or may_have_tangents() or may_be_profiled()
    )


def example_of(number: Any, otherwise: Any) -> Any:
    """The value that a symbolic number has now, without tying the graph to it."""
    found = getattr(getattr(number, "node", None), "hint", None)
    return found if isinstance(found, int | float) else otherwise
