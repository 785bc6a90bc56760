"""Lopsided shapes: each of a function's sizes in turn tiny and huge, at one total.

The peer is PyTorch, and ours takes the same tensors. Both must agree with a result of NumPy's.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import sycl_algos as sa

from ..arrays import Array
from ..data import generator, normal
from ..harness import Bench, Case, Contender, expect
from ..results import OURS


class Job(NamedTuple):
    inputs: tuple[Array, ...]
    ours: Callable[..., Any]  # takes our namespace and the inputs
    theirs: Callable[..., Any]  # takes torch and the inputs
    right: Array | Callable[[Array], bool]


def _sort(rows: int, length: int, axis: int = 1) -> Job:
    x = normal(rows, length)
    return Job(
        (x,),
        lambda sa, x: sa.sort(x, axis=axis),
        lambda torch, x: x.sort(axis).values,
        np.sort(x, axis),
    )


def _argsort(rows: int, length: int) -> Job:
    x = normal(rows, length)
    return Job(
        (x,),
        lambda sa, x: sa.argsort(x),
        lambda torch, x: x.argsort(stable=True),
        np.argsort(x, kind="stable"),
    )


def _sort_by_key(rows: int, width: int) -> Job:
    keys, values = generator().permutation(rows), normal(rows, width)
    return Job(
        (keys, values),
        lambda sa, keys, values: sa.sort_by_key(keys, values).values,
        lambda torch, keys, values: values[keys.argsort(stable=True)],
        values[np.argsort(keys)],
    )


def _top_k(rows: int, length: int, share: float, axis: int = 1) -> Job:
    x = normal(rows, length)
    k = max(int(x.shape[axis] * share), 1)
    return Job(
        (x,),
        lambda sa, x: sa.top_k(x, k, axis=axis).values,
        lambda torch, x: x.topk(k, axis).values,
        -np.sort(-x, axis).take(range(k), axis),
    )


def _sample(rows: int, tokens: int) -> Job:
    x = normal(rows, tokens).copy()
    x[:, 1::2] = -np.inf
    return Job(
        (x,),
        lambda sa, x: sa.sample(x),
        lambda torch, x: torch.multinomial(x.softmax(1), 1)[:, 0],
        lambda tokens: tokens.shape == (rows,) and not (tokens % 2).any(),
    )


def _beam_step(requests: int, beams: int, tokens: int, k: int) -> Job:
    x, scores = normal(requests, beams, tokens), -generator().random((requests, beams), np.float32)
    totals = x - np.log(np.exp(x, dtype=np.float64).sum(2, keepdims=True)) + scores[..., None]
    return Job(
        (x, scores),
        lambda sa, x, scores: sa.beam_step(x, scores, k).values,
        lambda torch, x, scores: (x.log_softmax(2) + scores[..., None]).flatten(1).topk(k).values,
        -np.sort(-totals.reshape(requests, -1))[:, :k],
    )


def _quantile(rows: int, length: int, count: int) -> Job:
    x, q = normal(rows, length), np.arange(count, dtype=np.float32) / 2 ** count.bit_length()
    places = np.floor(q * np.float32(length - 1)).astype(np.int64)
    return Job(
        (x, q),
        lambda sa, x, q: sa.quantile(x, q, method="lower"),
        lambda torch, x, q: torch.quantile(x, q, 1, interpolation="lower"),
        np.sort(x)[:, places].T,
    )


def _whole(*shape: int) -> Array:
    """Numbers whose sums are exact."""
    return generator().integers(-1, 2, shape).astype(np.float32)


def _reduce(rows: int, length: int, op: str, axis: int = 1) -> Job:
    x = _whole(rows, length)
    return Job(
        (x,),
        lambda sa, x: sa.reduce(x, op, axis=axis),
        lambda torch, x: getattr(x, op)(axis),
        getattr(x, op)(axis),
    )


def _scan(rows: int, length: int, axis: int = 1) -> Job:
    x = _whole(rows, length)
    return Job(
        (x,), lambda sa, x: sa.scan(x, axis=axis), lambda torch, x: x.cumsum(axis), x.cumsum(axis)
    )


def _sums(slots: Array, values: Array, size: int) -> Array:
    sums = np.zeros((size, *values.shape[1:]), values.dtype)
    np.add.at(sums, slots, values)
    return sums


def _even(count: int, segments: int) -> tuple[Array, Array]:
    """Offsets, and each element's segment."""
    offsets = np.arange(segments + 1) * count // segments
    return offsets, np.repeat(np.arange(segments), np.diff(offsets))


