"""Whole arrays between the host and a device. Each function waits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._call import Call


def to_host(array: Any) -> NDArray[Any]:
    """In C order and the native byte order."""
    if isinstance(array, np.ndarray):
        return np.asarray(array, array.dtype.newbyteorder("="), order="C")
    with Call("copy to the host") as call:
        view = call.take("array", array)
        call.start(None, None)
        return call.download(call.dense(view))


def placed_like(model: Any, host: NDArray[Any]) -> Any:
    """`host` as an array of the kind, queue and `usm_type` of `model`."""
    if isinstance(model, np.ndarray):
        return host
    host = to_host(host)
    with Call("copy to the device") as call:
        call.take("model", model)
        call.start(None, None)
        placed = call.scratch(host.shape, host.dtype, call.result_usm)
        try:
            call.native.transfer(placed.address, host.ctypes.data, host.nbytes)
        finally:
            call.native.wait()
        return call.publish(placed)
