import warnings
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _dtypes, _native
from ._arguments import choice, flag
from ._call import Call
from ._lanes import Lane
from ._rows import as_indices, take_indices
from ._views import View

_NAME = "bounds_check_indices"
_ABSENT = _native.Indices(0, 8)


class BoundsFault(NamedTuple):
    """A bad index: its table, its bag within that table, its place in `indices`, and its value."""

    table: int
    bag: int
    position: int
    value: int


class _Findings(NamedTuple):
    """The kernels' BoundsFindings."""

    bad_indices: int
    bad_offsets: int
    index_position: int
    index_value: int
    index_table: int
    index_bag: int
    offset_position: int
    offset_value: int
    bad_table: int


def _bad_layout(table: int) -> str:
    return (
        f"rows_per_table or batch_offsets is bad at entry {table}: row counts must not be "
        "negative, and batch_offsets must run from 0 to the number of bags without decreasing"
    )


class BoundsReport:
    """What `bounds_check_indices` found. Reading it waits for the check."""

    __slots__ = ("_state",)

    def __init__(self, state: _Findings | tuple[Lane, View]) -> None:
        self._state = state

    def _fetch(self) -> _Findings:
        state = self._state
        if not isinstance(state, _Findings):
            lane, on_device = state
            numbers = np.empty(on_device.shape, on_device.dtype)
            try:
                lane.native.transfer(numbers.ctypes.data, on_device.address, numbers.nbytes)
            finally:
                lane.native.wait()
            self._state = state = _Findings(*numbers.tolist())
        return state

    def _read(self) -> _Findings:
        findings = self._fetch()
        if findings.bad_table >= 0:
            raise ValueError(f"{_NAME}: {_bad_layout(findings.bad_table)}")
        return findings

    @property
    def bad_indices(self) -> int:
        return self._read().bad_indices

    @property
    def bad_offsets(self) -> int:
        return self._read().bad_offsets

    @property
    def count(self) -> int:
        """Bad indices and bad offsets together."""
        return self.bad_indices + self.bad_offsets

    @property
    def first(self) -> BoundsFault | None:
        """The bad index at the lowest position."""
        found = self._read()
        if not found.bad_indices:
            return None
        return BoundsFault(
            found.index_table, found.index_bag, found.index_position, found.index_value
        )

    def _describe(self, offsets_first: bool) -> str:
        found = self._read()
        if (first := self.first) and not offsets_first:
            table, bag, position, value = first
            fault = f"indices[{position}] is {value}, in bag {bag} of table {table}"
        else:
            fault = f"offsets[{found.offset_position}] is {found.offset_value}"
        return (
            f"{_NAME}: {fault} (bad indices: {found.bad_indices}, bad offsets: {found.bad_offsets})"
        )

    def __repr__(self) -> str:
        return (
            f"BoundsReport(bad_indices={self.bad_indices}, bad_offsets={self.bad_offsets}, "
            f"first={self.first})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundsReport, (self._fetch(),)


class BoundsError(IndexError):
    """An index or offset is out of bounds, and nothing was changed. `report` has the details."""

    report: BoundsReport


class BoundsWarning(UserWarning):
    """Indices or offsets were out of bounds, and have been repaired."""


def _check_layout(rows: View, batches: View | None, bags: int) -> None:
    """What can be known of the tables without the device."""
    tables = rows.size
    if rows.host is not None and (rows.host < 0).any():
        raise ValueError(_bad_layout(int((rows.host < 0).argmax())))
    if batches is None:
        if bags % tables if tables else bags:
            raise ValueError(f"offsets has {bags} bags, which {tables} tables cannot share equally")
    elif batches.size != tables + 1:
        raise ValueError(
            f"batch_offsets has {batches.size} entries, but {tables} tables need {tables + 1}"
        )
    elif (starts := batches.host) is not None:
        faults = np.append(starts[:-1] > starts[1:], int(starts[-1]) != bags)
        faults[0] |= starts[0] != 0
        if faults.any():
            raise ValueError(_bad_layout(int(faults.argmax())))


def _write_back(call: Call, given: View, dense: View) -> None:
    """Only what was repaired is written."""
    if given.host is not None:
        repaired = call.download(dense)
        np.copyto(given.host, repaired, where=given.host != repaired)
    elif dense is not given:
        call.copy(given, dense, only_changes=True)


def bounds_check_indices(
    rows_per_table: Any,
    indices: Any,
    offsets: Any,
    /,
    mode: Literal["fatal", "warning", "ignore"] = "warning",
    *,
    weights: Any = None,
    batch_offsets: Any = None,
    bad_offsets: Literal["repair", "raise"] = "repair",
    allow_trailing: bool = False,
    device: Any = None,
    sycl_queue: Any = None,
) -> BoundsReport:
    """Check the indices and offsets of an embedding lookup, and repair them in place.

    An index is bad if it is below -1 (a pruned row) or at least its table's row count; it becomes
    0, or -1 in a table with no rows. Bad offsets become the running maximum of their values
    clipped to ``[0, len(indices)]``, ending at ``len(indices)``. Valid input is never written to.
    The call waits unless `mode` is "ignore", `bad_offsets` is "repair", and `indices` and
    `offsets` are on the device.

    Args:
        rows_per_table: The row count of each of T tables.
        indices: 1-D, int32 or int64.
        offsets: Bag i owns ``indices[offsets[i]:offsets[i + 1]]``. The tables share the bags
            equally, in order.
        mode: On a fault, "fatal" raises BoundsError and changes nothing, "warning" repairs and
            gives one BoundsWarning, and "ignore" repairs silently.
        weights: Only its length is checked: that of `indices`, or 0.
        batch_offsets: Table t owns the bags ``batch_offsets[t]:batch_offsets[t + 1]``.
        bad_offsets: "raise" makes a bad offset a BoundsError in every mode.
        allow_trailing: Accept a last offset short of ``len(indices)``, and leave the indices
            past it alone.
        device, sycl_queue: Where host arrays are checked. They must agree with device arrays.
    """
    with Call(_NAME) as call:
        repairs = choice("mode", mode, ("fatal", "warning", "ignore")) != "fatal"
        lenient = choice("bad_offsets", bad_offsets, ("repair", "raise")) == "repair"
        allow_trailing = flag("allow_trailing", allow_trailing)
        rows = take_indices(call, "rows_per_table", rows_per_table)
        given_indices = take_indices(call, "indices", indices)
        given_offsets = take_indices(call, "offsets", offsets)
        batches = (
            None if batch_offsets is None else take_indices(call, "batch_offsets", batch_offsets)
        )
        count, bags = given_indices.size, given_offsets.size - 1
        if bags < 0:
            raise ValueError("offsets is empty; it needs one more entry than there are bags")
        if count > _dtypes.largest_index(given_offsets.dtype):
            raise ValueError(
                f"offsets has dtype int32, which cannot reach the end of {count} indices"
            )
        if weights is not None and (shape := call.take("weights", weights).shape) not in (
            (count,),
            (0,),
        ):
            raise ValueError(f"weights has shape {shape}, but there are {count} indices")
        _check_layout(rows, batches, bags)
        if repairs:
            call.require_writable("indices", indices, given_indices)
            call.require_writable("offsets", offsets, given_offsets)
            if given_indices.shares_memory(given_offsets):
                raise ValueError("indices and offsets overlap")

        call.start(device, sycl_queue)
        dense_indices, dense_offsets = call.dense(given_indices), call.dense(given_offsets)
        findings = call.scratch((len(_Findings._fields),), _dtypes.INT64)
        call.native.bounds_check(
            as_indices(call.dense(rows)),
            rows.size,
            as_indices(dense_indices),
            count,
            as_indices(dense_offsets),
            bags,
            as_indices(call.dense(batches)) if batches else _ABSENT,
            allow_trailing,
            repairs,
            lenient,
            findings.address,
        )
        report = BoundsReport((call.lane, findings))
        on_device = given_indices.host is None and given_offsets.host is None
        if mode == "ignore" and lenient and on_device:
            _write_back(call, given_indices, dense_indices)
            _write_back(call, given_offsets, dense_offsets)
            return report

        found = report._fetch()
        if found.bad_table >= 0:
            raise ValueError(_bad_layout(found.bad_table))
        refuses_offsets = found.bad_offsets > 0 and not lenient
        if refuses_offsets or (report.count and not repairs):
            error = BoundsError(report._describe(offsets_first=refuses_offsets))
            error.report = report
            raise error
        if found.bad_indices:
            _write_back(call, given_indices, dense_indices)
        if found.bad_offsets:
            _write_back(call, given_offsets, dense_offsets)
    if report.count and mode == "warning":
        warnings.warn(f"{report._describe(False)}; repaired", BoundsWarning, stacklevel=2)
    return report
