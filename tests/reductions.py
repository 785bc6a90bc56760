"""What the right reductions are."""

import itertools

import numpy as np
from oracles import BFLOAT16, Device, by_value, host, hostile, is_float

OPS = ["sum", "prod", "min", "max", "mean", "argmin", "argmax"]


def empty_result(op, dtype):
    if op in ("min", "max") and dtype.kind in "iu":
        return np.iinfo(dtype).max if op == "min" else np.iinfo(dtype).min
    if op in ("min", "max") and dtype.kind == "b":
        return op == "min"
    return {"sum": 0, "prod": 1, "min": np.inf, "max": -np.inf, "mean": np.nan}.get(op, -1)


def by_numpy(values, offsets, op, **options):
    values = by_value(values) if values.dtype.kind == "b" else values
    dtype = getattr(np, op)(np.ones((1, 1), values.dtype), axis=0, **options).dtype
    if op == "mean" and values.dtype.kind in "biu" and not Device.has_fp64:
        dtype = np.dtype("f4")
    results = np.full((len(offsets) - 1, *values.shape[1:]), empty_result(op, dtype), dtype)
    if values.dtype == np.float16 and op in ("sum", "prod") and not options:
        options = {"dtype": np.float32}
    for i, (begin, end) in enumerate(itertools.pairwise(offsets)):
        if end > begin:
            results[i] = getattr(np, op)(values[begin:end], axis=0, **options)
    return results


def exact_values(rng, shape, dtype, op):
    """Values whose reduction does not depend on the order of operations."""
    if op == "mean" or (op == "sum" and dtype.kind == "f"):
        return rng.integers(0, 4, shape).astype(dtype)
    if op == "prod" and dtype.kind == "f":
        return rng.choice(np.array([1, -1, 2, 0.5], dtype), shape, p=[0.5, 0.4996, 0.0002, 0.0002])
    values = hostile(rng, shape, dtype)
    if op == "prod" and dtype.kind != "b":
        values |= 1
    if dtype.kind == "f":
        values[np.isnan(values) & (rng.random(shape) < 0.97)] = 3
    return values


def assert_equal(actual, expected):
    np.testing.assert_array_equal(host(actual), expected, strict=True)


def run_offsets(keys):
    values = by_value(keys)
    same = (values[1:] == values[:-1]) | ((values[1:] != values[1:]) & (values[:-1] != values[:-1]))
    return np.concatenate([[0], np.flatnonzero(~same) + 1, [len(keys)]])


ALL_OPS = [*OPS, "count", "var", "std", "logsumexp"]


def in_float64(column, op, kept, ddof=0):
    """One segment of one column, of which only the `kept` elements count."""
    numbers = column[kept].astype(np.float64)
    if op in ("min", "max") and len(numbers) == 0 and np.isnan(column).any():
        return np.nan
    if op == "count":
        return len(numbers)
    if len(numbers) <= (ddof if op in ("var", "std") else 0):
        others = {"var": np.nan, "std": np.nan, "logsumexp": -np.inf}
        return others.get(op, empty_result(op, numbers.dtype))
    if op.startswith("arg"):
        return np.flatnonzero(kept)[getattr(np, op)(numbers)]
    if op == "logsumexp":
        return np.logaddexp.reduce(numbers)
    return getattr(np, op)(numbers, **({"ddof": ddof} if op in ("var", "std") else {}))


def by_definition(values, offsets, op, indices=None, weights=None, skipna=False, ddof=0):
    """In float64, a column of a segment at a time. Indices out of range are skipped."""
    table = by_value(values).astype(np.float64).reshape(len(values), int(np.prod(values.shape[1:])))
    indices = np.arange(len(values)) if indices is None else indices
    valid = (indices >= 0) & (indices < len(values))
    elements = np.zeros((len(indices), table.shape[1]))
    elements[valid] = table[indices[valid]]
    kept = valid[:, None] & ~(np.isnan(elements) & skipna)
    if weights is not None:
        elements *= by_value(weights)[:, None]
    results = [
        in_float64(elements[begin:end, j], op, kept[begin:end, j], ddof)
        for begin, end in itertools.pairwise(offsets)
        for j in range(table.shape[1])
    ]
    return np.reshape(results, (len(offsets) - 1, *values.shape[1:]))


def assert_close(actual, expected, dtype):
    """`actual` has `dtype`, and is within a few of its roundings."""
    actual = host(actual)
    actual = actual.view(dtype) if actual.dtype == np.uint16 else actual
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    error = {2: 2**-8 if dtype == BFLOAT16 else 2**-10, 4: 3e-6, 8: 1e-13}[actual.itemsize]
    error *= is_float(actual.dtype)
    np.testing.assert_allclose(by_value(actual), expected, error, error)


def dtype_of(op, dtype):
    """Of the result, for float values."""
    return np.dtype("i8" if op in ("argmin", "argmax", "count") else dtype)


def tame_values(rng, shape, dtype, op):
    """Whose sums and products are exact in any order, and neither overflow nor vanish."""
    return rng.choice([1.0, -1.0] if op == "prod" else np.arange(-6.0, 7), shape).astype(dtype)
