"""How a public function reaches its native entry point, which reads the arguments by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from numpy.exceptions import AxisError

from .. import _arrays, _dpctl, _native
from .._arrays.place import Describe, Shape
from .._errors import DeviceError

Array = Any
PerRow = Any  # an integer, or an array with one for each row
RealPerRow = Any  # likewise, a real number
Columns = Any  # an array, or a tuple of them
DType = Any
Device = Any
NanPolicy = Literal["last", "largest", "raise"]

Arguments = dict[str, Any]
Parts = tuple[Any, ...]
_Result = TypeVar("_Result")

# These get the function's name in front. Subclasses may not keep their message in `args`.
NAMED_ERRORS: set[type[BaseException]] = {
    TypeError,
    ValueError,
    OverflowError,
    MemoryError,
    DeviceError,
    _dpctl.ExecutionPlacementError,
}
OPERATIONS: dict[str, "Operation[Any]"] = {}


def named(function: str, error: Exception) -> Exception:
    if type(error) is AxisError:
        return AxisError(error.axis or 0, error.ndim or 0, function)
    if type(error) in NAMED_ERRORS:
        error.args = (f"{function}: {error}",)
    return error


def first_part(parts: Parts, arguments: Arguments, describe: Describe) -> Any:
    return parts[0]


def parts_as(result: type[_Result]) -> Callable[[Parts, Arguments, Describe], _Result]:
    """`result` is a named tuple."""
    new: Any = tuple.__new__
    return lambda parts, arguments, describe: new(result, parts)


@dataclass(eq=False)
class Operation(Generic[_Result]):
    """All that is particular to a function, but for what its entry point states."""

    name: str
    # Makes its result from the parts that the entry point gave.
    finish: Callable[[Parts, Arguments, Describe], _Result] = first_part
    # Or else they depend on the data, and a compiler must break its graph.
    has_fixed_shapes: Callable[[Arguments], bool] = lambda arguments: True
    # The shape of the `uniform` that it draws from `rng`.
    draws: Callable[[Arguments], Shape] | None = None
    writes: tuple[str, ...] = ("out", "into")  # the float arguments that it may write to
    # Whether it has written to its arguments, by its parts or by its error.
    wrote: Callable[[Parts, Arguments], bool] = lambda parts, _: not isinstance(parts[-1], int)
    errors_after_writing: tuple[type[Exception], ...] = ()
    is_a_check: bool = False  # so its errors matter even if its result does not

    def __post_init__(self) -> None:
        native = _native.Operation(self.name, _arrays)
        self._run, self._preview = native.run, native.preview
        OPERATIONS[self.name] = self

    def preview(self, arguments: Arguments, describe: Describe) -> tuple[bool, list[Any]]:
        """See bindings.hpp."""
        try:
            return self._preview(arguments, describe)
        except Exception as error:
            raise named(self.name, error) from error.__cause__

    def parts(self, arguments: Arguments, describe: Describe) -> Parts:
        try:
            return self._run(arguments, describe)
        except Exception as error:
            raise named(self.name, error) from error.__cause__

    def __call__(self, arguments: Arguments, describe: Describe = _arrays.describe) -> _Result:
        try:
            parts = self._run(arguments, describe)
        except Exception as error:
            raise named(self.name, error) from error.__cause__
        return self.finish(parts, arguments, describe)


def never(arguments: Arguments) -> bool:
    return False


def with_size(arguments: Arguments) -> bool:
    return arguments["size"] is not None
