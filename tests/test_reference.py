"""The docstrings of the public functions, and the page that is made from them."""

import doctest
import importlib
import inspect

import pytest
from processes import ROOT, python, succeeded

from build_support import reference


def check_docstrings(module):
    functions = reference.public_functions(module)
    assert len(functions) >= 5
    for function in functions:
        docstring, signature = reference.read(function), inspect.signature(function)
        named = [name for names in docstring.arguments for name in names.split(", ")]
        assert sorted(named) == sorted(signature.parameters), function
        assert bool(docstring.result) == (signature.return_annotation is not None), function
        names = dict(vars(importlib.import_module(module)))
        example = doctest.DocTestParser().get_doctest(docstring.example, names, module, None, 0)
        failed, attempted = doctest.DocTestRunner().run(example)
        assert attempted and not failed, function


@pytest.mark.parametrize("module", reference.MODULES)
def test_each_has_its_arguments_its_result_and_an_example_that_runs(module):
    """In a process of its own, since importing `mpi` starts MPI."""
    if module == "sycl_algos":
        pytest.importorskip("dpnp", "0.19")
    imports = "import sys; sys.path[:0] = ['tests']; from test_reference import check_docstrings"
    succeeded(python("-c", f"{imports}; check_docstrings('{module}')"))


def test_the_page_is_current():
    page = succeeded(python("-m", "build_support.reference"))
    assert page == (ROOT / "docs/reference.md").read_text(encoding="utf-8"), "run `make format`"
