"""dpnp's functions and whole dpnp scripts, with the patch and without it."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import sycl_algos as sa
from sycl_algos import _patch

from ..arrays import Array
from ..data import generator
from ..harness import Bench, Case, Contender, expect
from ..results import OURS

SCRIPTS = Path(__file__).parent.parent.parent / "examples/dpnp_scripts"


def _middle(array: Any) -> Any:
    return array[len(array) // 2]


# Each takes dpnp or NumPy, and its arrays.
CALLS: dict[str, Callable[[Any, Any], Any]] = {
    "sort": lambda xp, of: xp.sort(of.reals),
    "argsort": lambda xp, of: xp.argsort(of.reals, kind="stable"),
    "partition": lambda xp, of: _middle(xp.partition(of.reals, len(of.reals) // 2)),
    "unique": lambda xp, of: xp.unique(of.labels),
    "unique_all": lambda xp, of: xp.unique_all(of.labels),
    "unique_counts": lambda xp, of: xp.unique_counts(of.labels),
    "unique_inverse": lambda xp, of: xp.unique_inverse(of.labels),
    "unique_values": lambda xp, of: (
        xp.unique(of.labels) if xp is np else xp.unique_values(of.labels)
    ),
    "isin": lambda xp, of: xp.isin(of.labels, of.labels[:100]),
    "searchsorted": lambda xp, of: xp.searchsorted(of.ordered, of.reals),
    "digitize": lambda xp, of: xp.digitize(of.reals, of.edges),
    "nonzero": lambda xp, of: xp.nonzero(of.mask),
    "flatnonzero": lambda xp, of: xp.flatnonzero(of.mask),
    "compress": lambda xp, of: xp.compress(of.mask, of.reals),
    "extract": lambda xp, of: xp.extract(of.mask, of.reals),
    "x[mask]": lambda xp, of: of.reals[of.mask],
    "repeat": lambda xp, of: xp.repeat(of.reals, of.counts),
    "bincount": lambda xp, of: xp.bincount(of.labels),
    "histogram": lambda xp, of: xp.histogram(of.reals, 256),
    "cumsum": lambda xp, of: xp.cumsum(of.labels),
    "cumprod": lambda xp, of: xp.cumprod(of.signs),
    "median": lambda xp, of: xp.median(of.reals),
    "nanmedian": lambda xp, of: xp.nanmedian(of.gappy),
}


@functools.lru_cache(1)
def data(size: int) -> dict[str, Array]:
    rng = generator()
    reals = rng.standard_normal(size, np.float32)
    return {
        "reals": reals,
        "ordered": np.sort(reals),
        "gappy": np.where(reals > 2, np.nan, reals),
        "signs": np.copysign(1, reals),
        "mask": reals > 0,
        "edges": np.linspace(-3, 3, 100, dtype=np.float32),
        "labels": rng.integers(0, size // 16 + 1, size),
        "counts": rng.integers(0, 4, size),
    }


def calling(bench: Bench, name: str, size: int) -> Iterator[Contender]:
    right = CALLS[name](np, SimpleNamespace(**data(size)))
    own = {key: bench.dpnp.asarray(x, sycl_queue=bench.queue) for key, x in data(size).items()}
    call = functools.partial(CALLS[name], bench.dpnp, SimpleNamespace(**own))

    def check(*parts: Array) -> None:
        for pair in zip(parts, right if isinstance(right, tuple) else [right], strict=True):
            expect(np.allclose(*pair, 1e-6, 1e-6), name)

    with sa.patch_dpnp():
        yield bench.ours(call, check)
    yield bench.ours(call, check, "dpnp")


def running(bench: Bench, script: Path) -> Iterator[Contender]:
    backend, kind, number = bench.queue.sycl_device.filter_string.split(":")
    chosen = {"ONEAPI_DEVICE_SELECTOR": f"{backend}:{number if kind == 'gpu' else kind}"}
    printed: set[bytes] = set()

    def check(output: bytes) -> None:
        printed.add(output)
        expect(len(printed) == 1, "what it prints")

    for name, launcher in (OURS, ["-m", "sycl_algos", "run"]), ("dpnp", []):
        command = [sys.executable, *launcher, str(script)]
        yield Contender(
            name,
            functools.partial(subprocess.check_output, command, env=os.environ | chosen),
            check,
        )


def cases(bench: Bench) -> Iterator[Case]:
    if not (bench.dpnp and _patch.is_possible()):
        return
    for power in (10, 16, 22) if bench.shrink == 1 else (22,):
        for name in CALLS:
            if name != "isin" or hasattr(bench.dpnp, name):
                size = bench.scaled(2**power)
                yield Case(f"{name} 2^{power}", functools.partial(calling, bench, name, size))
    for script in sorted(SCRIPTS.glob("[a-z]*.py")) if bench.shrink == 1 else ():
        yield Case(f"the script {script.name}", functools.partial(running, bench, script))
