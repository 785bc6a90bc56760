"""Everything that differs between releases of dpctl and dpnp."""

import contextlib
import importlib
import sys
import warnings
from collections.abc import Callable
from typing import Any

import dpctl
import dpctl.utils


class _NoArray:
    """Takes usm_ndarray's place where there is no such class."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("since dpctl 0.22 its arrays are dpnp's, and dpnp is not installed")


def _array_classes() -> tuple[Any, Any]:
    if hasattr(dpctl.utils, "ExecutionPlacementError"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "dpctl.tensor is deprecated")
            tensor = importlib.import_module("dpctl.tensor")
        return tensor.usm_ndarray, dpctl.utils.ExecutionPlacementError
    try:
        tensor = importlib.import_module("dpnp.tensor")
    except ModuleNotFoundError:
        return _NoArray, type("ExecutionPlacementError", (Exception,), {"__module__": "sycl_algos"})
    return tensor.usm_ndarray, tensor.ExecutionPlacementError


usm_ndarray, ExecutionPlacementError = _array_classes()
HAS_ARRAYS = usm_ndarray is not _NoArray

__all__ = [
    "HAS_ARRAYS",
    "ExecutionPlacementError",
    "as_dpnp",
    "defer_exit_wait",
    "finish",
    "order_of",
    "pending_events",
    "start_ordering",
    "usm_ndarray",
]

# dpctl 0.17 has none. Nothing orders work there, so each call waits for the queue before and after.
_ORDER_MANAGER: Any = getattr(dpctl.utils, "SequentialOrderManager", None)


def as_dpnp(array: Any) -> Any:
    # dpnp.asarray does the same at thirty times the cost.
    return sys.modules["dpnp"].ndarray._create_from_usm_ndarray(array)


def order_of(queue: Any) -> Any:
    """The compiled object that lists the queue's pending events, or None if nothing does."""
    return None if _ORDER_MANAGER is None else _ORDER_MANAGER[queue]._state


def start_ordering(queue: Any) -> None:
    """Call under a lock: dpctl deadlocks when two threads add its first event at once.

    It then takes a byte of host memory on the default device. The barrier puts the queue's card
    into use first, so that our plugins need no context on another for that.
    """
    if order := order_of(queue):
        with contextlib.suppress(dpctl.SyclKernelSubmitError):  # the call will say why
            queue.submit_barrier()
        order.add_to_submitted_events(dpctl.SyclEvent())


def pending_events(queue: Any) -> list[Any]:
    """The work on `queue` that dpnp has yet to see finished. If nothing lists it, this waits."""
    if order := order_of(queue):
        return list(order.get_submitted_events())
    queue.wait()
    return []


def finish(queue: Any) -> None:
    """Waits for that work, and for the host tasks that keep its arrays alive."""
    order = order_of(queue)
    for event in [*pending_events(queue), *(order.get_host_task_events() if order else [])]:
        event.wait()


def defer_exit_wait() -> Callable[[], Any]:
    """Takes over dpctl's wait at exit, which crashes if another thread is in a call."""
    finalizer = getattr(sys.modules.get("dpctl.utils._order_manager"), "f", None)
    if finalizer is None or not finalizer.detach():
        return lambda: None
    wait: Callable[[], Any] = _ORDER_MANAGER.clear
    return wait
