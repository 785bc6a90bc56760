"""Tries other values for one tunable number at a time, and keeps those that are clearly faster."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm

from .. import _dpctl, _native
from .._errors import DeviceError
from .._ops.staging import to_host
from .files import Numbers, Target

_FACTORS = 1 / 256, 1 / 16, 1 / 4, 1 / 2, 2, 4, 16, 256
_ROUNDS = 3
# These are logarithms of ratios of times. A change must gain the second, summed over its jobs.
_NOISE, _LEAST_GAIN, _HOPELESS = 0.03, 0.06, math.log(2)


class WrongResult(Exception):
    pass


def _bits(result: Any) -> list[Any]:
    parts = result if isinstance(result, tuple) else (result,)
    return [np.array(each) if isinstance(each, int) else to_host(each) for each in parts]


class Job:
    """A workload, and its result under the numbers that were in force as it was made."""

    def __init__(self, name: str, call: Callable[[], Any], queue: Any) -> None:
        self.name, self._call, self._queue = name, call, queue
        self.numbers = _native.numbers_read_by(call)
        self._right = _bits(call())

    def check(self) -> None:
        if not all(map(np.array_equal, _bits(self._call()), self._right)):
            raise WrongResult(f"{self.name} gave another result")

    def seconds(self) -> float:
        """Several calls are queued where one is so short that the wait would hide it."""
        calls, start = 0, time.perf_counter()
        while not calls or (time.perf_counter() - start < 1e-3 and calls < 8):
            self._call()
            calls += 1
        _dpctl.finish(self._queue)
        return (time.perf_counter() - start) / calls


def _gain(losses: list[float]) -> float:
    return -sum(each for each in losses if abs(each) > _NOISE)


class Search:
    def __init__(self, target: Target, queue: Any, calls: dict[str, Callable[[], Any]]) -> None:
        """It starts from the numbers that are in force. Results must be the built-in ones'."""
        self._target = target
        self.start: Numbers = _native.numbers_read_by(lambda: [each() for each in calls.values()])
        target.use({})
        self.jobs = [Job(name, call, queue) for name, call in calls.items()]
        self.built_in = {name: each for job in self.jobs for name, each in job.numbers.items()}
        self.best = self.start = self.built_in | self.start
        self.faults: list[str] = []

    def losses(self, old: Numbers, new: Numbers, jobs: list[Job], runs: int) -> list[float]:
        """For each job, the logarithm of its new time over its old. The two take turns."""
        found = []
        for job in jobs:
            times = [math.inf, math.inf]
            for nth in range(2 * runs):
                self._target.use([old, new][nth % 2])
                times[nth % 2] = min(times[nth % 2], job.seconds())
            found.append(math.log(times[1] / times[0]))
        return found

    def _screen(self, name: str, value: int, times: dict[Job, float]) -> float:
        """A rough gain over those times."""
        self._target.use(self.best | {name: value})
        losses = []
        try:
            for job, seconds in times.items():
                job.check()
                losses.append(math.log(job.seconds() / seconds))
                if sum(losses) > _HOPELESS:
                    return -math.inf
        except WrongResult as error:
            self.faults.append(f"with {name}={value}, {error}")
            return -math.inf
        except (DeviceError, MemoryError):  # too much for this device
            return -math.inf
        return _gain(losses)

    def _improve(self, name: str) -> bool:
        jobs = [job for job in self.jobs if name in job.numbers]
        self._target.use(self.best)
        times = {job: min(job.seconds(), job.seconds()) for job in jobs}
        (low, high), now = _native.tunable_numbers()[name], self.best[name]
        values = {min(max(round(now * factor), low), high) for factor in _FACTORS} - {now}
        gains = {value: self._screen(name, value, times) for value in values}
        for value in sorted(gains, key=gains.__getitem__, reverse=True)[:2]:
            trial = self.best | {name: value}
            if gains[value] > _LEAST_GAIN and all(
                _gain(self.losses(self.best, trial, jobs, runs)) > _LEAST_GAIN for runs in (2, 5, 5)
            ):
                self.best = trial
                return True
        return False

    def run(self) -> None:
        """After the first round, only the numbers of jobs that have changed are tried again."""
        names = sorted(self.built_in)
        for nth in range(_ROUNDS):
            bar = tqdm(names, f"round {nth + 1} of at most {_ROUNDS}", unit="number", disable=None)
            changed = {name for name in bar if self._improve(name)}
            affected = [job for job in self.jobs if not changed.isdisjoint(job.numbers)]
            if not (names := sorted({name for job in affected for name in job.numbers})):
                break
