"""Everything that differs between releases of dpctl and dpnp."""

import sys
import warnings
from typing import Any

import dpctl
import dpctl.utils
from dpctl.utils import ExecutionPlacementError

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "dpctl.tensor is deprecated")
    from dpctl.tensor import usm_ndarray

__all__ = [
    "ExecutionPlacementError",
    "as_dpnp",
    "pending_events",
    "publish_event",
    "start_ordering",
    "usm_ndarray",
    "usm_ndarray_of",
]

# dpctl 0.17 has none. Nothing orders work there, so each call waits for the queue before and after.
_ORDER_MANAGER: Any = getattr(dpctl.utils, "SequentialOrderManager", None)
_no_host_task: Any = None


def usm_ndarray_of(array: object) -> Any:
    """The usm_ndarray within a dpnp array, else None. It does not import dpnp."""
    dpnp = sys.modules.get("dpnp")
    return array.get_array() if dpnp and isinstance(array, dpnp.ndarray) else None


def as_dpnp(array: Any) -> Any:
    # dpnp.asarray does the same at thirty times the cost.
    return sys.modules["dpnp"].ndarray._create_from_usm_ndarray(array)


def start_ordering(queue: Any) -> None:
    """Call under a lock: dpctl deadlocks when two threads add its first event at once."""
    global _no_host_task
    if _no_host_task is None:
        _no_host_task = dpctl.SyclEvent()
    if _ORDER_MANAGER is not None:
        publish_event(queue, _no_host_task)


def pending_events(queue: Any) -> list[Any]:
    """The work on `queue` that dpnp has yet to see finished."""
    if _ORDER_MANAGER is None:
        queue.wait()
        return []
    events: list[Any] = _ORDER_MANAGER[queue].submitted_events
    return events


def publish_event(queue: Any, event: Any) -> None:
    """Makes dpnp's later work on `queue` wait for `event`."""
    if _ORDER_MANAGER is None:
        queue.wait()
    else:
        _ORDER_MANAGER[queue].add_event_pair(_no_host_task, event)
