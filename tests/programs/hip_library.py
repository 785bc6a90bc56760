"""An array library with streams of its own, as PyTorch is on ROCm, over the stand-in driver."""

import contextlib
import ctypes

import numpy as np

from sycl_algos import _arrays
from sycl_algos._arrays.elements import element_of
from sycl_algos._arrays.streams import CudaPlace, cuda_place

hip = ctypes.CDLL("libamdhip64.so.6")
hip.stand_in_has_started.restype = hip.stand_in_has_used.restype = ctypes.c_bool


def current_card():
    hip.hipGetDevice(ctypes.byref(card := ctypes.c_int()))
    return card.value


class Place(CudaPlace):
    library, backend = "the stand-in", "hip"

    def make(self, shape, steps, element):
        return (made := np.empty(shape, element.dtype)), made.ctypes.data

    def allocate(self, size):
        return (made := np.empty(size, "u1")), made.ctypes.data

    def is_capturing(self):
        return False

    def as_current(self):
        """It changes nothing, so the plugin must see to the card by itself."""
        return contextlib.nullcontext()


class Array:
    def __init__(self, card, stream):
        self.data, self.card, self.stream = np.ones((9, 99), "f4"), card, stream


def describe(name, array, written):
    data, place = array.data, cuda_place(Place, array.card, array.stream, True)
    return data, data.ctypes.data, data.shape, None, element_of(data.dtype), True, False, place


_arrays._FRONT_ENDS[Array] = describe
