"""Native calls that only the gradients and the modules need. They too can be traced."""

from typing import Any

from torch import Tensor

from .._ops.operation import OPERATIONS, Operation
from ._functions import for_tensors

Operation("list_reads", lambda parts, arguments, describe: parts)
Operation("histogram_slots")
Operation("pool_tables", OPERATIONS["embedding_bag"].finish)
Operation("update_tables", writes=("table", "state"))


@for_tensors
def list_reads(
    indices: Any,
    offsets: Any,
    size: int,
    rows_per_table: Any = None,
    batch_offsets: Any = None,
    allow_trailing: bool = True,
    check: bool = False,
    device: Any = None,
    sycl_queue: Any = None,
) -> Any:
    """``(rows, bags)``: each index's row among the `size` stacked ones, or -1; and its bag."""


@for_tensors
def spread_rows(
    grad: Tensor,
    rows: Tensor,
    bags: Tensor,
    size: int,
    weights: Tensor | None = None,
    sparse: bool = False,
    device: Any = None,
    sycl_queue: Any = None,
) -> Any:
    """``(sums,)``, where row r of `size` sums ``weights[i] * grad[bags[i]]`` over ``rows[i] == r``.

    With `sparse`, ``(sums, rows)`` with an entry for each read, of which one for each row is not 0.
    """


@for_tensors
def row_dots(
    table: Tensor,
    grad: Tensor,
    rows: Tensor,
    bags: Tensor,
    kept: int,
    device: Any = None,
    sycl_queue: Any = None,
) -> Any:
    """``table[rows] * grad[bags]``, summed over all further axes but the first `kept`."""


@for_tensors
def histogram_slots(
    a: Any,
    bins: Any,
    range: Any,
    axis: Any,
    offsets: Any,
    weights: None = None,
    check: bool = False,
    device: Any = None,
    sycl_queue: Any = None,
) -> Any:
    """Each element's place in the flattened histogram, or -1."""


@for_tensors
def pool_tables(
    table: Tensor,
    indices: Any,
    offsets: Any,
    op: str,
    weights: Any,
    rows_per_table: Any,
    check: bool,
    batch_offsets: None = None,
    allow_trailing: bool = False,
    view_as: None = None,
    out: None = None,
    device: Any = None,
    sycl_queue: Any = None,
) -> Any:
    """`embedding_bag`, where the result has the first bag of every table, then the second."""


@for_tensors
def update_tables(
    table: Tensor,
    grad: Tensor,
    indices: Any,
    offsets: Any,
    op: str,
    lr: Any,
    optimizer: str,
    state: Tensor | None,
    eps: float,
    weights: Any,
    rows_per_table: Any,
    batch_offsets: None = None,
    allow_trailing: bool = True,
    view_as: None = None,
    check: bool = False,
    device: Any = None,
    sycl_queue: Any = None,
) -> Any:
    """`embedding_bag_update`, where `grad` has the first bag of every table, then the second."""
