from typing import Any

class DeviceError(RuntimeError): ...

class Indices:
    def __init__(self, address: int, itemsize: int, /) -> None: ...

class PerRow:
    def __init__(self, value: int, address: int, dtype: int, /) -> None: ...

class Rows:
    @staticmethod
    def uniform(count: int, length: int, /) -> Rows: ...
    @staticmethod
    def windows(count: int, length: int, begin: PerRow, end: PerRow, /) -> Rows: ...
    @staticmethod
    def segments(count: int, length: int, longest: int, offsets: Indices, /) -> Rows: ...

class Order:
    def __init__(self, dtype: int, descending: bool, nan_first: bool, /) -> None: ...

class Reduction:
    def __init__(self, values: int, dtype: int, columns: int, op: int, result: int, /) -> None: ...

class Block:
    @property
    def address(self) -> int: ...

class Lane:
    def __init__(self, queue: Any, /) -> None: ...
    def order_after(self, events: list[Any], /) -> None: ...
    def last_event(self) -> Any: ...
    def wait(self) -> None: ...
    def allocate(self, nbytes: int, usm: int, /) -> Block: ...
    def transfer(self, to: int, source: int, nbytes: int, /) -> None: ...
    def pool_usage(self) -> tuple[int, int, int, int]: ...
    def limit_pool(self, capacity: int, cache_limit: int, /) -> None: ...
    def refuse_allocation(self, nth: int, /) -> None: ...
    def copy(
        self,
        to: int,
        source: int,
        axes: list[tuple[int, int, int]],
        itemsize: int,
        only_changes: bool,
        /,
    ) -> None: ...
    def gather(
        self, to: int, source: int, positions: Indices, count: int, itemsize: int, /
    ) -> None: ...
    def saturate(self, to: int, source: int, count: int, /) -> None: ...
    def any_nan(self, keys: int, dtype: int, rows: Rows, /) -> bool: ...
    def check_offsets(
        self, offsets: Indices, count: int, limit: int, /
    ) -> tuple[int, int, int]: ...
    def repair_offsets(self, to: Indices, source: Indices, count: int, limit: int, /) -> None: ...
    def sort(
        self,
        keys: int,
        sorted_keys: int,
        payload: int,
        sorted_payload: int,
        payload_bytes: int,
        rows: Rows,
        order: Order,
        begin_bit: int,
        end_bit: int,
        /,
    ) -> None: ...
    def top_k(
        self,
        keys: int,
        rows: Rows,
        order: Order,
        k: int,
        arrangement: int,
        values: int,
        indices: Indices,
        index_offset: PerRow,
        fill_index: int,
        fill_bits: int,
        detect_overflow: bool,
        /,
    ) -> bool: ...
    def segment_reduce(
        self,
        reduction: Reduction,
        elements: int,
        offsets: Indices,
        segments: int,
        trusted: bool,
        results: int,
        /,
    ) -> None: ...
    def reduce_runs(
        self,
        keys: int,
        key_dtype: int,
        elements: int,
        reduction: Reduction | None,
        counts: bool,
        origins: int,
        inverse: int,
        usm: int,
        /,
    ) -> tuple[int, Block, Block, Block, Block]: ...
    def bounds_check(
        self,
        rows_per_table: Indices,
        tables: int,
        indices: Indices,
        count: int,
        offsets: Indices,
        bags: int,
        batch_offsets: Indices,
        allow_trailing: bool,
        repair: bool,
        repair_despite_offsets: bool,
        findings: int,
        /,
    ) -> None: ...

def array_like(model: Any, shape: tuple[int, ...], block: Block, nbytes: int, /) -> Any: ...
def describe(array: Any, /) -> tuple[int, tuple[int, ...], int, bool]: ...
def empty_pools() -> None: ...
