"""The nearest points to each query: dpnp computes the distances, and top_k selects."""

import dpnp
import numpy as np

import sycl_algos as sa

rng = np.random.default_rng(0)
host_points = rng.standard_normal((100_000, 16), np.float32)
points = dpnp.asarray(host_points)
queries = dpnp.asarray(host_points[[7, 4242, 99_999]] + np.float32(0.01))

squared = ((queries[:, None, :] - points[None, :, :]) ** 2).sum(axis=-1)
distances, neighbours = sa.top_k(squared, 4, mode="smallest")

for row, near in zip(dpnp.asnumpy(neighbours), dpnp.asnumpy(dpnp.sqrt(distances)), strict=True):
    print(f"points {row.tolist()} at distances {near.round(2)}")
