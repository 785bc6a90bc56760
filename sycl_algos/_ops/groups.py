from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _arrays
from .._arrays.place import Describe
from .operation import (
    Arguments,
    Columns,
    Device,
    DType,
    NanPolicy,
    Operation,
    Parts,
    never,
)

__all__ = ["Groups", "group", "lexsort"]


class Groups(NamedTuple):
    keys: Any
    offsets: Any
    order: Any


def _is_column(given: Any) -> bool:
    """Or else a number, by the native call's rule: the rank that its front end finds."""
    if isinstance(given, list | tuple):
        return True
    shape = given.shape if hasattr(given, "shape") else _arrays.describe("keys", given, False)[2]
    return len(shape) > 0


def key_parts(keys: Any) -> int:
    """How many of a result's parts are a tuple of key columns; 0 if the keys are one column."""
    return len(keys) if isinstance(keys, tuple) and keys and _is_column(keys[0]) else 0


def _groups(parts: Parts, arguments: Arguments, describe: Describe) -> Groups:
    return Groups(parts[:-2] if key_parts(arguments["keys"]) else parts[0], *parts[-2:])


_GROUP = Operation("group", _groups, never)
_LEXSORT: Operation[Any] = Operation("lexsort")


def group(keys: Columns, /, *, device: Device = None, sycl_queue: Any = None) -> Groups:
    """Find the rows that share each distinct key. The call waits for the number of groups.

    Args:
        keys: A 1-D array, or a tuple of equally long ones with the first the most significant. Each
            is bool, integer, float, bfloat16 or time. All NaNs are one key, which comes last.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        ``(keys, offsets, order)``. The distinct keys ascend, and are a tuple if `keys` is. `order`
        is the stable argsort of the keys, and group i is ``order[offsets[i]:offsets[i + 1]]``.

    Example:
        >>> [part.tolist() for part in group([7, 7, 2, 7])]
        [[2, 7], [0, 1, 4], [2, 0, 1, 3]]
    """
    return _GROUP(locals())


def lexsort(
    keys: Columns,
    /,
    *,
    descending: bool | Sequence[bool] = False,
    nan_policy: NanPolicy = "last",
    index_dtype: DType = "int64",
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Find the stable order of rows by several keys. As in NumPy, the last is the most significant.

    The call waits only for a host result, or for ``nan_policy="raise"``.

    Args:
        keys: A tuple or list of equally long 1-D arrays of any dtypes, or the rows of a 2-D array.
        descending: One flag, or one for each key.
        nan_policy: "last" in both directions, "largest" to rank above infinity, or "raise".
        index_dtype: int32 or int64.
        device, sycl_queue: Where host arrays are sorted. They must agree with device arrays.

    Returns:
        The indices of the rows, in order.

    Example:
        >>> lexsort(([5, 9, 5, 3], [2, 1, 2, 1]), descending=(True, False)).tolist()
        [1, 3, 0, 2]
    """
    return _LEXSORT(locals())
