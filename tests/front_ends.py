"""Each array library as the tests use it. A maker yields a Front, or skips."""

import contextlib
import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import dpctl
import numpy as np
import pytest
from layouts import restrided
from oracles import BFLOAT16

import sycl_algos
from bench import arrays
from sycl_algos import _arrays, _native
from sycl_algos._arrays import host, usm
from sycl_algos._arrays.streams import StreamPlace


class Front(NamedTuple):
    sa: Any  # the namespace that takes these arrays
    up: Callable  # from NumPy, as a copy
    view: Callable  # (a whole 1-D array, shape, strides, offset), in elements
    reverses: bool = True  # whether strides may be negative


def on(queue):
    """sycl_algos, with host arrays processed on `queue`."""
    names = {name: getattr(sycl_algos, name) for name in sycl_algos.__all__}
    placed = {
        name: functools.partial(each, sycl_queue=queue)
        for name, each in names.items()
        if not isinstance(each, type)
    }
    return SimpleNamespace(**names | placed)


def byte_strides(array, strides):
    return [step * array.itemsize for step in strides]


def numpy_arrays(queue, monkeypatch):
    def view(array, shape, strides, offset):
        if 0 in shape:
            return np.empty(shape, array.dtype)
        steps = byte_strides(array, strides)
        return np.ndarray(shape, array.dtype, array, offset * array.itemsize, steps)

    yield Front(on(queue), np.array, view)


def copied_numpy_arrays(queue, monkeypatch):
    """As on a device that cannot address host memory."""
    if not queue.sycl_device.is_cpu:
        pytest.skip("they are copied anyway")
    monkeypatch.setattr(host, "addresses_host_memory", lambda device: False)
    monkeypatch.setattr(host, "host_place", host.HostPlace)
    yield from numpy_arrays(queue, monkeypatch)


def dpctl_arrays(queue, monkeypatch):
    yield Front(sycl_algos, lambda array: arrays.upload(np.asarray(array), queue), restrided)


def dpnp_arrays(queue, monkeypatch):
    wrap = pytest.importorskip("dpnp").ndarray._create_from_usm_ndarray
    yield Front(
        sycl_algos,
        lambda array: wrap(arrays.upload(np.asarray(array), queue)),
        lambda array, *layout: wrap(restrided(array.get_array(), *layout)),
    )


def torch_device(queue):
    torch = pytest.importorskip("torch")
    kind = {"cuda": "cuda", "hip": "cuda", "level_zero": "xpu"}.get(queue.backend.name, "cpu")
    if (kind == "cpu") != queue.sycl_device.is_cpu or not getattr(torch, kind).is_available():
        pytest.skip("this PyTorch cannot reach the device")
    return kind


def tensors(queue, monkeypatch):
    device = torch_device(queue)
    import torch

    import sycl_algos.torch

    def up(array):
        array = np.array(array)
        if array.dtype == BFLOAT16:
            return up(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array).to(device)

    yield Front(sycl_algos.torch, up, torch.as_strided, reverses=False)


def cupy_arrays(queue, monkeypatch):
    if queue.backend.name not in ("cuda", "hip"):
        pytest.skip("CuPy cannot reach the device")
    cupy = pytest.importorskip("cupy")

    def view(array, shape, strides, offset):
        if 0 in shape:
            return cupy.empty(shape, array.dtype)
        first = array.data + offset * array.itemsize
        return cupy.ndarray(shape, array.dtype, first, byte_strides(array, strides))

    yield Front(sycl_algos, cupy.array, view)


class Lent:
    """An array of the stand-in library."""

    def __init__(self, array, place):
        self.array, self.place = array, place
        place.kept.append(array)

    def __getitem__(self, index):
        return Lent(self.array[index], self.place)

    def get(self):
        self.place.synchronize()
        return arrays.download(self.array)


class StandIn(StreamPlace):
    """A library with a stream and an allocator of its own, which needs no GPU."""

    library = "the stand-in"

    def __init__(self, queue):
        self.queue = dpctl.SyclQueue(queue.sycl_context, queue.sycl_device, property="in_order")
        super().__init__(_native.Chain.borrow_queue(self.queue.addressof_ref()), "own:0", False)
        self.kept, self.requests, self.capturing, self.scopes = [], [], False, []

    def up(self, array):
        return Lent(arrays.upload(np.asarray(array), self.queue), self)

    def make(self, shape, steps, element):
        made = Lent(arrays.empty(shape, element.dtype, self.queue), self)
        return made, made.array._pointer

    def allocate(self, size):
        self.requests.append(size)
        return self.make((size,), (1,), SimpleNamespace(dtype="u1"))

    def is_capturing(self):
        return self.capturing

    @contextlib.contextmanager
    def as_current(self):
        self.scopes.append("entered")
        yield
        self.scopes.append("left")

    def synchronize(self):
        self.queue.wait()


def stand_in_arrays(queue, monkeypatch):
    def describe(name, lent, written):
        return *usm.describe(name, lent.array, written)[:-1], lent.place

    monkeypatch.setitem(_arrays._FRONT_ENDS, Lent, describe)
    place = StandIn(queue)
    yield Front(
        sycl_algos, place.up, lambda lent, *layout: Lent(restrided(lent.array, *layout), place)
    )
    place.synchronize()
    place.kept.clear()


ALL = {
    "numpy": numpy_arrays,
    "numpy copied": copied_numpy_arrays,
    "dpctl": dpctl_arrays,
    "dpnp": dpnp_arrays,
    "torch": tensors,
    "cupy": cupy_arrays,
    "stand-in": stand_in_arrays,
}
