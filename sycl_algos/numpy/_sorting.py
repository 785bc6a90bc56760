import math
from typing import Any

import numpy as np

import sycl_algos as sa

from .._ops.operation import Array
from ._libraries import (
    KEYS,
    along,
    arrays,
    axis_of,
    delivered,
    flat,
    library,
    moved,
    on_host,
    one,
    placement,
    require,
    shaped,
)

_NOTHING = np.empty(0)


def _keys(a: Any, kind: Any, order: Any, stable: Any) -> Array:
    a = one("a", a, KEYS)
    if kind is not None or order is not None or stable is not None:
        # Our sort is of every kind, so NumPy need only say which options it refuses.
        _NOTHING.sort(kind=kind, order=order, **{} if stable is None else {"stable": stable})
    return a


def sort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = False,
) -> Any:
    """As `numpy.sort`. It is always stable."""
    a = _keys(a, kind, order, stable)
    return sa.sort(
        a, axis=None if axis is None else axis_of(axis, a.ndim), descending=bool(descending)
    )


def argsort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = False,
) -> Any:
    """As `numpy.argsort`. It is always stable."""
    a, axis = along(_keys(a, kind, order, stable), axis)
    return sa.argsort(a, axis=axis, descending=bool(descending))


def _require_ranks(kth: Any, length: int, size: int, kind: Any, order: Any) -> None:
    _NOTHING.partition(0, kind=kind, order=order)
    ranks = on_host("kth", kth)
    if ranks.dtype.kind == "b" or ranks.ndim > 1:
        raise ValueError(f"kth must be an integer or a sequence of them, not {kth!r}")
    if ranks.dtype.kind not in "iu":
        raise TypeError(f"kth must be integers, not {ranks.dtype}")
    if size and (outside := ranks[(ranks < -length) | (ranks >= length)]).size:
        raise ValueError(f"kth(={outside[0]}) out of bounds ({length})")


def partition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> Any:
    """As `numpy.partition`. It sorts, which partitions at every `kth`."""
    a = one("a", a, KEYS)
    a, axis = (flat(a), 0) if axis is None else (a, axis_of(axis, a.ndim))
    _require_ranks(kth, a.shape[axis], a.size, kind, order)
    return sa.sort(a, axis=axis)


def argpartition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> Any:
    """As `numpy.argpartition`. It sorts, which partitions at every `kth`."""
    a, axis = along(one("a", a, KEYS), axis)
    _require_ranks(kth, a.shape[axis], a.size, kind, order)
    return sa.argsort(a, axis=axis)


def lexsort(keys: Any, axis: Any = -1) -> Any:
    """As `numpy.lexsort`."""
    if not isinstance(keys, tuple | list):
        keys = one("keys", keys, KEYS)
        keys = [keys[nth, ...] for nth in range(len(keys))]
    if not keys:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    columns = arrays(**{f"keys[{nth}]": each for nth, each in enumerate(keys)})
    shape = columns[0].shape
    if any(require("a key", each, KEYS).shape != shape for each in columns):
        raise ValueError("all keys need to be the same shape")
    axis = axis_of(axis, len(shape) or 1)
    if len(shape) < 2:
        return delivered(shaped(sa.lexsort(tuple(map(flat, columns))), shape))
    # The rows are sorted as one, with their numbers as the most significant key.
    columns = [moved(each, axis, -1) for each in columns]
    *outer, length = columns[0].shape
    rows = library(columns[0]).arange(math.prod(outer) + 1, **placement(columns[0]))
    order = sa.lexsort((*map(flat, columns), sa.repeat(None, rows * length)))
    return moved((order % max(length, 1)).reshape(*outer, length), -1, axis)
