from typing import Any

import numpy as np

import sycl_algos as sa

from ..._ops.bags import ROW_DOTS, SPREAD_ROWS
from .data import Comparisons, check


@check("embedding bags", "float32", "float64", needs_fp64=True)
def bags(queue: Any, dtype: str) -> Comparisons:
    """Two tables of 40 rows, with 500 bags of 8 each."""
    rng = np.random.default_rng(0)
    table, grad = (rng.integers(-9, 9, (rows, 12)).astype(dtype) for rows in (80, 1000))
    indices, offsets = rng.integers(0, 40, 8000), np.arange(0, 8001, 8)
    rows, options = (
        indices + np.repeat([0, 40], 4000),
        {"rows_per_table": [40, 40], "sycl_queue": queue},
    )
    yield (
        sa.embedding_bag(table, indices, offsets, **options),
        table[rows].reshape(1000, 8, 12).sum(1),
    )
    dense = np.zeros_like(table)
    np.add.at(dense, rows, grad.repeat(8, 0) / 8)
    yield sa.embedding_bag_grad(grad, indices, offsets, "mean", **options).values, dense
    state = np.full(80, 15, "float32")
    options |= {"lr": 0.5, "eps": 0, "optimizer": "rowwise_adagrad", "state": state}
    # Each row's gradient is then 1 or 7 in all columns, and the square roots are whole.
    table = table[:, :8].copy()
    reads, right = np.bincount(rows), table.copy()
    weights = np.zeros(8000, dtype)
    weights[np.unique(rows, return_index=True)[1]] = steps = np.where(reads % 2, 1, 7)
    sa.embedding_bag_update(
        table, np.ones((1000, 8), dtype), indices, offsets, weights=weights, **options
    )
    yield table, right - (steps / np.sqrt(15 + steps**2) / 2).astype(dtype)[:, None]
    yield state, (15 + steps**2).astype("float32")


@check("gradients of bags", "float32", "float64", needs_fp64=True)
def gradients(queue: Any, dtype: str) -> Comparisons:
    """900 reads of distinct rows."""
    rng = np.random.default_rng(0)
    table, grad = (rng.integers(1, 9, (count, 12)).astype(dtype) for count in (1000, 50))
    rows, bags = rng.permutation(1000)[:900], rng.integers(0, 50, 900)
    reads = {"grad": grad, "rows": rows, "bags": bags, "device": None, "sycl_queue": queue}
    yield ROW_DOTS(reads | {"table": table, "kept": 0}), (table[rows] * grad[bags]).sum(1)
    sums, listed = SPREAD_ROWS(reads | {"size": 1000, "weights": None, "sparse": True})
    yield listed, np.sort(rows)
    yield sums, grad[bags[np.argsort(rows)]]
