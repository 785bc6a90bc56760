from typing import Any

from .._arrays.place import Describe
from .bounds import bad_index
from .groups import like_columns
from .operation import Arguments, Array, Columns, Device, Operation, Parts

__all__ = ["take"]


def _taken(parts: Parts, arguments: Arguments, describe: Describe) -> Any:
    if parts[0] is None:
        raise bad_index("take", "indices", parts, in_bags=False)
    return like_columns(arguments["columns"], parts)


_TAKE = Operation("take", _taken)


def take(
    columns: Columns,
    indices: Array,
    /,
    *,
    fill: Any = 0,
    out: Any = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Gather ``column[indices]`` along each column's first axis.

    The call waits only for a host result, or to check `indices`.

    Args:
        columns: An array, or a tuple of them with equal first axes. They have any dtype but object.
        indices: Integers of any shape. -1 gives `fill`. Any other index out of range is a
            BoundsError, which counts its position in the flattened array.
        fill: A real number or a time that the columns hold, or a tuple with one for each.
        out: Receives the result. For a tuple of columns it is a tuple.
        check: False does not wait, and gives `fill` for bad indices.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        The rows, in the form of `columns`, with the shape of `indices` in place of the first axis.

    Example:
        >>> take([5, 6, 7], [2, -1, 0], fill=9).tolist()
        [7, 9, 5]
    """
    return _TAKE(locals())
