"""Whole jobs on tables beside Polars, and on sparse matrices beside SciPy."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import sycl_algos as sa

from ..arrays import Array
from ..data import generator
from ..harness import Bench, Case, Contender, expect, optional
from ..queries import QUERIES, Query, digest
from ..results import OURS


def ours(bench: Bench, job: Callable[..., Any], check: Callable[..., None]) -> Contender:
    return (bench.by_cupy if bench.cupy else bench.by_numpy)(OURS, job, check)


def up(bench: Bench, array: Array) -> Any:
    return bench.cupy.asarray(array) if bench.cupy else array


def querying(bench: Bench, query: Query) -> Iterator[Contender]:
    polars, tables = optional("polars"), query.make(bench.shrink)
    frames = {name: polars.DataFrame(table).lazy() for name, table in tables.items()}
    right = digest([each.to_numpy() for each in query.by_polars(polars, **frames).collect()])

    def check(*columns: Array) -> None:
        expect(np.allclose(digest(columns), right, 1e-9), "the rows")

    own = {name: {key: up(bench, x) for key, x in table.items()} for name, table in tables.items()}
    yield ours(bench, lambda: query.ours(**own), check)
    # The faster of its engines counts.
    for engine in ("in-memory", "streaming") * bench.on_cpu:
        yield Contender(
            f"Polars, {engine}",
            functools.partial(query.by_polars(polars, **frames).collect, engine=engine),
            lambda frame: check(*(each.to_numpy() for each in frame)),
        )


def to_csr(rows: Any, columns: Any, entries: Any, numbers: Any) -> tuple[Any, ...]:
    """`numbers` counts up to the number of rows."""
    (rows, columns), entries = sa.groupby_reduce((rows, columns), entries)
    return entries, columns, sa.searchsorted(rows, numbers, index_dtype="int32")


def page_rank(product: Callable[[Any], Any], ranks: Any, shares: Any) -> Any:
    for _ in range(20):
        ranks = 0.85 * product(ranks * shares) + 0.15 / len(ranks)
    return ranks


def on_a_matrix(bench: Bench, job: str) -> Iterator[Contender]:
    sparse, rng, size = optional("scipy.sparse"), generator(), bench.scaled(10**6)
    rows, columns = rng.integers(0, size, (2, 10 * size), np.int32)
    listed = sparse.coo_array((rng.random(len(rows)), (rows, columns)), (size, size))
    matrix, start = listed.tocsr(), np.full(size, 1 / size)
    shares = 1 / np.maximum(matrix.sum(0), 1e-9)
    given = rows, columns, listed.data, np.arange(size + 1, dtype=np.int32)
    own = [
        up(bench, x) for x in (*given, matrix.indptr, matrix.indices, matrix.data, start, shares)
    ]

    def product(vector: Any, check: bool = True) -> Any:
        return sa.segment_reduce(vector, own[4], indices=own[5], weights=own[6], check=check)

    def converted() -> tuple[Array, ...]:
        made = listed.tocsr()
        return made.data, made.indices, made.indptr

    jobs: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "COO to CSR": (lambda: to_csr(*own[:4]), converted),
        "a CSR product": (lambda: (product(own[8]),), lambda: (matrix @ shares,)),
        "PageRank": (
            lambda: (page_rank(lambda x: product(x, False), *own[7:]),),
            lambda: (page_rank(matrix.dot, start, shares),),
        ),
    }
    mine, theirs = jobs[job]
    right = theirs()

    def check(*parts: Array) -> None:
        expect(all(np.allclose(*pair, 1e-9, 0) for pair in zip(parts, right, strict=True)), job)

    yield ours(bench, mine, check)
    if bench.on_cpu:
        yield bench.by_numpy("SciPy", theirs, check)


def cases(bench: Bench) -> Iterator[Case]:
    """The peers also give the right results, so there is no case without them."""
    if not (bench.on_cpu or bench.cupy) or not bench.queue.sycl_device.has_aspect_fp64:
        return
    for name, query in QUERIES.items() if optional("polars") else ():
        yield Case(name, functools.partial(querying, bench, query))
    for job in ("COO to CSR", "a CSR product", "PageRank") if optional("scipy.sparse") else ():
        yield Case(job, functools.partial(on_a_matrix, bench, job))