def _segment_reduce(count: int, width: int, segments: int) -> Job:
    x, (offsets, slots) = _whole(count, width), _even(count, segments)
    return Job(
        (x, offsets),
        lambda sa, x, offsets: sa.segment_reduce(x, offsets),
        lambda torch, x, offsets: torch.segment_reduce(x, "sum", offsets=offsets, initial=0),
        _sums(slots, x, segments),
    )


def _scatter_reduce(count: int, width: int, size: int) -> Job:
    x = _whole(count, width) if width > 1 else _whole(count)
    slots = generator().integers(0, size, count)
    return Job(
        (slots, x),
        lambda sa, slots, x: sa.scatter_reduce(slots, x, size=size),
        lambda torch, slots, x: x.new_zeros(size, *x.shape[1:]).index_add_(0, slots, x),
        _sums(slots, x, size),
    )


def _embedding_bag(count: int, width: int, bags: int, backward: bool = False) -> Job:
    rows = min(count, 1000)
    indices, (offsets, owners) = generator().permutation(count) % rows, _even(count, bags)
    if backward:
        grad = _whole(bags, width)
        return Job(
            (grad, indices, offsets),
            lambda sa, *given: sa.embedding_bag_grad(*given).values,
            lambda torch, grad, indices, offsets: grad.new_zeros(rows, width).index_add_(
                0, indices, grad.repeat_interleave(offsets.diff(), 0, output_size=count)
            ),
            _sums(indices, grad[owners], rows),
        )
    table = _whole(rows, width)
    return Job(
        (table, indices, offsets),
        lambda sa, *given: sa.embedding_bag(*given),
        lambda torch, table, indices, offsets: torch.nn.functional.embedding_bag(
            indices, table, offsets, mode="sum", include_last_offset=True
        ),
        _sums(owners, table[indices], bags),
    )


def _keyed(count: int, width: int, distinct: int, in_runs: bool = False) -> Job:
    x, keys = _whole(count, width), _even(count, distinct)[1]
    keys = keys if in_runs else generator().permutation(keys)

    def theirs(torch: Any, keys: Any, x: Any) -> Any:
        unique = torch.unique_consecutive if in_runs else torch.unique
        found, inverse = unique(keys, return_inverse=True)
        return x.new_zeros(len(found), width).index_add_(0, inverse, x)

    return Job(
        (keys, x),
        lambda sa, *both: (sa.reduce_by_segment if in_runs else sa.groupby_reduce)(*both).values,
        theirs,
        _sums(keys, x, distinct),
    )


def _counts(count: int, distinct: int, function: str) -> Job:
    keys, in_runs = _even(count, distinct)[1], function == "run_length_encode"

    def ours(sa: Any, keys: Any) -> Any:
        found = getattr(sa, function)(keys)
        return found.offsets.diff() if function == "group" else found.counts

    def theirs(torch: Any, keys: Any) -> Any:
        unique = torch.unique_consecutive if in_runs else torch.unique
        return unique(keys, return_inverse=not in_runs, return_counts=True)[-1]

    return Job(
        (keys if in_runs else generator().permutation(keys),), ours, theirs, np.bincount(keys)
    )


def _lexsort(columns: int, rows: int) -> Job:
    keys = normal(columns, rows).astype(np.float64)

    def theirs(torch: Any, keys: Any) -> Any:
        order = keys[0].argsort(stable=True)
        for column in keys[1:]:
            order = order[column[order].argsort(stable=True)]
        return order

    return Job((keys,), lambda sa, keys: sa.lexsort(keys), theirs, np.lexsort(keys))


