from typing import Any

import numpy as np

import sycl_algos as sa

from .data import Comparisons, check, hard_keys, upload


@check(
    "reduce",
    *(f"{dtype}, {op}" for dtype in ("float32", "int64", "float64") for op in ("sum", "prod")),
    "int16, min",
    "int64, max",
    "float32, argmax",
    "int64, argmin",
    needs_fp64=True,
)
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
        yield sa.reduce(values[: offsets[1]], op, axis=0, sycl_queue=queue), right[0]
        yield sa.reduce(values[offsets[-3] : -1], op, axis=0, sycl_queue=queue), right[-2]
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


@check(
    "statistic",
    *(f"{dtype}, {op}" for dtype in ("float32", "float64") for op in ("mean", "var", "logsumexp")),
    needs_fp64=True,
)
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


@check("reduce after a cast", "int64, int8", "float16, int8", "float64, int8", needs_fp64=True)
def cast(queue: Any, source: str, dtype: str) -> Comparisons:
    values = (np.arange(5000) % 100).astype(source)
    result = sa.segment_reduce(values, np.arange(5001), "max", dtype=dtype, sycl_queue=queue)
    yield result, values.astype(dtype)


@check("narrow host offsets beside device values")
def host_companions(queue: Any) -> Comparisons:
    values, offsets = np.arange(900, dtype=np.int32), np.arange(0, 901, 9, dtype=np.uint16)
    yield sa.segment_reduce(upload(queue, values), offsets, "max"), values[8::9]


@check("first, last, any and all")
def picks(queue: Any) -> Comparisons:
    values = hard_keys("int8", 600_000)
    offsets = np.array([0, 3, 20, 9000, 300_000])
    for rows in (values, values.reshape(-1, 2)):
        found = sa.segment_reduce(rows, offsets, ("first", "last", "all"), sycl_queue=queue)
        every = np.logical_and.reduceat(rows[:300_000], offsets[:-1])
        yield from zip(found, (rows[offsets[:-1]], rows[offsets[1:] - 1], every), strict=True)


@check("a sparse product", "float32", "float64", needs_fp64=True)
def product(queue: Any, dtype: str) -> Comparisons:
    vector, offsets = np.arange(-4, 5).astype(dtype), np.array([0, 3, 100, 30_000])
    indices, weights = np.arange(30_000) * 7 % 9, (np.arange(30_000) % 4).astype(dtype)
    found = sa.segment_reduce(vector, offsets, indices=indices, weights=weights, sycl_queue=queue)
    yield found, np.add.reduceat(vector[indices] * weights, offsets[:-1])
