import math
import warnings
from typing import Any

import numpy as np

import sycl_algos as sa

from .._ops.operation import Array
from .._ops.staging import to_host
from ._libraries import (
    REAL,
    arrays,
    axis_of,
    cast,
    delivered,
    held,
    moved,
    on_host,
    one,
    require,
    shaped,
)

# The methods that give an element, and how each rounds its position.
_PICKING: dict[str, Any] = {"lower": np.floor, "higher": np.ceil, "nearest": np.around}
_METHODS = "linear", "midpoint", *_PICKING


def _as_rows(a: Array, axis: Any, keepdims: Any) -> tuple[Array, int, tuple[int, ...]]:
    """`a` with the reduced axes made one, that axis, and the shape of one quantile's result."""
    given = range(a.ndim) if axis is None else axis if np.iterable(axis) else [axis]
    axes = [axis_of(each, a.ndim) for each in given]
    if len(set(axes)) < len(axes):
        raise ValueError("repeated axis")
    kept = [each for each in range(a.ndim) if each not in axes]
    outer = tuple(a.shape[each] for each in kept)
    shape = tuple(n if i in kept else 1 for i, n in enumerate(a.shape)) if keepdims else outer
    if len(axes) == 1:
        return a, axes[0], shape
    if (order := [*kept, *sorted(axes)]) != sorted(order):
        a = a.transpose(order)
    return shaped(a, (*outer, math.prod(a.shape[len(kept) :]))), len(kept), shape


def _warn_of_nans(result: Array, message: str) -> None:
    if result.size and np.isnan(to_host(sa.reduce(result, "max", axis=None))):
        warnings.warn(message, RuntimeWarning, stacklevel=4)


def _median(a: Any, axis: Any, out: Any, keepdims: Any, skipna: bool) -> Any:
    rows, axis, shape = _as_rows(one("a", a, REAL), axis, keepdims)
    result = shaped(sa.quantile(rows, 0.5, axis=axis, skipna=skipna), shape)
    if not rows.size:
        _warn_of_nans(result, "Mean of empty slice")
    elif skipna and rows.dtype.kind not in "biu":
        _warn_of_nans(result, "All-NaN slice encountered")
    return delivered(result, out, "unsafe")


def _shares(q: Any, scale: int) -> Any:
    shares = on_host("q", q)
    if shares.dtype.kind not in "biuf":
        raise TypeError(f"q must be real numbers, not {shares.dtype}")
    shares = np.asarray(shares / scale) if scale > 1 else shares
    if not ((shares >= 0) & (shares <= 1)).all():
        name = "Percentiles" if scale > 1 else "Quantiles"
        raise ValueError(f"{name} must be in the range [0, {scale}]")
    if shares.ndim > 2:
        raise ValueError("q must be a scalar or 1d")
    return shares


def _picked(rows: Array, axis: int, shares: Any, method: str) -> Array:
    """For integers, which a float may not hold."""
    places = _PICKING.get(method, np.floor)((rows.shape[axis] - 1) * shares).astype("int64")
    ordered = moved(sa.sort(rows, axis=axis), axis, 0)
    return sa.take(ordered, np.minimum(places, rows.shape[axis] - 1))


def _quantile(given: dict[str, Any], scale: int, skipna: bool) -> Any:
    """`given` has the arguments of `quantile`."""
    (a,), q, method = arrays(a=given["a"]), given["q"], given["method"]
    if a.dtype.kind == "c":
        raise TypeError("a must be an array of real numbers")
    shares = _shares(q, scale)
    if given["weights"] is not None:
        raise NotImplementedError("weighted quantiles are not served")
    if method not in _METHODS:
        np.quantile(0, 0, method=method)  # refuses a method that NumPy lacks too
        raise NotImplementedError(f"method={method!r} is not served")
    rows, axis, shape = _as_rows(require("a", a, REAL), given["axis"], given["keepdims"])
    picks = method in _PICKING or (method == "linear" and shares.dtype.kind != "f")
    if a.dtype.kind == "b" and not picks:
        raise TypeError("there is nothing between bools; use a method that picks one")
    if picks and a.dtype.kind in "biu" and rows.shape[axis]:
        result = _picked(rows, axis, shares.reshape(-1), method)
    else:
        # A Python number takes the dtype of the floats that it meets.
        is_weak = picks or type(q) in (int, float)
        dtype = a.dtype if is_weak else np.promote_types(a.dtype, shares.dtype)
        rows = rows if a.dtype.kind in "biu" else cast(rows, held(a, dtype))
        flat_shares = shares.reshape(-1).astype(shares.dtype if shares.dtype == "f4" else "f8")
        result = sa.quantile(rows, flat_shares, axis=axis, method=method, skipna=skipna)
        result = cast(result, held(a, dtype)) if dtype.kind == "f" else result
        if skipna:
            _warn_of_nans(result, "All-NaN slice encountered" if a.size else "Mean of empty slice")
    return delivered(shaped(result, shares.shape + shape), given["out"])


def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    """As `numpy.median`. `a` never changes."""
    return _median(a, axis, out, keepdims, skipna=False)


def nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    """As `numpy.nanmedian`. `a` never changes."""
    return _median(a, axis, out, keepdims, skipna=True)


def quantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """As `numpy.quantile`, with its five classic methods and no weights. `a` never changes."""
    return _quantile(locals(), 1, skipna=False)


def percentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """As `numpy.percentile`, with its five classic methods and no weights. `a` never changes."""
    return _quantile(locals(), 100, skipna=False)


def nanquantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """As `numpy.nanquantile`, with its five classic methods and no weights. `a` never changes."""
    return _quantile(locals(), 1, skipna=True)


def nanpercentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """As `numpy.nanpercentile`, with its five classic methods and no weights. `a` never changes."""
    return _quantile(locals(), 100, skipna=True)
