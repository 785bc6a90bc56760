"""dpctl's queues: which one a call names, and our chain on each."""

import functools
import os
import threading
from typing import Any

import dpctl

from .. import _dpctl, _native
from .._errors import DeviceError
from .._system import startup

# Reentrant, because the garbage collector may run a finaliser that calls us.
_lock = threading.RLock()
_chains: dict[Any, _native.Chain] = {}


def chain_for(queue: Any) -> _native.Chain:
    with _lock:
        if queue not in _chains:
            _dpctl.start_ordering(queue)
            _chains.setdefault(queue, _native.Chain.share_queue(queue))
        return _chains[queue]


def known_queues() -> list[Any]:
    return list(_chains)


def why_absent() -> str:
    doctor = "Run `python -m sycl_algos doctor` to see what is missing."
    return startup.TOO_LATE if startup.came_too_late else doctor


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
            + f"). {why_absent()}"
        ) from error


def queue_named(name: str, given: Any) -> tuple[Any, bool]:
    """For the argument `device` or `sycl_queue`: a queue, and whether it meant that very one."""
    if name == "sycl_queue" and not isinstance(given, dpctl.SyclQueue):
        raise TypeError(f"sycl_queue must be a dpctl.SyclQueue, not {given!r}")
    if type(given).__module__ == "torch":  # its devices are written as filter strings are
        given = str(given)
    if isinstance(given, str | dpctl.SyclDevice):
        return _cached_queue(given), False
    queue = getattr(given, "sycl_queue", given)  # as an array's `device` has
    if not isinstance(queue, dpctl.SyclQueue):
        raise TypeError(f"device must be a filter string, device or queue, not {given!r}")
    return queue, True


def choose_queue(data_queue: Any, device: Any, sycl_queue: Any) -> Any:
    """The queue of a call. Compute follows data, and what the caller names must agree with it."""
    chosen, source = data_queue, "the arrays' queue"
    for name, given in (("sycl_queue", sycl_queue), ("device", device)):
        if given is None:
            continue
        queue, exactly = queue_named(name, given)
        agrees = chosen is None or (
            chosen == queue if exactly else chosen.sycl_device == queue.sycl_device
        )
        if not agrees:
            raise _dpctl.ExecutionPlacementError(
                f"{name}={given!r} contradicts {source}, on {chosen.sycl_device.name}"
            )
        if chosen is None:
            chosen, source = queue, name
    return _cached_queue(None) if chosen is None else chosen


def empty_cache() -> None:
    """Hand all pooled memory that no array uses back to its device.

    Waits for this library's pending calls, and lets go of their inputs. Memory that
    PyTorch or CuPy lent has gone back to them already.

    Example:
        >>> empty_cache()
    """
    _native.drain()
    _native.empty_pools()
