"""Top-K, sampling, sorting, group-by, scans and embedding bags on SYCL devices."""

import sys as _sys

from ._system import startup as _startup

_startup.prepare()

from ._arrays.queues import empty_cache
from ._dpctl import ExecutionPlacementError
from ._errors import DeviceError
from ._ops.bags import embedding_bag, embedding_bag_grad
from ._ops.beams import beam_step
from ._ops.bounds import (
    BoundsError,
    BoundsFault,
    BoundsReport,
    BoundsWarning,
    bounds_check_indices,
)
from ._ops.groups import Groups, group, lexsort
from ._ops.quantile import quantile
from ._ops.reduce import (
    RunLengths,
    UniqueAll,
    groupby_reduce,
    reduce,
    reduce_by_segment,
    run_length_encode,
    scatter_reduce,
    segment_reduce,
    unique_all,
)
from ._ops.sample import sample
from ._ops.scan import scan
from ._ops.sort import KeysAndValues, argsort, sort, sort_by_key
from ._ops.top_k import TopK, top_k
from ._system import process as _process

_process.watch()

__version__ = _startup.VERSION

__all__ = [
    "BoundsError",
    "BoundsFault",
    "BoundsReport",
    "BoundsWarning",
    "DeviceError",
    "ExecutionPlacementError",
    "Groups",
    "KeysAndValues",
    "RunLengths",
    "TopK",
    "UniqueAll",
    "argsort",
    "beam_step",
    "bounds_check_indices",
    "embedding_bag",
    "embedding_bag_grad",
    "empty_cache",
    "group",
    "groupby_reduce",
    "lexsort",
    "quantile",
    "reduce",
    "reduce_by_segment",
    "run_length_encode",
    "sample",
    "scan",
    "scatter_reduce",
    "segment_reduce",
    "sort",
    "sort_by_key",
    "top_k",
    "unique_all",
]

# Pickles name a class by its module. New ones get the public name, and those of 0.1.0 still open.
for _each in map(globals().get, __all__):
    if isinstance(_each, type) and _each.__module__.startswith(__name__):
        _each.__module__ = __name__
for _name in ("bounds", "reduce", "sort", "top_k"):
    _sys.modules[f"{__name__}._{_name}"] = _sys.modules[f"{__name__}._ops.{_name}"]
