from typing import Any, Literal, NamedTuple

from . import _dtypes
from ._arguments import flag, integer, pair
from ._call import Call, require_apart
from ._rows import Layout, order_of, refuse_nan
from ._views import View

NanPolicy = Literal["last", "largest", "raise"]


class KeysAndValues(NamedTuple):
    keys: Any
    values: Any


class _Sorter:
    """The arguments that the three functions share, checked."""

    def __init__(
        self,
        call: Call,
        name: str,
        keys: View,
        axis: Any,
        offsets: Any,
        descending: Any,
        nan_policy: Any,
        bits: tuple[Any, Any],
        view_as: Any,
    ) -> None:
        self._call, self._name, self._given, self._refuses_nan = (
            call,
            name,
            keys,
            nan_policy == "raise",
        )
        self._code = _dtypes.key_code(name, keys.dtype, view_as)
        self._order = order_of(self._code, flag("descending", descending), nan_policy)
        self.layout = Layout(call, name, keys, axis, offsets)
        width = 8 * keys.dtype.itemsize
        begin = integer("begin_bit", bits[0])
        end = width if bits[1] is None else integer("end_bit", bits[1])
        if not 0 <= begin <= end <= width:
            raise ValueError(
                f"begin_bit={begin} and end_bit={end} must satisfy "
                f"0 <= begin_bit <= end_bit <= {width} for dtype {keys.dtype}"
            )
        self._bits = begin, end

    def start(self, check: Any, device: Any, sycl_queue: Any) -> View:
        """Runs the checks that need the device, and returns the dense keys."""
        call = self._call
        check = flag("check", check)
        call.start(device, sycl_queue)
        self._rows = self.layout.rows(call, check)
        self._keys = self.layout.dense(call, self._given)
        if self._refuses_nan:
            refuse_nan(call, self._name, self._keys, self._code, self._rows)
        return self._keys

    def run(self, sorted_keys: int, payload: int, sorted_payload: int, payload_bytes: int) -> None:
        self._call.native.sort(
            self._keys.address,
            sorted_keys,
            payload,
            sorted_payload,
            payload_bytes,
            self._rows,
            self._order,
            *self._bits,
        )


def sort(
    a: Any,
    /,
    *,
    axis: int | None = -1,
    offsets: Any = None,
    descending: bool = False,
    nan_policy: NanPolicy = "last",
    begin_bit: int = 0,
    end_bit: int | None = None,
    view_as: str | None = None,
    out: Any = None,
    check: bool = True,
    device: Any = None,
    sycl_queue: Any = None,
) -> Any:
    """Return a stably sorted copy of each row of `a`.

    Equal keys, `-0.0` and `0.0` among them, keep their order in both directions, and every
    element keeps its exact bits. The call waits only for a NumPy result, to check device
    `offsets`, or for ``nan_policy="raise"``.

    Args:
        a: Any rank and strides; bool, integer, float or bfloat16.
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
    """
    with Call("sort") as call:
        given = call.take("a", a)
        sorter = _Sorter(
            call, "a", given, axis, offsets, descending, nan_policy, (begin_bit, end_bit), view_as
        )
        target = call.take_out("out", out)
        keys = sorter.start(check, device, sycl_queue)
        layout = sorter.layout
        output = call.output("out", target, layout.shape, given.declared_dtype, layout.axis, keys)
        sorter.run(output.work.address, 0, 0, 0)
        return call.deliver(output)


