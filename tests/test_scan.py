import itertools

import numpy as np
import pytest
from oracles import (
    BFLOAT16,
    DTYPES,
    around,
    assert_same,
    by_value,
    damaged,
    host,
    hostile,
    offsets_of,
    repaired,
)
from reductions import assert_equal, by_numpy, empty_result, exact_values

import sycl_algos as sa

pytestmark = [
    pytest.mark.usefixtures("family"),
    pytest.mark.parametrize("family", ["cpu", "gpu", "nvidia"], indirect=True),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
OFFSETS = offsets_of([0, 1, 2, 7, 8, 9, 0, 0, 255, 3809, 4096, 1, 4095, 20_000, 3], 5)


def scanned(values, offsets, op, exclusive=False):
    dtype = by_numpy(values[:1], [0, 1], op).dtype
    values = by_value(values) if values.dtype.kind == "b" else values
    results = values.astype(dtype)
    wide = np.dtype("f4") if dtype == "f2" else dtype
    for begin, end in itertools.pairwise(offsets):
        running = UFUNCS[op].accumulate(values[begin:end], dtype=wide)
        if exclusive and end > begin:
            running = np.concatenate(
                [np.full_like(running[:1], empty_result(op, dtype)), running[:-1]]
            )
        results[begin:end] = running
    return results


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("op", UFUNCS)
def test_every_dtype_and_operator(up, rng, dtype, op):
    for columns, exclusive in itertools.product([(), (3,)], [False, True]):
        values = exact_values(rng, (OFFSETS[-1] + 9, *columns), dtype, op)
        result = sa.scan(up(values), op, offsets=up(OFFSETS), exclusive=exclusive)
        assert_equal(result, scanned(values, OFFSETS, op, exclusive))


@pytest.mark.sanitized
@pytest.mark.parametrize("columns", [(), (8,)], ids=str)
def test_runs_wild_offsets_and_crowds(up, rng, columns):
    ends = offsets_of(rng.permutation([*rng.integers(1, 9, 3000), 150_000, 9000]))
    values = rng.integers(-9, 9, (ends[-1], *columns)).astype("f4")
    keys = (np.repeat(np.arange(len(ends) - 1), np.diff(ends)) % 3).astype("f2")
    assert_equal(sa.scan(up(values), keys=up(keys)), scanned(values, ends, "sum"))
    wild = damaged(rng, ends, len(values))
    result = sa.scan(up(values), "max", offsets=up(wild), check=False)
    assert_equal(result, scanned(values, repaired(wild, len(values)), "max"))
    for few in ([9000, 9000, 9001, 30_000], [12_000]):
        assert_equal(
            sa.scan(up(values), offsets=np.repeat(few, 40_000)), scanned(values, few, "sum")
        )


@pytest.mark.parametrize("shape", [(1,), (3, 9000), (9000, 3), (40, 33, 150), (2, 0, 3)], ids=str)
def test_every_axis(queue, rng, shape):
    values = hostile(rng, shape, "i4")
    for a in (values, values.T):
        for axis in [None, *range(-1, len(shape))]:
            assert_same(sa.scan(a, axis=axis, device=queue), np.cumsum(a, axis))


@pytest.mark.parametrize("columns", [(), (2,)], ids=str)
def test_a_long_scan_keeps_the_error_bound_and_its_bits(up, columns):
    count, step = 2**25 // (8 if columns else 1), np.float32(0.1)
    values = up(np.full((count, *columns), step))
    sums = host(sa.scan(values, axis=0))
    exact = np.arange(1, count + 1) * float(step)
    assert (abs(sums.T - exact) <= 64 * np.finfo("f4").eps * exact).all()
    assert_same(sa.scan(values, axis=0), sums)


def never_steps_down(sums, offsets, values):
    """Within each segment, up to its first negative element."""
    for begin, end in itertools.pairwise(offsets):
        is_early = np.cumsum(by_value(values[begin:end]) < 0, 0) == 0
        steps = np.diff(by_value(sums[begin:end]), axis=0)
        assert not ((steps < 0) & is_early[1:]).any()


@pytest.mark.parametrize("columns", [(), (3,)], ids=str)
@pytest.mark.parametrize(
    "dtype", ["f2", BFLOAT16, "f4", pytest.param("f8", marks=pytest.mark.fp64)], ids=str
)
def test_a_sum_never_steps_down_before_a_negative_element(queue, rng, dtype, columns):
    count = 1_200_000 // (4 if columns else 1)
    ragged = offsets_of([5, 4090, 1, 70_000, 0, 33, count - 74_129])
    for share, late_negative in [(1 / 3, False), (0.01, False), (1, False), (1 / 3, True)]:
        values = 10 ** rng.uniform(-7, -1, (count, *columns))
        values = (values * (rng.random(values.shape) < share)).astype(dtype)
        if late_negative:
            values[[4000, 60_001, count - 777]] = -3
        for offsets, exclusive in itertools.product([None, ragged], [False, True]):
            sums = sa.scan(values, axis=0, offsets=offsets, exclusive=exclusive, device=queue)
            bounds = [0, count] if offsets is None else offsets
            never_steps_down(sums, bounds, values)
            exact = scanned(by_value(values), bounds, "sum", exclusive)
            sizes = scanned(abs(by_value(values)), bounds, "sum", exclusive)
            error = 2**-7 if sums.itemsize == 2 else 64 * np.finfo(dtype).eps + 1e-12
            assert (abs(by_value(sums) - exact) <= error * sizes + 1e-7 * (dtype == "f2")).all()


def test_rows_along_an_axis_never_step_down(up):
    values = np.zeros((7, 20_000), "f4")
    values[:, ::3] = 0.1
    assert (np.diff(host(sa.scan(up(values), axis=1))) >= 0).all()


def test_a_cast_in_windows_and_in_place(up, rng):
    values = rng.integers(0, 3, 3_000_000).astype("i8")
    assert_same(sa.scan(up(values), dtype="f4"), np.cumsum(values).astype("f4"))
    a = up(values)
    assert_same(sa.scan(a, out=a), np.cumsum(values))


def test_worked_cases(queue):
    def scan(values, *op, **options):
        return sa.scan(values, *op, **options, device=queue).tolist()

    assert scan(np.float32([1, np.inf, 2, 5, 1]), offsets=[0, 3, 5]) == [1, np.inf, np.inf, 5, 6]
    assert scan([4, -4, 0], dtype=bool) == [True] * 3
    assert scan([1, 2, 3, 4], keys=[7, 7, 2, 7], exclusive=True) == [0, 1, 0, 0]
    assert scan(np.complex64([1j, 2])) == [1j, 2 + 1j]
    assert scan(np.ones(1024, BFLOAT16))[-1] == 1024
    assert scan(np.array([3, 1, 2], "m8[ns]"), "min") == [3, 1, 1]
    assert_same(
        sa.scan(np.float32([-0.0, 1]), offsets=[1, 2], exclusive=True, device=queue),
        np.float32([-0.0, 0]),
    )


@pytest.mark.parametrize(
    ("values", "options", "error", "message"),
    [
        ([1], {"op": "mean"}, ValueError, "op must be one of 'sum', 'prod', 'min', 'max', not"),
        ([1], {"offsets": [0], "keys": [0]}, TypeError, "either offsets or keys"),
        ([1], {"keys": [0, 0]}, ValueError, "there are 2 keys"),
        ([1], {"offsets": [0, 2]}, ValueError, r"offsets\[1\] is 2"),
        ([[1]], {"offsets": [0], "axis": 1}, ValueError, "run along axis 0"),
        (1, {"offsets": [0]}, ValueError, r"values has shape \(\)"),
        ([1], {"axis": 1}, ValueError, "axis 1 is out of bounds"),
    ],
)
def test_bad_arguments(queue, values, options, error, message):
    with pytest.raises(error, match=f"^scan: .*{message}"):
        sa.scan(values, **options, device=queue)


@pytest.mark.parametrize("dtype", ["f4", "i4", "i8"])
def test_equal_rows_at_the_edges_of_pieces(up, rng, dtype):
    shapes = [(3, length) for length in around(512, 2048, 4096, 3 * 4096)]
    for shape in [*shapes, (1, 2**22 + 2**13 + 1), (131, 2**14 + 3)]:
        values = rng.integers(-3, 4, shape).astype(dtype)
        sums = values.cumsum(1)
        assert_same(sa.scan(up(values)), sums)
        assert_same(sa.scan(up(values), exclusive=True), sums - values)
    assert_same(sa.scan(up(values.ravel())[1:9999]), values.ravel()[1:9999].cumsum())


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_row_that_is_read_once_never_steps_down(up, rng, dtype):
    values = 10 ** rng.uniform(-7, -1, 9_000_000) * (rng.random(9_000_000) < 0.02)
    values[-9000] = -3
    for exclusive in (False, True):
        sums = host(sa.scan(up(values.astype(dtype)), exclusive=exclusive))
        never_steps_down(sums, [0, len(values)], values)
