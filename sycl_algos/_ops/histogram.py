from typing import Any

from .operation import Array, Device, Operation

__all__ = ["histogram"]

_HISTOGRAM: Operation[Any] = Operation("histogram")


def histogram(
    a: Array,
    bins: int | Array,
    /,
    *,
    range: tuple[float, float] | None = None,
    weights: Array = None,
    axis: int | None = None,
    offsets: Array = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Count the elements of `a` in each bin, as `np.histogram` does. NaN is in none.

    The call waits only for a host result, or to check device `bins` or `offsets`.

    Args:
        a: Any rank and strides; bool, integer, float or bfloat16. With edges, also time.
        bins: Ascending edges; the last bin includes its right one. Or a count of up to 2^30, which
            stands for the edges of `np.histogram_bin_edges`.
        range: The first and the last edge of a count. By default those of all finite elements.
        weights: In the shape of `a`. Each bin then sums them.
        axis: Make a histogram of each row along it. None makes one of the whole array.
        offsets: Make a histogram of each segment of a 1-D `a`.
        check: False does not wait. Bad `bins` then give some counts, and `offsets` are repaired.
        device, sycl_queue: Where host arrays are counted. They must agree with device arrays.

    Returns:
        The counts as int64, or the sums in the dtype of `weights`. The bins are the last axis.

    Example:
        >>> histogram([1, 2, 2, 9], [0, 2, 9]).tolist()
        [1, 3]
    """
    return _HISTOGRAM(locals())
