"""Whole arrays between the host and a device. Each function waits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arrays
from .._arrays.place import Describe
from .operation import Operation

_COPY: Operation[Any] = Operation("copy")
_NO_ARGUMENTS = dict.fromkeys(["like", "out", "device", "sycl_queue"])


def to_host(array: Any, describe: Describe = _arrays.describe) -> NDArray[Any]:
    """In C order and the native byte order."""
    _, _, shape, _, element, _, on_host, _ = describe("array", array, False)
    if on_host:
        array = np.asarray(array)
        return np.asarray(array, array.dtype.newbyteorder("="), order="C")
    out = np.empty(shape, element.dtype)
    _COPY(_NO_ARGUMENTS | {"a": array, "out": out}, describe)
    return out


def placed_like(model: Any, host: NDArray[Any]) -> Any:
    """`host` as an array of the kind and place of `model`."""
    if isinstance(model, np.ndarray):
        return host
    return _COPY(_NO_ARGUMENTS | {"a": host, "like": model})
