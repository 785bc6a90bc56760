"""The functions of `sycl_algos`, with the same arguments, for PyTorch's tensors.

They run in place, on the tensors' device and PyTorch's current stream, and give tensors. They work
under `torch.compile` and in CUDA graphs, and gradients flow through `top_k`, `sort` and the sums
and means of `segment_reduce` and `embedding_bag`.
"""

import sycl_algos as _plain
from sycl_algos import (
    BoundsError,
    BoundsFault,
    BoundsReport,
    BoundsWarning,
    DeviceError,
    ExecutionPlacementError,
    Groups,
    KeysAndValues,
    RunLengths,
    TopK,
    UniqueAll,
    empty_cache,
)

from ._functions import for_tensors as _for_tensors

argsort = _for_tensors(_plain.argsort)
beam_step = _for_tensors(_plain.beam_step)
bounds_check_indices = _for_tensors(_plain.bounds_check_indices)
embedding_bag = _for_tensors(_plain.embedding_bag)
embedding_bag_grad = _for_tensors(_plain.embedding_bag_grad)
group = _for_tensors(_plain.group)
groupby_reduce = _for_tensors(_plain.groupby_reduce)
lexsort = _for_tensors(_plain.lexsort)
quantile = _for_tensors(_plain.quantile)
reduce = _for_tensors(_plain.reduce)
reduce_by_segment = _for_tensors(_plain.reduce_by_segment)
run_length_encode = _for_tensors(_plain.run_length_encode)
sample = _for_tensors(_plain.sample)
scan = _for_tensors(_plain.scan)
scatter_reduce = _for_tensors(_plain.scatter_reduce)
segment_reduce = _for_tensors(_plain.segment_reduce)
sort = _for_tensors(_plain.sort)
sort_by_key = _for_tensors(_plain.sort_by_key)
top_k = _for_tensors(_plain.top_k)
unique_all = _for_tensors(_plain.unique_all)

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
