from typing import Any, Literal

import numpy as np

import sycl_algos as sa

from .._native import Kind
from ._libraries import REAL, along, cast, delivered, held, library, one, require_array


def _running(op: Literal["sum", "prod"], a: Any, axis: Any, dtype: Any, out: Any) -> Any:
    a, axis = along(one("a", a, (*REAL, Kind.COMPLEX)), axis)
    if dtype is None and out is not None:
        dtype = require_array(out).dtype
    if dtype is not None:
        dtype = held(a, dtype)
        if dtype.kind not in "biufc" or dtype in (np.longdouble, np.clongdouble):
            raise NotImplementedError(f"dtype={dtype} is not served")
        # The library casts to and from complex numbers, with its own warnings.
        a = cast(a, dtype) if {"b", "c"} & {dtype.kind} or a.dtype.kind == "c" else a
    if a.dtype.kind == "c" and op == "prod":
        raise NotImplementedError("a running product of complex numbers is not served")
    if dtype is not None and dtype.kind == "b":
        return delivered(sa.scan(a, "max" if op == "sum" else "min", axis=axis), out, "unsafe")
    if out is not None and require_array(out).dtype == dtype and library(out) is library(a):
        sa.scan(a, op, axis=axis, dtype=dtype, out=out)
        return out
    return delivered(sa.scan(a, op, axis=axis, dtype=dtype), out, "unsafe")


def cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    """As `numpy.cumsum`. Floats are added in another order, which errs less."""
    return _running("sum", a, axis, dtype, out)


def cumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    """As `numpy.cumprod`. Floats are multiplied in another order."""
    return _running("prod", a, axis, dtype, out)
