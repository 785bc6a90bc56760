from typing import Any, Literal, NamedTuple

from .operation import Array, Device, DType, NanPolicy, Operation, PerRow, parts_as

__all__ = ["TopK", "top_k"]


class TopK(NamedTuple):
    values: Any
    indices: Any


_TOP_K = Operation("top_k", parts_as(TopK), errors_after_writing=(OverflowError,))


def top_k(
    a: Array,
    /,
    k: int,
    *,
    axis: int | None = -1,
    offsets: Array = None,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool | Literal["index"] = True,
    nan_policy: NanPolicy = "last",
    begin: PerRow = None,
    end: PerRow = None,
    index_offset: PerRow = None,
    index_dtype: DType = "int64",
    fill_index: int = -1,
    fill_value: Any = None,
    return_values: bool = True,
    view_as: str | None = None,
    out: tuple[Any, Any] | None = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> TopK:
    """Find the `k` largest or smallest elements of each row, and their indices.

    The result is exact, and the lower index wins a tie. The call waits only for a host result,
    for ``nan_policy="raise"``, to check device `offsets`, or when an index could overflow: for
    example, with an `index_offset` on the device whose dtype is as wide as `index_dtype`.

    Args:
        a: Any rank and strides; bool, integer, float, bfloat16 or time.
        k: Any size up to the row's. With `begin`, `end` or `offsets`, shorter rows are padded.
        axis: The axis that rows run along. None flattens `a`.
        offsets: For a 1-D `a`, row i is ``a[offsets[i]:offsets[i + 1]]``, and the results have
            shape ``(rows, k)``.
        mode: "largest" or "smallest".
        sorted: True orders by rank, "index" by index, and False in no promised way.
        nan_policy: "last" in both modes, "largest" to rank above infinity, or "raise".
        begin, end: Per row, keep only the columns ``max(begin, 0) <= j < min(end, n)``. A per-row
            argument is an int, or an integer array that broadcasts to `a` without `axis`.
        index_offset: Per row, added in 64 bits to real indices and never to padding.
        index_dtype: int32 or int64. An index that it cannot hold is an OverflowError.
        fill_index, fill_value: The padding. The default value is the dtype's worst.
        return_values: False gives None for the values.
        view_as: "bfloat16" reads any 2-byte dtype as the bits of bfloat16.
        out: A tuple that receives the results; either entry may be None.
        check: False skips the checks of device `offsets` and of overflow; indices then saturate.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        ``(values, indices)``, each in the shape of `a` with `k` elements along `axis`.

    Example:
        >>> top_k([3, 9, 4, 9], 3).indices.tolist()
        [1, 3, 2]
    """
    return _TOP_K(locals())
