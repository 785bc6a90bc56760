"""Times sycl_algos.mpi: mpiexec -n 2 python -m bench.distributed. It prints a Markdown table."""

import argparse
import pickle
import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI

import sycl_algos as sa
from sycl_algos import mpi
from sycl_algos._arrays.queues import chain_for

from . import arrays
from .harness import expect

MIB = 2**20
FEWEST_RUNS = 9
LEAST_MILLISECONDS = 300


class CountingComm(MPI.Intracomm):
    """Counts the bytes that this rank hands over for other ranks."""

    sent = 0

    def allgather(self, own: Any) -> list[Any]:
        self.sent += len(pickle.dumps(own)) * (self.Get_size() - 1)
        return super().allgather(own)

    def Alltoall(self, sending: Any, receiving: Any) -> None:
        self.sent += sending.itemsize * (self.Get_size() - 1)
        super().Alltoall(sending, receiving)

    def Alltoallw(self, sending: Any, receiving: Any) -> None:
        types = enumerate(sending[3])
        self.sent += sum(each.Get_size() for rank, each in types if rank != self.Get_rank())
        super().Alltoallw(sending, receiving)


def on_host(result: Any) -> list[Any]:
    return [arrays.download(part) for part in (result if isinstance(result, tuple) else [result])]


def milliseconds(queue: Any, calls: list[Callable[[], Any]]) -> list[float]:
    """For each call, the median of the slowest rank's times. The calls take turns."""
    world = MPI.COMM_WORLD
    times: list[list[float]] = [[] for _ in calls]
    while len(times[0]) < FEWEST_RUNS or sum(times[0]) < LEAST_MILLISECONDS:
        for call, own in zip(calls, times, strict=True):
            world.Barrier()
            start = time.perf_counter()
            call()
            arrays.finish(queue)
            own.append(world.allreduce(time.perf_counter() - start, MPI.MAX) * 1e3)
    return [statistics.median(each) for each in times]


def row(queue: Any, title: str, name: str, wholes: list[Any], *others: Any) -> str:
    world = MPI.COMM_WORLD
    rank, ranks = world.Get_rank(), world.Get_size()
    shards = [arrays.upload(np.array_split(whole, ranks)[rank], queue) for whole in wholes]
    sharded, plain = getattr(mpi, name), getattr(sa, name)

    comm, pool = CountingComm(world), chain_for(queue)
    sa.empty_cache()
    before = pool.pool_usage()[0]
    tracemalloc.start()
    result = sharded(*shards, *others, comm=comm)
    host_peak, device_peak = tracemalloc.get_traced_memory()[1], pool.pool_usage()[2] - before
    tracemalloc.stop()

    parts = on_host(result)
    first = 0 if name == "top_k" else world.exscan(len(parts[0])) or 0
    total = len(parts[0]) if name == "top_k" else world.allreduce(len(parts[0]))
    expected = plain(*wholes, *others, sycl_queue=queue)
    for part, right in zip(parts, expected if len(parts) > 1 else [expected], strict=True):
        expect(total == len(right) and np.array_equal(part, right[first:][: len(part)]), title)
    del result, parts, expected

    ours, alone = milliseconds(
        queue, [lambda: sharded(*shards, *others), lambda: plain(*shards, *others)]
    )
    most = [world.allreduce(each, MPI.MAX) for each in (device_peak, host_peak, comm.sent)]
    return (
        f"| {title} | {ranks} | {ours:,.3f} | {alone:,.3f} "
        f"| {most[0] / MIB:,.1f} | {most[1] / MIB:,.1f} | {most[2]:,} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.distributed", description=__doc__)
    parser.add_argument("--device", help="a filter string (default: each rank's own device)")
    parser.add_argument("--elements", type=int, default=2**24, help="of the whole array")
    options = parser.parse_args()
    queue = arrays.queue_for(options.device) if options.device else mpi.local_queue()
    rng, count = np.random.default_rng(0), options.elements
    keys = rng.standard_normal(count, np.float32)
    numbers, groups = (rng.integers(0, limit, count, np.int32) for limit in (1000, 100_000))
    lines = [
        "| call | ranks | ms | plain call on a shard, ms | device MiB | host MiB | bytes sent |",
        "|---|---:|---:|---:|---:|---:|---:|",
        row(queue, "top_k, k=512", "top_k", [keys], min(512, count // MPI.COMM_WORLD.Get_size())),
        row(queue, "sort", "sort", [keys]),
        row(queue, "sort_by_key", "sort_by_key", [keys, numbers]),
        row(queue, "groupby_reduce", "groupby_reduce", [groups, numbers]),
    ]
    if MPI.COMM_WORLD.Get_rank() == 0:
        print(*lines, sep="\n")


if __name__ == "__main__":
    main()
