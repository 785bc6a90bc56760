from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from .._arrays.place import Describe
from .groups import key_parts, like_columns
from .operation import Arguments, Array, Columns, Device, DType, Operation, Parts, never, parts_as
from .reduce import Op, Ops
from .sort import KeysAndValues

__all__ = [
    "RunLengths",
    "UniqueAll",
    "aggregate",
    "groupby_reduce",
    "reduce_by_segment",
    "run_length_encode",
    "unique_all",
]

GroupOp = Literal[Op, "median", "nunique"]
AggregateOp = Literal[GroupOp, "cov", "corr"]


class RunLengths(NamedTuple):
    keys: Any
    counts: Any


class UniqueAll(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


def _keyed(parts: Parts, arguments: Arguments, describe: Describe) -> KeysAndValues:
    keys, is_one = arguments["keys"], isinstance(arguments.get("op"), str)
    values = parts[-1] if is_one else parts[key_parts(keys) or 1 :]
    return KeysAndValues(like_columns(keys, parts), values)


_REDUCE_BY_SEGMENT = Operation("reduce_by_segment", _keyed, never)
_GROUPBY_REDUCE = Operation("groupby_reduce", _keyed, never)
_AGGREGATE = Operation("aggregate", _keyed, never)
_RUN_LENGTH_ENCODE = Operation("run_length_encode", parts_as(RunLengths), never)
_UNIQUE_ALL = Operation("unique_all", parts_as(UniqueAll), never)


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
        values: ``(n,)``, or with any further axes; or None for "count".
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
        op: One of `reduce`'s, or for 1-D values "median" or "nunique"; or a tuple of them.
        values, dtype, skipna, ddof, view_as, device, sycl_queue: As for `reduce_by_segment`.

    Returns:
        ``(keys, values)``, with the keys ascending. "argmin" and "argmax" count from the start of
        the array.

    Example:
        >>> groupby_reduce([7, 7, 2, 7], [1, 2, 3, 4]).values.tolist()
        [3, 7]
    """
    return _GROUPBY_REDUCE(locals())


def aggregate(
    keys: Columns,
    aggregates: Sequence[tuple[Columns, AggregateOp]],
    /,
    *,
    where: Array = None,
    skipna: bool = False,
    ddof: int = 0,
    device: Device = None,
    sycl_queue: Any = None,
) -> KeysAndValues:
    """Reduce several columns over each distinct key. The call waits for the number of groups.

    Args:
        keys: One column, or a tuple of them, as for `group`.
        aggregates: Each is ``(column, op)`` as for `groupby_reduce`, ``(None, "count")``, or a pair
            of 1-D columns as ``((x, y), "cov")`` or ``((x, y), "corr")``.
        where: A 1-D mask. Rows where it is zero take no part, though positions count them.
        skipna: Leave out each column's NaNs. A pair loses the rows in which either has one.
        ddof: "var", "std" and "cov" divide by the count minus this.
        device, sycl_queue: Where host arrays are reduced. They must agree with device arrays.

    Returns:
        ``(keys, values)``: the keys ascending, and a tuple with a result for each aggregate.

    Example:
        >>> _, (rows, most) = aggregate([7, 7, 2], [(None, "count"), ([1, 5, 3], "max")])
        >>> rows.tolist(), most.tolist()
        ([1, 2], [3, 5])
    """
    return _AGGREGATE(locals())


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
