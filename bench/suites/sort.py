import functools
from collections.abc import Callable, Iterator

import numpy as np

import sycl_algos as sa

from ..arrays import Array, download, overwrite
from ..data import generator, normal, offsets_for
from ..harness import Bench, Case, Contender, expect

PATTERNS: dict[str, Callable[[Array], Array]] = {
    "low entropy": lambda keys: keys & np.roll(keys, 1) & np.roll(keys, 2) & np.roll(keys, 3),
    "sorted": lambda keys: np.sort(keys),
    "reversed": lambda keys: np.sort(keys)[::-1].copy(),
    "consecutive": lambda keys: np.arange(len(keys), dtype=keys.dtype),
    "all equal": np.ones_like,
}
WIDE_PATTERNS: dict[str, Callable[[Array], Array]] = {
    "skewed": lambda keys: keys >> (keys % np.uint64(64)),
    "sorted": PATTERNS["sorted"],
    "few distinct": lambda keys: keys[keys % np.uint64(1000)],
}


def random_keys(size: int, dtype: str) -> Array:
    if dtype == "float32":
        return normal(size)
    if dtype == "float64":
        return generator().standard_normal(size)
    return np.frombuffer(generator().bytes(size * np.dtype(dtype).itemsize), dtype).copy()


def equals(expected: Array) -> Callable[[Array], None]:
    return lambda actual: expect(np.array_equal(actual, expected), "the sorted keys")


def orders(keys: Array, stable: bool = True) -> Callable[[Array], None]:
    def check(indices: Array) -> None:
        ordered = np.take_along_axis(keys, indices.astype(np.intp, copy=False), -1)
        later, earlier = np.s_[..., 1:], np.s_[..., :-1]
        ties = indices[later] > indices[earlier] if stable else indices[later] != indices[earlier]
        rising = np.where(
            ordered[later] == ordered[earlier], ties, ordered[later] > ordered[earlier]
        )
        expect(rising.all(), "the order")

    return check


def keys_only(bench: Bench, size: int, dtype: str, pattern: str = "") -> Iterator[Contender]:
    keys = random_keys(bench.scaled(size), dtype)
    keys = (PATTERNS | WIDE_PATTERNS)[pattern](keys) if pattern else keys
    a, check = bench.up(keys), equals(np.sort(keys))
    yield bench.ours(lambda: sa.sort(a), check)
    if pattern and dtype == "uint32":
        return
    result = bench.empty(len(keys), dtype)
    if bench.cub:
        yield bench.by_cub(
            f"sort_keys_{dtype}", (a, result, len(keys)), lambda: check(download(result))
        )
    if bench.onedpl and dtype == "uint32" and size <= 2**26:
        yield Contender(
            "oneDPL",
            lambda: bench.native(bench.onedpl.sort_keys, bench.queue, result, len(keys)),
            lambda _: check(download(result)),
            lambda: overwrite(result, keys),
        )
    if bench.on_cpu:
        yield bench.by_numpy("NumPy", lambda: np.sort(keys), check)
    if (dpnp := bench.dpnp) and keys.itemsize == 4:
        for kind in ("mergesort", "radixsort"):
            yield bench.ours(functools.partial(dpnp.sort, a, kind=kind), check, f"dpnp {kind}")
    yield bench.yardstick(keys.nbytes, keys.nbytes)


