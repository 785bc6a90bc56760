"""sycl_algos.numpy on each library's arrays, beside NumPy. checks/judges runs NumPy's own tests."""

import inspect
import warnings

import numpy as np
import pytest
from oracles import host

import sycl_algos.numpy as ours

RNG = np.random.default_rng(3)
REALS = RNG.integers(-9, 9, (4, 5, 6)).astype("f4") / 4
GAPPY = np.where(REALS == 1, np.nan, REALS)
LABELS = RNG.integers(0, 9, (4, 30)).astype("i4")
ROW, ORDERED, MASK = LABELS[0], np.sort(REALS.ravel()), REALS > 0
EDGES = np.float32([-1, 0, 0.5, 2])

CALLS = [
    ("sort", [GAPPY], {"axis": 1, "kind": "heapsort"}),
    ("sort", [GAPPY], {"axis": None}),
    ("argsort", [GAPPY], {"axis": 0, "kind": "stable"}),
    ("argsort", [REALS[0, 0, 0, ...]], {}),
    ("lexsort", [LABELS], {}),
    ("lexsort", [REALS], {"axis": 0}),
    ("unique", [GAPPY, True, True, True], {}),
    ("unique", [GAPPY, True, True, True], {"equal_nan": False}),
    ("unique", [ROW[:0]], {"return_counts": True}),
    ("unique_all", [GAPPY], {}),
    ("unique_counts", [GAPPY], {}),
    ("unique_inverse", [LABELS], {}),
    ("isin", [GAPPY, GAPPY[0, 0]], {}),
    ("isin", [GAPPY, np.float32([np.nan])], {"invert": True}),
    ("isin", [LABELS, REALS], {"invert": True}),
    ("isin", [LABELS, [2, 3]], {}),
    ("isin", [LABELS, []], {}),
    ("searchsorted", [ORDERED, GAPPY], {"side": "right"}),
    ("searchsorted", [ROW, 4.5], {"sorter": np.argsort(ROW)}),
    ("digitize", [GAPPY, EDGES], {}),
    ("digitize", [GAPPY, EDGES[::-1].copy()], {"right": True}),
    ("nonzero", [GAPPY], {}),
    ("nonzero", [REALS[:, :0]], {}),
    ("flatnonzero", [REALS.astype("c8") * 1j], {}),
    ("compress", [[True, False, True], REALS], {"axis": 1}),
    ("compress", [np.array([1, 0, 0, 1, 0, 0]), REALS], {"axis": 0}),
    ("extract", [MASK, GAPPY], {}),
    ("repeat", [REALS, 2], {"axis": 2}),
    ("repeat", [REALS, 0], {}),
    ("repeat", [LABELS, ROW], {"axis": -1}),
    ("bincount", [ROW], {"minlength": 12}),
    ("bincount", [ROW > 3, ORDERED[:30]], {}),
    ("histogram", [REALS], {}),
    ("histogram", [LABELS, "auto"], {}),
    ("histogram", [GAPPY, 4, (-1, 1)], {"density": True}),
    ("histogram", [GAPPY, EDGES], {"weights": REALS}),
    ("cumsum", [LABELS], {}),
    ("cumsum", [REALS], {"axis": 1, "dtype": "i2"}),
    ("cumsum", [MASK], {"axis": 0, "dtype": bool}),
    ("cumprod", [REALS], {"axis": -1}),
    ("median", [GAPPY], {"axis": (2, 0), "keepdims": True}),
    ("median", [LABELS], {}),
    ("nanmedian", [GAPPY], {"axis": 1}),
    ("quantile", [REALS, [[0.1], [0.5]]], {"axis": (0, 1)}),
    ("quantile", [LABELS.astype("i8") + 2**60, [0.3, 1]], {"axis": 0, "method": "higher"}),
    ("percentile", [REALS, 30], {"method": "midpoint", "keepdims": True}),
    ("nanquantile", [GAPPY, np.float32([0.25, 1])], {"axis": -1, "method": "nearest"}),
    ("nanpercentile", [GAPPY, [10, 90]], {"axis": 0}),
]


@pytest.fixture(params=["numpy", "dpnp", "cupy"])
def put(request, queue):
    if request.param == "dpnp":
        dpnp = request.getfixturevalue("dpnp")
        if dpnp.__version__.startswith("0.15"):
            pytest.skip("this dpnp is too old")
        return lambda array: dpnp.asarray(array, sycl_queue=queue, usm_type="shared")
    if request.param == "cupy" and queue.backend.name != "cuda":
        pytest.skip("CuPy cannot reach the device")
    return pytest.importorskip(request.param).array


