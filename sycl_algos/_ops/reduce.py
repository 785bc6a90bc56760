from typing import Any, Literal

from .._arrays.place import Describe
from .bounds import bad_index
from .operation import Arguments, Array, Device, DType, Operation, Parts

__all__ = ["reduce", "segment_reduce"]

Op = Literal[
    "sum",
    "prod",
    "min",
    "max",
    "mean",
    "argmin",
    "argmax",
    "count",
    "var",
    "std",
    "logsumexp",
    "first",
    "last",
    "any",
    "all",
]
Ops = Op | tuple[Op, ...]


def reducing(name: str, indices: str = "indices") -> Operation[Any]:
    def finish(parts: Parts, arguments: Arguments, describe: Describe) -> Any:
        if parts[0] is None:
            raise bad_index(name, indices, parts, in_bags=False)
        return parts if isinstance(arguments["op"], tuple) else parts[0]

    return Operation(name, finish)


_REDUCE = reducing("reduce")
_SEGMENT_REDUCE = reducing("segment_reduce")


def reduce(
    a: Array,
    /,
    op: Ops = "sum",
    *,
    axis: int | None = -1,
    dtype: DType = None,
    skipna: bool = False,
    ddof: int = 0,
    view_as: str | None = None,
    out: Any = None,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Reduce each row of `a` to one value. The call waits only for a host result.

    Args:
        a: Any rank and strides; bool, integer, float or bfloat16. Complex values take "sum",
            "mean", "count", "first" and "last". Times take those last three, the extremes and their
            indices.
        op: "sum", "prod", "min", "max", "mean", "argmin", "argmax", "count", "var", "std",
            "logsumexp", "first", "last", "any" or "all"; or a tuple of them. NaN wins in the
            extremes and their indices.
        axis: The rows run along it. None makes the whole array one row.
        dtype: Of the result, which by default is NumPy's. Values are cast to it first.
        skipna: Leave out the NaNs. Positions still count them, and an extreme of only NaNs is NaN.
        ddof: "var" and "std" divide by the count minus this.
        view_as: "bfloat16" reads any 2-byte dtype as the bits of bfloat16, and gives such bits.
        out: Receives the result. For a tuple of operators it is a tuple.
        device, sycl_queue: Where host arrays are reduced. They must agree with device arrays.

    Returns:
        An array in the shape of `a` without `axis`, or a tuple with one for each operator.

    Example:
        >>> reduce([[4, 1, 9], [2, 8, 8]], "argmax").tolist()
        [2, 1]
    """
    return _REDUCE(locals())


def segment_reduce(
    values: Array,
    offsets: Array,
    /,
    op: Ops = "sum",
    *,
    indices: Array = None,
    weights: Array = None,
    dtype: DType = None,
    skipna: bool = False,
    ddof: int = 0,
    view_as: str | None = None,
    out: Any = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Reduce each ``values[offsets[i]:offsets[i + 1]]`` to one value, or one row of them.

    An empty segment gives 0 for "sum" and "count", 1 for "prod", the dtype's worst value for "min"
    and "max", -1 for "argmin" and "argmax", ``-inf`` for "logsumexp", False for "any" and True for
    "all". Otherwise it gives NaN, NaT, or 0 in a dtype that has neither. The call waits only for a
    host result, or to check `indices` or device `offsets`.

    Args:
        values: ``(n,)``, or with any further axes; or None for "count".
        offsets: 1-D integers that do not decrease, from 0 to the number of elements.
        indices: The segments are those of ``values[indices]``, which is never built. -1 is
            skipped, and any other index out of range is a BoundsError.
        weights: For "sum": a factor for each element of the segments. They may also have the
            first of the values' further axes.
        check: False does not wait. It skips bad `indices`, and reads device `offsets` as the
            running maximum of their values clipped to the array.
        op, dtype, skipna, ddof, view_as, out, device, sycl_queue: As for `reduce`.

    Returns:
        An array with a row for each segment, or a tuple with one for each operator. "argmin" and
        "argmax" count from the start of the segment.

    Example:
        >>> segment_reduce([4, 1, 9], [0, 2, 2, 3]).tolist()
        [5, 0, 9]
        >>> segment_reduce([4, 1, 9], [0, 3], indices=[2, -1, 2]).tolist()
        [18]
    """
    return _SEGMENT_REDUCE(locals())
