"""Sends each call of a patched function to our code or to dpnp's, and says which if asked."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

import dpnp

import sycl_algos as sa
import sycl_algos.numpy as numpy_names

from . import adapters

Function = Callable[..., Any]

# dpnp then serves the call, or raises its own error. Nothing has been written by then.
_REFUSALS = (
    NotImplementedError,
    TypeError,
    ValueError,
    IndexError,
    OverflowError,
    MemoryError,
    sa.DeviceError,
    sa.ExecutionPlacementError,
)


def log(name: str, verdict: str) -> None:
    if os.environ.get("SYCL_ALGOS_LOG") == "patch":
        sys.stderr.write(f"sycl_algos: patch {name} {verdict}\n")


def _routed(name: str, ours: Function, theirs: Function) -> Function:
    @functools.wraps(theirs)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = ours(*args, **kwargs)
        except _REFUSALS as refusal:
            log(name, f"ran dpnp's: {refusal}")
            if isinstance(refusal, MemoryError):
                sa.empty_cache()
        else:
            log(name, "ran ours")
            return result
        return theirs(*args, **kwargs)

    return call


def _added(ours: Function) -> Function:
    """As dpnp's own functions, it takes no host array in the first place."""
    first = next(iter(inspect.signature(ours).parameters))

    @functools.wraps(ours)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = args[:2] if ours is numpy_names.isin else args[:1]
        given = given or (kwargs.get(first),)
        if ours is numpy_names.lexsort and isinstance(given[0], tuple | list):
            given = tuple(given[0])
        if not any(map(dpnp.is_supported_array_type, given)):
            dpnp.check_supported_arrays_type(*given)
        log(ours.__name__, "ran ours")
        return ours(*args, **kwargs)

    return call


def _indexing(theirs: Function) -> Function:
    masked, array_type = _routed("x[mask]", adapters.masked, theirs), dpnp.ndarray

    @functools.wraps(theirs)
    def __getitem__(self: Any, key: Any, /) -> Any:
        if type(key) is array_type and key.dtype.kind == "b":
            return masked(self, key)
        return theirs(self, key)

    return __getitem__


def replacements() -> dict[tuple[Any, str], Function]:
    """dpnp's methods call the functions of its module, so they need no patch of their own."""
    found = {(dpnp.ndarray, "__getitem__"): _indexing(dpnp.ndarray.__getitem__)}
    for name in numpy_names.__all__:
        if theirs := getattr(dpnp, name, None):
            found[dpnp, name] = _routed(name, adapters.adapter(name), theirs)
        else:
            found[dpnp, name] = _added(getattr(numpy_names, name))
    if not hasattr(dpnp.ndarray, "argpartition"):
        found[dpnp.ndarray, "argpartition"] = found[dpnp, "argpartition"]
    return found
