from typing import Any, Literal, NamedTuple

from .operation import Columns, Device, DType, Operation, never, parts_as

__all__ = ["Join", "join"]


class Join(NamedTuple):
    left: Any
    right: Any


_JOIN = Operation("join", parts_as(Join), never)


def join(
    left: Columns,
    right: Columns,
    /,
    how: Literal["inner", "left", "semi", "anti"] = "inner",
    *,
    index_dtype: DType = "int64",
    device: Device = None,
    sycl_queue: Any = None,
) -> Join:
    """Match the rows of two tables by their keys. The call waits for the number of matches.

    Args:
        left: A 1-D array, or a tuple of equally long ones; bool, integer, float, bfloat16 or time.
        right: As many columns, of fewer than 2^31 - 1 rows. Integers pair with integers, floats
            with floats, and times with those of their unit. Exact values match, and NaN with NaN.
        how: "inner" lists each match. "left" also lists each unmatched left row, with -1. "semi"
            and "anti" list the left rows that have, or lack, a match.
        index_dtype: int32 or int64.
        device, sycl_queue: Where host arrays are joined. They must agree with device arrays.

    Returns:
        ``(left, right)``: row numbers, ordered by the left one and then by the right one. For
        "semi" and "anti", `right` is None.

    Example:
        >>> [part.tolist() for part in join([7, 2, 5], [5, 7, 7], "left")]
        [[0, 0, 1, 2], [1, 2, -1, 0]]
    """
    return _JOIN(locals())
