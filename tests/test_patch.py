"""dpnp under the patch, beside dpnp without it. checks/judges runs dpnp's own tests."""

from concurrent.futures import ThreadPoolExecutor

import dpctl
import numpy as np
import pytest
from oracles import host
from processes import python, succeeded

import sycl_algos as sa
import sycl_algos.numpy

RNG = np.random.default_rng(4)
REALS = RNG.integers(-9, 9, (6, 50)).astype("f4") / 4
GAPPY = np.where(REALS == 1, np.nan, REALS)
LABELS = RNG.integers(0, 9, 300).astype("i4")

# Each takes dpnp, and a function that makes its arrays.
SERVED = [
    ("sort", lambda xp, put: xp.sort(put(GAPPY), 0, descending=True, stable=True)),
    ("argsort", lambda xp, put: put(GAPPY).argsort(kind="mergesort", descending=True)),
    ("unique", lambda xp, put: xp.unique(put(GAPPY).get_array(), True, return_counts=True)),
    ("unique_all", lambda xp, put: xp.unique_all(put(LABELS))),
    ("searchsorted", lambda xp, put: put(np.sort(LABELS)).searchsorted(4, "right")),
    ("digitize", lambda xp, put: xp.digitize(put(GAPPY), put(np.float32([2, 0, -1])))),
    ("nonzero", lambda xp, put: put(REALS).nonzero()),
    ("compress", lambda xp, put: put(REALS).compress([0, 1, 1], 0, out=put(REALS[:2]))),
    ("extract", lambda xp, put: xp.extract(put(REALS > 0), put(GAPPY))),
    ("x[mask]", lambda xp, put: put(GAPPY)[put(REALS > 0)]),
    ("x[mask]", lambda xp, put: put(GAPPY)[:, ::2][put(REALS[:, 0] > 0)]),
    ("repeat", lambda xp, put: put(LABELS).repeat(put(LABELS))),
    ("bincount", lambda xp, put: xp.bincount(put(LABELS), put(REALS.ravel()), 20)),
    ("histogram", lambda xp, put: xp.histogram(put(LABELS), 8)),
    ("histogram", lambda xp, put: xp.histogram(put(REALS), 10, (-0.5, 2.0), density=True)),
    ("cumsum", lambda xp, put: put(REALS).cumsum(1, out=put(REALS))),
    ("cumsum", lambda xp, put: xp.cumsum(put(REALS[0]), out=put(LABELS[:50]))),
    ("median", lambda xp, put: xp.median(put(GAPPY), (0,), keepdims=True)),
    ("median", lambda xp, put: xp.median(put(LABELS))),
    ("nanmedian", lambda xp, put: xp.nanmedian(put(GAPPY), 1, put(REALS[:, 0]))),
]
HANDED_BACK = [
    ("sort", lambda xp, put: xp.sort(put(REALS.astype("c8")))),
    ("cumsum", lambda xp, put: xp.cumsum(put(REALS[0, 0, ...]))),
    ("unique", lambda xp, put: xp.unique(put(REALS[:0]))),
    ("x[mask]", lambda xp, put: put(REALS)[put(np.array(True))]),
]


@pytest.fixture
def xp(dpnp):
    if dpnp.__version__.startswith("0.15"):
        with pytest.raises(RuntimeError, match=r"needs dpnp 0\.19"):
            sa.patch_dpnp()
        pytest.skip("this dpnp is too old")
    yield dpnp
    sa.unpatch_dpnp()


@pytest.fixture
def put(xp, queue):
    other = dpctl.SyclQueue(queue.sycl_context, queue.sycl_device)
    return lambda array: xp.asarray(array, sycl_queue=other, usm_type="shared")


