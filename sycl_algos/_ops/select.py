from typing import Any, NamedTuple

from .._arrays.place import Describe
from .groups import like_columns
from .operation import Arguments, Array, Columns, Device, DType, Operation, Parts, with_size

__all__ = ["Selection", "select"]


class Selection(NamedTuple):
    values: Any
    count: Any


def _selected(parts: Parts, arguments: Arguments, describe: Describe) -> Any:
    values = like_columns(arguments["columns"], parts)
    return Selection(values, parts[-1]) if with_size(arguments) else values


_SELECT = Operation("select", _selected, with_size)


def select(
    mask: Array,
    columns: Columns = None,
    /,
    *,
    size: int | None = None,
    index_dtype: DType = "int64",
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Keep, in order, the rows where `mask` is not zero. Without `size`, the call waits.

    Args:
        mask: 1-D; bool, integer, float or bfloat16. NaN is not zero.
        columns: An array, or a tuple of them, with a row for each of the mask's. They have any
            dtype but object. Without them, the rows' numbers are kept.
        size: Keep the first so many, padded with 0, or row numbers with -1.
        index_dtype: Of row numbers: int32 or int64.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        The rows, in the form of `columns`. With `size`, ``(values, count)``: those, and how many
        the mask holds in all, as a 0-d int64 array.

    Example:
        >>> select([0, 1, 1, 0], [5, 6, 7, 8]).tolist()
        [6, 7]
        >>> [part.tolist() for part in select([0, 1, 1, 0], size=3)]
        [[1, 2, -1], 2]
    """
    return _SELECT(locals())