def argsort(
    a: Any,
    /,
    *,
    axis: int | None = -1,
    offsets: Any = None,
    descending: bool = False,
    nan_policy: NanPolicy = "last",
    begin_bit: int = 0,
    end_bit: int | None = None,
    view_as: str | None = None,
    out: Any = None,
    index_dtype: Any = "int64",
    check: bool = True,
    device: Any = None,
    sycl_queue: Any = None,
) -> Any:
    """Return the indices that stably sort each row of `a`, counted from the start of the row.

    Elements outside all rows get -1. `index_dtype` is int32 or int64; a row too long for it is
    an OverflowError. The other arguments, and the waits, are those of `sort`.
    """
    with Call("argsort") as call:
        given = call.take("a", a)
        sorter = _Sorter(
            call, "a", given, axis, offsets, descending, nan_policy, (begin_bit, end_bit), view_as
        )
        dtype = _dtypes.index_dtype_of(index_dtype)
        target = call.take_out("out", out)
        layout = sorter.layout
        longest = _dtypes.largest_index(dtype) + 1
        sorter.start(check, device, sycl_queue)
        if check and layout.longest > longest:
            raise OverflowError(
                f"index_dtype={dtype} cannot index a row of {layout.longest} elements"
            )
        output = call.output("out", target, layout.shape, dtype, layout.axis)
        if layout.longest <= longest:
            sorter.run(0, 0, output.work.address, dtype.itemsize)
        else:
            wide = call.scratch(output.work.shape, _dtypes.INT64)
            sorter.run(0, 0, wide.address, 8)
            call.native.saturate(output.work.address, wide.address, wide.size)
        return call.deliver(output)


def sort_by_key(
    keys: Any,
    values: Any,
    /,
    *,
    axis: int | None = -1,
    offsets: Any = None,
    descending: bool = False,
    nan_policy: NanPolicy = "last",
    begin_bit: int = 0,
    end_bit: int | None = None,
    view_as: str | None = None,
    out: tuple[Any, Any] | None = None,
    check: bool = True,
    device: Any = None,
    sycl_queue: Any = None,
) -> KeysAndValues:
    """Stably sort `keys`, and move `values` with them. Returns ``(keys, values)``.

    `values` has the shape of `keys`, or ``(n, d)`` for 1-D keys, and any dtype of 1, 2, 4, 8 or
    16 bytes. `out` is a tuple, either entry of which may be None. The other arguments, and the
    waits, are those of `sort`.
    """
    with Call("sort_by_key") as call:
        given, payload = call.take("keys", keys), call.take("values", values)
        sorter = _Sorter(
            call,
            "keys",
            given,
            axis,
            offsets,
            descending,
            nan_policy,
            (begin_bit, end_bit),
            view_as,
        )
        layout = sorter.layout
        if payload.dtype.itemsize not in (1, 2, 4, 8, 16) or payload.dtype.hasobject:
            raise TypeError(
                f"values has dtype {payload.dtype}; it must be plain data of 1, 2, 4, 8 or 16 bytes"
            )
        has_columns = len(payload.shape) == 2 and payload.shape[:1] == given.shape
        if payload.shape != given.shape and not has_columns:
            raise ValueError(f"values has shape {payload.shape}, but keys has shape {given.shape}")
        keys_out, values_out = pair(out)
        targets = call.take_out("out[0]", keys_out), call.take_out("out[1]", values_out)

        dense_keys = sorter.start(check, device, sycl_queue)
        items = call.dense(payload) if has_columns else layout.dense(call, payload)
        item_bytes = payload.dtype.itemsize * (payload.shape[1] if has_columns else 1)
        is_word = item_bytes in (1, 2, 4, 8) and items.address % item_bytes == 0
        first = call.output(
            "out[0]", targets[0], layout.shape, given.declared_dtype, layout.axis, dense_keys
        )
        second = call.output(
            "out[1]",
            targets[1],
            payload.shape if has_columns else layout.shape,
            payload.declared_dtype,
            1 if has_columns else layout.axis,
            items if is_word else None,
        )
        if out is not None:
            require_apart(first, second)
        if item_bytes:
            sorter.run(first.work.address, items.address, second.work.address, item_bytes)
        else:
            sorter.run(first.work.address, 0, 0, 0)
        return KeysAndValues(call.deliver(first), call.deliver(second))
