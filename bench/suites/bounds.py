import functools
from collections.abc import Iterator

import numpy as np

import sycl_algos as sa

from ..arrays import Array, download, overwrite
from ..data import generator, offsets_for
from ..harness import Bench, Case, Contender, expect

ROWS = 2**20


def lookup(
    bench: Bench, tables: int, bags: int, size: int | None, dtype: str
) -> tuple[Array, Array, Array]:
    """Valid row counts, indices and offsets. Without `size` the bags' sizes follow a power law."""
    tables = bench.scaled(tables)
    if size is None:
        offsets = offsets_for("power law", tables * bags * 20)
        offsets = np.concatenate([offsets, np.full(-(len(offsets) - 1) % tables, offsets[-1])])
    else:
        offsets = np.arange(tables * bags + 1) * size
    indices = np.resize(generator().integers(0, ROWS, 2**20 + 7).astype(dtype), offsets[-1])
    return np.full(tables, ROWS), indices, offsets.astype(dtype)


def valid(
    bench: Bench, tables: int, bags: int, size: int | None, dtype: str
) -> Iterator[Contender]:
    rows, indices, offsets = lookup(bench, tables, bags, size, dtype)
    inputs = bench.up(rows), bench.up(indices), bench.up(offsets)
    yield bench.ours(
        lambda: sa.bounds_check_indices(*inputs, "ignore"),
        lambda report: expect(report.count == 0, "the count"),
    )
    if bench.on_cpu:
        yield bench.by_numpy(
            "indices.max()", indices.max, lambda top: expect(top < ROWS, "the maximum")
        )
        if fbgemm := bench.fbgemm:
            tensors = [bench.tensor(each) for each in (rows, indices, offsets)]
            warnings = bench.tensor(np.zeros(1, np.int64))

            def by_fbgemm() -> object:
                fbgemm.bounds_check_indices(*tensors, 1, warnings)
                return warnings

            yield bench.by_torch("FBGEMM", by_fbgemm, lambda count: expect(count == 0, "the count"))
    yield bench.yardstick(indices.nbytes + offsets.nbytes)


def damaged(
    bench: Bench, tables: int, bags: int, size: int, what: str, share: float
) -> Iterator[Contender]:
    rows, indices, offsets = lookup(bench, tables, bags, size, "int64")
    inputs = bench.up(rows), bench.up(indices), bench.up(offsets)
    hit = np.resize(
        generator().random(2**20 + 1) < share, len(indices if what == "indices" else offsets)
    )
    if what == "indices":
        target, broken, mended = inputs[1], np.where(hit, ROWS, indices), np.where(hit, 0, indices)
    else:
        hit[[0, -1]] = False
        target, broken = inputs[2], np.where(hit, -1, offsets)
        mended = np.maximum.accumulate(broken)
    spare = bench.up(broken)
    yield bench.ours(
        lambda: sa.bounds_check_indices(*inputs, "ignore"),
        lambda report: expect(
            report.count == hit.sum() and np.array_equal(download(target), mended), "the repair"
        ),
        reset=lambda: target.usm_data.copy_from_device(spare.usm_data),
    )
    overwrite(target, indices if what == "indices" else offsets)
    yield bench.ours(
        lambda: sa.bounds_check_indices(*inputs, "ignore"),
        lambda report: expect(report.count == 0, "the count"),
        "ours, valid input",
    )


def cases(bench: Bench) -> Iterator[Case]:
    shapes: list[tuple[int, int, int | None]] = [(64, 16384, 20), (64, 262144, 1)]
    if not bench.on_cpu:
        shapes = [(128, 65536, 20), (128, 2**19, 1), (128, 64, 20000), (128, 65536, None)]
    for dtype in ["int64"] if bench.on_cpu else ["int64", "int32"]:
        for tables, bags, size in shapes:
            name = f"{tables} x {bags} x {size}" if size else f"{tables} tables, power-law bags"
            yield Case(
                f"{name}, {dtype}", functools.partial(valid, bench, tables, bags, size, dtype)
            )
    tables, bags, _ = shapes[0]
    for what, share in [("indices", 0.01), ("indices", 0.5), ("offsets", 0.01)]:
        name = f"{tables} x {bags} x 20, int64, {share:.0%} bad {what}"
        yield Case(name, functools.partial(damaged, bench, tables, bags, 20, what, share))
