"""Scans, quantiles, and groups by several columns."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import sycl_algos as sa

from ..arrays import Array, download
from ..data import generator, normal, offsets_for
from ..harness import Bench, Case, Contender, expect
from .reduce import checker, values_of


def running_sums(bench: Bench, size: int, runs: str) -> Iterator[Contender]:
    values = values_of(bench.scaled(size), "float32")
    offsets = offsets_for(runs, len(values))
    sums = np.cumsum(values, dtype=np.float64)
    check = checker(sums - np.repeat(np.append(0, sums)[offsets[:-1]], np.diff(offsets)))
    keys = np.repeat(np.arange(len(offsets) - 1, dtype=np.uint32), np.diff(offsets))
    a, by = bench.up(values), [] if runs == "one" else [bench.up(keys)]
    yield bench.ours(lambda: sa.scan(a, keys=by[0] if by else None), check)
    if bench.cub:
        out = bench.empty(len(values), np.float32)
        name = "scan_by_key" if by else "scan_float32"
        yield bench.by_cub(name, (*by, a, out, len(values)), lambda: check(download(out)))
    if bench.on_cpu and not by:
        yield bench.by_numpy("np.cumsum", lambda: np.cumsum(values), check)
    yield bench.yardstick(values.nbytes * (1 + len(by)), values.nbytes)


def sums_down_columns(bench: Bench, size: int, columns: int) -> Iterator[Contender]:
    values = values_of(max(bench.scaled(size) // columns, 1) * columns, "float32")
    values = values.reshape(-1, columns)
    a, check = bench.up(values), checker(np.cumsum(values, 0, np.float64))
    yield bench.ours(lambda: sa.scan(a, axis=0), check)
    yield bench.by_numpy("np.cumsum", lambda: np.cumsum(values, 0), check)


def medians(bench: Bench, size: int, rows: int) -> Iterator[Contender]:
    keys = normal(rows, max(bench.scaled(size) // rows, 1))
    low, high = (np.quantile(keys, 0.5, 1, method=each) for each in ("lower", "higher"))
    a = bench.up(keys)

    def check(found: Array) -> None:
        expect(((low <= found) & (found <= high)).all(), "a median")

    yield bench.ours(lambda: sa.quantile(a, 0.5), check)
    if bench.on_cpu:
        yield bench.by_numpy("np.median", lambda: np.median(keys, 1), check)
    elif bench.torch:
        tensor = bench.tensor(keys)
        median = tensor.median if rows == 1 else lambda: tensor.median(1).values
        yield bench.by_torch("torch.median", median, check)
    yield bench.yardstick(keys.nbytes)


def three_columns(bench: Bench, size: int) -> Iterator[Contender]:
    rng = generator()
    columns = [rng.integers(0, top, bench.scaled(size)) for top in (100, 1000, 10_000)]
    packed = (columns[0] * 1000 + columns[1]) * 10_000 + columns[2]
    order = np.sort(packed * len(packed) + np.arange(len(packed))) % len(packed)
    keys = tuple(map(bench.up, columns))
    yield bench.ours(lambda: sa.group(keys).order, checker(order))
    if torch := bench.torch:
        tensors = [bench.tensor(each) for each in columns]

        def three_sorts() -> Any:
            found = torch.sort(tensors[2], stable=True).indices
            for column in tensors[1::-1]:
                found = found[torch.sort(column[found], stable=True).indices]
            return found

        yield bench.by_torch("three of torch.sort", three_sorts, checker(order))


def cases(bench: Bench) -> Iterator[Case]:
    power = 24 if bench.on_cpu else 26
    size = 2**power
    for runs, name in [("one", ""), ("near 32", ", by keys")]:
        yield Case(
            f"scan 2^{power} float32{name}", functools.partial(running_sums, bench, size, runs)
        )
    if bench.on_cpu:
        for columns in (8, 1024):
            yield Case(
                f"scan 2^{power} float32 down {columns} columns",
                functools.partial(sums_down_columns, bench, size, columns),
            )
    for rows, name in [(1, ""), (4096, " in 4096 rows")]:
        yield Case(
            f"median of 2^{power} float32{name}", functools.partial(medians, bench, size, rows)
        )
    yield Case(
        f"group 2^{power} rows by three int64 columns",
        functools.partial(three_columns, bench, size),
    )
