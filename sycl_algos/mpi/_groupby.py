from typing import Any

import numpy as np

from .. import _native
from .._ops import group_by as local
from .._ops.groups import key_parts
from .._ops.reduce import Op
from .._ops.sort import KeysAndValues, sort
from .._ops.staging import placed_like, to_host
from ._ranks import agree, collective, communicator, scatter, share
from ._shards import described, placement, restored
from ._splitters import counts_to_send

# What each rank reduces with, or None if partial results cannot be reduced again.
_PARTIAL_OPS: dict[str, Any] = _native.partial_operators()


@collective
def groupby_reduce(
    keys: Any,
    values: Any,
    /,
    op: Op = "sum",
    *,
    comm: Any = None,
    device: Any = None,
    sycl_queue: Any = None,
) -> KeysAndValues:
    """Reduce sharded `values` over each distinct key. The call waits.

    Args:
        keys: This rank's shard of one key column.
        values: ``(n,)`` or ``(n, d)``, with a row for each of those keys.
        op: "sum", "prod", "min", "max", "mean", "first", "last", "any", "all", "argmin" or
            "argmax". The last two count from the start of rank 0's shard.
        comm: The communicator; by default the world.
        device, sycl_queue: As for `sycl_algos.groupby_reduce`.

    Returns:
        ``(keys, values)``: this rank's slice of the groups. Each key is on exactly one rank, and
        the keys ascend within a rank and from rank to rank.

    Example:
        >>> groupby_reduce([7, 2, 7], [1, 2, 3]).values.tolist()  # on one rank
        [2, 4]
    """
    where = {"device": device, "sycl_queue": sycl_queue}
    if not isinstance(op, str) or not (partial_op := _PARTIAL_OPS.get(op)):
        taken = ", ".join(repr(name) for name, partial in _PARTIAL_OPS.items() if partial)
        raise ValueError(
            f"groupby_reduce: sycl_algos.mpi does not take op={op!r}; op must be one of {taken}"
        )
    if key_parts(keys):
        raise TypeError("groupby_reduce: sycl_algos.mpi does not take a tuple of key columns")
    if (comm := communicator(comm)).Get_size() == 1:
        return local.groupby_reduce(keys, values, op, **where)

    shards = [described("groupby_reduce", *each) for each in (("keys", keys), ("values", values))]
    shape, given = shards[1][2], np.dtype(shards[1][4].dtype).newbyteorder("=")
    on_host = placement(shards, device, sycl_queue)
    # A call with nothing to do checks the operator, and shows the result's dtype.
    dtype = local.groupby_reduce([], np.empty((0, *shape[1:]), given), op, **on_host).values.dtype
    finds_index = op.startswith("arg")
    # Floats of 16 bits accumulate in float32, and are rounded once.
    partial_dtype = np.float32 if dtype.name in ("float16", "bfloat16") else dtype
    own = local.groupby_reduce(
        keys,
        values,
        partial_op,
        dtype=partial_dtype if partial_op in ("sum", "prod") else None,
        **where,
    )
    where = on_host
    staged = [to_host(own.keys), to_host(own.values)]
    if op == "mean":
        staged.append(to_host(local.run_length_encode(sort(keys, **where), **where).counts))
    elif finds_index:
        staged.append(to_host(local.groupby_reduce(keys, values, op, **where).values))

    facts = {
        "the function": "groupby_reduce",
        "op": op,
        "the keys' dtype": staged[0].dtype,
        "the values' dtype": given,
        "the values' columns": shape[1:],
        "the result's dtype": dtype,
    }
    lengths = agree(comm, shape[0], facts)
    if finds_index:
        staged[2] += sum(lengths[: comm.Get_rank()])
    groups = share(comm, len(staged[0]))
    counts = counts_to_send(comm, staged[0], groups, where, keep_equal_together=True)
    found_keys, partials, *extra = scatter(comm, staged, counts)

    # The partial results lie in rank order, so the first best is the one with the lowest index.
    final_op = op if finds_index else partial_op
    group_keys, reduced = local.groupby_reduce(found_keys, partials, final_op, **where)
    if finds_index:
        reduced = np.take_along_axis(extra[0], reduced, 0)
    elif op == "mean":
        sizes = local.groupby_reduce(found_keys, extra[0], **where).values
        # A complex mean divides each part by a real number.
        parts = reduced.view(reduced.real.dtype).reshape(len(sizes), -1 if reduced.size else 0)
        parts /= sizes.astype(parts.dtype)[:, None]
    with np.errstate(over="ignore"):
        reduced = reduced.astype(dtype, copy=False)
    return KeysAndValues(restored(own.keys, group_keys), placed_like(own.keys, reduced))
