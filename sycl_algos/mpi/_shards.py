"""A rank's own arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._call import Call
from .._staging import placed_like


def shape_of(name: str, array: Any) -> tuple[int, ...]:
    shape: tuple[int, ...] = getattr(array, "shape", None) or Call(name).take(name, array).shape
    return shape


def require_flat(function: str, name: str, array: Any) -> None:
    if len(shape := shape_of(name, array)) != 1:
        raise ValueError(f"{function}: {name} has shape {shape}; a shard must be 1-D")


def placement(result: Any, device: Any, sycl_queue: Any) -> dict[str, Any]:
    """The options that run a call on host arrays where `result` was computed."""
    if isinstance(result, np.ndarray):
        return {"device": device, "sycl_queue": sycl_queue}
    return {"sycl_queue": result.sycl_queue}


def restored(model: Any, host: NDArray[Any]) -> Any:
    """Staged elements as an array like `model`, whose byte order may not be the native one."""
    return placed_like(model, host.astype(model.dtype, copy=False))
