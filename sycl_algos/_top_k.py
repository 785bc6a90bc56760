import math
import numbers
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _dtypes, _native
from ._arguments import choice, flag, integer, pair
from ._call import Call, require_apart
from ._dtypes import DType
from ._rows import Layout, as_indices, order_of, per_row, refuse_nan, take_per_row
from ._sort import NanPolicy
from ._views import View

_MODES = ("largest", "smallest")
UNSORTED, BY_RANK, BY_INDEX = range(3)
_NO_OFFSET = _native.PerRow(0, 0, 0)


class TopK(NamedTuple):
    values: Any
    indices: Any


def arrangement_of(sorted: Any) -> int:
    if sorted is True or sorted is False or isinstance(sorted, np.bool_):
        return BY_RANK if sorted else UNSORTED
    if isinstance(sorted, str) and sorted == "index":
        return BY_INDEX
    raise ValueError(f"sorted must be True, False or 'index', not {sorted!r}")


def _bfloat16_bits(value: float) -> int:
    if math.isnan(value):
        return 0x7FC0
    if value and math.isfinite(value):
        step = 2.0 ** max(math.frexp(value)[1] - 8, -133)
        value = math.copysign(round(value / step) * step, value)
    with np.errstate(over="ignore"):
        return int(np.float32(value).view(np.uint32)) >> 16


def _fill_bits(fill_value: Any, dtype: DType, code: int, largest: bool) -> int:
    is_float = _dtypes.is_float(code)
    if is_float:
        low, high = -math.inf, math.inf
    else:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if fill_value is None:
        fill_value = low if largest else high
    elif isinstance(fill_value, np.generic):
        fill_value = fill_value.item()
    if not isinstance(fill_value, numbers.Real):
        raise TypeError(f"fill_value must be a real number, not {fill_value!r}")
    number: Any = fill_value
    if code == _dtypes.BFLOAT16:
        return _bfloat16_bits(float(number))
    if not is_float and not (low <= number <= high and number == int(number)):
        raise ValueError(f"fill_value={fill_value!r} is not a value of dtype {dtype}")
    with np.errstate(over="ignore"):
        return int.from_bytes(np.array(number, dtype).tobytes(), "little")


def _may_overflow(offset: int | View | None, longest: int, highest: int) -> bool:
    """Whether an index could leave its dtype, by all that is known without the device."""
    if not isinstance(offset, View):
        low = high = offset or 0
    elif offset.host is not None:
        low, high = int(offset.host.min(initial=0)), int(offset.host.max(initial=0))
    else:
        low, high = np.iinfo(offset.dtype).min, np.iinfo(offset.dtype).max
    return low < -highest - 1 or high + longest - 1 > highest


def _windows(
    call: Call, layout: Layout, begin: int | View | None, end: int | View | None
) -> _native.Rows:
    def bound(value: int | View | None, default: int) -> _native.PerRow:
        value = default if value is None else value
        if isinstance(value, int):
            value = min(max(value, 0), layout.length)
        return per_row(call, value, layout.outer)

    count = math.prod(layout.outer)
    return _native.Rows.windows(count, layout.length, bound(begin, 0), bound(end, layout.length))


def top_k(
    a: Any,
    k: int,
    /,
    *,
    axis: int | None = -1,
    offsets: Any = None,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool | Literal["index"] = True,
    nan_policy: NanPolicy = "last",
    begin: Any = None,
    end: Any = None,
    index_offset: Any = None,
    index_dtype: Any = "int64",
    fill_index: int = -1,
    fill_value: Any = None,
    return_values: bool = True,
    view_as: str | None = None,
    out: tuple[Any, Any] | None = None,
    check: bool = True,
    device: Any = None,
    sycl_queue: Any = None,
) -> TopK:
    """Return ``(values, indices)`` of the first `k` elements of each row's stable sort.

    The result is exact, and the lower index wins a tie. The call waits only for a NumPy result,
    for ``nan_policy="raise"``, to check device `offsets`, or when an index could overflow: for
    example, with an `index_offset` on the device whose dtype is as wide as `index_dtype`.

    Args:
        a: Any rank and strides; bool, integer, float or bfloat16.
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
    """
    with Call("top_k") as call:
        given = call.take("a", a)
        code = _dtypes.key_code("a", given.dtype, view_as)
        largest = choice("mode", mode, _MODES) == "largest"
        order = order_of(code, largest, nan_policy)
        arrangement = arrangement_of(sorted)
        dtype = _dtypes.index_dtype_of(index_dtype)
        highest = _dtypes.largest_index(dtype)
        check, return_values = flag("check", check), flag("return_values", return_values)
        layout = Layout(call, "a", given, axis, offsets)
        windowed = begin is not None or end is not None
        pads = windowed or offsets is not None

        k = integer("k", k)
        if k < 0:
            raise ValueError(f"k={k} is negative")
        if k > layout.length and not pads:
            raise ValueError(
                f"k={k} is more than the {layout.length} elements along axis {layout.axis} "
                f"of shape {layout.shape}"
            )
        if windowed:
            if offsets is not None:
                raise ValueError("begin and end cannot be used with offsets")
            begin = take_per_row(call, "begin", begin, layout.outer)
            end = take_per_row(call, "end", end, layout.outer)
        shift = take_per_row(call, "index_offset", index_offset, layout.outer)
        if isinstance(shift, int) and not -(1 << 63) <= shift < 1 << 63:
            raise OverflowError(f"index_offset={shift} does not fit in int64")
        fill_index = integer("fill_index", fill_index)
        if not -highest - 1 <= fill_index <= highest:
            raise OverflowError(f"fill_index={fill_index} does not fit in index_dtype={dtype}")
        fill = (
            _fill_bits(fill_value, given.dtype, code, largest)
            if pads or fill_value is not None
            else 0
        )
        values_out, indices_out = pair(out)
        if values_out is not None and not return_values:
            raise ValueError("out[0] is given, but return_values is False")
        targets = call.take_out("out[0]", values_out), call.take_out("out[1]", indices_out)

        call.start(device, sycl_queue)
        rows = _windows(call, layout, begin, end) if windowed else layout.rows(call, check)
        keys = layout.dense(call, given)
        shifts = _NO_OFFSET if shift is None else per_row(call, shift, layout.outer)
        if nan_policy == "raise":
            refuse_nan(call, "a", keys, code, rows)

        where = layout.axis if offsets is None else 1
        shape = (*layout.outer[:where], k, *layout.outer[where:])
        indices = call.output("out[1]", targets[1], shape, dtype, where)
        values = None
        if return_values:
            values = call.output("out[0]", targets[0], shape, given.declared_dtype, where)
            if out is not None:
                require_apart(values, indices)
        if call.native.top_k(
            keys.address,
            rows,
            order,
            k,
            arrangement,
            values.work.address if values else 0,
            as_indices(indices.work),
            shifts,
            fill_index,
            fill,
            check and _may_overflow(shift, layout.longest, highest),
        ):
            raise OverflowError(
                f"an index, with its index_offset, does not fit in index_dtype={dtype}"
            )
        return TopK(call.deliver(values) if values else None, call.deliver(indices))
