import math
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _dtypes, _native
from ._arguments import choice, flag
from ._call import Call
from ._dtypes import CODES, INT64, DType
from ._rows import as_indices, segments_of, take_offsets
from ._sort import KeysAndValues
from ._views import View

Op = Literal["sum", "prod", "min", "max", "mean", "argmin", "argmax"]

_OPS = ("sum", "prod", "min", "max", "mean", "argmin", "argmax")  # as the kernels number them
_COMPLEX_PARTS: dict[DType, DType] = {
    np.dtype(np.complex64): np.dtype(np.float32),
    np.dtype(np.complex128): np.dtype(np.float64),
}


class RunLengths(NamedTuple):
    keys: Any
    counts: Any


class UniqueAll(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class Values:
    """The values and the operator of a reduction, checked."""

    def __init__(self, call: Call, values: Any, op: Any, dtype: Any) -> None:
        self._call = call
        self.view = view = call.take("values", values)
        self.op = choice("op", op, _OPS)
        self.finds_index = self.op.startswith("arg")
        if len(view.shape) not in (1, 2):
            raise ValueError(f"values has shape {view.shape}; it must be (n,) or (n, d)")
        is_complex = view.dtype in _COMPLEX_PARTS
        if not is_complex:
            _dtypes.real_code("values", view.dtype)
        elif self.op not in ("sum", "mean"):
            raise TypeError(
                f"values has dtype {view.dtype}, which takes 'sum' and 'mean', not {op!r}"
            )

        self._asked = None if dtype is None else _dtypes.parse_dtype("dtype", dtype)
        if self._asked is None:
            return
        if self.finds_index:
            if _dtypes.largest_index(_dtypes.index_dtype_of(dtype, "dtype")) < view.shape[0] - 1:
                raise OverflowError(f"dtype={self._asked} cannot index {view.shape[0]} elements")
        elif self._asked not in (_COMPLEX_PARTS if is_complex else CODES) or (
            self.op == "mean" and self._asked.kind not in "fc"
        ):
            raise TypeError(
                f"dtype={self._asked} cannot hold the {op} of values of dtype {view.dtype}"
            )

    @property
    def result_dtype(self) -> DType:
        own = self.view.dtype
        if self._asked is not None:
            return self._asked
        if self.finds_index:
            return INT64
        if self.op in ("min", "max") or own.kind in "fc":
            return own
        if self.op == "mean":
            return np.dtype(np.float64 if self._call.lane.has_fp64 else np.float32)
        return np.dtype(np.uint64) if own.kind == "u" else INT64

    def reduction(self, dense: View) -> _native.Reduction:
        """For `dense`, which is these values in any order."""
        parts = 2 if dense.dtype in _COMPLEX_PARTS else 1
        source = _COMPLEX_PARTS.get(dense.dtype, dense.dtype)
        result = _COMPLEX_PARTS.get(self.result_dtype, self.result_dtype)
        columns = math.prod(dense.shape[1:]) * parts
        return _native.Reduction(
            dense.address, CODES[source], columns, _OPS.index(self.op), CODES[result]
        )


def _take_keys(call: Call, keys: Any) -> View:
    view = call.take("keys", keys)
    _dtypes.real_code("keys", view.dtype)
    if len(view.shape) != 1:
        raise ValueError(f"keys has shape {view.shape}; it must be 1-D")
    return view


def _sorted(call: Call, keys: View, values: View | None) -> tuple[View, View]:
    """The dense `keys` in order, with their values or else with the positions they came from."""
    sorted_keys = call.scratch((keys.size,), keys.dtype)
    moved = call.scratch(*((values.shape, values.dtype) if values else ((keys.size,), INT64)))
    item_bytes = moved.nbytes // max(keys.size, 1)
    call.native.sort(
        keys.address,
        sorted_keys.address,
        values.address if values and item_bytes else 0,
        moved.address if item_bytes else 0,
        item_bytes,
        _native.Rows.uniform(1, keys.size),
        _native.Order(CODES[keys.dtype], False, False),
        0,
        8 * keys.dtype.itemsize,
    )
    return sorted_keys, moved


def _per_run(call: Call, block: _native.Block, shape: tuple[int, ...], dtype: DType) -> Any:
    return call.publish(View(block, block.address, shape, dtype.newbyteorder("=")), dtype)


def _reduce_by_key(
    name: str, groups: bool, keys: Any, values: Any, op: Any, dtype: Any, device: Any, queue: Any
) -> KeysAndValues:
    with Call(name) as call:
        given = _take_keys(call, keys)
        reducer = Values(call, values, op, dtype)
        if reducer.view.shape[0] != given.size:
            raise ValueError(
                f"values has shape {reducer.view.shape}, but there are {given.size} keys"
            )
        call.start(device, queue)
        dense_keys, dense, origins = call.dense(given), call.dense(reducer.view), None
        if groups and reducer.finds_index:
            dense_keys, origins = _sorted(call, dense_keys, None)
            unsorted, dense = dense, call.scratch(dense.shape, dense.dtype)
            item_bytes = dense.nbytes // max(given.size, 1)
            call.native.gather(
                dense.address, unsorted.address, as_indices(origins), given.size, item_bytes
            )
        elif groups:
            dense_keys, dense = _sorted(call, dense_keys, dense)
        count, first_keys, reduced, _, _ = call.native.reduce_runs(
            dense_keys.address,
            CODES[given.dtype],
            given.size,
            reducer.reduction(dense),
            False,
            origins.address if origins else 0,
            0,
            call.result_usm,
        )
        return KeysAndValues(
            _per_run(call, first_keys, (count,), given.declared_dtype),
            _per_run(call, reduced, (count, *dense.shape[1:]), reducer.result_dtype),
        )


def reduce_by_segment(
    keys: Any,
    values: Any,
    /,
    op: Op = "sum",
    *,
    dtype: Any = None,
    device: Any = None,
    sycl_queue: Any = None,
) -> KeysAndValues:
    """Reduce `values` over each run of adjacent equal `keys`. Returns ``(keys, values)``.

    Each run gives its first key; a key that comes back starts a new run. All NaNs are equal, and
    so are `-0.0` and `0.0`. The call waits for the number of runs.

    Args:
        keys: 1-D; bool, integer or float.
        values: ``(n,)`` or ``(n, d)``. Complex values take "sum" and "mean".
        op: "sum", "prod", "min", "max", "mean", "argmin" or "argmax". NaN wins in the last four.
            The indices count from the start of the run.
        dtype: Of the result, which by default is NumPy's. Values are cast to it first.
        device, sycl_queue: Where host arrays are reduced. They must agree with device arrays.
    """
    return _reduce_by_key("reduce_by_segment", False, keys, values, op, dtype, device, sycl_queue)


def groupby_reduce(
    keys: Any,
    values: Any,
    /,
    op: Op = "sum",
    *,
    dtype: Any = None,
    device: Any = None,
    sycl_queue: Any = None,
) -> KeysAndValues:
    """Reduce `values` over each distinct key. Returns ``(keys, values)`` with the keys ascending.

    It is `reduce_by_segment` after a stable sort, except that "argmin" and "argmax" count from
    the start of the array. The call waits for the number of groups.
    """
    return _reduce_by_key("groupby_reduce", True, keys, values, op, dtype, device, sycl_queue)


def segment_reduce(
    values: Any,
    offsets: Any,
    /,
    op: Op = "sum",
    *,
    dtype: Any = None,
    out: Any = None,
    check: bool = True,
    device: Any = None,
    sycl_queue: Any = None,
) -> Any:
    """Reduce each ``values[offsets[i]:offsets[i + 1]]`` to one value, or one row of them.

    An empty segment gives 0 for "sum", 1 for "prod", the dtype's worst value for "min" and "max",
    NaN for "mean" and -1 for "argmin" and "argmax". `out` receives the result. The call waits only
    for a NumPy result or to check device `offsets`; with ``check=False`` those are read as the
    running maximum of their values clipped to the array. The other arguments are those of
    `reduce_by_segment`.
    """
    with Call("segment_reduce") as call:
        reducer = Values(call, values, op, dtype)
        given = take_offsets(call, offsets)
        target = call.take_out("out", out)
        check = flag("check", check)
        call.start(device, sycl_queue)
        length, *columns = reducer.view.shape
        segments = segments_of(call, given, length, check)
        reduction = reducer.reduction(call.dense(reducer.view))
        shape = (segments.total, *columns)
        output = call.output("out", target, shape, reducer.result_dtype, len(columns))
        call.native.segment_reduce(
            reduction,
            length,
            as_indices(segments.offsets),
            segments.total,
            segments.longest is not None,
            output.work.address,
        )
        return call.deliver(output)


def run_length_encode(keys: Any, /, *, device: Any = None, sycl_queue: Any = None) -> RunLengths:
    """Return ``(keys, counts)`` of the runs of adjacent equal `keys`. The counts are int64.

    The call waits for the number of runs.
    """
    with Call("run_length_encode") as call:
        given = _take_keys(call, keys)
        call.start(device, sycl_queue)
        count, first_keys, _, counts, _ = call.native.reduce_runs(
            call.dense(given).address,
            CODES[given.dtype],
            given.size,
            None,
            True,
            0,
            0,
            call.result_usm,
        )
        return RunLengths(
            _per_run(call, first_keys, (count,), given.declared_dtype),
            _per_run(call, counts, (count,), INT64),
        )


def unique_all(a: Any, /, *, device: Any = None, sycl_queue: Any = None) -> UniqueAll:
    """Return ``(values, indices, inverse_indices, counts)`` of the distinct elements of `a`.

    As in the array API, with the values ascending and `indices` their first occurrences in the
    flattened array, except that all NaNs are one value. The call waits for the number of values.
    """
    with Call("unique_all") as call:
        given = call.take("a", a)
        code = _dtypes.real_code("a", given.dtype)
        call.start(device, sycl_queue)
        keys, origins = _sorted(call, call.dense(given), None)
        inverse = call.scratch(given.shape, INT64, call.result_usm)
        count, values, _, counts, firsts = call.native.reduce_runs(
            keys.address,
            code,
            given.size,
            None,
            True,
            origins.address,
            inverse.address,
            call.result_usm,
        )
        return UniqueAll(
            _per_run(call, values, (count,), given.declared_dtype),
            _per_run(call, firsts, (count,), INT64),
            call.publish(inverse),
            _per_run(call, counts, (count,), INT64),
        )
