from typing import Any, Literal

from .operation import Array, Device, DType, Operation

__all__ = ["searchsorted"]

_SEARCHSORTED: Operation[Any] = Operation("searchsorted")


def searchsorted(
    a: Array,
    v: Array,
    /,
    *,
    side: Literal["left", "right"] = "left",
    descending: bool = False,
    index_dtype: DType = "int64",
    out: Array = None,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Find where each of `v` would go in the sorted `a`. The call waits only for a host result.

    Args:
        a: 1-D, or with the leading axes of `v`; bool, integer, float, bfloat16 or time. NaN comes
            last. If it is not sorted, each result is some index from 0 to its length.
        v: Numbers of any dtype, which compare by their exact values; or times of `a`'s unit.
        side: "left" goes before the elements that are equal, and "right" after them.
        descending: Whether `a` is sorted that way.
        index_dtype: int32 or int64.
        out: Receives the result.
        device, sycl_queue: Where host arrays are searched. They must agree with device arrays.

    Returns:
        The indices, in the shape of `v`.

    Example:
        >>> searchsorted([1, 3, 3, 8], [3, 3.5, 0]).tolist()
        [1, 3, 0]
    """
    return _SEARCHSORTED(locals())
