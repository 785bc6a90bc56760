from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _arrays
from .._arrays.place import Describe
from .bounds import bad_index
from .operation import (
    Arguments,
    Columns,
    Device,
    DType,
    NanPolicy,
    Operation,
    Parts,
    with_size,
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


def like_columns(given: Any, parts: Parts) -> Any:
    """The first parts, as one array or as a tuple like `given`."""
    return parts[:count] if (count := key_parts(given)) else parts[0]


def _groups(parts: Parts, arguments: Arguments, describe: Describe) -> Groups:
    if parts[0] is None:
        raise bad_index("group", "keys", parts, in_bags=False)
    return Groups(like_columns(arguments["keys"], parts), *parts[-2:])


_GROUP = Operation("group", _groups, with_size)
_LEXSORT: Operation[Any] = Operation("lexsort")


def group(
    keys: Columns,
    /,
    *,
    size: int | None = None,
    align: int = 1,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Groups:
    """Find the rows that share each distinct key.

    The call waits for the number of groups; or with `size`, only to check the keys.

    Args:
        keys: A 1-D array, or a tuple of equally long ones with the first the most significant. Each
            is bool, integer, float, bfloat16 or time. All NaNs are one key, which comes last.
        size: The keys are one column of slots below it, and every slot is a group. -1 is in none,
            and any other key out of range is a BoundsError.
        align: With `size`, pad each group at its end to a multiple of this. `order` then has
            ``n + size * (align - 1)`` entries, and is -1 in the padding and past the last offset.
        check: False does not wait, and skips bad slots.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        ``(keys, offsets, order)``. The distinct keys ascend, and are a tuple if `keys` is. `order`
        is the stable argsort of the keys, and group i is ``order[offsets[i]:offsets[i + 1]]``.

    Example:
        >>> [part.tolist() for part in group([7, 7, 2, 7])]
        [[2, 7], [0, 1, 4], [2, 0, 1, 3]]
        >>> group([1, -1, 1, 1], size=2, align=2).order.tolist()
        [0, 2, 3, -1, -1, -1]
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