def _bounds(count: int, tables: int, bags: int) -> Job:
    def theirs(torch: Any, rows: Any, indices: Any, offsets: Any) -> Any:
        limits = rows.repeat_interleave(offsets[:: bags // tables].diff(), output_size=count)
        return (offsets.diff() < 0).sum() + ((indices < -1) | (indices >= limits)).sum()

    return Job(
        (np.full(tables, 9), np.arange(count) % 9, _even(count, bags)[0]),
        lambda sa, *given: np.array(sa.bounds_check_indices(*given, "ignore").count),
        theirs,
        np.array(0),
    )


def _shapes(n: int) -> Iterator[tuple[str, Callable[..., Job], tuple[Any, ...]]]:
    """Titles, with a place for each size."""
    root = math.isqrt(n)
    for shape in [(2, n // 2), (n // 2, 2), (n // 16, 16), (root, root)]:
        yield "sort {} x {}", _sort, shape
        yield "sort {} x {}, axis {}", _sort, (*shape, 0)
        yield "argsort {} x {}", _argsort, shape
        yield "sort_by_key of {} keys with {} columns", _sort_by_key, shape
        for share in (0, 1):
            yield "top_k {} x {}, a share of {}", _top_k, (*shape, share)
            yield "top_k {} x {}, a share of {}, axis {}", _top_k, (*shape, share, 0)
        yield "sample {} x {}", _sample, shape
        yield "quantile {} x {}, {} q", _quantile, (*shape, 1)
        for axis in (0, 1):
            yield "scan {} x {}, axis {}", _scan, (*shape, axis)
            for op in ("sum", "argmax"):
                yield "reduce {} x {}, {}, axis {}", _reduce, (*shape, op, axis)
    for sizes in [(1, 2, n), (1, n, 8), (1, root, root), (n // 16, 2, 8)]:
        yield "quantile {} x {}, {} q", _quantile, sizes
    for beams in [
        *[(n // 4, 2, 2, 1), (1, n // 2, 2, 4), (1, 2, n // 2, 4)],
        *[(1, 2, n // 2, n), (1, n // 2, 2, n), (1, root, root, root)],
    ]:
        yield "beam_step {} x {} x {}, k={}", _beam_step, beams
    for sizes in [
        (n, 1, 1),
        (n, 1, n),
        (2, 1, n),
        (2, n // 2, 1),
        (2, root, root),
        (root, root, 2),
    ]:
        yield "segment_reduce {} x {}, {} segments", _segment_reduce, sizes
        yield "scatter_reduce {} x {}, size {}", _scatter_reduce, sizes
        yield "embedding_bag {} x {}, {} bags", _embedding_bag, sizes
        yield "embedding_bag_grad {} x {}, {} bags", _embedding_bag, (*sizes, True)
        if sizes[2] <= sizes[0]:
            yield "groupby_reduce {} x {}, {} keys", _keyed, sizes
            yield "reduce_by_segment {} x {}, {} runs", _keyed, (*sizes, True)
    for function in ("unique_all", "group", "run_length_encode"):
        for distinct in (1, n):
            yield "{2} of {0}, {1} keys", _counts, (n, distinct, function)
    for shape in [(2, n // 2), (root, root), (max(n // 256, 1), 2)]:
        yield "lexsort of {} columns of {} rows", _lexsort, shape
    for sizes in [(n, 1, 1), (2, 1, n), (2, n, n), (n, n, n)]:
        yield "bounds check of {} indices, {} tables, {} bags", _bounds, sizes


def _contenders(
    bench: Bench, make: Callable[..., Job], sizes: tuple[Any, ...]
) -> Iterator[Contender]:
    job = make(*sizes)

    def check(found: Array) -> None:
        if callable(job.right):
            return expect(job.right(found), "the result")
        expect(found.shape == job.right.shape, "the shape")
        expect(np.allclose(found, job.right, 1e-4 * (found.dtype.kind == "f"), 0), "the result")

    tensors = [bench.tensor(each) for each in job.inputs]
    yield bench.by_torch(OURS, lambda: job.ours(bench.for_tensors, *tensors), check)
    yield bench.by_torch("PyTorch", lambda: job.theirs(bench.torch, *tensors), check)
    if make is _lexsort and bench.on_cpu:
        yield bench.by_numpy("np.lexsort", lambda: np.lexsort(job.inputs[0]), check)


def _many_quantiles(bench: Bench, count: int) -> Iterator[Contender]:
    x, q = normal(count), generator().random(count)
    right = np.interp(q * (count - 1), np.arange(count), np.sort(x))

    def check(found: Array) -> None:
        expect(np.allclose(found, right, 0, 1e-3), "the quantiles")

    yield bench.by_numpy(OURS, lambda: sa.quantile(x, q, device=bench.queue), check)
    tensors = bench.tensor(x), bench.tensor(q.astype(np.float32))
    yield bench.by_torch("PyTorch", lambda: bench.torch.quantile(*tensors), check)


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.torch:
        return
    shapes = list(_shapes(max(bench.scaled(2**20), 256)))
    if bench.shrink == 1:
        shapes += [
            ("beam_step {} x {} x {}, k={}", _beam_step, (1, 1000, 32, 1000)),
            ("scatter_reduce {} x {}, size {}", _scatter_reduce, (2, 1, 2**26)),
            ("lexsort of {} columns of {} rows", _lexsort, (1000, 200)),
        ]
    for title, make, sizes in shapes:
        yield Case(title.format(*sizes), functools.partial(_contenders, bench, make, sizes))
    count = max(bench.scaled(10_000), 2)
    yield Case(f"quantile {count}, {count} q", functools.partial(_many_quantiles, bench, count))
