from typing import Any, NamedTuple

from .operation import Array, Device, DType, NanPolicy, Operation, parts_as

__all__ = ["KeysAndValues", "argsort", "sort", "sort_by_key"]


class KeysAndValues(NamedTuple):
    keys: Any
    values: Any


_SORT: Operation[Any] = Operation("sort")
_ARGSORT: Operation[Any] = Operation("argsort")
_SORT_BY_KEY = Operation("sort_by_key", parts_as(KeysAndValues))


def sort(
    a: Array,
    /,
    *,
    axis: int | None = -1,
    offsets: Array = None,
    descending: bool = False,
    nan_policy: NanPolicy = "last",
    begin_bit: int = 0,
    end_bit: int | None = None,
    view_as: str | None = None,
    out: Any = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Return a stably sorted copy of each row of `a`.

    Equal keys, `-0.0` and `0.0` among them, keep their order in both directions, and every
    element keeps its exact bits. The call waits only for a host result, to check device
    `offsets`, or for ``nan_policy="raise"``.

    Args:
        a: Any rank and strides; bool, integer, float, bfloat16 or time.
        axis: The axis that rows run along. None flattens `a`.
        offsets: For a 1-D `a`, row i is ``a[offsets[i]:offsets[i + 1]]``. Elements outside all
            rows stay where they are.
        descending: Largest first.
        nan_policy: "last" in both directions, "largest" to rank above infinity, or "raise".
        begin_bit, end_bit: Compare only these bits of the key's order-preserving unsigned image.
        view_as: "bfloat16" reads any 2-byte dtype as the bits of bfloat16.
        out: Receives the result. It may be `a`, or overlap it.
        check: False reads device `offsets` as the running maximum of their values clipped to the
            array, without waiting.
        device, sycl_queue: Where host arrays are sorted. They must agree with device arrays.

    Returns:
        An array with the shape and dtype of `a`; 1-D if `axis` is None.

    Example:
        >>> sort([3, 1, 2], descending=True).tolist()
        [3, 2, 1]
    """
    return _SORT(locals())


def argsort(
    a: Array,
    /,
    *,
    axis: int | None = -1,
    offsets: Array = None,
    descending: bool = False,
    nan_policy: NanPolicy = "last",
    begin_bit: int = 0,
    end_bit: int | None = None,
    view_as: str | None = None,
    out: Any = None,
    index_dtype: DType = "int64",
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Return the indices that stably sort each row of `a`, counted from the start of the row.

    Elements outside all rows get -1, and a 0-d array gives ``[0]``. It waits when `sort` does.

    Args:
        index_dtype: int32 or int64. A row too long for it is an OverflowError.
        out: Receives the indices.
        a, axis, offsets, descending, nan_policy, begin_bit, end_bit, view_as, check, device,
            sycl_queue: As for `sort`.

    Returns:
        An array of indices in the shape of `a`; 1-D if `axis` is None.

    Example:
        >>> argsort([30, 10, 20]).tolist()
        [1, 2, 0]
    """
    return _ARGSORT(locals())


def sort_by_key(
    keys: Array,
    values: Array,
    /,
    *,
    axis: int | None = -1,
    offsets: Array = None,
    descending: bool = False,
    nan_policy: NanPolicy = "last",
    begin_bit: int = 0,
    end_bit: int | None = None,
    view_as: str | None = None,
    out: tuple[Any, Any] | None = None,
    check: bool = True,
    device: Device = None,
    sycl_queue: Any = None,
) -> KeysAndValues:
    """Stably sort `keys`, and move `values` with them. It waits when `sort` does.

    Args:
        keys: As `a` of `sort`.
        values: The shape of `keys`, or ``(n, d)`` for 1-D keys; any dtype of 1, 2, 4, 8 or 16
            bytes.
        out: A tuple that receives the results; either entry may be None.
        axis, offsets, descending, nan_policy, begin_bit, end_bit, view_as, check, device,
            sycl_queue: As for `sort`.

    Returns:
        ``(keys, values)``, both in the sorted order.

    Example:
        >>> sort_by_key([2, 1, 2], [0.5, 1.5, 2.5]).values.tolist()
        [1.5, 0.5, 2.5]
    """
    return _SORT_BY_KEY(locals())
