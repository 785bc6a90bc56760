"""Cases whose data is made and checked on the device, which is what lets a sweep be quick."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .harness import Bench, Contender, NotTaken, expect
from .results import OURS

Call = Callable[[], Any]


@dataclass
class Race:
    """Ways to one result, on tensors."""

    bench: Bench
    ours: Call
    is_right: Callable[[Any], Any]
    peers: dict[str, Call] = field(default_factory=dict)

    def add_native(
        self, name: str, library: Any, function: str, *arguments: Any, gives: Any
    ) -> None:
        """A CUDA peer of bench/native, if it has been built."""

        def call() -> Any:
            self.bench.on_stream(library, function, *arguments)
            return gives

        if library:
            self.peers[name] = call

    def contenders(self, replays: int) -> Iterator[Contender]:
        """As a graph of so many calls, or with 0 as whole calls."""
        for name, call in ({OURS: self.ours} | self.peers).items():
            with contextlib.suppress(NotTaken):
                timed = (
                    self.bench.replayed(name, call, self._check, replays)
                    if replays
                    else self.bench.by_torch(name, call, self._check)
                )
                yield replace(timed, check=self._check)

    def _check(self, result: Any) -> None:
        expect(self.is_right(result), "the result")


def replays_for(elements: int) -> int:
    return 10 if elements <= 2**24 else 2


def top_k_race(bench: Bench, rows: int, length: int, k: int, ranked: bool, wide: bool) -> Race:
    """PyTorch's indices are `wide`, and the other peers' are int32."""
    torch, device = bench.torch, "cuda" if bench.on_cuda else "cpu"
    torch.manual_seed(0)
    keys = torch.randn(rows, length, device=device)
    best, dtype = keys.topk(k).values, torch.int64 if wide else torch.int32

    def is_right(result: Any) -> bool:
        values, indices = result
        return bool(
            best.equal(values if ranked else values.sort(descending=True).values)
            and keys.gather(1, indices.long()).equal(values)
            and indices.sort().values.diff().all()
        )

    top_k = bench.for_tensors.top_k
    race = Race(bench, lambda: top_k(keys, k, sorted=ranked, index_dtype=dtype), is_right)
    if wide:
        race.peers["PyTorch"] = lambda: keys.topk(k, sorted=ranked)
        return race
    for name, library, function in [
        ("FlashInfer", bench.flashinfer, "top_k_float32"),
        ("CUB batched", bench.cub_top_k, "top_k_float32"),
        ("CUB", bench.cub_top_k, "one_row_float32"),
    ]:
        out = keys.new_zeros(rows, k), keys.new_zeros(rows, k, dtype=dtype)
        race.add_native(name, library, function, keys, rows, length, k, ranked, *out, gives=out)
    return race
