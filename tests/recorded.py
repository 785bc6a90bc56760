"""The self-test's calls with their results, so that the shared tests reach every function unlisted.

The self-test compares those results with NumPy's as they are recorded.
"""

import copy
import functools
import inspect
import os
from typing import NamedTuple
from unittest import mock

import numpy as np
from oracles import assert_same

import sycl_algos
from sycl_algos._ops.operation import OPERATIONS, Operation
from sycl_algos._system import selftest

FUNCTIONS = [name for name in sycl_algos.__all__ if name in OPERATIONS]
LARGEST = 1_300_000  # elements of an argument


def map_arrays(given, function):
    if isinstance(given, dict):
        return {name: map_arrays(each, function) for name, each in given.items()}
    if isinstance(given, tuple) or (isinstance(given, list) and tuple in map(type, given)):
        return tuple(map_arrays(each, function) for each in given)
    is_array = hasattr(given, "shape") or hasattr(given, "place")
    return function(given) if is_array and not isinstance(given, np.generic) else given


def arrays_in(given):
    found = []
    map_arrays(given, found.append)
    return found


def numbers_in(result):
    if isinstance(result, sycl_algos.BoundsReport):
        return [np.array([result.bad_indices, result.bad_offsets])]
    return arrays_in(result)


class Call(NamedTuple):
    name: str
    arguments: dict  # with NumPy's arrays
    results: list
    afterwards: dict  # the arguments

    @property
    def takes_out(self):
        return "out" in self.arguments

    def on(self, up):
        return map_arrays(self.arguments, lambda array: up(array.copy()))

    def run(self, arguments, sa=sycl_algos):
        parameters = inspect.signature(getattr(sycl_algos, self.name)).parameters.values()
        first = [each.name for each in parameters if each.kind is each.POSITIONAL_ONLY]
        rest = {name: each for name, each in arguments.items() if name not in first}
        return getattr(sa, self.name)(*map(arguments.get, first), **rest)

    def check(self, result, arguments=None):
        pairs = [(numbers_in(result), self.results)]
        pairs += [(arrays_in(arguments), arrays_in(self.afterwards))] if arguments else []
        for found, right in pairs:
            for one, other in zip(found, right, strict=True):
                assert_same(one, other)


def check_once(queue):
    """The first case of each check. The others differ in their dtypes and operators."""
    for check in {each.comparisons: each for each in selftest.all_checks(queue)[::-1]}.values():
        assert selftest.run(check, queue).fault is None


def _suits(array):
    """Every library can hold it, on every device."""
    return type(array) is np.ndarray and array.size <= LARGEST and array.dtype.char not in "Md"


@functools.cache
def _record(queue, family):
    calls, plain = [], Operation.__call__

    def recording(operation, arguments, *rest):
        given = {name: each for name, each in arguments.items() if name != "sycl_queue"}
        if operation.name not in FUNCTIONS or not all(map(_suits, arrays_in(given))):
            return plain(operation, arguments, *rest)
        before, result = copy.deepcopy(given), plain(operation, arguments, *rest)
        calls.append(Call(operation.name, before, numbers_in(result), copy.deepcopy(given)))
        return result

    with mock.patch.object(Operation, "__call__", recording):
        check_once(queue)
    return calls


def calls(queue, name=None):
    """Of the family of kernels that is in force."""
    everything = _record(queue, os.environ.get("SYCL_ALGOS_KERNELS"))
    found = [each for each in everything if name in (None, each.name)]
    assert found, f"the self-test has no call of {name}"
    return found


def run_all(all_calls, up, sa=sycl_algos):
    for call in all_calls:
        call.check(call.run(arguments := call.on(up), sa), arguments)
