from typing import Any, Literal

from .operation import Array, Device, DType, Operation

__all__ = ["scan"]

_SCAN: Operation[Any] = Operation("scan")


def scan(
    values: Array,
    /,
    op: Literal["sum", "prod", "min", "max"] = "sum",
    *,
    axis: int | None = -1,
    offsets: Array = None,
    keys: Array = None,
    exclusive: bool = False,
    dtype: DType = None,
    view_as: str | None = None,
    out: Any = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """The running sum, product, minimum or maximum within each row, with the same bits every run.

    The call waits only for a host result, or to check device `offsets`.

    Args:
        values: Any rank and strides. With `offsets` or `keys`, ``(n,)`` or ``(n, d)``.
        op: "sum", "prod", "min" or "max".
        axis: The rows run along it. None flattens `values`.
        offsets: The rows are ``values[offsets[i]:offsets[i + 1]]`` instead. Elements in none of
            them are copied.
        keys: The rows are the runs of adjacent equal keys instead.
        exclusive: Leave each element out of its own result, so a row starts with the empty value.
        check: False reads device `offsets` as the running maximum of their values clipped to the
            array, without waiting.
        dtype, view_as, out, device, sycl_queue: As for `reduce`.

    Returns:
        An array in the shape of `values`, with the dtype that `reduce` gives.

    Example:
        >>> scan([1, 2, 3, 4], keys=[7, 7, 2, 7]).tolist()
        [1, 3, 3, 4]
    """
    return _SCAN(locals())
