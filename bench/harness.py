"""What a case is, which peers are present, and how a call is timed."""

import ctypes
import functools
import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sycl_algos._system.startup import ONEAPI

from . import arrays
from .arrays import Array
from .build import LIBRARIES, build_yardsticks
from .results import OURS

_CUDA_NOT_SUPPORTED = 801


class WrongResult(Exception):
    pass


class NotTaken(Exception):
    """A peer has no kernel for the case."""


def expect(condition: Any, what: str) -> None:
    if not condition:
        raise WrongResult(what)


def _require_success(status: int) -> None:
    if status == _CUDA_NOT_SUPPORTED:
        raise NotTaken
    expect(status == 0, f"CUDA error {status}")


@dataclass
class Contender:
    name: str
    run: Callable[[], Any]  # returns when the work is done
    check: Callable[[Any], None] | None  # None only for yardsticks, which have no result
    reset: Callable[[], Any] | None = None  # before each run, untimed
    behind: Callable[[], Any] | None = None  # submits work that the run must queue behind
    calls: int = 1  # in one run
    seconds_in: Callable[[Any], float] | None = None  # a run's result, if it times itself


@dataclass
class Case:
    name: str
    contenders: Callable[[], Iterator[Contender]]


def optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        return None


class Bench:
    def __init__(self, queue: Any, shrink: int) -> None:
        self.queue = queue
        self.shrink = shrink
        self.on_cpu: bool = queue.sycl_device.is_cpu
        self.on_cuda: bool = queue.backend.name == "cuda"
        if not (LIBRARIES / "plain.so").exists():
            build_yardsticks()
        self._plain = ctypes.CDLL(str(LIBRARIES / "plain.so"))
        self._ballast = self.up(np.ones((256 << 20) // shrink, np.uint8))

    @functools.cached_property
    def torch(self) -> Any:
        torch = optional("torch")
        return (
            torch
            if torch and (self.on_cpu or (self.on_cuda and torch.cuda.is_available()))
            else None
        )

    @functools.cached_property
    def for_tensors(self) -> Any:
        return importlib.import_module("sycl_algos.torch")

    @functools.cached_property
    def cupy(self) -> Any:
        return optional("cupy") if self.on_cuda else None

    @functools.cached_property
    def dpnp(self) -> Any:
        # That of oneAPI 2024.2 lacks functions that the suites call.
        runs = self.queue.backend.name in ("opencl", "level_zero") and ONEAPI != "2024.2"
        return optional("dpnp") if runs else None

    @functools.cached_property
    def fbgemm(self) -> Any:
        return self.torch.ops.fbgemm if self.torch and optional("fbgemm_gpu") else None

    @functools.cached_property
    def cub(self) -> Any:
        return self._library("cub") if self.on_cuda else None

    @functools.cached_property
    def cub_top_k(self) -> Any:
        return self._library("cub_top_k") if self.on_cuda else None

    @functools.cached_property
    def flashinfer(self) -> Any:
        return self._library("flashinfer") if self.on_cuda else None

    @functools.cached_property
    def onedpl(self) -> Any:
        return self._library("onedpl")

    def _library(self, name: str) -> Any:
        path = LIBRARIES / f"{name}.so"
        return ctypes.CDLL(str(path)) if path.exists() else None

    def scaled(self, size: int) -> int:
        return max(size // self.shrink, 1)

    def up(self, host: Array) -> Any:
        return arrays.upload(host, self.queue)

    def empty(self, size: int, dtype: Any) -> Any:
        return arrays.empty((size,), dtype, self.queue)

    def native(self, function: Any, *arguments: Any) -> int:
        """Calls a function of bench/native with device arrays, the queue and integers."""

        def word(argument: Any) -> ctypes.c_void_p:
            if argument is self.queue:
                return ctypes.c_void_p(argument.addressof_ref())
            return ctypes.c_void_p(getattr(argument, "_pointer", argument))

        return int(function(*map(word, arguments)))

    def ours(
        self,
        call: Callable[[], Any],
        check: Callable[..., None],
        name: str = OURS,
        reset: Callable[[], Any] | None = None,
    ) -> Contender:
        """Also for dpnp. `check` gets the results as NumPy arrays."""

        def run() -> Any:
            result = call()
            arrays.finish(self.queue)
            return result

        def host(part: Any) -> Any:
            part = part.get_array() if hasattr(part, "get_array") else part
            return arrays.download(part) if hasattr(part, "usm_data") else part

        return Contender(name, run, lambda result: check(*map(host, _parts(result))), reset)

    def by_numpy(self, name: str, call: Callable[[], Any], check: Callable[..., None]) -> Contender:
        return Contender(name, call, lambda result: check(*_parts(result)))

    def tensor(self, host: Array) -> Any:
        return self.torch.from_numpy(host).to("cuda" if self.on_cuda else "cpu")

    def by_torch(self, name: str, call: Callable[[], Any], check: Callable[..., None]) -> Contender:
        stream = self.torch.cuda.current_stream() if self.on_cuda else None

        def run() -> Any:
            result = call()
            if stream is not None:
                stream.synchronize()
            return result

        def host(part: Any) -> Any:
            if not isinstance(part, self.torch.Tensor):
                return part
            return (part.float() if part.dtype == self.torch.bfloat16 else part).cpu().numpy()

        return Contender(name, run, lambda result: check(*map(host, _parts(result))))

    def replayed(
        self, name: str, call: Callable[[], Any], check: Callable[..., None], calls: int = 10
    ) -> Contender:
        """The device's time for a call on tensors, from a CUDA graph of so many."""
        cuda = self.torch.cuda
        cuda.synchronize()
        with cuda.stream(self._capturing):
            call()
        cuda.synchronize()
        with cuda.graph(graph := cuda.CUDAGraph(), stream=self._capturing):
            for _ in range(calls):
                result = call()
        start, end = (cuda.Event(enable_timing=True) for _ in range(2))

        def replay() -> Any:
            # The host submits the graph while the device is busy.
            cuda._sleep(100_000)
            start.record(), graph.replay(), end.record()
            return result

        contender = self.by_torch(name, replay, check)
        return replace(contender, calls=calls, seconds_in=lambda _: start.elapsed_time(end) / 1e3)

    @functools.cached_property
    def _capturing(self) -> Any:
        return self.torch.cuda.Stream()

    def on_stream(self, library: Any, function: str, *arguments: Any) -> None:
        """Calls a CUDA peer of bench/native with tensors and integers, on PyTorch's stream."""
        words = [each if isinstance(each, int) else each.data_ptr() for each in arguments]
        library.use_stream(ctypes.c_void_p(self.torch.cuda.current_stream().cuda_stream))
        status = getattr(library, function)(*map(ctypes.c_void_p, words))
        library.use_stream(None)
        _require_success(status)

    def by_cupy(self, name: str, call: Callable[[], Any], check: Callable[..., None]) -> Contender:
        stream = self.cupy.cuda.get_current_stream()

        def run() -> Any:
            result = call()
            stream.synchronize()
            return result

        def host(part: Any) -> Any:
            return part.get() if isinstance(part, self.cupy.ndarray) else part

        return Contender(name, run, lambda result: check(*map(host, _parts(result))))

    def by_native(
        self, name: str, entry: Any, arguments: tuple[Any, ...], check: Callable[[], None]
    ) -> Contender:
        """A CUDA peer of bench/native."""
        words = [ctypes.c_void_p(getattr(each, "_pointer", each)) for each in arguments]

        def run() -> Any:
            _require_success(entry(*words))
            return arguments  # which keeps the arrays alive

        return Contender(name, run, lambda _: check())

    def by_cub(
        self, function: str, arguments: tuple[Any, ...], check: Callable[[], None]
    ) -> Contender:
        return self.by_native("CUB", getattr(self.cub, function), arguments, check)

    def yardstick(self, read_bytes: int, written_bytes: int = 0) -> Contender:
        source, target = self.empty(read_bytes, np.uint8), self.empty(written_bytes + 16, np.uint8)
        source.usm_data.memset(1)
        arguments = (self.queue, source, read_bytes, target, written_bytes)
        name = "plain pass" if written_bytes else "one read"
        return Contender(name, lambda: self.native(self._plain.plain_pass, *arguments), None)

    def _evict_caches(self) -> None:
        self.native(
            self._plain.plain_pass, self.queue, self._ballast, self._ballast.size, self._ballast, 0
        )

    def measure(self, contender: Contender, seconds: float) -> list[float]:
        """Microseconds a call, after a checked warm-up, with the data out of the caches."""
        times: list[float] = []
        deadline = None
        while len(times) < 4 or (len(times) < 41 and deadline and time.perf_counter() < deadline):
            if contender.reset:
                contender.reset()
            self._evict_caches()
            if contender.behind:
                contender.behind()
            start = time.perf_counter()
            result = contender.run()
            taken = time.perf_counter() - start
            taken = contender.seconds_in(result) if contender.seconds_in else taken
            times.append(taken * 1e6 / contender.calls)
            if deadline is None:
                if contender.check:
                    contender.check(result)
                deadline = time.perf_counter() + seconds
            del result
        return times[1:]


def quartiles(times: list[float]) -> list[float]:
    return statistics.quantiles(times, n=4, method="inclusive")


def _parts(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple) else (result,)
