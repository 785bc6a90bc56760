from typing import Any

from .groups import like_columns
from .operation import Array, Columns, Device, Operation, with_size

__all__ = ["repeat"]

_REPEAT: Operation[Any] = Operation(
    "repeat", lambda parts, arguments, _: like_columns(arguments["columns"], parts), with_size
)


def repeat(
    columns: Columns,
    offsets: Array,
    /,
    *,
    size: int | None = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Repeat row i of `columns` over the positions ``offsets[i]:offsets[i + 1]``.

    The call waits for the last offset; or with `size`, only to check device `offsets`.

    Args:
        columns: An array, or a tuple of them with equal first axes. They have any dtype but object.
            None stands for the rows' numbers, as int64.
        offsets: 1-D integers that are not negative and do not decrease, one more than the rows.
        size: The result's length, which may cut it short. By default it is the last offset.
        check: False reads device `offsets` as the running maximum of their values and 0.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        The rows, in the form of `columns`. A position in no segment is 0, or as a row number -1.

    Example:
        >>> repeat([5, 6, 7], [0, 2, 2, 3]).tolist()
        [5, 5, 7]
        >>> repeat(None, [1, 3], size=4).tolist()
        [-1, 0, 0, -1]
    """
    return _REPEAT(locals())
