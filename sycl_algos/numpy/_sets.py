from typing import Any, NamedTuple

import numpy as np

import sycl_algos as sa

from .._ops.operation import Array
from .._ops.staging import to_host
from ._libraries import KEYS, arrays, axis_of, cast, flat, library, one, placement, require, shaped


class UniqueAllResult(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCountsResult(NamedTuple):
    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    values: Any
    inverse_indices: Any


def _ends_in_nan(ordered: Array) -> bool:
    has_nans = ordered.size and ordered.dtype.kind not in "biu"
    return bool(has_nans and np.isnan(to_host(ordered[-1:])[0]))


def _with_nans_apart(x: Array, found: UniqueAllResult) -> UniqueAllResult:
    """The last of the values stands for all NaNs."""
    xp = library(x)
    places = sa.select(xp.isnan(x))

    def ending(part: Array, end: Array) -> Array:
        return None if part is None else xp.concatenate((part[:-1], end))

    if found.inverse_indices is not None:
        first = found.values.size - 1
        found.inverse_indices[places] = xp.arange(first, first + places.size, **placement(x))
    return found._replace(
        values=ending(found.values, sa.take(x, places, check=False)),
        indices=ending(found.indices, places),
        counts=ending(found.counts, xp.ones_like(places)),
    )


def _distinct(x: Any, with_positions: bool, equal_nan: bool = False) -> UniqueAllResult:
    x = one("the array", x, KEYS)
    elements = flat(x)
    if with_positions:
        found = UniqueAllResult(*sa.unique_all(elements))
    else:
        values, counts = sa.groupby_reduce(elements, None, "count")
        found = UniqueAllResult(values, None, None, counts)
    if not equal_nan and _ends_in_nan(found.values):
        found = _with_nans_apart(elements, found)
    if not with_positions:
        return found
    return found._replace(inverse_indices=shaped(found.inverse_indices, x.shape))


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """As `numpy.unique`, but not along an axis. The values are always sorted."""
    ar = one("ar", ar, KEYS)
    if axis is not None:
        axis_of(axis, ar.ndim)
        if ar.ndim > 1:
            raise NotImplementedError("unique along an axis is not served")
    found = _distinct(ar, bool(return_index or return_inverse), equal_nan)
    wanted = True, return_index, return_inverse, return_counts
    parts = tuple(part for part, is_wanted in zip(found, wanted, strict=True) if is_wanted)
    return parts if len(parts) > 1 else parts[0]


def unique_all(x: Any) -> UniqueAllResult:
    """As `numpy.unique_all`."""
    return _distinct(x, True)


def unique_counts(x: Any) -> UniqueCountsResult:
    """As `numpy.unique_counts`."""
    found = _distinct(x, False)
    return UniqueCountsResult(found.values, found.counts)


def unique_inverse(x: Any) -> UniqueInverseResult:
    """As `numpy.unique_inverse`."""
    found = _distinct(x, True)
    return UniqueInverseResult(found.values, found.inverse_indices)


def unique_values(x: Any) -> Any:
    """As `numpy.unique_values`. The values are sorted."""
    return _distinct(x, False).values


def comparable(first: Array, second: Array) -> tuple[Array, Array]:
    """Numbers compare exactly as they are, and times in the finer unit."""
    if "m" not in (first.dtype.kind + second.dtype.kind).lower():
        return first, second
    dtype = np.result_type(first.dtype, second.dtype)
    return cast(first, dtype), cast(second, dtype)


def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Any:
    """As `numpy.isin`. Numbers of different dtypes compare by their exact values."""
    element, tested = arrays(element=element, test_elements=test_elements)
    require("element", element, KEYS), require("test_elements", tested, KEYS)
    if kind not in (None, "sort", "table"):
        raise ValueError(f"Invalid kind: '{kind}'. Please use None, 'sort' or 'table'.")
    if kind == "table" and not {element.dtype.kind, tested.dtype.kind} <= set("biu"):
        raise ValueError("The 'table' method is only supported for boolean or integer arrays.")
    if not element.size or not tested.size:
        return library(element).full(element.shape, bool(invert), dtype=bool, **placement(element))
    keys, tested = comparable(flat(element), flat(tested))
    distinct = sa.groupby_reduce(tested, None, "count").keys
    distinct = distinct[:-1] if _ends_in_nan(distinct) else distinct
    if (keys.dtype.kind in "biu") == (distinct.dtype.kind in "biu"):
        is_small = max(keys.size, distinct.size) < 2**31
        rows = sa.join(keys, distinct, "left", index_dtype="int32" if is_small else "int64").right
        found = rows < 0 if invert else rows >= 0
    else:
        left, right = sa.searchsorted(distinct, keys), sa.searchsorted(distinct, keys, side="right")
        found = left == right if invert else left < right
    return shaped(found, element.shape)
