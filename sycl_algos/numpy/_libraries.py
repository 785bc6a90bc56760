"""The little that these functions leave to an array's own library: views, casts and arithmetic."""

import operator
import sys
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from .. import _arrays, _dpctl
from .._arrays import host
from .._arrays.elements import element_of
from .._native import Kind
from .._ops.operation import Array
from .._ops.reduce import reduce
from .._ops.staging import to_host

REAL = Kind.BOOL, Kind.SIGNED, Kind.UNSIGNED, Kind.FLOAT, Kind.BFLOAT
KEYS = *REAL, Kind.TIME
MOVED = *KEYS, Kind.COMPLEX, Kind.OPAQUE


def library(array: Array) -> Any:
    """The module of one of `arrays`' results."""
    if isinstance(array, np.ndarray):
        return np
    return sys.modules["dpnp" if hasattr(array, "sycl_queue") else "cupy"]


def placement(array: Array) -> dict[str, Any]:
    """The options with which its library makes an array beside it."""
    if hasattr(array, "sycl_queue"):
        return {"sycl_queue": array.sycl_queue, "usm_type": array.usm_type}
    return {}


def is_on_device(given: Any) -> bool:
    return _arrays.is_array_of("dpnp", given) or _arrays.is_array_of("cupy", given)


def _read(name: str, given: Any) -> Array:
    if type(given) is np.ndarray or is_on_device(given):
        return given
    if isinstance(given, _dpctl.usm_ndarray):
        return _dpctl.as_dpnp(given)
    if isinstance(given, np.ndarray) and not isinstance(given, np.memmap):
        # Its result would lose what the class adds, such as a mask or a unit.
        raise NotImplementedError(f"{name} is a {type(given).__name__}; pass np.asarray({name})")
    if isinstance(given, list | tuple) and given and is_on_device(given[0]):
        parts = arrays(**{f"{name}[{nth}]": each for nth, each in enumerate(given)})
        return library(given[0]).stack(parts)
    try:
        return host.describe(name, given, False)[0]
    except TypeError as error:
        raise NotImplementedError(str(error)) from None


def arrays(**given: Any) -> list[Array]:
    """All in the library of the first that is on a device. None stays None."""
    found = [None if each is None else _read(name, each) for name, each in given.items()]
    if found[0] is None:
        raise TypeError(f"{next(iter(given))} is None, not an array")
    model = next((each for each in found if not isinstance(each, np.ndarray | None)), None)
    return [beside(model, each) if isinstance(each, np.ndarray) else each for each in found]


def beside(model: Array, values: Any) -> Array:
    if model is None or isinstance(model, np.ndarray):
        return values
    return library(model).asarray(values, **placement(model))


def require(name: str, array: Array, kinds: tuple[Kind, ...]) -> Array:
    if element_of(array.dtype).kind not in kinds:
        raise NotImplementedError(f"{name} has dtype {array.dtype}, which is not served")
    return array


def one(name: str, given: Any, kinds: tuple[Kind, ...]) -> Array:
    return require(name, arrays(**{name: given})[0], kinds)


def on_host(name: str, given: Any) -> Any:
    """A small argument, such as `q` or `kth`."""
    array = _read(name, given)
    return array if isinstance(array, np.ndarray) else to_host(array)


def extremes(array: Array) -> Any:
    """The least and the greatest element, on the host. It waits."""
    return np.array([to_host(each) for each in reduce(array, ("min", "max"), axis=None)])


def shaped(array: Array, shape: tuple[int, ...]) -> Array:
    """dpnp takes as long for a view as we take for a small call."""
    return array if array.shape == shape else array.reshape(shape)


def flat(array: Array) -> Array:
    return shaped(array, (array.size,))


def moved(array: Array, source: int, destination: int) -> Array:
    if (source - destination) % array.ndim == 0:
        return array
    return library(array).moveaxis(array, source, destination)


def cast(array: Array, dtype: Any) -> Array:
    return array if array.dtype == dtype else array.astype(dtype)


def held(model: Array, dtype: Any) -> Any:
    """`dtype`, or what takes its place on a device without float64."""
    narrower = {"float64": "float32", "complex128": "complex64"}.get(np.dtype(dtype).name)
    lacks = narrower and placement(model) and not model.sycl_device.has_aspect_fp64
    return np.dtype(narrower if lacks else dtype)


def axis_of(axis: Any, rank: int) -> int:
    if isinstance(axis, float | bool):
        raise TypeError(f"integer argument expected for axis, got {axis!r}")
    if not -rank <= (axis := operator.index(axis)) < rank:
        raise AxisError(axis, rank)
    return int(axis % rank)


def along(array: Array, axis: Any) -> tuple[Array, int]:
    """None flattens. So does any axis that a 0-d array would have as a 1-D one."""
    if axis is None or array.ndim == 0:
        return flat(array), axis_of(axis or 0, 1)
    return array, axis_of(axis, array.ndim)


def delivered(result: Array, out: Array = None, casting: str = "same_kind") -> Any:
    """In `out`; or else as it is, but that NumPy has scalars for 0-d arrays."""
    if out is None:
        return result[()] if isinstance(result, np.ndarray) and result.ndim == 0 else result
    if library(require_array(out)) is not library(result):
        raise TypeError(f"out must be an array of {library(result).__name__}, as the input is")
    if out.shape != result.shape and (result.ndim or out.size != 1):
        raise ValueError(f"out has shape {out.shape}, but the result has {result.shape}")
    library(out).copyto(out, result, casting=casting)
    return out


def require_array(out: Any) -> Array:
    if not isinstance(out, np.ndarray) and not is_on_device(out):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    return out
