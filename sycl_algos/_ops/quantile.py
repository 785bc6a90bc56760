from typing import Any, Literal

from .operation import Array, Device, Operation

__all__ = ["quantile"]

_QUANTILE: Operation[Any] = Operation("quantile")


def quantile(
    a: Array,
    q: Array,
    /,
    *,
    axis: int | None = -1,
    offsets: Array = None,
    method: Literal["linear", "lower", "higher", "midpoint", "nearest"] = "linear",
    skipna: bool = False,
    view_as: str | None = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """The quantiles of each row, found by selection. An empty row, or one with NaN, gives NaN.

    The call waits only for a host result, to check device `offsets`, or to read a device `q`.

    Args:
        a: Any rank and strides; bool, integer, float or bfloat16.
        q: A number in ``[0, 1]``, or a sequence of them. A float32 one is placed in float32.
        axis: The rows run along it. None makes the whole array one row.
        offsets: For a 1-D `a`, row i is ``a[offsets[i]:offsets[i + 1]]``.
        method: As in NumPy. Where the position is whole or its two neighbours are equal, the result
            is that element, even if it is infinite.
        skipna: Leave out the NaNs.
        view_as: "bfloat16" reads any 2-byte dtype as the bits of bfloat16, and gives such bits.
        check: False reads device `offsets` as the running maximum of their values clipped to the
            array, without waiting.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        A value for each row, with the dtype of a mean. A sequence `q` becomes the first axis.

    Example:
        >>> quantile([[7, 1, 4, 2]], [0.5, 1]).tolist()
        [[3.0], [7.0]]
    """
    return _QUANTILE(locals())
