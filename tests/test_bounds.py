import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import around, assert_same, bounds_by_rule, damaged, host, offsets_of

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


def check(up, rows, indices, offsets, **options):
    good_indices, good_offsets, findings = bounds_by_rule(rows, indices, offsets, **options)
    if options.get("batch_offsets") is not None:
        options["batch_offsets"] = up(options["batch_offsets"])
    for mode, policy in itertools.product(["ignore", "fatal"], ["repair", "raise"]):
        arrays = up(indices), up(offsets)
        refuses = (
            findings[0] + findings[1] if mode == "fatal" else policy == "raise" and findings[1]
        )
        try:
            report = sa.bounds_check_indices(up(rows), *arrays, mode, bad_offsets=policy, **options)
            assert not refuses
        except sa.BoundsError as error:
            report = error.report
            assert refuses
        assert (report.bad_indices, report.bad_offsets, report.first) == findings
        assert report.count == findings[0] + findings[1]
        assert_same(arrays[0], indices if refuses else good_indices)
        assert_same(arrays[1], offsets if refuses else good_offsets)


def valid(rng, rows, batches, lengths):
    offsets = offsets_of(lengths)
    limits = np.repeat(rows, np.diff(offsets[batches]))
    return rng.integers(-1, limits), offsets


@given(st.data())
def test_small_wild_inputs(up, data):
    def numbers(size, low, high, dtype):
        info = np.iinfo(dtype)
        number = st.integers(low, high) | st.sampled_from([info.min, info.max, low, high])
        return np.array(data.draw(st.lists(number, min_size=size, max_size=size)), dtype)

    dtypes = [data.draw(st.sampled_from(["i4", "i8"])) for _ in range(3)]
    tables, count = data.draw(st.integers(0, 4)), data.draw(st.integers(0, 12))
    sizes = data.draw(st.lists(st.integers(0, 3), min_size=tables, max_size=tables))
    batches = offsets_of(sizes) if data.draw(st.booleans()) else None
    bags = tables * max(sizes, default=0) if batches is None else sum(sizes)
    offsets = numbers(bags + 1, -1, count + 1, dtypes[0])
    check(
        up,
        np.maximum(numbers(tables, 0, 5, dtypes[1]), 0),
        numbers(count, -2, 5, dtypes[2]),
        np.sort(offsets) if data.draw(st.booleans()) else offsets,
        batch_offsets=batches,
        allow_trailing=data.draw(st.booleans()),
    )


