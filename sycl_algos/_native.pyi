from collections.abc import Callable, Mapping
import enum


class Kind(enum.Enum):
    BOOL = 0

    SIGNED = 1

    UNSIGNED = 2

    FLOAT = 3

    BFLOAT = 4

    TIME = 5

    COMPLEX = 6

    OPAQUE = 7

    OBJECT = 8

class Element:
    """A dtype. Once made it lasts for the process."""

    def __init__(self, name: str, kind: Kind, bytes: int, native: Element | None) -> None: ...

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> Kind: ...

    @property
    def bytes(self) -> int: ...

def address_of(arg: object, /) -> int: ...

class Usm(enum.Enum):
    device = 0

    shared = 1

    host = 2

class Block:
    pass

USM_STRUCT_SIZES: tuple = (64, 88)

def read_array(arg: object, /) -> tuple: ...

class Pooling:
    def __init__(self, usm: Usm, models: object, wrap: object | None) -> None: ...

class Chain:
    @staticmethod
    def share_queue(queue: object) -> Chain: ...

    @staticmethod
    def borrow_queue(address: int) -> Chain: ...

    @staticmethod
    def borrow_stream(backend: str, index: int, stream: int) -> Chain: ...

    @staticmethod
    def new_stream(backend: str, index: int) -> tuple[Chain, int]: ...

    def is_on_device_of(self, queue: object) -> bool: ...

    def device(self) -> tuple[str, str, Family]: ...

    def pool_usage(self) -> tuple[int, int, int, int]: ...

    def limit_pool(self, capacity: int, cache_limit: int) -> None: ...

    def refuse_allocation(self, nth: int) -> None: ...

class Place:
    def __init__(self, chain: Chain, on_host: bool, addresses_host: bool, has_scope: bool, pooling: Pooling | None) -> None: ...

def drain() -> None: ...

def empty_pools() -> None: ...

def close_gate(for_good: bool) -> None: ...

def open_gate() -> None: ...

def enter_child() -> None: ...

def partial_operators() -> dict[str, str | None]: ...

class Family(enum.Enum):
    cpu = 1

    gpu = 0

    nvidia = 2

def load_tuning(device: str, family: Family, numbers: Mapping[str, int]) -> None: ...

def numbers_read_by(calls: Callable) -> dict[str, int]: ...

def tunable_numbers() -> dict[str, tuple[int, int]]: ...

class Symbol:
    def __init__(self, value: int, open: object) -> None: ...

    def __repr__(self) -> str: ...

class Operation:
    def __init__(self, name: str, helpers: object) -> None: ...

    def run(self, arg0: dict, arg1: object, /) -> tuple: ...

    def preview(self, arg0: dict, arg1: object, /) -> tuple: ...
