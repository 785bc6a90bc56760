"""Few long rows, which a CPU cuts into pieces to keep its cores busy."""

import pytest
from oracles import KEY_DTYPES, PATTERNS, hostile, patterned
from selections import check

pytestmark = pytest.mark.parametrize("family", ["cpu"], indirect=True)


@pytest.fixture
def was_cut(family, launches):
    return lambda: "top_k.pieces_alone" in {each["kernel"] for each in launches()}


@pytest.fixture
def many_pieces(tune):
    tune({"top_k.pieces_per_unit": 16})


def test_equal_rows_are_cut_only_for_idle_cores(was_cut, queue, up, rng):
    cores = queue.sycl_device.max_compute_units
    check(up, hostile(rng, (cores, 100_000), "f4"), 50, arrangements=[True])
    assert not was_cut()
    check(up, hostile(rng, (1, 100_000), "f4"), 50, arrangements=[True])
    assert was_cut() == (cores > 1)


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_every_dtype(many_pieces, was_cut, up, rng, dtype):
    keys = hostile(rng, (3, 100_001), dtype)
    check(up, keys, 300)
    check(up, keys, 300, "smallest", "largest", arrangements=[True])
    assert was_cut()


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("mode", ["largest", "smallest"])
def test_patterns(many_pieces, was_cut, up, rng, pattern, mode):
    check(up, patterned(rng, pattern, (3, 100_001)), 300, mode, arrangements=[True])
    assert was_cut()
