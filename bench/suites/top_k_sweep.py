"""Looks for cliffs: shapes on which Top-K falls behind a peer, in device time."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

from ..harness import Bench, Case, Contender
from ..races import replays_for, top_k_race

MOST_KEYS = 2**26


def shaped(bench: Bench, rows: int, length: int, *options: Any) -> Iterator[Contender]:
    race = top_k_race(bench, rows, length, *options)
    return race.contenders(replays_for(rows * length * 4))


def shapes() -> Iterator[tuple[int, int, int]]:
    for rows, length in itertools.product(
        [1, 16, 256, 4096, 65536], [32, 1024, 16384, 2**18, 2**20, 2**24]
    ):
        if 2**14 <= rows * length <= MOST_KEYS:
            sizes = {1, 32, 1024, 4096, 8192, 16384, length // 2, length}
            yield from ((rows, length, k) for k in sizes if k <= length)
    yield from itertools.product([1, 4, 16], [2**15, 2**16, 2**17, 2**18], [1, 50, 512, 2048])


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.on_cuda or bench.shrink > 1 or not bench.torch:
        return
    for rows, length, k in sorted(set(shapes())):
        for ranked, bits in itertools.product((True, False) if k > 1 else (False,), (32, 64)):
            name = f"{rows} x {length}, k={k}, {'sorted' if ranked else 'unsorted'}, int{bits}"
            yield Case(name, functools.partial(shaped, bench, rows, length, k, ranked, bits == 64))
