from typing import Any

from .operation import Array, Device, DType
from .reduce import Ops, reducing

__all__ = ["scatter_reduce"]

_SCATTER_REDUCE = reducing("scatter_reduce", "index")


def scatter_reduce(
    index: Array,
    values: Array,
    /,
    op: Ops = "sum",
    *,
    size: int | None = None,
    into: Array = None,
    dtype: DType = None,
    skipna: bool = False,
    ddof: int = 0,
    view_as: str | None = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Reduce ``values[i]`` into slot ``index[i]``, with the same bits on every run.

    The call waits only for a host result, or to check `index`.

    Args:
        index: 1-D integers. -1 is skipped. Any other that names no slot is a BoundsError, and
            nothing is changed.
        values: ``(n,)``, or with any further axes; or None for "count".
        size: The number of slots of a new result. Untouched ones hold an empty segment's value.
        into: Instead of `size`, an array to combine with in place; for "sum", "prod", "min" and
            "max".
        check: False does not wait, and skips bad indices.
        op, dtype, skipna, ddof, view_as, device, sycl_queue: As for `reduce`.

    Returns:
        `into`; or an array with a row for each slot, or a tuple with one for each operator.
        "argmin" and "argmax" count from the start of `values`.

    Example:
        >>> scatter_reduce([2, 0, 2], [1, 10, 100], size=4).tolist()
        [10, 0, 101, 0]
    """
    return _SCATTER_REDUCE(locals())