@pytest.mark.parametrize("index_dtype", ["i4", "i8"])
@pytest.mark.parametrize("offset_dtype", ["i4", "i8"])
@pytest.mark.parametrize("damage", ["none", "one index", "many indices", "offsets", "both"])
def test_large_inputs(up, rng, index_dtype, offset_dtype, damage):
    for tables, bags in [(1, 3), (7, 9000), (5000, 2), *[(1, size) for size in around(2048)]]:
        rows = rng.integers(0, 1000, tables)
        even = np.arange(tables + 1) * bags
        uneven = np.concatenate(
            [[0], np.sort(rng.integers(0, even[-1] + 1, tables - 1)), even[-1:]]
        )
        for batches in (even, uneven):
            lengths = rng.integers(0, 2 * 100_000 // even[-1] + 2, even[-1])
            indices, offsets = valid(rng, rows, batches, lengths)
            indices, offsets = indices.astype(index_dtype), offsets.astype(offset_dtype)
            if damage == "one index":
                indices[rng.integers(len(indices))] = 1000
            if damage in ("many indices", "both"):
                indices[rng.random(len(indices)) < 0.3] = np.iinfo(index_dtype).max
            if damage in ("offsets", "both"):
                offsets = damaged(rng, offsets, len(indices), 0.001)
            check(up, rows, indices, offsets, batch_offsets=None if batches is even else batches)


def test_row_counts_beyond_int32(up):
    limits = np.array([-(2**31), -2, -1, 2**31 - 1], "i4")
    check(up, np.array([2**40]), limits, np.array([0, 4]))
    check(up, np.array([2**40]), np.array([2**40 - 1, 2**40, 2**32, -(2**32)]), np.array([0, 4]))


@pytest.mark.parametrize(
    ("rows", "indices", "offsets", "options", "expected"),
    [
        ([10], [9, 10, -1, -2], [0, 4], {}, ([9, 0, -1, 0], [0, 4], 2)),
        ([0], [0, -1], [0, 2], {}, ([-1, -1], [0, 2], 1)),
        (
            [30],
            [10, 11, 20, 99],
            [0, 2, 3],
            {"allow_trailing": True},
            ([10, 11, 20, 99], [0, 2, 3], 0),
        ),
        ([10], [], [0, 2, 0], {}, ([], [0, 0, 0], 1)),
        ([10], [1, 2, 3, 4, 5], [0, 3, 2, 5], {}, ([1, 2, 3, 4, 5], [0, 3, 3, 5], 1)),
        ([10], [1, 2, 3, 4], [0, 3, 1, 2, 4], {}, ([1, 2, 3, 4], [0, 3, 3, 3, 4], 2)),
        ([10], [1, 2], [-1, -1, 2], {}, ([1, 2], [0, 0, 2], 1)),
        (
            [5, 50],
            [7, 7, 7],
            [0, 1, 2, 3],
            {"batch_offsets": [0, 1, 3]},
            ([0, 7, 7], [0, 1, 2, 3], 1),
        ),
        ([], [], [0], {}, ([], [0], 0)),
    ],
)
def test_worked_cases_in_numpy_arrays(queue, rows, indices, offsets, options, expected):
    indices, offsets = np.array(indices, "i8"), np.array(offsets, ">i4")
    report = sa.bounds_check_indices(rows, indices, offsets, "ignore", device=queue, **options)
    assert (indices.tolist(), offsets.tolist(), report.count) == expected


@pytest.mark.parametrize("mode", ["ignore", "warning"])
@pytest.mark.filterwarnings("ignore::sycl_algos.BoundsWarning")
def test_strided_arrays_are_repaired_in_place(up, mode):
    for place_indices, place_offsets in itertools.product([up, np.array], repeat=2):
        indices, offsets = (
            place_indices(np.array([50, 60, 3, 70, 40])),
            place_offsets(np.array([9, 1, -4])),
        )
        rows = up([10, 0])[:1]
        assert sa.bounds_check_indices(rows, indices[::2], offsets[::-1], mode).count == 4
        assert host(indices).tolist() == [0, 60, 3, 70, 0]
        assert host(offsets).tolist() == [3, 1, 0]


def test_warning_and_error_name_the_first_fault(up):
    def arrays():
        return [10, 5], up([1, 2, 3, 7, 9]), up([0, 1, 2, 3, 5])

    with pytest.warns(sa.BoundsWarning, match=r"indices\[3\] is 7, in bag 1 of table 1") as caught:
        report = sa.bounds_check_indices(*arrays())
    assert [warning.filename for warning in caught] == [__file__]
    assert report.first == sa.BoundsFault(table=1, bag=1, position=3, value=7)
    with pytest.raises(IndexError, match=r"bounds_check_indices: indices\[3\] is 7") as raised:
        sa.bounds_check_indices(*arrays(), "fatal")
    assert pickle.loads(pickle.dumps(raised.value)).report.count == 2
    with pytest.raises(sa.BoundsError, match=r"offsets\[2\] is 1"):
        sa.bounds_check_indices([1], up([5, 5, 5]), up([0, 2, 1, 3]), bad_offsets="raise")


@pytest.mark.parametrize(
    ("rows", "batches"),
    [
        ([5, -1], None),
        ([5, 5], [1, 1, 2]),
        ([5, 5], [0, 3, 2]),
        ([5, 5], [0, 1, 1]),
        ([5, 5], [0, -(2**62), 2]),
    ],
)
@pytest.mark.parametrize("mode", ["fatal", "warning", "ignore"])
def test_a_bad_layout_changes_nothing(up, rows, batches, mode):
    indices, offsets = up([9, 9]), up([0, 7, 3])
    for place in (up, np.array):
        arguments = place(rows), indices, offsets, mode
        options = {"batch_offsets": batches and place(batches)}
        if mode == "ignore" and place is up:
            report = sa.bounds_check_indices(*arguments, **options)
            with pytest.raises(ValueError, match="bounds_check_indices: rows_per_table or batch"):
                _ = report.count
        else:
            with pytest.raises(ValueError, match="bounds_check_indices: rows_per_table or batch"):
                sa.bounds_check_indices(*arguments, **options)
    assert (host(indices).tolist(), host(offsets).tolist()) == ([9, 9], [0, 7, 3])


def test_fatal_takes_lists_and_read_only_arrays(queue):
    offsets = np.array([0, 2])
    offsets.flags.writeable = False
    assert (
        sa.bounds_check_indices([3], [1, 2], offsets, "fatal", weights=[], device=queue).count == 0
    )


@pytest.mark.parametrize("most", [1, 3, 400])
def test_many_tables_with_few_indices_each(family, up, rng, most):
    rows = rng.integers(0, 4, 3000)
    lengths = rng.integers(0, most + 1, len(rows))
    limits = np.repeat(rows, lengths)
    indices = rng.integers(-2, 5, len(limits))
    is_bad = (indices < -1) | (indices >= limits)
    repaired = up(indices)
    report = sa.bounds_check_indices(rows, repaired, np.append(0, np.cumsum(lengths)), "ignore")
    assert_same(repaired, np.where(is_bad, np.where(limits, 0, -1), indices))
    first = is_bad.argmax()
    table = np.repeat(np.arange(len(rows)), lengths)[first]
    assert (report.bad_indices, report.first) == (is_bad.sum(), (table, 0, first, indices[first]))
