"""dpnp's signatures and results, where they differ from NumPy's.

An adapter serves only what dpnp itself would, and raises for the rest. So every error is dpnp's.
"""

import math
from collections.abc import Callable
from typing import Any

import dpnp
import numpy as np

import sycl_algos as sa
import sycl_algos.numpy as ours

from .. import _dpctl
from .._ops.operation import Array
from .._ops.staging import to_host
from ..numpy import _histograms, _libraries, _searching
from ..numpy._libraries import KEYS, axis_of, require, shaped

_SORT_KINDS = None, "stable", "mergesort", "radixsort"


def _only_if(condition: Any, otherwise: str) -> None:
    if not condition:
        raise NotImplementedError(otherwise)


def _array(given: Any) -> Array:
    _only_if(isinstance(given, dpnp.ndarray | _dpctl.usm_ndarray), "an argument is not its array")
    return given if isinstance(given, dpnp.ndarray) else _dpctl.as_dpnp(given)


def _full(given: Any) -> Array:
    array = _array(given)
    _only_if(array.ndim and array.size, "it has nothing to compute for an empty or 0-d array")
    return array


def _optional(given: Any) -> Array:
    return None if given is None else _array(given)


def _array_or_number(given: Any, model: Array) -> Array:
    if not dpnp.isscalar(given):
        return _array(given)
    return dpnp.asarray(given, **_libraries.placement(model))


def _into(result: Array, out: Any) -> Array:
    if out is None:
        return result
    fits = _array(out).dtype == result.dtype and out.shape == result.shape
    _only_if(fits and out.sycl_queue == result.sycl_queue, "out is not like the result")
    return dpnp.get_result_array(result, out)


def _sorting(function: Callable[..., Any]) -> Callable[..., Any]:
    def adapt(
        a: Any,
        axis: Any = -1,
        kind: Any = None,
        order: Any = None,
        *,
        descending: Any = False,
        stable: Any = None,
    ) -> Any:
        is_known = kind in _SORT_KINDS if stable is None else kind is None and stable in (0, 1)
        _only_if(is_known and order is None, "of its kind, order or stable")
        a = require("a", _full(a), KEYS)
        axis = None if axis is None else axis_of(axis, a.ndim)
        return function(a, axis=axis, descending=bool(descending), nan_policy="largest")

    return adapt


sort, argsort = _sorting(sa.sort), _sorting(sa.argsort)


def partition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> Any:
    ranks = kth if isinstance(kth, tuple | list) else [kth]
    _only_if(ranks and all(type(each) is int for each in ranks), "kth is not Python's integers")
    _only_if(kind == "introselect" and order is None, "of its kind or order")
    return ours.partition(_full(a), kth, axis)


def unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
) -> Any:
    wanted = return_index, return_inverse, return_counts
    return ours.unique(_full(ar), *wanted, axis, equal_nan=equal_nan)


def _set_function(name: str) -> Callable[..., Any]:
    function, title = getattr(ours, name), name.title().replace("_", "") + "Result"
    named_tuple = getattr(dpnp.dpnp_iface_manipulation, title)
    return lambda x, /: named_tuple(*function(_full(x)))


unique_all, unique_counts, unique_inverse = map(
    _set_function, ["unique_all", "unique_counts", "unique_inverse"]
)


def unique_values(x: Any, /) -> Any:
    return ours.unique_values(_full(x))


def isin(
    element: Any,
    test_elements: Any,
    assume_unique: Any = False,
    invert: Any = False,
    *,
    kind: Any = None,
) -> Any:
    element = _full(element)
    tested = _array_or_number(test_elements, element)
    _only_if(tested.size and type(invert) is bool, "of its test_elements or invert")
    return ours.isin(element, tested, invert=invert)


def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a = _full(a)
    return ours.searchsorted(a, _array_or_number(v, a), side, _optional(sorter))


