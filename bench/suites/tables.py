"""Single calls on tables: group-by with few keys, select, histogram, search and join."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

import sycl_algos as sa

from ..arrays import Array, download
from ..data import generator, normal
from ..harness import Bench, Case, Contender, expect
from .reduce import checker


def near(sums: Array) -> Callable[[Array], None]:
    return lambda found: expect(np.allclose(found, sums, 1e-4, 0), "the sums")


def keys_below(count: int, size: int, is_hot: bool) -> Array:
    keys = generator().integers(0, count, size, np.int32)
    if is_hot:
        keys[generator().random(size) < 0.9] = count // 2
    return keys


def summing(bench: Bench, size: int, count: int, is_hot: bool) -> Iterator[Contender]:
    keys, values = keys_below(count, size, is_hot), np.abs(normal(1, size)[0])
    right = np.bincount(keys, values, count)
    by, a = bench.up(keys), bench.up(values)
    yield bench.ours(
        lambda: sa.groupby_reduce(by, a).values,
        near(right[np.bincount(keys, minlength=count) > 0]),
    )
    yield bench.ours(
        lambda: sa.scatter_reduce(by, a, size=count, check=False), near(right), "scatter_reduce"
    )
    if bench.on_cpu:
        yield bench.by_numpy("np.bincount", lambda: np.bincount(keys, values, count), near(right))
    elif bench.torch and count > 100 and not is_hot:  # with fewer keys it loses its accuracy
        index, source = bench.tensor(keys), bench.tensor(values)
        yield bench.by_torch(
            "index_add_, atomic",
            lambda: source.new_zeros(count).index_add_(0, index, source),
            near(right),
        )
    yield bench.yardstick(keys.nbytes + values.nbytes)


def counting(bench: Bench, size: int) -> Iterator[Contender]:
    keys = keys_below(100, size, False)
    by, check = bench.up(keys), checker(np.bincount(keys))
    yield bench.ours(lambda: sa.groupby_reduce(by, None, "count").values, check)
    if bench.torch:
        yield bench.by_torch("torch.bincount", bench.tensor(keys).bincount, check)
    yield bench.yardstick(keys.nbytes)


def selecting(bench: Bench, size: int) -> Iterator[Contender]:
    values = normal(1, size)[0]
    mask = values > 0
    flags, a, kept = bench.up(mask), bench.up(values), values[mask]
    check = checker(kept)
    yield bench.ours(lambda: sa.select(flags, a), check)
    yield bench.ours(lambda: sa.select(flags, a, size=len(kept)).values, check, "with size")
    if bench.cub:
        out, found = bench.empty(len(kept), np.float32), bench.empty(1, np.int32)
        yield bench.by_cub(
            "select_flagged", (a, flags, out, found, size), lambda: check(download(out))
        )
    if bench.on_cpu:
        yield bench.by_numpy("np.compress", lambda: np.compress(mask, values), check)
    yield bench.yardstick(mask.nbytes + values.nbytes, kept.nbytes)


def binning(bench: Bench, size: int, bins: int) -> Iterator[Contender]:
    values = generator().random(size, np.float32)
    a, check = bench.up(values), checker(np.bincount((values * bins).astype(int), minlength=bins))
    yield bench.ours(lambda: sa.histogram(a, bins, range=(0, 1)), check)
    if bench.cub:
        out = bench.empty(bins, np.int32)
        yield bench.by_cub("histogram_even", (a, out, bins, size), lambda: check(download(out)))
    if bench.on_cpu:
        yield bench.by_numpy("np.histogram", lambda: np.histogram(values, bins, (0, 1))[0], check)
    elif bench.torch:
        yield bench.by_torch(
            "torch.histc", functools.partial(bench.tensor(values).histc, bins, 0, 1), check
        )
    yield bench.yardstick(values.nbytes)


def searching(bench: Bench, size: int, are_sorted: bool) -> Iterator[Contender]:
    keys, values = normal(2, size)
    keys, values = np.sort(keys), np.sort(values) if are_sorted else values
    a, v = bench.up(keys), bench.up(values)
    check_some = checker(np.searchsorted(keys, values[::61]))

    def check(found: Array) -> None:
        check_some(found[::61])

    yield bench.ours(lambda: sa.searchsorted(a, v), check)
    if bench.on_cpu:
        yield bench.by_numpy("np.searchsorted", lambda: np.searchsorted(keys, values), check)
    elif bench.torch:
        tensors = bench.tensor(keys), bench.tensor(values)
        yield bench.by_torch(
            "torch.searchsorted", lambda: bench.torch.searchsorted(*tensors), check
        )
    yield bench.yardstick(keys.nbytes + values.nbytes, 8 * size)


def matching(bench: Bench, size: int, kind: str) -> Iterator[Contender]:
    """Half of the left rows have a match."""
    count = max(size // 64, 1)
    pool = generator().permutation(2 * count) * (2**32 if kind == "equal low bits" else 1_000_003)
    chosen = keys_below(2 * count, size, kind == "one hot")
    left, right = pool[chosen], pool[:count]
    sides, check = (bench.up(left), bench.up(right)), checker(np.flatnonzero(chosen < count))
    yield bench.ours(lambda: sa.join(*sides, how="semi").left, check)
    if bench.torch and bench.on_cuda:
        tensors = bench.tensor(left), bench.tensor(right)
        yield bench.by_torch(
            "torch.isin",
            lambda: bench.torch.isin(*tensors),
            lambda mask: check(np.flatnonzero(mask)),
        )


def multiplying(bench: Bench, size: int) -> Iterator[Contender]:
    count = max(size // 32, 1)
    columns = np.sort(generator().integers(0, count, (count, 32), np.int32)).ravel()
    entries, vector = np.abs(normal(1, len(columns))[0]), np.abs(normal(1, count)[0])
    offsets = np.arange(count + 1, dtype=np.int32) * 32
    check = near((entries * vector[columns]).reshape(count, 32).sum(1, float))
    x, ends, indices, weights = map(bench.up, (vector, offsets, columns, entries))
    yield bench.ours(
        lambda: sa.segment_reduce(x, ends, indices=indices, weights=weights, check=False), check
    )
    if bench.torch and bench.on_cuda:
        parts = map(bench.tensor, (offsets, columns, entries))
        matrix, dense = bench.torch.sparse_csr_tensor(*parts, (count, count)), bench.tensor(vector)
        yield bench.by_torch("cuSPARSE", lambda: matrix @ dense, check)


def cases(bench: Bench) -> Iterator[Case]:
    power = 24 if bench.on_cpu else 26
    size, of, partial = bench.scaled(2**power), f"2^{power}", functools.partial
    for count, is_hot in [(8, False), (100, False), (10**4, False), (100, True), (10**4, True)]:
        name = f"groupby_reduce {of} float32, {count} keys" + ", one hot" * is_hot
        yield Case(name, partial(summing, bench, size, count, is_hot))
    yield Case(f"count {of} by 100 keys", partial(counting, bench, size))
    yield Case(f"select half of {of} float32", partial(selecting, bench, size))
    for bins in (256, 4096):
        yield Case(f"histogram {of} float32, {bins} bins", partial(binning, bench, size, bins))
    fewer = power - 2 * bench.on_cpu
    for order in ("random", "sorted"):
        job = partial(searching, bench, bench.scaled(2**fewer), order == "sorted")
        yield Case(f"searchsorted 2^{fewer} {order} float32 in as many", job)
    for kind in ("uniform", "one hot", "equal low bits"):
        yield Case(
            f"semi join {of} int64 with 2^{power - 6} keys, {kind}",
            partial(matching, bench, size, kind),
        )
    yield Case(
        f"CSR product of 2^{power - 1} float32, rows of 32", partial(multiplying, bench, size // 2)
    )
