"""What users really pass: it means what it looks like, or it is refused."""

import pickle
import typing

import numpy as np
import pandas as pd
import pytest
from front_ends import on
from oracles import assert_same, host
from processes import ROOT

import sycl_algos as sa
from sycl_algos import _native
from sycl_algos._ops.group_by import AggregateOp

PLAIN = np.array([0, 1, 2])


def every_array_argument(calls):
    """Calls that each take [0, 1, 2] in another place."""
    rows = np.zeros((3, 2))
    return {
        "a": [
            calls.sort,
            calls.argsort,
            calls.unique_all,
            lambda x: calls.top_k(x, 1),
        ],
        "keys": [
            calls.run_length_encode,
            lambda x: calls.sort_by_key(x, PLAIN),
            lambda x: calls.groupby_reduce(x, PLAIN),
        ],
        "values": [
            lambda x: calls.sort_by_key(PLAIN, x),
            lambda x: calls.reduce_by_segment(PLAIN, x),
            lambda x: calls.segment_reduce(x, [0, 3]),
        ],
        "offsets": [
            lambda x: calls.sort(PLAIN, offsets=x),
            lambda x: calls.segment_reduce(PLAIN, x),
            lambda x: calls.bounds_check_indices([5], [1, 1], x, "fatal"),
        ],
        "begin": [lambda x: calls.top_k(rows, 1, begin=x)],
        "end": [lambda x: calls.top_k(rows, 1, end=x)],
        "index_offset": [lambda x: calls.top_k(rows, 1, index_offset=x)],
        "rows_per_table": [lambda x: calls.bounds_check_indices(x, [], [0] * 4, "fatal")],
        "indices": [lambda x: calls.bounds_check_indices([5], x, [0, 3], "fatal")],
        "weights": [lambda x: calls.bounds_check_indices([5], PLAIN, [0, 3], "fatal", weights=x)],
        "batch_offsets": [
            lambda x: calls.bounds_check_indices([5, 5], [], [0] * 3, "fatal", batch_offsets=x)
        ],
    }


LOSSY = {
    "masked": (np.ma.array(PLAIN, mask=[0, 1, 0]), "has masked elements"),
    "masked in a list": ([np.ma.array(PLAIN, mask=[0, 1, 0])], "has masked elements"),
    "Int64": (pd.Series([2**60 + 1, 2**60 + 2, None], dtype="Int64"), "holds integers"),
    "UInt8 array": (pd.array([0, None, 2], dtype="UInt8"), "holds integers"),
    "Int64 index": (pd.Index([0, None, 2], dtype="Int64"), "holds integers"),
    "category": (pd.Series([0, 1, 2], dtype="category").where(PLAIN > 0), "holds integers"),
    "frame": (pd.DataFrame({"a": np.uint64([2**60 + 1]), "b": [-1]}), "holds integers"),
    "list": ([2**63 + 1, 2**63 + 2, -1], "holds integers"),
}
SOUND = {
    "nothing masked": np.ma.array(PLAIN, mask=False),
    "Int64": pd.Series(PLAIN, dtype="Int64"),
    "category": pd.Series(PLAIN, dtype="category"),
    "series": pd.Series(PLAIN, index=[7, 8, 9]),
    "tuple": (0, 1, 2),
    "range": range(3),
    "swapped": PLAIN.astype(">i8"),
}


@pytest.mark.parametrize("kind", LOSSY)
def test_no_argument_loses_meaning_silently(queue, kind):
    given, message = LOSSY[kind]
    for name, uses in every_array_argument(on(queue)).items():
        for use in uses:
            with pytest.raises(TypeError, match=f": {name} {message}"):
                use(given)


@pytest.mark.parametrize("kind", SOUND)
def test_sound_arguments_give_what_a_plain_array_gives(queue, kind):
    def listed(result):
        parts = result if isinstance(result, tuple) else [result]
        return [part.tolist() if isinstance(part, np.ndarray) else repr(part) for part in parts]

    for uses in every_array_argument(on(queue)).values():
        for use in uses:
            assert listed(use(SOUND[kind])) == listed(use(PLAIN))


def test_floats_with_missing_values_are_nan(queue):
    for given in (pd.Series([2, None, 1], dtype="Float64"), [2, np.nan, 1]):
        assert_same(sa.sort(given, device=queue)[:2], np.array([1.0, 2.0]))


def test_a_masked_out_is_refused(queue):
    with pytest.raises(TypeError, match="out has masked elements"):
        sa.sort(PLAIN, out=np.ma.array(PLAIN, mask=[0, 1, 0]), device=queue)


def test_argsort_of_a_0_d_array(front):
    for axis in (-1, 0, None):
        assert host(front.sa.argsort(front.up(np.float32(4.5)), axis=axis)).tolist() == [0]


@pytest.mark.parametrize("k", [2**61, 2**63, 10**30])
def test_a_huge_k(front, k):
    with pytest.raises(ValueError, match=r"^top_k: .* too large"):
        front.sa.top_k(front.up(np.zeros((0, 4), "f4")), k, end=2)
    with pytest.raises(MemoryError, match=r"^top_k: cannot allocate"):
        front.sa.top_k(front.up(np.zeros((1, 4), "f4")), k, end=2)


@pytest.mark.parametrize("dtype", ["i4,,", "(2,)i4", {"names": 1}, 3])
def test_what_is_no_index_dtype_is_a_type_error(queue, dtype):
    with pytest.raises(TypeError, match=r"^argsort: index_dtype"):
        sa.argsort(PLAIN, index_dtype=dtype, device=queue)
    with pytest.raises(TypeError, match=r"^segment_reduce: dtype"):
        sa.segment_reduce(PLAIN, [0, 3], dtype=dtype, device=queue)


def test_numpy_scalars_serve_as_options(queue):
    options = {"axis": np.int8(0), "sorted": np.True_, "check": np.False_, "end": np.uint8(2)}
    assert sa.top_k(PLAIN, np.int32(1), device=queue, **options).indices.tolist() == [1]


def test_payloads_keep_their_bits_in_any_layout(queue):
    order = np.array([2, 0, 1])
    for dtype in (">c8", ">c16", ">U1", ">m8[s]", "g", [("a", ">i2"), ("b", "u2")]):
        raw = np.arange(6 * np.dtype(dtype).itemsize, dtype="u1") % 16
        values = raw.view(dtype)[::2]
        moved = sa.sort_by_key(np.argsort(order), values, device=queue).values
        assert (moved.dtype, moved.tobytes()) == (values.dtype, values[order].tobytes())


@pytest.mark.parametrize("release", ["0.1.0", "ff12f2d"])
def test_stored_pickles_open(release):
    *results, error = pickle.loads((ROOT / f"tests/data/results_{release}.pickle").read_bytes())
    if release != "0.1.0":
        assert results.pop().order.tolist() == [0, 2, 1]
    assert [type(each) for each in results] == [
        sa.TopK,
        sa.KeysAndValues,
        sa.RunLengths,
        sa.UniqueAll,
        sa.BoundsReport,
        sa.BoundsFault,
    ]
    assert results[0].indices.tolist() == [1]
    assert isinstance(error, sa.BoundsError) and error.report.first == (0, 0, 1, 9)
    assert pickle.loads(pickle.dumps(results[4])).first == results[5]


def test_the_annotations_name_the_table_s_operators():
    assert set(typing.get_args(AggregateOp)) == set(_native.partial_operators())
