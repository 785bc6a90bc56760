"""Our work on each queue: its order among dpnp's, and the objects that it keeps alive."""

import atexit
import functools
import os
import threading
from collections import deque
from typing import Any

import dpctl
import dpctl.memory

from . import _dpctl, _native
from ._dtypes import DType

DeviceError = _native.DeviceError
DeviceError.__module__ = "sycl_algos"
DeviceError.__doc__ = "There is no such device, no code for it, or a launch on it failed."

# dpctl polls every pending event on every call, so a long backlog makes each call slow.
_LONGEST_BACKLOG = 8
_COMPLETE = dpctl.event_status_type.complete

# Reentrant, because the garbage collector may run a finaliser that calls us.
_lock = threading.RLock()
_lanes: dict[Any, "Lane"] = {}
_busy: dict["Lane", None] = {}


class Lane:
    def __init__(self, queue: Any) -> None:
        self.queue = queue
        self.native = _native.Lane(queue)
        self.has_fp64: bool = queue.sycl_device.has_aspect_fp64
        # A host task for each call would do this job at many times the cost.
        self.backlog: deque[tuple[Any, list[Any]]] = deque()
        self._models: dict[tuple[DType, int], Any] = {}
        _dpctl.start_ordering(queue)

    def model(self, dtype: DType, usm: int) -> Any:
        """An array made by dpctl, of which results are copies with other memory."""
        model = self._models.get((dtype, usm))
        if model is None:
            kind, options = ("device", "shared", "host")[usm], {"queue": self.queue}
            try:
                model = _dpctl.usm_ndarray((1,), dtype, buffer=kind, buffer_ctor_kwargs=options)
            except dpctl.memory.USMAllocationError as error:
                raise MemoryError(f"cannot allocate {kind} memory") from error
            except (TypeError, ValueError) as error:
                raise TypeError(f"a device array cannot hold dtype {dtype}: {error}") from None
            self._models[dtype, usm] = model
        return model

    def begin(self) -> None:
        events = _dpctl.pending_events(self.queue)
        if events:
            self.native.order_after(events)

    def end(self, held: list[Any]) -> None:
        """Publishes the work submitted so far, and keeps `held` alive until it is done."""
        event = self.native.last_event()
        _dpctl.publish_event(self.queue, event)
        with _lock:
            released = _take_finished()
            self.backlog.append((event, held))
            _busy[self] = None
            overdue = (
                len(self.backlog) > _LONGEST_BACKLOG and self.backlog[-_LONGEST_BACKLOG - 1][0]
            )
        del released
        if overdue:
            overdue.wait()


def _take_finished() -> list[Any]:
    """Call under the lock, and drop the result outside it."""
    finished = []
    for lane in list(_busy):
        backlog = lane.backlog
        while backlog and backlog[0][0].execution_status is _COMPLETE:
            finished.append(backlog.popleft())
        if not backlog:
            _busy.pop(lane, None)
    return finished


def lane_for(queue: Any) -> Lane:
    lane = _lanes.get(queue)
    if lane is None:
        with _lock:
            lane = _lanes.get(queue) or _lanes.setdefault(queue, Lane(queue))
    return lane


@functools.cache
def _cached_queue(device: Any) -> Any:
    try:
        found = dpctl.SyclDevice(device) if device is not None else dpctl.select_default_device()
        # A queue of our own would not equal the one that dpnp uses for this device.
        return dpctl.get_device_cached_queue(found)
    except (dpctl.SyclDeviceCreationError, dpctl.SyclQueueCreationError) as error:
        present = ", ".join(each.filter_string for each in dpctl.get_devices()) or "none"
        selector = os.environ.get("ONEAPI_DEVICE_SELECTOR")
        raise DeviceError(
            (
                "there is no SYCL device"
                if device is None
                else f"device={device!r} matches no device"
            )
            + f" (present: {present}"
            + (f"; ONEAPI_DEVICE_SELECTOR={selector}" if selector else "")
            + "). Import sycl_algos before anything asks dpctl or dpnp for a device, and run "
            "`python -m sycl_algos doctor` to see what is missing."
        ) from error


def choose_queue(data_queue: Any, device: Any, sycl_queue: Any) -> Any:
    """The queue of a call. Compute follows data, and what the caller names must agree with it."""
    if sycl_queue is not None and not isinstance(sycl_queue, dpctl.SyclQueue):
        raise TypeError(f"sycl_queue must be a dpctl.SyclQueue, not {sycl_queue!r}")
    chosen, source = data_queue, "the arrays' queue"
    for name, given in (("sycl_queue", sycl_queue), ("device", device)):
        if given is None:
            continue
        if isinstance(given, str | dpctl.SyclDevice):
            queue = _cached_queue(given)
            agrees = chosen is None or chosen.sycl_device == queue.sycl_device
        else:
            queue = getattr(given, "sycl_queue", given)  # as an array's `device` has
            if not isinstance(queue, dpctl.SyclQueue):
                raise TypeError(f"device must be a filter string, device or queue, not {given!r}")
            agrees = chosen is None or chosen == queue
        if not agrees:
            raise _dpctl.ExecutionPlacementError(
                f"{name}={given!r} contradicts {source}, on {chosen.sycl_device.name}"
            )
        if chosen is None:
            chosen, source = queue, name
    return _cached_queue(None) if chosen is None else chosen


def _drain() -> None:
    with _lock:
        lanes = list(_busy)
    for lane in lanes:
        lane.native.wait()
    with _lock:
        released = _take_finished()
    del released


def empty_cache() -> None:
    """Hand all pooled memory that no array uses back to its device.

    Waits for this library's pending calls, and lets go of their inputs.
    """
    _drain()
    _native.empty_pools()


atexit.register(_drain)
