"""`python -m sycl_algos selftest`."""

import importlib
import pkgutil
import re
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from ..._arrays.queues import choose_queue
from ..._errors import DeviceError
from ..._ops.staging import to_host
from .data import CHECKS, Check


class _Outcome(NamedTuple):
    name: str
    seconds: float
    fault: str | None


def _difference(actual: Any, expected: Any) -> str | None:
    actual, expected = to_host(actual), to_host(np.asarray(expected))
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"got {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    bits = f"u{actual.itemsize}"
    wrong = np.flatnonzero(actual.view(bits) != expected.view(bits))
    if len(wrong) == 0:
        return None
    return (
        f"{len(wrong)} of {actual.size} elements are wrong; "
        f"element {wrong[0]} is {actual.flat[wrong[0]]}, not {expected.flat[wrong[0]]}"
    )


def all_checks(queue: Any) -> list[Check]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return [each for each in CHECKS if queue.sycl_device.has_aspect_fp64 or not each.needs_fp64]


def run(check: Check, queue: Any) -> _Outcome:
    start = time.perf_counter()
    try:
        faults = (_difference(*pair) for pair in check.comparisons(queue, *check.arguments))
        fault = next(filter(None, faults), None)
    except Exception as error:
        fault = f"{type(error).__name__}: {error}"
    return _Outcome(check.name, time.perf_counter() - start, fault)


def _junit(device: str, outcomes: list[_Outcome]) -> bytes:
    suite = ElementTree.Element(
        "testsuite",
        name=f"sycl_algos on {device}",
        tests=str(len(outcomes)),
        failures=str(sum(outcome.fault is not None for outcome in outcomes)),
        time=f"{sum(outcome.seconds for outcome in outcomes):.3f}",
    )
    for name, seconds, fault in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="sycl_algos.selftest", name=name, time=f"{seconds:.3f}"
        )
        if fault:
            ElementTree.SubElement(case, "failure", message=fault)
    return bytes(ElementTree.tostring(suite, "utf-8", xml_declaration=True))


def selftest(device: str | None, junit: Path | None = None, only: str = "") -> int:
    """Returns 0 if the device is there and every result is right."""
    outcomes = []
    try:
        queue = choose_queue(None, device, None)
    except DeviceError as error:
        title = device or "the default device"
        outcomes.append(_Outcome("the device is present", 0, str(error)))
        print(f"FAILED: {error}")
    else:
        title = f"{queue.sycl_device.filter_string} ({queue.sycl_device.name.strip()})"
        print(f"Checking {title} against NumPy")
        for check in all_checks(queue):
            if re.search(only, check.name):
                # The name comes first, in case a driver takes the process down.
                print(f"  {check.name}: ", end="", flush=True)
                outcomes.append(outcome := run(check, queue))
                print(f"FAILED: {outcome.fault}" if outcome.fault else "ok", flush=True)
    failed = sum(outcome.fault is not None for outcome in outcomes)
    seconds = sum(outcome.seconds for outcome in outcomes)
    print(f"{len(outcomes) - failed} passed, {failed} failed, in {seconds:.0f} s")
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(_junit(title, outcomes))
        except OSError as error:
            print(f"selftest: cannot write {junit}: {error}", file=sys.stderr)
            return 1
    return 1 if failed else 0
