"""What a front end gives the native call: descriptions of its arrays, and places to run."""

from collections.abc import Callable, Sized
from typing import Any

import numpy as np

from .. import _native
from .._tuning.files import Target, load_saved
from .elements import Element

Shape = tuple[int, ...]

# A plain tuple, since one is made for each array of each call:
#   0  what keeps the memory alive
#   1  the address of the first element
#   2  the shape
#   3  the strides in bytes, or None for C order
#   4  the dtype
#   5  whether it may be written
#   6  whether it is a host array
#   7  its home: a Place, or for a host array a HostLibrary or None
Description = tuple[Any, int, Shape, Shape | None, Element, bool, bool, Any]
# Takes the argument's name, the array, and whether the call writes to it.
Describe = Callable[[str, Any, bool], Description]

Allocation = tuple[Any, int]  # an object, and the address of the memory that it owns


def draw_on_host(rng: Any, shape: Shape) -> Any:
    if isinstance(rng, Sized) and not isinstance(rng, str):
        raise TypeError(
            "rng is a sequence, but it must be one seed or generator for all rows. To give each "
            "row a seed, pass them as seed."
        )
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng={rng!r} is neither a seed nor a generator: {error}") from None
    return generator.random(shape)


class Place(_native.Place):
    """A chain, and the kind of array that results on it are.

    On a chain that is shared with dpctl the call also uses `order`. On a borrowed one it uses what
    streams.StreamPlace adds.
    """

    library: str  # for messages; device arrays of two libraries do not mix

    def __init__(
        self,
        chain: _native.Chain,
        *,
        on_host: bool = False,
        addresses_host: bool = False,
        has_scope: bool = False,
        pooling: _native.Pooling | None = None,
    ) -> None:
        super().__init__(chain, on_host, addresses_host, has_scope, pooling)
        self.chain = chain
        load_saved(Target.of(chain))

    def make(self, shape: Shape, steps: Shape, element: Element) -> Allocation:
        """A new array in C order, whose strides in elements are `steps`. Not with `pooling`."""
        raise NotImplementedError

    def draw(self, rng: Any, shape: Shape) -> Any:
        """Random numbers in [0, 1), as a host array or as one that lies here."""
        return draw_on_host(rng, shape)


class DevicePlace(Place):
    """The home of a device array."""

    def joined(self, homes: list[tuple[str, Any, bool]], device: Any, sycl_queue: Any) -> Place:
        """The place of a call whose first device array is here.

        `homes` has a name, a place of this library and whether it is an input, for each of them.
        """
        raise NotImplementedError

    def for_host_arrays(self) -> Place:
        """The same chain, with NumPy's results."""
        raise NotImplementedError


def cannot_allocate(shape: Shape, element: Element) -> str:
    return f"cannot allocate an array of shape {shape} and dtype {element.name}"