def parts(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.fp64
@pytest.mark.numpy_2
@pytest.mark.parametrize(("name", "arguments", "options"), CALLS)
def test_the_result_is_numpy_s(put, name, arguments, options):
    def own(given):
        return put(given) if isinstance(given, np.ndarray) else given

    right = getattr(np, name)(*arguments, **options)
    found = getattr(ours, name)(*map(own, arguments), **{k: own(v) for k, v in options.items()})
    assert getattr(found, "_fields", None) == getattr(right, "_fields", None)
    model = put(ROW)
    for part, wanted in zip(parts(found), parts(right), strict=True):
        assert type(part) is type(wanted if isinstance(model, np.ndarray) else model)
        assert getattr(part, "usm_type", None) == getattr(model, "usm_type", None)
        assert (part.dtype, part.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(host(part), wanted, 1e-6, 1e-7)
        else:
            np.testing.assert_array_equal(host(part), wanted)


def test_partitions_and_distinct_values(put):
    assert host(ours.partition(put(ROW), (3, -2)))[[3, -2]].tolist() == [*np.sort(ROW)[[3, -2]]]
    assert ROW[host(ours.argpartition(put(ROW), 7))[7]] == np.sort(ROW)[7]
    values = host(ours.unique_values(put(np.float32([np.nan, 1, np.nan, 1]))))
    np.testing.assert_array_equal(values, [1, np.nan, np.nan])


def test_out_gets_the_result(put):
    for dtype in ("f4", "f2"):
        out = put(np.zeros((4, 6), dtype))
        assert ours.median(put(REALS), 1, out) is out
        np.testing.assert_array_equal(host(out), np.median(REALS, 1))
        assert ours.cumsum(put(REALS[:, 0]), 0, out=out) is out
        np.testing.assert_array_equal(host(out), REALS[:, 0].cumsum(0))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("sort", [ROW, 1]),
        ("sort", [ROW, 0, "bogus"]),
        ("partition", [ROW, 30]),
        ("partition", [ROW, 1.5]),
        ("lexsort", [()]),
        ("searchsorted", [LABELS, 1]),
        ("searchsorted", [ROW, 1, "left", np.full(30, -1)]),
        ("digitize", [ROW, ROW]),
        ("compress", [np.ones(31), ROW]),
        ("repeat", [ROW, ROW - 1]),
        ("repeat", [ROW, ROW[:2]]),
        ("bincount", [ROW - 1]),
        ("bincount", [ORDERED]),
        ("histogram", [GAPPY]),
        ("histogram", [ROW, [2, 1]]),
        ("median", [REALS, (0, 0)]),
        ("percentile", [REALS, 101]),
        ("quantile", [REALS, 0.5, None, None, False, "bogus"]),
    ],
)
def test_the_error_is_numpy_s(put, name, arguments):
    with pytest.raises((TypeError, ValueError, IndexError)) as right:
        getattr(np, name)(*arguments)
    with pytest.raises(right.type):
        getattr(ours, name)(*[put(x) if isinstance(x, np.ndarray) else x for x in arguments])


@pytest.mark.parametrize(
    ("named", "call"),
    [
        ("complex", lambda: ours.sort([1j])),
        ("along an axis", lambda: ours.unique(LABELS, axis=0)),
        ("hazen", lambda: ours.quantile(ROW, 0.5, method="hazen")),
        ("weighted", lambda: ours.quantile(ROW, 0.5, weights=ROW)),
        ("MaskedArray", lambda: ours.median(np.ma.masked_equal(ROW, 1))),
    ],
)
def test_what_is_not_served_is_named(named, call):
    with pytest.raises(NotImplementedError, match=named):
        call()


def test_integers_compare_exactly_and_a_row_of_nans_warns():
    big = np.array([2**60, 2**60 + 1])
    assert ours.isin(big, big[1:].astype("u8")).tolist() == [False, True]
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert np.isnan(ours.nanmedian(np.float32([np.nan])))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ours.nanmedian(GAPPY)


@pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="others have no signature"
)
@pytest.mark.parametrize("name", ours.__all__)
def test_the_signature_is_numpy_s(name):
    def listed(function):
        return [
            (each.name, each.kind, False if each.default is np._NoValue else each.default)
            for each in inspect.signature(function).parameters.values()
        ]

    own, theirs = listed(getattr(ours, name)), listed(getattr(np, name))
    assert own[: len(theirs)] == theirs
    assert [each[0] for each in own[len(theirs) :]] in ([], ["descending"])  # since NumPy 2.5


def test_descending_leaves_nan_last():
    a = np.array([1, np.nan, 3, 1])
    np.testing.assert_array_equal(ours.sort(a, descending=True), [3, 1, 1, np.nan])
    assert ours.argsort(a, descending=True).tolist() == [2, 0, 3, 1]
