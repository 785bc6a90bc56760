import math
import operator
import warnings
from typing import Any

import numpy as np

import sycl_algos as sa

from .._ops.operation import Array
from .._ops.staging import to_host
from ._libraries import (
    KEYS,
    REAL,
    arrays,
    beside,
    cast,
    extremes,
    flat,
    held,
    library,
    on_host,
    require,
)
from ._sets import comparable


def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    """As `numpy.bincount`."""
    is_list = isinstance(x, list | tuple)
    x, weights = arrays(x=x, weights=weights)
    if x.ndim != 1:
        raise ValueError(f"x must be 1-D, but it has shape {x.shape}")
    if x.dtype.kind not in "biu" and (x.size or not is_list):
        raise TypeError(f"x must be integers, not {x.dtype}")
    if minlength is None:
        raise TypeError("use 0 instead of None for minlength")
    if (size := operator.index(minlength)) < 0:
        raise ValueError("'minlength' must not be negative")
    if weights is not None and weights.shape != x.shape:
        raise ValueError("The weights and list don't have the same length.")
    if weights is not None and not np.can_cast(weights.dtype, "float64"):
        raise TypeError(f"weights must be real numbers, not {weights.dtype}")
    x = x if x.dtype.kind in "iu" else x.astype("uint8")
    if x.size:
        least, greatest = extremes(x).tolist()
        if least < 0 or greatest >= 2**62:
            raise ValueError(
                f"x must have no negative elements, and no huge ones: {least, greatest}"
            )
        size = max(size, greatest + 1)
    if weights is None or not x.size:
        return sa.scatter_reduce(x, None, "count", size=size, check=False)
    return sa.scatter_reduce(x, weights, size=size, dtype=held(x, "float64"), check=False)


def _estimated_count(a: Array, rule: str, ends: Any, range: Any) -> int:
    """How many bins one of NumPy's rules of thumb makes of the range."""
    if rule in ("doane", "stone"):
        raise NotImplementedError(f"bins={rule!r} is not served")
    np.histogram_bin_edges(ends[:0], rule)  # refuses an unknown rule
    first, last = np.histogram_bin_edges(ends, 1, range).tolist()
    a = flat(a) if range is None else sa.select(flat((a >= first) & (a <= last)), flat(a))
    if not (count := a.size):
        return 1
    least, greatest = extremes(a).tolist()
    spread = greatest - least
    widths = {
        "sqrt": spread / math.sqrt(count),
        "sturges": spread / (math.log2(count) + 1),
        "rice": spread / (2 * count ** (1 / 3)),
    }
    if rule == "scott":
        deviation = to_host(sa.reduce(a, "std")).item()
        widths[rule] = (24 * math.sqrt(math.pi) / count) ** (1 / 3) * deviation
    elif rule not in widths:
        lower, upper = to_host(sa.quantile(a, [0.25, 0.75])).tolist()
        widths["fd"] = 2 * (upper - lower) * count ** (-1 / 3)
        widths["auto"] = min(max(widths["fd"], widths["sqrt"] / 2), widths["sturges"])
    if not widths[rule]:
        return 1
    bins: float = (last - first) / max(widths[rule], a.dtype.kind in "iu")
    return math.ceil(bins)


def edges_of(a: Array, bins: Any, range: Any) -> Any:
    """On the host. NumPy makes them from the two extremes, so they have its every bit."""
    is_count = not isinstance(bins, str) and np.ndim(bins) == 0
    needs_ends = a.size and (isinstance(bins, str) or (is_count and range is None))
    ends = extremes(a) if needs_ends else np.empty(0, a.dtype)
    if isinstance(bins, str):
        bins = _estimated_count(a, bins, ends, range)
    elif hasattr(bins, "shape"):
        bins = on_host("bins", bins)
    if ends.dtype.kind in "iu" and (is_count or isinstance(bins, int)):
        ends = ends.astype(held(a, "float64")) if held(a, "float64") == "float32" else ends
    return np.histogram_bin_edges(ends, bins, range)


def counted(a: Array, edges: Array, density: Any, weights: Array) -> tuple[Any, Any]:
    """The edges have been checked, and lie beside `a`."""
    counts = sa.histogram(*comparable(a, edges), weights=weights, check=False)
    if density:
        widths = cast(library(a).diff(edges), held(a, "float64"))
        counts = counts / widths / counts.sum()
    return counts, edges


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    """As `numpy.histogram`."""
    a, weights = arrays(a=a, weights=weights)
    if require("a", a, KEYS).dtype.kind == "b":
        warnings.warn("Converting input from bool to uint8", RuntimeWarning, stacklevel=2)
        a = a.astype("uint8")
    if weights is not None:
        if require("weights", weights, REAL[1:]).shape != a.shape:
            raise ValueError("weights should have the same shape as a.")
        if isinstance(bins, str):
            raise TypeError("the number of bins cannot be estimated for weighted data")
    if range is not None:
        range = [on_host("range", end)[()] if hasattr(end, "shape") else end for end in range]
    return counted(a, require("bins", beside(a, edges_of(a, bins, range)), KEYS), density, weights)