def short_rows(bench: Bench, size: int, length: int) -> Iterator[Contender]:
    keys = normal(bench.scaled(size // length), length)
    a, check = bench.up(keys), equals(np.sort(keys))
    yield bench.ours(lambda: sa.sort(a), check)
    yield bench.by_numpy("NumPy", lambda: np.sort(keys), check)


def half_the_bits(bench: Bench, size: int) -> Iterator[Contender]:
    keys = random_keys(bench.scaled(size), "uint32")
    a = bench.up(keys)
    check = equals(keys[np.argsort((keys >> 16).astype(np.uint16), kind="stable")])
    yield bench.ours(lambda: sa.sort(a, begin_bit=16), check)


def pairs(bench: Bench, size: int) -> Iterator[Contender]:
    keys = random_keys(bench.scaled(size), "uint32")
    a, values = bench.up(keys), bench.up(np.arange(len(keys), dtype=np.uint32))

    def check(sorted_keys: Array, moved: Array) -> None:
        equals(keys[moved])(sorted_keys)
        orders(keys)(moved)

    yield bench.ours(lambda: sa.sort_by_key(a, values), check)
    if bench.cub:
        out = bench.empty(len(keys), np.uint32), bench.empty(len(keys), np.uint32)
        yield bench.by_cub(
            "sort_by_key",
            (a, out[0], values, out[1], len(keys)),
            lambda: check(*map(download, out)),
        )


def indices(bench: Bench, rows: int, length: int) -> Iterator[Contender]:
    keys = normal(bench.scaled(rows), length if rows > 1 else bench.scaled(length))
    a = bench.up(keys)
    yield bench.ours(lambda: sa.argsort(a), orders(keys))
    if torch := bench.torch:
        tensor = bench.tensor(keys)
        yield bench.by_torch(
            "torch.sort", lambda: torch.sort(tensor, stable=True).indices, orders(keys)
        )
    if bench.on_cpu:
        yield bench.by_numpy("NumPy", lambda: np.argsort(keys), orders(keys, stable=False))
    if dpnp := bench.dpnp:
        # Any order of ties will do for a peer.
        check = orders(keys, stable=False)
        yield bench.ours(lambda: dpnp.argsort(a, kind="radixsort"), check, "dpnp radixsort")


def few_values(bench: Bench, size: int, dtype: str, values: int) -> Iterator[Contender]:
    choices = np.arange(values, dtype=dtype) if dtype == "int64" else random_keys(values, dtype)
    keys = generator().choice(choices, bench.scaled(size))
    a = bench.up(keys)
    yield bench.ours(lambda: sa.argsort(a), orders(keys))
    yield bench.by_numpy("NumPy", lambda: np.argsort(keys), orders(keys, stable=False))


def segments(bench: Bench, size: int, kind: str) -> Iterator[Contender]:
    keys = random_keys(bench.scaled(size), "uint32")
    offsets = offsets_for(kind, len(keys)).astype(np.int32)
    tags = np.repeat(
        np.arange(len(offsets) - 1, dtype=np.uint64) << np.uint64(32), np.diff(offsets)
    )
    check = equals(np.sort(tags | keys).astype(np.uint32))
    a, on_device = bench.up(keys), bench.up(offsets)
    yield bench.ours(lambda: sa.sort(a, offsets=on_device), check)
    if bench.cub:
        result = bench.empty(len(keys), np.uint32)
        arguments = (a, result, len(keys), on_device, len(offsets) - 1)
        yield bench.by_cub("sort_segments", arguments, lambda: check(download(result)))


def cases(bench: Bench) -> Iterator[Case]:
    power = 24 if bench.on_cpu else 26
    size = 2**power

    def case(name: str, contenders: Callable[..., Iterator[Contender]], *arguments: object) -> Case:
        return Case(name, functools.partial(contenders, bench, *arguments))

    wide = ["uint64", "float64"] if bench.queue.sycl_device.has_aspect_fp64 else ["uint64"]
    for dtype in ["uint32", "float32", *wide, *["uint8", "uint16"] * bench.on_cpu]:
        yield case(f"2^{power} {dtype}", keys_only, size, dtype)
    for pattern in PATTERNS:
        yield case(f"2^{power} uint32, {pattern}", keys_only, size, "uint32", pattern)
    yield case(f"2^{power} uint32, top 16 bits", half_the_bits, size)
    if bench.on_cpu:
        for small in (16, 20):
            yield case(f"2^{small} float32", keys_only, 2**small, "float32")
        for length in (32, 256):
            yield case(f"2^{power} float32 in rows of {length}", short_rows, size, length)
        for dtype, values in ("int64", 3), ("int64", 1000), ("float32", 100):
            name = f"argsort 2^{power} {dtype} of {values} values"
            yield case(name, few_values, size, dtype, values)
    else:
        for pattern in WIDE_PATTERNS:
            yield case(f"2^{power} uint64, {pattern}", keys_only, size, "uint64", pattern)
        yield case("2^24 uint32", keys_only, 2**24, "uint32")
        yield case("10 x 2^24 uint32", keys_only, 10 * 2**24, "uint32")
    yield case(f"2^{power} uint32 with uint32 values", pairs, size)
    yield case(f"argsort 2^{power} float32", indices, 1, size)
    for length in (1024,) if bench.on_cpu else (1024, 16384):
        yield case(f"argsort {size // length} x {length} float32", indices, size // length, length)
    for kind in ("near 100", "power law"):
        yield case(f"2^{power} uint32 in segments, {kind}", segments, size, kind)
