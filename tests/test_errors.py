import numpy as np
import pytest
from numpy.exceptions import AxisError
from oracles import assert_same, host

import sycl_algos as sa


def read_only(array):
    array.flags.writeable = False
    return array


ROW = np.array([3, 1, 2])
BAGS = [5], ROW, np.array([0, 3])

# function, arguments, options, error, what its message must say
REFUSALS = [
    ("sort", [np.ones(2, "c8")], {}, TypeError, "a has dtype complex64"),
    ("sort", [["x"]], {}, TypeError, "a has dtype <U1"),
    ("sort", [[[1], [2, 3]]], {}, ValueError, "a is not an array"),
    ("sort", [ROW], {"axis": 1}, AxisError, "axis 1 is out of bounds"),
    ("sort", [np.array(1)], {}, AxisError, "dimension 0"),
    ("sort", [ROW], {"axis": 0.5}, TypeError, "axis must be an integer, not 0.5"),
    ("sort", [ROW], {"descending": "no"}, TypeError, "descending must be True or False"),
    ("sort", [ROW], {"nan_policy": "first"}, ValueError, "nan_policy .* not 'first'"),
    ("sort", [ROW], {"begin_bit": 9, "end_bit": 8}, ValueError, "begin_bit=9 and end_bit=8"),
    ("sort", [ROW], {"begin_bit": -1}, ValueError, "begin_bit=-1"),
    ("sort", [ROW], {"end_bit": 65}, ValueError, "end_bit=65"),
    ("sort", [ROW], {"view_as": "bfloat16"}, TypeError, "needs a 2-byte dtype"),
    ("sort", [ROW], {"view_as": "float8"}, ValueError, "view_as .* not 'float8'"),
    ("sort", [np.ones((2, 2))], {"offsets": [0, 2]}, ValueError, "a must be 1-D"),
    ("sort", [ROW], {"offsets": [0.0, 2.0]}, TypeError, "offsets has dtype float64"),
    ("sort", [ROW], {"offsets": [[0, 2]]}, ValueError, r"offsets has shape \(1, 2\)"),
    ("sort", [ROW], {"offsets": []}, ValueError, "offsets is empty"),
    ("sort", [ROW], {"out": np.zeros(3, "i4")}, TypeError, "out has dtype int32"),
    ("sort", [ROW], {"out": np.zeros(4, "i8")}, ValueError, r"out has shape \(4,\)"),
    ("sort", [ROW], {"out": [0, 0, 0]}, TypeError, "out is written to"),
    ("sort", [ROW], {"out": read_only(np.zeros(3, "i8"))}, ValueError, "read-only"),
    ("sort", [ROW], {"device": 3}, TypeError, "device must be"),
    ("sort", [ROW], {"sycl_queue": "cpu"}, TypeError, "sycl_queue must be"),
    ("sort", [ROW], {"device": "gpu:99"}, sa.DeviceError, "'gpu:99' matches no device.*doctor"),
    ("sort", [np.broadcast_to(1.0, 2**50)], {}, MemoryError, "cannot allocate"),
    ("argsort", [ROW], {"index_dtype": "uint32"}, TypeError, "index_dtype must be int32 or int64"),
    ("argsort", [ROW], {"index_dtype": "nonsense"}, TypeError, "index_dtype='nonsense'"),
    ("sort_by_key", [ROW, [1, 2]], {}, ValueError, r"values has shape \(2,\)"),
    ("sort_by_key", [ROW, np.zeros(3, "S3")], {}, TypeError, "values has dtype"),
    ("sort_by_key", [ROW, np.zeros(3, object)], {}, TypeError, "values has dtype object"),
    ("sort_by_key", [ROW, ROW], {"out": np.zeros(3)}, TypeError, "out must be a tuple"),
    ("sort_by_key", [ROW, ROW], {"out": (np.zeros(3, "i8"),) * 2}, ValueError, "out overlap"),
    ("top_k", [ROW, 4], {}, ValueError, r"k=4 is more than the 3 elements along axis 0"),
    ("top_k", [ROW, -1], {}, ValueError, "k=-1"),
    ("top_k", [ROW, 1.0], {}, TypeError, "k must be an integer"),
    ("top_k", [ROW, 10**30], {"end": 1}, MemoryError, "cannot allocate"),
    ("top_k", [ROW, 1], {"mode": "max"}, ValueError, "mode .* not 'max'"),
    ("top_k", [ROW, 1], {"sorted": "value"}, ValueError, "sorted .* not 'value'"),
    ("top_k", [ROW, 1], {"offsets": [0, 3], "end": 1}, ValueError, "cannot be used with offsets"),
    ("top_k", [ROW, 1], {"end": [1, 2]}, ValueError, r"end has shape \(2,\)"),
    ("top_k", [ROW, 1], {"begin": 0.5}, TypeError, "begin has dtype float64"),
    ("top_k", [ROW, 1], {"index_offset": 2**63}, OverflowError, "index_offset="),
    ("top_k", [ROW, 1], {"fill_index": 2**31, "index_dtype": "i4"}, OverflowError, "fill_index="),
    ("top_k", [ROW, 1], {"fill_value": 0.5}, ValueError, "fill_value=0.5"),
    ("top_k", [ROW, 1], {"fill_value": "0"}, TypeError, "fill_value must be a real number"),
    ("top_k", [ROW, 1], {"return_values": False, "out": (ROW, None)}, ValueError, "return_values"),
    ("reduce_by_segment", [[[1]], [1]], {}, ValueError, r"keys has shape \(1, 1\)"),
    ("reduce_by_segment", [ROW, [1, 2]], {}, ValueError, "there are 3 keys"),
    ("reduce_by_segment", [ROW, ROW, "mode"], {}, ValueError, "op .* not 'mode'"),
    ("groupby_reduce", [ROW, ROW * 1j, "max"], {}, TypeError, "values has dtype complex128"),
    ("groupby_reduce", [ROW * 1j, ROW], {}, TypeError, "keys has dtype complex128"),
    ("segment_reduce", [np.ones(()), [0]], {}, ValueError, r"values has shape \(\)"),
    ("segment_reduce", [ROW, [0], "mean"], {"dtype": "i4"}, TypeError, "dtype=int32 cannot hold"),
    ("segment_reduce", [ROW, [0], "argmin"], {"dtype": "f4"}, TypeError, "dtype must be int32"),
    ("run_length_encode", [["a"]], {}, TypeError, "keys has dtype"),
    ("unique_all", [None], {}, TypeError, "a has dtype object"),
    ("bounds_check_indices", [*BAGS, "warn"], {}, ValueError, "mode .* not 'warn'"),
    (
        "bounds_check_indices",
        BAGS,
        {"bad_offsets": "skip"},
        ValueError,
        "bad_offsets .* not 'skip'",
    ),
    ("bounds_check_indices", BAGS, {"weights": [1.0]}, ValueError, r"weights has shape \(1,\)"),
    (
        "bounds_check_indices",
        BAGS,
        {"batch_offsets": [0]},
        ValueError,
        "batch_offsets has 1 entries",
    ),
    ("bounds_check_indices", [[5, 5], *BAGS[1:]], {}, ValueError, "1 bags, which 2 tables"),
    ("bounds_check_indices", [[], *BAGS[1:]], {}, ValueError, "1 bags, which 0 tables"),
    ("bounds_check_indices", [[5], ROW * 1.0, BAGS[2]], {}, TypeError, "indices has dtype float64"),
    ("bounds_check_indices", [[5], [1, 2, 3], BAGS[2]], {}, TypeError, "indices is written to"),
    (
        "bounds_check_indices",
        [[5], ROW, read_only(np.array([0, 3]))],
        {},
        ValueError,
        "offsets is written",
    ),
    ("bounds_check_indices", [[5], ROW, ROW[:0]], {}, ValueError, "offsets is empty"),
    ("bounds_check_indices", [[5], ROW, ROW[1:]], {}, ValueError, "indices and offsets overlap"),
]


