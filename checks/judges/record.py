"""A pytest plugin that picks the tests of our functions, and writes down how each ended."""

import collections
import inspect
import json
import os
import re
from pathlib import Path
from typing import Any

import pytest

import sycl_algos.numpy

NAMES = "|".join(sycl_algos.numpy.__all__)
_CONCERNS_US = re.compile(rf"[.\"]({NAMES})\b|\b({NAMES})\(")
# Also the tests of boolean indices, and those that get the function as a parameter.
_NAMES_US = re.compile(rf"(?i)(?<![a-z])(test)?({NAMES}|mask|bool\w*ind|\w*adv\w*ind|getitem)")

calls: collections.Counter[tuple[str, str]] = collections.Counter()  # by function and verdict
_outcomes: dict[str, tuple[str, str]] = {}


def name_of(item: Any) -> str:
    """The same wherever the package is installed."""
    return f"{item.module.__name__}::{item.nodeid.partition('::')[2]}"


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if only := os.environ.get("JUDGE_ONLY"):
        names = set(json.loads(Path(only).read_text(encoding="utf-8")))
        items[:] = [item for item in items if name_of(item) in names]
        return
    sources: dict[Any, bool] = {}

    def concerns_us(item: Any) -> bool:
        if (function := inspect.unwrap(item.function)) not in sources:
            sources[function] = bool(_CONCERNS_US.search(inspect.getsource(function)))
        return sources[function] or bool(_NAMES_US.search(item.nodeid.partition("::")[2]))

    items[:] = filter(concerns_us, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Any:
    report = yield
    if report.failed or (report.when == "call" and name_of(item) not in _outcomes):
        _outcomes[name_of(item)] = report.outcome, _reason(call.excinfo and call.excinfo.value)
    return report


def _reason(error: BaseException | None) -> str:
    """A test may have turned our refusal into its own failure."""
    first = error
    while error and not isinstance(error, NotImplementedError):
        error = error.__context__
    found = error or first
    return f"{type(found).__name__}: {found}" if found else ""


def pytest_sessionfinish() -> None:
    found = {"outcomes": _outcomes, "calls": [[*key, count] for key, count in calls.items()]}
    Path(os.environ["JUDGE_RECORD"]).write_text(json.dumps(found), encoding="utf-8")
