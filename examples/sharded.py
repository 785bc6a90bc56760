"""Finds the best scores among all ranks' shards: mpiexec -n 3 python examples/sharded.py"""

import dpnp
import numpy as np
from mpi4py import MPI

from sycl_algos import mpi

world = MPI.COMM_WORLD
queue = mpi.local_queue()
shard = dpnp.asarray(np.random.default_rng(world.rank).random(100_000, "f4"), sycl_queue=queue)

best = mpi.top_k(shard, 3)
own_slice = mpi.sort(shard, descending=True)

answers = world.gather(dpnp.asnumpy(best.indices).tolist())
if answers:
    print(f"{answers.count(answers[0])} ranks agree that the best scores are at {answers[0]}")
    print(f"rank 0 holds the {own_slice.size} highest, starting with {own_slice[:3]}")
