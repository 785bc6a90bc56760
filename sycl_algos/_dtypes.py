"""The dtypes that the kernels know, and their codes: the kind, shifted by 8, plus the size."""

from typing import Any

import numpy as np

DType = np.dtype[Any]

INT32 = np.dtype(np.int32)
INT64 = np.dtype(np.int64)
BFLOAT16 = 4 << 8 | 2

CODES: dict[DType, int] = {
    np.dtype(f"{kind}{size}"): number << 8 | size
    for number, (kind, sizes) in enumerate(
        [("b", [1]), ("i", [1, 2, 4, 8]), ("u", [1, 2, 4, 8]), ("f", [2, 4, 8])]
    )
    for size in sizes
}
_INDEX_DTYPES: dict[Any, DType] = {"int64": INT64, "int32": INT32}


def is_float(code: int) -> bool:
    return code >> 8 >= 3


def real_code(name: str, dtype: DType) -> int:
    code = CODES.get(dtype)
    if code is None:
        raise TypeError(
            f"{name} has dtype {dtype}; it must be bool, an integer, float16, float32 or float64"
        )
    return code


def key_code(name: str, dtype: DType, view_as: str | None) -> int:
    """For sorting and Top-K, which also take bfloat16."""
    if view_as is None:
        return CODES.get(dtype) or (
            BFLOAT16 if dtype.name == "bfloat16" else real_code(name, dtype)
        )
    if not isinstance(view_as, str) or view_as != "bfloat16":
        raise ValueError(f"view_as must be None or 'bfloat16', not {view_as!r}")
    if dtype.itemsize != 2:
        raise TypeError(f"view_as='bfloat16' needs a 2-byte dtype, but {name} has dtype {dtype}")
    return BFLOAT16


def parse_dtype(name: str, given: Any) -> DType:
    try:
        dtype: DType = np.dtype(given)
    except TypeError:
        raise TypeError(f"{name}={given!r} is not a dtype") from None
    return dtype


def index_dtype_of(given: Any, name: str = "index_dtype") -> DType:
    if isinstance(given, str) and given in _INDEX_DTYPES:
        return _INDEX_DTYPES[given]
    if given is None or parse_dtype(name, given) not in (INT32, INT64):
        raise TypeError(f"{name} must be int32 or int64, not {given!r}")
    return INT64 if parse_dtype(name, given) == INT64 else INT32


def largest_index(dtype: DType) -> int:
    return (1 << 8 * dtype.itemsize - 1) - 1