def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    """dpnp looks at the two ends alone."""
    x, bins = _full(x), require("bins", _full(bins), KEYS)
    _only_if(bins.ndim == 1, "bins is not 1-D")
    first, last = to_host(bins[:: max(bins.size - 1, 1)])[[0, -1]]
    return _searching.bin_numbers(x, bins, right, bool(np.isnan(first) or first > last))


def nonzero(a: Any) -> Any:
    return ours.nonzero(_full(a))


def flatnonzero(a: Any) -> Any:
    return ours.flatnonzero(_full(a))


def _along_rows(a: Array, axis: Any) -> None:
    _only_if(axis is None or axis_of(axis, a.ndim) == 0, "it needs no transposed copy")


def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    _along_rows(a := _full(a), axis)
    return _into(ours.compress(condition, a, axis), out)


def extract(condition: Any, a: Any) -> Any:
    condition, a = _libraries.arrays(condition=condition, a=_full(a))
    _only_if(condition.size == a.size, "the sizes differ")
    return ours.extract(condition, a)


def masked(x: Array, mask: Array) -> Any:
    _only_if(_full(mask).shape == _full(x).shape[: mask.ndim], "the shapes differ")
    rows = shaped(x, (mask.size, *x.shape[mask.ndim :]))
    return sa.select(_libraries.flat(mask), rows)


def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    _along_rows(a := _full(a), axis)
    if isinstance(repeats, tuple | list | range):
        _only_if(all(type(each) is int for each in repeats), "repeats is not Python's integers")
    elif not isinstance(repeats, int):
        _only_if(_array(repeats).dtype.kind in "biu", "repeats is not integers")
        _only_if(repeats.sycl_queue == a.sycl_queue, "the queues differ")
    _only_if(math.prod(np.shape(repeats)) > 1, "it needs no offsets for one count")
    return ours.repeat(a, repeats, axis)


def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    return ours.bincount(_full(x), _optional(weights), minlength)


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    a, weights = require("a", _full(a), KEYS[1:]), _optional(weights)
    _only_if(not isinstance(bins, str), "bins is a rule")
    _only_if(
        weights is None or require("weights", weights, KEYS[1:]).shape == a.shape, "of weights"
    )
    if range is None and type(bins) is int and (weights is None or weights.usm_type == a.usm_type):
        edges = _libraries.beside(a, _histograms.edges_of(a, bins, None))
    else:
        # It spaces a given range by another formula than NumPy, and reads no element for that.
        edges = dpnp.histogram_bin_edges(a, bins, range, weights)
    _only_if(edges.size > 1, "there is no bin")
    counts, edges = _histograms.counted(a, require("bins", _array(edges), KEYS), density, weights)
    _only_if(weights is not None or counts.usm_type == a.usm_type, "bins has another usm_type")
    return counts, edges


def _running(function: Callable[..., Any]) -> Callable[..., Any]:
    def adapt(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        a, target = _full(a), _optional(out)
        if target is not None and dtype is None:
            # The dtype of `out` does not decide how dpnp adds.
            dtype = {"b": "int64", "i": "int64", "u": "uint64"}.get(a.dtype.kind, a.dtype)
        _only_if(target is None or target.sycl_queue == a.sycl_queue, "the queues differ")
        return function(a, axis, dtype, target)

    return adapt


cumsum, cumprod = _running(ours.cumsum), _running(ours.cumprod)


def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: Any = False, keepdims: Any = False
) -> Any:
    _only_if(not overwrite_input, "it sorts its input")
    return _into(ours.median(_full(a), axis, keepdims=keepdims), out)


def nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: Any = False, keepdims: Any = False
) -> Any:
    a = _full(a)
    _only_if(not overwrite_input, "it sorts its input")
    _only_if(axis is None or keepdims or 1 not in a.shape, "it may drop the axes of size 1")
    return _into(ours.nanmedian(a, axis, keepdims=keepdims), out)


def adapter(name: str) -> Callable[..., Any]:
    """A function that a later dpnp gains stays dpnp's until it has an adapter."""
    found: Callable[..., Any] = globals().get(name, lambda *_, **__: _only_if(False, "it is new"))
    return found