@pytest.mark.parametrize(
    ("name", "call", "verdict"),
    [(*each, "ours") for each in SERVED] + [(*each, "dpnp's") for each in HANDED_BACK],
)
def test_the_result_is_dpnp_s(xp, put, monkeypatch, capsys, name, call, verdict):
    right = call(xp, put)
    monkeypatch.setenv("SYCL_ALGOS_LOG", "patch")
    with sa.patch_dpnp():
        found = call(xp, put)
    assert f"sycl_algos: patch {name} ran {verdict}" in capsys.readouterr().err
    assert type(found) is type(right)
    for part, wanted in zip(
        *[x if isinstance(x, tuple) else [x] for x in (found, right)], strict=True
    ):
        for fact in ("dtype", "shape", "usm_type", "sycl_queue"):
            assert getattr(part, fact) == getattr(wanted, fact), fact
        np.testing.assert_allclose(part.asnumpy(), wanted.asnumpy(), 1e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, put: xp.sort([3, 1]),
        lambda xp, put: xp.sort(put(LABELS), kind="quicksort"),
        lambda xp, put: xp.sort(put(LABELS), axis=1),
        lambda xp, put: xp.sort(put(LABELS), order="x"),
        lambda xp, put: xp.sort(put(LABELS), nonsense=1),
        lambda xp, put: xp.searchsorted(put(LABELS), xp.asarray(LABELS)),
        lambda xp, put: xp.histogram(put(GAPPY)),
        lambda xp, put: xp.histogram(put(LABELS), "auto"),
        lambda xp, put: xp.bincount(put(LABELS - 1)),
        lambda xp, put: xp.cumsum(put(REALS), 0, out=put(REALS[0])),
        lambda xp, put: put(REALS)[put(LABELS > 0)],
    ],
)
def test_the_error_is_dpnp_s(xp, put, call):
    with pytest.raises(Exception) as right:
        call(xp, put)
    with sa.patch_dpnp(), pytest.raises(right.type):
        call(xp, put)


def test_it_adds_what_dpnp_lacks(xp, put):
    sa.patch_dpnp()
    assert [name for name in sycl_algos.numpy.__all__ if not hasattr(xp, name)] == []
    x = put(np.float32([3, 1, 2]))
    assert xp.quantile(x, 0.25).item() == xp.nanpercentile(a=x, q=25).item() == 1.5
    assert host(xp.lexsort((x, x))).tolist() == host(x.argpartition((0, 1))).tolist() == [1, 2, 0]
    assert host(xp.isin(x, 2)).tolist() == [False, False, True] and xp.isin(2, x)
    with pytest.raises(TypeError):
        xp.quantile([3, 1, 2], 0.25)


def test_each_request_is_taken_back_alone_and_unpatch_restores_all(xp):
    before = dict(vars(xp)), dict(vars(xp.ndarray))
    with sa.patch_dpnp():
        ours = xp.sort
        with sa.patch_dpnp():
            assert xp.sort is ours is not before[0]["sort"]
        assert xp.sort is ours
    assert (dict(vars(xp)), dict(vars(xp.ndarray))) == before
    with sa.patch_dpnp():
        sa.patch_dpnp()
    assert xp.sort is not before[0]["sort"]
    sa.unpatch_dpnp()
    sa.unpatch_dpnp()
    assert (dict(vars(xp)), dict(vars(xp.ndarray))) == before


def test_threads_and_the_order_with_dpnp_s_work(xp, queue):
    """dpnp's own waits stay outside the threads, where Intel's CPU driver could hang in them."""

    def work(keys):
        found = []
        for _ in range(10):
            with sa.patch_dpnp():
                x = keys + keys
                y = xp.sort(x)
                x += x
                found.append((xp.quantile(y + y, 0, method="lower"), y))
        return found

    orders = [np.random.default_rng(seed).permutation(50_000) + 1 for seed in range(3)]
    given = [xp.asarray(each, "i4", sycl_queue=queue) for each in orders]
    work(given[0])  # dpctl deadlocks if two threads first use a queue at once
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(work, given))
    assert {(low.item(), y[-1].item()) for each in results for low, y in each} == {(4, 100_000)}


def test_run_is_like_python(xp, tmp_path):
    (tmp_path / "beside.py").write_text("STATUS = 3")
    (script := tmp_path / "a script.py").write_bytes(
        b"\xef\xbb\xbfimport sys, beside\r\nfrom dpnp import percentile\r\n"
        b"print(__name__, sys.argv[1:])\r\nsys.exit(beside.STATUS)"
    )
    process = python("-m", "sycl_algos", "run", script, "-h", "--", "x")
    assert (process.returncode, process.stdout) == (3, "__main__ ['-h', '--', 'x']\n")
    process = python("-m", "sycl_algos", "run", tmp_path / "absent.py")
    assert process.returncode == 1 and "no script" in process.stderr


@pytest.mark.parametrize("name", ["sensors", "word_count", "particles"])
def test_a_script_prints_the_same(xp, name):
    script = f"examples/dpnp_scripts/{name}.py", 3000
    patched = python("-m", "sycl_algos", "run", *script, SYCL_ALGOS_LOG="patch")
    assert succeeded(patched) == succeeded(python(*script))
    assert "ran ours" in patched.stderr and "ran dpnp's" not in patched.stderr
