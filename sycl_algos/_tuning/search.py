"""Tries other values for the tunable numbers, and keeps those that are clearly faster."""

import math
import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm

from .. import _dpctl, _native
from .._errors import DeviceError
from .._ops.staging import to_host
from .files import Numbers, Target

Names = tuple[str, ...]

# The outer two reach the ends of any range.
_FACTORS = 0, 1 / 256, 1 / 16, 1 / 4, 1 / 2, 2, 4, 16, 256, 2**31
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

    def run(self) -> tuple[Any, float]:
        """Several calls are queued where one is so short that the wait would hide it."""
        calls, start = 0, time.perf_counter()
        while not calls or (time.perf_counter() - start < 1e-3 and calls < 8):
            result = self._call()
            calls += 1
        _dpctl.finish(self._queue)
        return result, (time.perf_counter() - start) / calls

    def seconds(self) -> float:
        return self.run()[1]

    def checked_seconds(self) -> float:
        result, seconds = self.run()
        if not all(map(np.array_equal, _bits(result), self._right)):
            raise WrongResult(f"{self.name} gave another result")
        return seconds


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

    def _screen(self, change: Numbers, times: dict[Job, float]) -> float:
        """A rough gain over those times."""
        self._target.use(self.best | change)
        losses = []
        try:
            for job, seconds in times.items():
                losses.append(math.log(job.checked_seconds() / seconds))
                if sum(losses) > _HOPELESS:
                    return -math.inf
        except WrongResult as error:
            self.faults.append(f"with {change}, {error}")
            return -math.inf
        except (DeviceError, MemoryError):  # too much for this device
            return -math.inf
        return _gain(losses)

    def _readers(self, names: Names) -> list[Job]:
        return [job for job in self.jobs if not job.numbers.keys().isdisjoint(names)]

    def _scaled(self, names: Names, factor: float) -> Numbers:
        valid = _native.tunable_numbers()
        return {
            name: min(max(round(self.best[name] * factor), valid[name][0]), valid[name][1])
            for name in names
        }

    def _improve(self, names: Names) -> bool:
        """Scales them all by one factor."""
        jobs = self._readers(names)
        self._target.use(self.best)
        times = {job: min(job.seconds(), job.seconds()) for job in jobs}
        changes: list[Numbers] = []
        for factor in _FACTORS:
            if (change := self._scaled(names, factor)) not in [self._scaled(names, 1), *changes]:
                changes.append(change)
        gains = [self._screen(change, times) for change in changes]
        for nth in np.argsort(gains)[:-3:-1]:
            trial = self.best | changes[nth]
            if gains[nth] > _LEAST_GAIN and all(
                _gain(self.losses(self.best, trial, jobs, runs)) > _LEAST_GAIN for runs in (2, 5, 5)
            ):
                self.best = trial
                return True
        return False

    def _take_back_if_idle(self, name: str) -> None:
        """A change that gains nothing here may lose at a shape that no job has."""
        trial = self.best | {name: self.start[name]}
        if _gain(self.losses(self.best, trial, self._readers((name,)), 5)) > -_NOISE:
            self.best = trial

    def _moves(self, names: list[str]) -> list[Names]:
        """Limits that a launch takes the least of gain only together. So after the single numbers
        come a primitive's sizes of groups, its counts of groups, and all of its numbers."""
        kinds = [
            tuple(name for name in names if name.startswith(f"{folder}.") and re.search(kind, name))
            for folder in sorted({name.partition(".")[0] for name in names})
            for kind in ("group_size|items", "per_unit", "")
        ]
        return list(dict.fromkeys([*((name,) for name in names), *filter(None, kinds)]))

    def run(self) -> None:
        """After the first round, only the numbers of jobs that have changed are tried again."""
        names = sorted(self.built_in)
        for nth in range(_ROUNDS):
            title = f"round {nth + 1} of at most {_ROUNDS}"
            moves = tqdm(self._moves(names), title, unit="move", disable=None)
            changed = tuple(name for move in moves if self._improve(move) for name in move)
            if not (
                names := sorted({name for job in self._readers(changed) for name in job.numbers})
            ):
                break
        for name in [name for name, each in self.best.items() if each != self.start[name]]:
            self._take_back_if_idle(name)
