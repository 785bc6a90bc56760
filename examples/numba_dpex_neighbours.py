"""A numba-dpex kernel computes distances, and top_k finds the neighbours (docs/numba_dpex.md)."""

from typing import Any

import sycl_algos as sa  # isort: skip  (numba-dpex asks for a device as it is imported)

import dpnp
import numba_dpex
import numpy as np


@numba_dpex.kernel  # type: ignore[untyped-decorator]
def squared_distances(item: Any, queries: Any, points: Any, result: Any) -> None:
    query, point = item.get_id(0), item.get_id(1)
    total = dpnp.float32(0)
    for axis in range(points.shape[1]):
        step = queries[query, axis] - points[point, axis]
        total += step * step
    result[query, point] = total


cloud = np.random.default_rng(0).standard_normal((20_000, 16), np.float32)
points = dpnp.asarray(cloud)
queries = dpnp.asarray(cloud[[4242, 7]] + np.float32(0.01))

distances = dpnp.empty((len(queries), len(points)), dtype=dpnp.float32)
numba_dpex.call_kernel(
    squared_distances, numba_dpex.Range(*distances.shape), queries, points, distances
)
nearest = sa.top_k(distances, 5, mode="smallest")

for query, neighbours in enumerate(dpnp.asnumpy(nearest.indices)):
    print(f"query {query}: points {neighbours.tolist()}")