@pytest.mark.parametrize(("name", "arguments", "options", "error", "message"), REFUSALS)
def test_refusals_name_the_function_and_the_argument(
    queue, name, arguments, options, error, message
):
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        getattr(sa, name)(*arguments, **{"device": queue} | options)
    assert ROW.tolist() == [3, 1, 2]
    assert sa.sort(ROW, device=queue).tolist() == [1, 2, 3]


@pytest.mark.parametrize("dtype", ["i4", "i8"])
@pytest.mark.parametrize(
    ("at", "value"), [(0, -1), (1, -5), (2047, 0), (2048, 2046), (4000, 5001), (5000, 5001)]
)
def test_bad_offsets_are_named_and_leave_out_untouched(up, family, dtype, at, value):
    offsets = np.arange(5001, dtype=dtype)
    offsets[at] = value
    keys, out = up(np.arange(5000)), up(np.full(5000, 7))
    for given in (offsets, up(offsets)):
        for call in (
            lambda given: sa.sort(keys, offsets=given, out=out),
            lambda given: sa.top_k(keys, 1, offsets=given, out=(out[:, None], None)),
            lambda given: sa.segment_reduce(keys, given, out=out),
        ):
            with pytest.raises(ValueError, match=rf"offsets\[{at}\] is {value};"):
                call(given)
    assert_same(out, np.full(5000, 7))


def test_device_arrays_that_cannot_be_written(up):
    frozen = up([2, 1])
    frozen.flags.writable = False
    repeated = type(frozen)((2,), "i8", (0,), up([5]).usm_data)
    for out, message in [(frozen, "read-only"), (repeated, "stride of zero")]:
        with pytest.raises(ValueError, match=message):
            sa.sort(up([4, 3]), out=out)
    assert host(frozen).tolist() == [2, 1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SYCL_ALGOS_KERNELS", "fpga"),
        ("SYCL_ALGOS_MAX_GROUP_SIZE", "63"),
        ("SYCL_ALGOS_MAX_GROUP_SIZE", "64x"),
        ("SYCL_ALGOS_LOG", "all"),
    ],
)
def test_bad_environment_variables(up, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=f"^sort: {name} is '{value}'"):
        sa.sort(up([2, 1]))
