from typing import Any, Literal, NamedTuple

from .._arrays.place import Describe
from .bounds import bad_index
from .groups import key_parts
from .operation import Arguments, Array, Columns, Device, DType, Operation, Parts, giving
from .sort import KeysAndValues

Op = Literal[
    "sum", "prod", "min", "max", "mean", "argmin", "argmax", "count", "var", "std", "logsumexp"
]
Ops = Op | tuple[Op, ...]
GroupOp = Literal[Op, "median"]


class RunLengths(NamedTuple):
    keys: Any
    counts: Any


class UniqueAll(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


def _reducing(name: str, indices: str = "indices") -> Operation[Any]:
    def finish(parts: Parts, arguments: Arguments, describe: Describe) -> Any:
        if parts[0] is None:
            raise bad_index(name, indices, parts, in_bags=False)
        return parts if isinstance(arguments["op"], tuple) else parts[0]

    return Operation(name, finish)


def _keyed(parts: Parts, arguments: Arguments, describe: Describe) -> KeysAndValues:
    count = key_parts(arguments["keys"])
    values = parts[count or 1 :] if isinstance(arguments["op"], tuple) else parts[-1]
    return KeysAndValues(parts[:count] if count else parts[0], values)


_REDUCE = _reducing("reduce")
_SEGMENT_REDUCE = _reducing("segment_reduce")
_SCATTER_REDUCE = _reducing("scatter_reduce", "index")
_REDUCE_BY_SEGMENT = Operation("reduce_by_segment", _keyed)
_GROUPBY_REDUCE = Operation("groupby_reduce", _keyed)
_RUN_LENGTH_ENCODE = giving(RunLengths, "run_length_encode")
_UNIQUE_ALL = giving(UniqueAll, "unique_all")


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
        a: Any rank and strides; bool, integer, float or bfloat16. Complex values take "sum", "mean"
            and "count"; times take "min", "max", "argmin", "argmax" and "count".
        op: "sum", "prod", "min", "max", "mean", "argmin", "argmax", "count", "var", "std" or
            "logsumexp"; or a tuple of them. NaN wins in the extremes and their indices.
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
    and "max", -1 for "argmin" and "argmax", ``-inf`` for "logsumexp", and otherwise NaN. The call
    waits only for a host result, or to check `indices` or device `offsets`.

    Args:
        values: ``(n,)`` or ``(n, d)``; or None for "count".
        offsets: 1-D integers that do not decrease, from 0 to the number of elements.
        indices: The segments are those of ``values[indices]``, which is never built. -1 is
            skipped, and any other index out of range is a BoundsError.
        weights: For "sum": a factor for each element of the segments.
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
        values: ``(n,)`` or ``(n, d)``; or None for "count".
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


def reduce_by_segment(
    keys: Array,
    values: Array,
    /,
    op: Ops = "sum",
    *,
    dtype: DType = None,
    skipna: bool = False,
    ddof: int = 0,
    view_as: str | None = None,
    device: Device = None,
    sycl_queue: Any = None,
) -> KeysAndValues:
    """Reduce `values` over each run of adjacent equal `keys`.

    A key that comes back starts a new run. All NaNs are equal, and so are `-0.0` and `0.0`. The
    call waits for the number of runs.

    Args:
        keys: 1-D; bool, integer, float, bfloat16 or time.
        values: ``(n,)`` or ``(n, d)``; or None for "count".
        op, dtype, skipna, ddof, view_as, device, sycl_queue: As for `reduce`, of `values`.

    Returns:
        ``(keys, values)``: each run's first key, and its result or a tuple with one for each
        operator. "argmin" and "argmax" count from the start of the run.

    Example:
        >>> reduce_by_segment([7, 7, 2, 7], [1, 2, 3, 4]).values.tolist()
        [3, 3, 4]
    """
    return _REDUCE_BY_SEGMENT(locals())


def groupby_reduce(
    keys: Columns,
    values: Array,
    /,
    op: GroupOp | tuple[GroupOp, ...] = "sum",
    *,
    dtype: DType = None,
    skipna: bool = False,
    ddof: int = 0,
    view_as: str | None = None,
    device: Device = None,
    sycl_queue: Any = None,
) -> KeysAndValues:
    """Reduce `values` over each distinct key. The call waits for the number of groups.

    Args:
        keys: One column, or a tuple of them, as for `group`.
        op: One of `reduce`'s, or "median" for 1-D values; or a tuple, which sorts the keys once.
        values, dtype, skipna, ddof, view_as, device, sycl_queue: As for `reduce_by_segment`.

    Returns:
        ``(keys, values)``, with the keys ascending. "argmin" and "argmax" count from the start of
        the array.

    Example:
        >>> groupby_reduce([7, 7, 2, 7], [1, 2, 3, 4]).values.tolist()
        [3, 7]
    """
    return _GROUPBY_REDUCE(locals())


def run_length_encode(
    keys: Array, /, *, device: Device = None, sycl_queue: Any = None
) -> RunLengths:
    """Find the runs of adjacent equal `keys`. The call waits for the number of runs.

    Args:
        keys: 1-D; bool, integer, float, bfloat16 or time.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        ``(keys, counts)``: each run's first key, and its length as int64.

    Example:
        >>> run_length_encode([7, 7, 2, 7]).counts.tolist()
        [2, 1, 1]
    """
    return _RUN_LENGTH_ENCODE(locals())


def unique_all(a: Array, /, *, device: Device = None, sycl_queue: Any = None) -> UniqueAll:
    """Find the distinct elements of `a`. All NaNs are one value.

    The call waits for the number of values.

    Args:
        a: Any rank and strides; bool, integer, float, bfloat16 or time.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        ``(values, indices, inverse_indices, counts)``, as in the array API. The values ascend, and
        `indices` are their first occurrences in the flattened array.

    Example:
        >>> unique_all([7, 7, 2, 7]).inverse_indices.tolist()
        [1, 1, 0, 1]
    """
    return _UNIQUE_ALL(locals())
