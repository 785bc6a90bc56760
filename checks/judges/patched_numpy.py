"""A pytest plugin that gives NumPy's tests our functions. NumPy itself, and we, keep NumPy's."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import sycl_algos.numpy

from .record import calls


def _switched(name: str) -> Callable[..., Any]:
    theirs, ours = getattr(np, name), getattr(sycl_algos.numpy, name)

    @functools.wraps(theirs)
    def call(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals["__name__"].rpartition(".")[2]
        if not caller.startswith("test_") and caller != "case":  # unittest's assertRaises
            return theirs(*args, **kwargs)
        verdict = "ran ours"
        try:
            return ours(*args, **kwargs)
        except NotImplementedError:
            verdict = "was not served"
            raise
        finally:
            calls[name, verdict] += 1

    return call


for _name in sycl_algos.numpy.__all__:
    setattr(np, _name, _switched(_name))
