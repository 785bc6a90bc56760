"""The checks of reductions, scans, quantiles and groups."""

from typing import Any

import numpy as np

import sycl_algos as sa

from .data import LENGTH, OFFSETS, Comparisons, hard_keys


def unique(queue: Any, dtype: str) -> Comparisons:
    keys = hard_keys(dtype)
    _, first, inverse, counts = np.unique(keys, True, True, True)
    result = sa.unique_all(keys, sycl_queue=queue)
    yield from zip(result, (keys[first], first, inverse, counts), strict=True)


def reduce(queue: Any, dtype: str, op: Any) -> Comparisons:
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, *rng.integers(1, 60, 300), 9000, 600_000, 1])
    keys = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32) % 3, np.diff(offsets))
    # Any order of operations gives the same result on these.
    choices = {"sum": [0, 1, 2, 3], "prod": [1, -1]}.get(op)
    for shape in [(len(keys),), (len(keys), 2)]:
        count = int(np.prod(shape))
        values = rng.choice(np.array(choices, dtype), count) if choices else hard_keys(dtype, count)
        values = values.reshape(shape)
        right = np.array([getattr(np, op)(part, 0) for part in np.split(values, offsets[1:-1])])
        yield sa.segment_reduce(values, offsets, op, sycl_queue=queue), right
        result = sa.reduce_by_segment(keys, values, op, sycl_queue=queue)
        yield from zip(result, (keys[offsets[:-1]], right), strict=True)
        if not op.startswith("arg"):
            slots = np.repeat(np.arange(len(right)), np.diff(offsets))
            yield sa.scatter_reduce(slots, values, op, size=len(right), sycl_queue=queue), right
            ufunc: Any = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}[
                op
            ]
            running = [ufunc.accumulate(part) for part in np.split(values, offsets[1:-1])]
            yield sa.scan(values, op, offsets=offsets, sycl_queue=queue), np.concatenate(running)


def statistic(queue: Any, dtype: str, op: Any) -> Comparisons:
    """Each segment is pairs of 1 and 3, and a NaN."""
    lengths = np.array([3, 65, 9001, 300_001])
    column = np.concatenate([[np.nan, *np.tile([1, 3], length // 2)] for length in lengths])
    offsets = np.cumsum([0, *lengths])
    right = {"mean": 2, "var": 1, "logsumexp": np.log(lengths // 2 * (np.e + np.e**3))}[op]
    for values in (column, np.stack([column] * 2, 1)):
        result = sa.segment_reduce(values.astype(dtype), offsets, op, skipna=True, sycl_queue=queue)
        yield np.isclose(result.T, right, 1e-5), np.ones(result.T.shape, bool)
    slots = np.repeat(np.arange(4), lengths)
    result = sa.scatter_reduce(
        slots, column.astype(dtype), op, size=4, skipna=True, sycl_queue=queue
    )
    yield np.isclose(result, right, 1e-5), np.ones(4, bool)


def scatter(queue: Any) -> Comparisons:
    for size in (9, 70_000, 700_000):
        index = np.random.default_rng(0).integers(0, size, 100_000)
        yield (
            sa.scatter_reduce(index, index, size=size, sycl_queue=queue),
            np.bincount(index, minlength=size) * np.arange(size),
        )
    counts = sa.segment_reduce(None, OFFSETS, "count", sycl_queue=queue)
    yield counts, np.diff(OFFSETS)
    options: dict[str, Any] = {"indices": [2, 2, -1], "dtype": "i4", "sycl_queue": queue}
    yield sa.segment_reduce(np.array([0, 1, 2.5], "f4"), [0, 3], **options), np.array([4], "i4")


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


def cast(queue: Any, source: str, dtype: str) -> Comparisons:
    values = (np.arange(5000) % 100).astype(source)
    result = sa.segment_reduce(values, np.arange(5001), "max", dtype=dtype, sycl_queue=queue)
    yield result, values.astype(dtype)


def group_by(queue: Any) -> Comparisons:
    keys, values = hard_keys("float32"), np.arange(LENGTH, dtype=np.int32)
    first = np.unique(keys, return_index=True)[1]
    yield sa.groupby_reduce(keys, values, "min", sycl_queue=queue).values, values[first]
    runs = sa.run_length_encode(values // 7, sycl_queue=queue)
    yield from zip(runs, np.unique(values // 7, return_counts=True), strict=True)


def columns(queue: Any) -> Comparisons:
    first, second = hard_keys("int8"), hard_keys("int64")
    yield sa.lexsort((second, first), sycl_queue=queue), np.lexsort((second, first))
    many = second[:4000].reshape(40, 100)
    yield sa.lexsort(many, sycl_queue=queue), np.lexsort(many)
    for columns in ([first, first[::-1]], [first, second]):
        pairs, counts = np.unique(np.stack(columns, 1), axis=0, return_counts=True)
        keys, offsets, _ = sa.group(tuple(columns), sycl_queue=queue)
        yield from zip((keys[0], np.diff(offsets)), (pairs[:, 0].astype("i1"), counts), strict=True)


def medians(queue: Any) -> Comparisons:
    keys, values = np.arange(LENGTH) % 3, (np.arange(LENGTH) * 7 % 100).astype(np.float32)
    right = np.array([np.median(values[keys == key]) for key in range(3)])
    for column in (keys, keys.astype(np.float32)):
        yield sa.groupby_reduce(column, values, "median", sycl_queue=queue).values, right


def quantile(queue: Any, dtype: str) -> Comparisons:
    keys = np.random.default_rng(0).integers(0, 120, 2 * LENGTH).astype(dtype)
    offsets = np.array([0, 9, 700, 9000, len(keys)])
    for q in ([0.5], np.arange(9) / 8):
        right = [np.quantile(row, q, method="midpoint") for row in np.split(keys, offsets[1:-1])]
        result = sa.quantile(keys, q, offsets=offsets, method="midpoint", sycl_queue=queue)
        yield result, np.transpose(right).astype(result.dtype)
