"""What a call costs when its kernels cost next to nothing."""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import sycl_algos as sa

from ..data import normal
from ..harness import Bench, Case, Contender, expect
from ..results import OURS
from .bounds import lookup
from .top_k import checker


def repeated(call: Callable[[], Any], calls: int) -> Any:
    for _ in range(calls - 1):
        call()
    return call()


def small_top_k(bench: Bench, calls: int, behind_long_work: bool) -> Iterator[Contender]:
    keys, calls = normal(8, 256), bench.scaled(calls)
    a, check = bench.up(keys), checker(keys, 8, True)
    contender = bench.ours(lambda: repeated(functools.partial(sa.top_k, a, 8), calls), check)
    if behind_long_work:
        long = bench.up(normal(bench.scaled(2**22 if bench.on_cpu else 2**26)))
        contender.behind = lambda: sa.sort(long)
    yield replace(contender, calls=calls)
    if (torch := bench.torch) and not behind_long_work:
        tensor = bench.tensor(keys)
        for name, function in [("tensors", bench.for_tensors.top_k), ("torch.topk", torch.topk)]:
            queued = functools.partial(repeated, functools.partial(function, tensor, 8), calls)
            yield replace(bench.by_torch(name, queued, check), calls=calls)
    if bench.cupy and not behind_long_work:
        queued = functools.partial(
            repeated, functools.partial(sa.top_k, bench.cupy.asarray(keys), 8), calls
        )
        yield replace(bench.by_cupy("CuPy arrays", queued, check), calls=calls)


def small_bounds_check(bench: Bench) -> Iterator[Contender]:
    inputs = [bench.up(each) for each in lookup(bench, 32, 512, 20, "int64")]
    calls = bench.scaled(1000)
    contender = bench.ours(
        lambda: repeated(
            lambda: sa.bounds_check_indices(inputs[0], inputs[1], inputs[2], "ignore"), calls
        ),
        lambda report: expect(report.count == 0, "the count"),
    )
    yield replace(contender, calls=calls)


def first_calls(bench: Bench) -> Iterator[Contender]:
    """In a new process whose caches are off."""
    program = Path(__file__).parent.parent / "first_calls.py"
    on_tensors = ["cuda"] if bench.on_cuda and bench.torch else []
    command = [sys.executable, str(program), bench.queue.sycl_device.filter_string, *on_tensors]
    environment = os.environ | {"SYCL_CACHE_PERSISTENT": "0", "CUDA_CACHE_DISABLE": "1"}

    def run() -> Any:
        return json.loads(subprocess.check_output(command, env=environment))

    def check(report: Any) -> None:
        expect(report["right"] == 10, "one of the ten results")

    yield Contender(OURS, run, check, seconds_in=itemgetter("calls"))
    if not on_tensors:
        yield Contender("start-up", run, None, seconds_in=itemgetter("start"))


def cases(bench: Bench) -> Iterator[Case]:
    for behind in (False, True):
        for calls in (1000, 10_000):
            name = f"top_k 8 x 256, k=8, {calls} calls" + " behind a long sort" * behind
            yield Case(name, functools.partial(small_top_k, bench, calls, behind))
    yield Case(
        "bounds check 32 x 512 x 20, 1000 calls", functools.partial(small_bounds_check, bench)
    )
    yield Case("ten first calls", functools.partial(first_calls, bench))
