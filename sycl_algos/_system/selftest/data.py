"""What the checks share. Each primitive's module has calls that reach all its kernels.

Kernels differ by a key's width and a reduction's accumulator, not by dtype, so one dtype stands
for each. Data goes in as NumPy arrays, which a device without fp64 can sort too.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._dpctl import usm_ndarray

Array = NDArray[Any]
Comparisons = Iterator[tuple[Any, Any]]  # each what we got, and what is right

# From rows that many share a group, to one that takes many groups. Some elements lie outside.
OFFSETS = np.cumsum([5, 3, 0, 100, 400, 1500, 5000, 140_000, *[5] * 60])
LENGTH = int(OFFSETS[-1]) + 7
ROWS = list(itertools.pairwise(OFFSETS))
WIDTHS = "float32", "int8", "uint16", "float64"


class Check(NamedTuple):
    name: str
    comparisons: Callable[..., Comparisons]  # of a queue and the arguments
    arguments: list[str]
    needs_fp64: bool


CHECKS: list[Check] = []


def check(title: str, *cases: str, needs_fp64: bool = False) -> Callable[[Any], None]:
    """A case is the arguments, with commas between. Only float64 among them `needs_fp64`."""

    def add(function: Any) -> None:
        for case in cases:
            needs = needs_fp64 and "float64" in case
            CHECKS.append(Check(f"{title} ({case})", function, case.split(", "), needs))
        if not cases:
            CHECKS.append(Check(title, function, [], False))

    return add


def hard_keys(dtype: str, count: int = LENGTH) -> Array:
    """All bits vary, and there are ties."""
    rng = np.random.default_rng(count)
    pool = rng.integers(0, 256, (count // 3 + 4) * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    if pool.dtype.kind == "f":
        pool[np.isnan(pool)] = np.nan
        pool[:4] = 0.0, -0.0, np.inf, np.nan
    return rng.choice(pool, count)


def order_of(keys: Array, descending: bool = False) -> Array:
    if descending:
        keys = -keys if keys.dtype.kind == "f" else ~keys
    return np.argsort(keys, kind="stable")


def upload(queue: Any, host: Array) -> Any:
    array = usm_ndarray(host.shape, host.dtype, buffer_ctor_kwargs={"queue": queue})
    array.usm_data.copy_from_host(host.reshape(-1).view(np.uint8))
    return array
