"""Starts real ranks, which run tests/programs/ranks.py."""

import sys
from pathlib import Path

import pytest
from processes import python, succeeded

MPIEXEC = Path(sys.executable).with_name("mpiexec")


def on_ranks(count, *arguments, **options):
    # mpi4py's runner ends all ranks if one fails an assertion.
    launcher = MPIEXEC if MPIEXEC.exists() else "mpiexec", "-n", count
    return python("-m", "mpi4py", *arguments, launcher=launcher, **options)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_results_and_errors(selector, count):
    groups = ["sorting", "top_k", "groups", "kinds_of_array", "errors", "queues", "traffic"]
    output = succeeded(on_ranks(count, "tests/programs/ranks.py", selector, *groups))
    assert output.split() == groups


def test_a_message_over_2_gib(selector):
    assert succeeded(on_ranks(2, "tests/programs/ranks.py", selector, "huge")) == "huge\n"


def test_the_example(dpnp):
    assert "3 ranks agree" in succeeded(on_ranks(3, "examples/sharded.py"))


def test_the_benchmark(selector):
    arguments = "-m", "bench.distributed", "--device", selector, "--elements", 5000
    assert succeeded(on_ranks(2, *arguments)).count("| 2 |") == 4


def test_the_import_says_what_to_install():
    process = python("-c", "import sys; sys.modules['mpi4py'] = None; import sycl_algos.mpi")
    assert "ImportError: sycl_algos.mpi needs mpi4py" in process.stderr
