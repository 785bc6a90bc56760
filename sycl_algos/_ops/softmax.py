from typing import Any

from .._arrays.place import Describe
from .bounds import bad_index
from .operation import Arguments, Array, Device, Operation, Parts, with_size

__all__ = ["softmax"]


def _normalised(parts: Parts, arguments: Arguments, describe: Describe) -> Any:
    if parts[0] is None:
        raise bad_index("softmax", "index", parts, in_bags=False)
    return parts[0]


_SOFTMAX = Operation(
    "softmax", _normalised, lambda given: given["index"] is None or with_size(given)
)


def softmax(
    values: Array,
    /,
    *,
    offsets: Array = None,
    index: Array = None,
    size: int | None = None,
    log: bool = False,
    view_as: str | None = None,
    out: Any = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Normalise each column along the first axis, within groups of rows.

    A row in no group, or in one of only ``-inf``, gives 0. A group with NaN or ``+inf`` gives NaN.
    The call waits only for a host result, to check `index` or device `offsets`, or to find `size`.

    Args:
        values: ``(n,)``, or with any further axes; float16, bfloat16, float32 or float64.
        offsets: The groups are the segments ``offsets[i]:offsets[i + 1]``. Without these or
            `index`, all rows are one group.
        index: The groups are the rows that share one of these integers. -1 is in none, and any
            other that is not below `size` is a BoundsError.
        size: The number of groups for `index`. By default it is just above the greatest.
        log: Give the logarithms, with ``-inf`` for 0.
        view_as: "bfloat16" reads any 2-byte dtype as the bits of bfloat16, and gives such bits.
        out: Receives the result.
        check: False skips bad indices, and reads device `offsets` as the running maximum of their
            values clipped to the array.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        An array with the shape and dtype of `values`.

    Example:
        >>> import numpy as np
        >>> softmax(np.float32([3, 7, 3, 1]), index=[0, 1, 0, -1], size=2).tolist()
        [0.5, 1.0, 0.5, 0.0]
    """
    return _SOFTMAX(locals())
