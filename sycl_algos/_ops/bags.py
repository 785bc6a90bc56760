from typing import Any, Literal

from .._arrays.place import Describe
from .bounds import bad_index
from .operation import Arguments, Array, Device, Operation, Parts, never
from .sort import KeysAndValues

__all__ = ["embedding_bag", "embedding_bag_grad", "embedding_bag_update"]


def _checked(name: str, parts: Parts) -> Parts:
    if parts[0] is None:
        raise bad_index(name, "indices", parts, in_bags=True)
    return parts


_EMBEDDING_BAG = Operation("embedding_bag", lambda parts, *_: _checked("embedding_bag", parts)[0])
_EMBEDDING_BAG_GRAD = Operation(
    "embedding_bag_grad",
    lambda parts, *_: KeysAndValues(*_checked("embedding_bag_grad", parts)),
    never,
)


def _updated(parts: Parts, arguments: Arguments, describe: Describe) -> None:
    _checked("embedding_bag_update", parts)


_EMBEDDING_BAG_UPDATE = Operation("embedding_bag_update", _updated, writes=("table", "state"))
# Steps of the gradients, which have kernels of their own. torch/_steps.py has their arguments.
SPREAD_ROWS = Operation("spread_rows", lambda parts, arguments, describe: parts)
ROW_DOTS: Operation[Any] = Operation("row_dots")


def embedding_bag(
    table: Array,
    indices: Array,
    offsets: Array,
    /,
    op: Literal["sum", "mean", "max"] = "sum",
    *,
    weights: Array = None,
    rows_per_table: Array = None,
    batch_offsets: Array = None,
    allow_trailing: bool = False,
    view_as: str | None = None,
    out: Any = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Pool the rows of `table` that each bag names, without building the gathered rows.

    Each index is checked against its own table as it is read, and a bad one is never followed. The
    call waits only for a host result, or with `check`.

    Args:
        table: ``(rows, d)``; float16, bfloat16, float32 or float64.
        indices: 1-D integers. -1 is skipped, and does not count in a mean. Any other index outside
            its table is a BoundsError.
        offsets: Bag i owns ``indices[offsets[i]:offsets[i + 1]]``, so there is one more offset
            than there are bags.
        op: "sum", "mean" or "max". An empty bag gives 0.
        weights: For "sum": a factor for each index.
        rows_per_table: The row counts of several tables that are stacked in `table`. They share
            the bags equally and in order, and each index counts from its own table's first row.
        batch_offsets: Table t owns the bags ``batch_offsets[t]:batch_offsets[t + 1]`` instead.
        allow_trailing: Accept a last offset short of ``len(indices)``, and ignore the indices past
            it.
        view_as: "bfloat16" reads any 2-byte dtype as the bits of bfloat16, and gives such bits.
        out: Receives the result.
        check: False does not wait. It skips bad indices, and reads device `offsets` as the running
            maximum of their values clipped to the indices.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        An array of shape ``(bags, d)``, in the table's dtype.

    Example:
        >>> import numpy as np
        >>> table = np.array([[2.0], [4.0], [30.0]], "float32")
        >>> embedding_bag(table, [0, 1, 2, -1], [0, 2, 4], "mean").tolist()
        [[3.0], [30.0]]
    """
    return _EMBEDDING_BAG(locals())


def embedding_bag_grad(
    grad: Array,
    indices: Array,
    offsets: Array,
    /,
    op: Literal["sum", "mean"] = "sum",
    *,
    weights: Array = None,
    rows_per_table: Array = None,
    batch_offsets: Array = None,
    allow_trailing: bool = False,
    view_as: str | None = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> KeysAndValues:
    """The sparse gradient of `embedding_bag` for its table, with the same bits on every run.

    Without `rows_per_table` the table's size is not known, so only indices below -1 are bad. The
    call waits for the number of rows.

    Args:
        grad: ``(bags, d)``: the gradient of the pooled rows.
        op: "sum" or "mean".
        indices, offsets, weights, rows_per_table, batch_offsets, allow_trailing, view_as, check,
            device, sycl_queue: As for `embedding_bag`.

    Returns:
        ``(keys, values)``: each row of the stacked table that was read, once and ascending, as
        int64; and its gradient.

    Example:
        >>> import numpy as np
        >>> grad = np.array([[1.0], [10.0]], "float32")
        >>> rows, sums = embedding_bag_grad(grad, [7, 3, 7], [0, 2, 3])
        >>> rows.tolist(), sums.tolist()
        ([3, 7], [[1.0], [11.0]])
    """
    return _EMBEDDING_BAG_GRAD(locals())


def embedding_bag_update(
    table: Array,
    grad: Array,
    indices: Array,
    offsets: Array,
    /,
    op: Literal["sum", "mean"] = "sum",
    *,
    lr: Any,
    optimizer: Literal["sgd", "adagrad", "rowwise_adagrad"] = "sgd",
    state: Array = None,
    eps: float = 1e-10,
    weights: Array = None,
    rows_per_table: Array = None,
    batch_offsets: Array = None,
    allow_trailing: bool = False,
    view_as: str | None = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> None:
    """Apply an optimizer's step to each row of `table` that the bags read, in place.

    A row's gradient ``g`` is summed first, and is never built in memory. The bits are the same on
    every run, and a refused call changes nothing. It waits only for host arrays, or with `check`.

    Args:
        table: As for `embedding_bag`. It changes.
        grad: ``(bags, d)``, of any float dtype: the gradient of the pooled rows.
        op: "sum" or "mean".
        lr: The learning rate: a number that is not negative, or a 0-d array on the device.
        optimizer: "sgd" does ``row -= lr * g``. "adagrad" does ``state += g**2``, and then
            ``row -= lr * g / (sqrt(state) + eps)``. "rowwise_adagrad" adds ``mean(g**2)`` instead.
        state: float32, in the table's shape for "adagrad" and ``(rows,)`` for "rowwise_adagrad". It
            changes.
        eps: Keeps the divisor above 0.
        indices, offsets, weights, rows_per_table, batch_offsets, allow_trailing, view_as, check,
            device, sycl_queue: As for `embedding_bag`.

    Example:
        >>> import numpy as np
        >>> table, grad = np.zeros((3, 1), "float32"), np.float32([[1], [10]])
        >>> embedding_bag_update(table, grad, [2, 0, 2], [0, 2, 3], lr=0.5)
        >>> table.tolist()
        [[-0.5], [0.0], [-5.5]]
    """
    _EMBEDDING_BAG_UPDATE(locals())
