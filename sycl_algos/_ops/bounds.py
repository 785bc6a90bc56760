import warnings
from typing import Any, Literal, NamedTuple

from .._arrays.place import Describe
from .._arrays.streams import StreamPlace
from .operation import Arguments, Array, Device, Operation, Parts
from .staging import to_host

__all__ = ["BoundsError", "BoundsFault", "BoundsReport", "BoundsWarning", "bounds_check_indices"]

_NAME = "bounds_check_indices"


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


class BoundsReport:
    """What `bounds_check_indices` found. Reading it waits for the check."""

    __slots__ = ("_state",)

    def __init__(self, state: Any) -> None:
        """From the numbers, or from an array that will hold them and the way to describe it."""
        self._state = state

    def _fetch(self) -> _Findings:
        if len(state := self._state) == len(_Findings._fields):
            return _Findings(*state)
        array, describe = state
        home = describe("findings", array, False)[-1]
        # A graph may write them again, on any stream. During a capture the copy refuses to wait.
        if (replayable := isinstance(home, StreamPlace)) and not home.is_capturing():
            home.synchronize()
        findings = _Findings(*to_host(array, describe).tolist())
        if not replayable:
            self._state = findings
        return findings

    def _read(self) -> _Findings:
        findings = self._fetch()
        if findings.bad_table >= 0:
            raise ValueError(
                f"{_NAME}: rows_per_table or batch_offsets is bad at entry {findings.bad_table}: "
                "row counts must not be negative, and batch_offsets must run from 0 to the number "
                "of bags without decreasing"
            )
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
        return BoundsReport, (tuple(self._fetch()),)


class BoundsError(IndexError):
    """An index or offset is out of bounds, and nothing was changed. `report` has the details."""

    report: BoundsReport


class BoundsWarning(UserWarning):
    """Indices or offsets were out of bounds, and have been repaired."""


def bad_index(function: str, name: str, parts: Parts, in_bags: bool) -> BoundsError:
    """For another function's call that gave its findings instead of a result."""
    report = BoundsReport(parts[1:])
    assert report.first
    table, bag, position, value = report.first
    where = f", in bag {bag} of table {table}" if in_bags else ""
    error = BoundsError(
        f"{function}: {name}[{position}] is {value}{where}, which is out of range "
        f"(bad indices: {report.bad_indices})"
    )
    error.report = report
    return error


def _report(parts: Parts, arguments: Arguments, describe: Describe) -> BoundsReport:
    if parts[0] is not None:
        return BoundsReport((parts[0], describe))
    report, mode = BoundsReport(parts[1:]), arguments["mode"]
    refuses_offsets = report.bad_offsets > 0 and arguments["bad_offsets"] == "raise"
    if refuses_offsets or (report.count and mode == "fatal"):
        error = BoundsError(report._describe(offsets_first=refuses_offsets))
        error.report = report
        raise error
    if report.count and mode == "warning":
        warnings.warn(f"{report._describe(False)}; repaired", BoundsWarning, stacklevel=4)
    return report


def _wrote(parts: Parts, arguments: Arguments) -> bool:
    found = None if parts[0] is not None else _Findings(*parts[1:])
    refuses = arguments["bad_offsets"] == "raise"
    return not found or not (found.bad_table >= 0 or (refuses and found.bad_offsets))


_BOUNDS_CHECK_INDICES = Operation(_NAME, _report, wrote=_wrote, is_a_check=True)


def bounds_check_indices(
    rows_per_table: Array,
    indices: Array,
    offsets: Array,
    /,
    mode: Literal["fatal", "warning", "ignore"] = "warning",
    *,
    weights: Array = None,
    batch_offsets: Array = None,
    bad_offsets: Literal["repair", "raise"] = "repair",
    allow_trailing: bool = False,
    device: Device = None,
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
        indices: 1-D. Like `offsets`, int32 or int64; in "fatal" mode, any integer dtype.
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

    Returns:
        A `BoundsReport` with the counts of bad indices and offsets, and the first bad index.

    Example:
        >>> import numpy as np
        >>> indices = np.array([9, 10, -1])
        >>> bounds_check_indices([10], indices, np.array([0, 3]), "ignore").count
        1
        >>> indices.tolist()
        [9, 0, -1]
    """
    return _BOUNDS_CHECK_INDICES(locals())
