"""Top-K, radix sort, segmented reductions and index bounds checking on SYCL devices."""

from . import _startup

_startup.prepare()

from ._bounds import (
    BoundsError,
    BoundsFault,
    BoundsReport,
    BoundsWarning,
    bounds_check_indices,
)
from ._dpctl import ExecutionPlacementError
from ._lanes import DeviceError, empty_cache
from ._reduce import (
    RunLengths,
    UniqueAll,
    groupby_reduce,
    reduce_by_segment,
    run_length_encode,
    segment_reduce,
    unique_all,
)
from ._sort import KeysAndValues, argsort, sort, sort_by_key
from ._top_k import TopK, top_k

__version__ = _startup.VERSION

__all__ = [
    "BoundsError",
    "BoundsFault",
    "BoundsReport",
    "BoundsWarning",
    "DeviceError",
    "ExecutionPlacementError",
    "KeysAndValues",
    "RunLengths",
    "TopK",
    "UniqueAll",
    "argsort",
    "bounds_check_indices",
    "empty_cache",
    "groupby_reduce",
    "reduce_by_segment",
    "run_length_encode",
    "segment_reduce",
    "sort",
    "sort_by_key",
    "top_k",
    "unique_all",
]
