"""Top-K, sorting and group-by over an array that is sharded among MPI ranks.

Every rank of `comm` must make each call. The shards, in rank order, make up the whole array. An
error on one rank is raised on all of them.
"""

try:
    import mpi4py  # noqa: F401
except ModuleNotFoundError:
    raise ImportError(
        "sycl_algos.mpi needs mpi4py. Install sycl_algos with its `mpi` extra, and an MPI library "
        "(`pip install mpich` brings one)."
    ) from None

from ._devices import local_queue
from ._groupby import groupby_reduce
from ._sort import sort, sort_by_key
from ._top_k import top_k

__all__ = ["groupby_reduce", "local_queue", "sort", "sort_by_key", "top_k"]
