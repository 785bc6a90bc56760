from typing import Any

import sycl_algos as sa

from .._ops.operation import Array
from ._libraries import KEYS, arrays, delivered, extremes, require
from ._sets import comparable


def _require_one_axis(name: str, array: Array) -> None:
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but it has shape {array.shape}")


def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    """As `numpy.searchsorted`. Numbers of different dtypes compare by their exact values."""
    a, v, sorter = arrays(a=a, v=v, sorter=sorter)
    _require_one_axis("a", require("a", a, KEYS))
    if not isinstance(side, str):
        raise TypeError(f"side must be 'left' or 'right', not {side!r}")
    if sorter is not None:
        if sorter.dtype.kind not in "iu" or sorter.ndim != 1:
            raise TypeError("sorter must be 1-D, and only contain integers")
        if sorter.shape != a.shape:
            raise ValueError("sorter.size must equal a.size")
        if a.size and not all(0 <= each < a.size for each in extremes(sorter).tolist()):
            raise ValueError("Sorter index out of range.")
        a = sa.take(a, sorter, check=False)
    return delivered(sa.searchsorted(*comparable(a, require("v", v, KEYS)), side=side))  # type: ignore[arg-type]


def bin_numbers(x: Array, bins: Array, right: bool, descending: bool) -> Any:
    side = "left" if right else "right"
    # NaN is the greatest number here, so descending bins have it first.
    if descending:
        return bins.size - searchsorted(bins[::-1], x, side)
    return searchsorted(bins, x, side)


def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    """As `numpy.digitize`."""
    x, bins = arrays(x=x, bins=bins)
    if "c" in (x.dtype.kind, bins.dtype.kind):
        raise TypeError("x and bins may not be complex")
    _require_one_axis("bins", require("bins", bins, KEYS))
    descending = bool((bins[1:] < bins[:-1]).any())
    if descending and (bins[1:] > bins[:-1]).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    return bin_numbers(x, bins, right, descending)
