"""Each primitive from 2^10 to 2^28 elements, as whole calls and on CUDA in device time too."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from ..harness import Bench, Case, Contender
from ..races import Race, replays_for, top_k_race


class Inputs:
    """Each public method makes a race of about `size` elements."""

    def __init__(self, bench: Bench, size: int) -> None:
        self.bench, self.torch, self.st, self.size = bench, bench.torch, bench.for_tensors, size
        self.device = "cuda" if bench.on_cuda else "cpu"
        self.torch.manual_seed(0)

    def _integers(self, low: int, high: int, *shape: int, dtype: str = "int64") -> Any:
        options = {"dtype": getattr(self.torch, dtype), "device": self.device}
        return self.torch.randint(low, high, shape or (self.size,), **options)

    def _terms(self, *shape: int, dtype: str = "float32") -> Any:
        """Every order of adding them gives the same sum."""
        return self._integers(-3, 4, *shape, dtype=dtype)

    def _fractions(self) -> Any:
        return self.torch.rand(self.size, device=self.device)

    def _offsets(self, total: int, near: int) -> Any:
        ends = self._integers(near // 2, near * 3 // 2 + 1, total // near + 1).cumsum(0)
        offsets = self.torch.nn.functional.pad(ends.clamp(max=total), (1, 0))
        offsets[-1] = total
        return offsets

    def _against(self, ours: Callable[[], Any], theirs: Callable[[], Any]) -> Race:
        right = theirs()

        def is_right(result: Any) -> bool:
            return bool(right.equal(result.reshape(right.shape).to(right.dtype)))

        return Race(self.bench, ours, is_right, {"PyTorch": theirs})

    def _add_cub(self, race: Race, function: str, *arguments: Any, gives: Any) -> Race:
        name = "CUB merge" if function.startswith("merge") else "CUB"
        race.add_native(name, self.bench.cub, function, *arguments, gives=gives)
        return race

    def _sort_keys(self) -> tuple[Any, Any]:
        """uint32, and int32 in the same order for PyTorch, which does not sort the first."""
        signed = self._integers(-(2**31), 2**31, dtype="int32")
        return (signed ^ -(2**31)).view(self.torch.uint32), signed

    def sort(self) -> Race:
        keys, signed = self._sort_keys()
        right = signed.sort().values

        def is_right(found: Any) -> bool:
            is_signed = found.dtype == right.dtype
            return bool(right.equal(found if is_signed else found.view(right.dtype) ^ -(2**31)))

        peers = {"PyTorch": lambda: signed.sort().values}
        race = Race(self.bench, lambda: self.st.sort(keys), is_right, peers)
        for function in ("sort_keys_uint32", "merge_keys"):
            out = keys.clone()
            self._add_cub(race, function, keys, out, self.size, gives=out)
        return race

    def sort_pairs(self) -> Race:
        keys, signed = self._sort_keys()
        values = self.torch.arange(self.size, dtype=signed.dtype, device=self.device)
        race = self._against(
            lambda: self.st.sort_by_key(keys, values)[1], lambda: signed.sort(stable=True).indices
        )
        for function in ("sort_by_key", "merge_by_key"):
            out = values.clone()
            self._add_cub(race, function, keys, keys.clone(), values, out, self.size, gives=out)
        return race

    def top_k(self) -> Race:
        return top_k_race(self.bench, 1, self.size, 32, False, not self.bench.cub_top_k)

    def median(self) -> Race:
        keys = self._fractions()
        out, middle = keys.clone(), (self.size - 1) // 2
        race = self._against(lambda: self.st.quantile(keys, 0.5, method="lower"), keys.median)
        return self._add_cub(race, "sort_keys_float32", keys, out, self.size, gives=out[middle])

    def sum(self) -> Race:
        values = self._terms()
        race, out = self._against(lambda: self.st.reduce(values), values.sum), values.new_zeros(1)
        return self._add_cub(race, "sum", values, out, self.size, gives=out)

    def argmax(self) -> Race:
        values, out = self._fractions(), self._integers(0, 1, 1)
        race = self._against(lambda: self.st.reduce(values, "argmax"), values.argmax)
        return self._add_cub(race, "argmax", values, values.new_zeros(1), out, self.size, gives=out)

    def _scan(self, dtype: str) -> Race:
        values = self._terms(dtype=dtype)
        race = self._against(lambda: self.st.scan(values), lambda: values.cumsum(0))
        out = values.clone()
        return self._add_cub(race, f"scan_{dtype}", values, out, self.size, gives=out)

    def scan_float32(self) -> Race:
        return self._scan("float32")

    def scan_int64(self) -> Race:
        return self._scan("int64")

    def _segments(self, values: Any, offsets: Any) -> Race:
        return self._against(
            lambda: self.st.segment_reduce(values, offsets, check=False),
            lambda: self.torch.segment_reduce(values, "sum", offsets=offsets, unsafe=True),
        )

    def segment_reduce(self) -> Race:
        values, offsets = self._terms(), self._offsets(self.size, 32).int()
        race, out = self._segments(values, offsets), values.new_zeros(len(offsets) - 1)
        return self._add_cub(race, "sum_segments", values, out, offsets, len(out), gives=out)

    def segment_reduce_of_64_columns(self) -> Race:
        return self._segments(self._terms(self.size // 64, 64), self._offsets(self.size // 64, 20))

    def embedding_bag(self) -> Race:
        rows = self.size // 64
        table, indices = self._terms(rows, 64), self._integers(0, rows, rows)
        offsets, pool = self._offsets(rows, 20), self.torch.nn.functional.embedding_bag
        return self._against(
            lambda: self.st.embedding_bag(table, indices, offsets, check=False),
            lambda: pool(indices, table, offsets, mode="sum", include_last_offset=True),
        )

    def scatter_into_1000_slots(self) -> Race:
        slots, values = self._integers(0, 1000), self._terms()
        return self._against(
            lambda: self.st.scatter_reduce(slots, values, size=1000, check=False),
            lambda: values.new_zeros(1000).index_add_(0, slots, values),
        )

    def histogram(self) -> Race:
        values = (self._integers(0, 256, dtype="float32") + 0.5) / 256
        race = self._against(
            lambda: self.st.histogram(values, 256, range=(0, 1)),
            lambda: values.histc(256, 0, 1),
        )
        out = self._integers(0, 1, 256, dtype="int32")
        return self._add_cub(race, "histogram_even", values, out, 256, self.size, gives=out)

    def select(self) -> Race:
        values, mask = self._fractions(), self._fractions() < 0.5
        kept, out = int(mask.sum()), values.clone()
        race = self._against(
            lambda: self.st.select(mask, values, size=kept)[0],
            lambda: values[mask.nonzero_static(size=kept)[:, 0]],
        )
        arguments = values, mask, out, values.new_zeros(1), self.size
        return self._add_cub(race, "select_flagged", *arguments, gives=out[:kept])

    def searchsorted(self) -> Race:
        keys, wanted = self._fractions().sort().values, self._fractions()
        return self._against(
            lambda: self.st.searchsorted(keys, wanted),
            lambda: self.torch.searchsorted(keys, wanted),
        )

    def take(self) -> Race:
        values, indices = self._fractions(), self._integers(0, self.size)
        return self._against(
            lambda: self.st.take(values, indices, check=False),
            lambda: values.index_select(0, indices),
        )

    def repeat(self) -> Race:
        offsets = self._offsets(self.size, 32)
        lengths, values = offsets.diff(), self._terms(len(offsets) - 1)
        return self._against(
            lambda: self.st.repeat(values, offsets, size=self.size, check=False),
            lambda: values.repeat_interleave(lengths, output_size=self.size),
        )


def _timed(bench: Bench, primitive: str, size: int, is_replayed: bool) -> Iterator[Contender]:
    race: Race = getattr(Inputs(bench, size), primitive)()
    return race.contenders(replays_for(size) * is_replayed)


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.torch:
        return
    largest = bench.scaled(2**24 if bench.on_cpu else 2**28)
    for is_replayed in (True, False) if bench.on_cuda else (False,):
        for primitive in (name for name in vars(Inputs) if not name.startswith("_")):
            for power in range(10, largest.bit_length(), 2):
                kind = "replayed" if is_replayed else "whole call"
                timed = functools.partial(_timed, bench, primitive, 2**power, is_replayed)
                yield Case(f"{primitive.replace('_', ' ')}, 2^{power}, {kind}", timed)
