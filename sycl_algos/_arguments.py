"""Checks of the arguments that are not arrays."""

import operator
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.exceptions import AxisError


def integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def flag(name: str, value: Any) -> bool:
    if value is True or value is False or isinstance(value, np.bool_ | int):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def axis_of(function: str, axis: Any, rank: int) -> int:
    axis = integer("axis", axis)
    if not -rank <= axis < rank:
        raise AxisError(axis, rank, function)
    return int(axis % rank)


def pair(out: Any) -> tuple[Any, Any]:
    if out is None:
        return None, None
    if not isinstance(out, tuple) or len(out) != 2:
        raise TypeError(f"out must be a tuple of two arrays or Nones, not {type(out).__name__}")
    return out
