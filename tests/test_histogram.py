import itertools

import numpy as np
import pytest
from oracles import BFLOAT16, DTYPES, assert_same, by_value, host, hostile

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


def counted(keys, edges, weights=None):
    """By comparisons alone, since NumPy refuses edges that coincide."""
    keys, edges = (
        x.view("u1").clip(0, 1) if x.dtype == bool else by_value(x) for x in (keys, edges)
    )
    bins = np.searchsorted(edges, keys, "right") - 1 - (keys == edges[-1])
    inside = (bins >= 0) & (bins < len(edges) - 1)
    return np.bincount(bins[inside], None if weights is None else weights[inside], len(edges) - 1)


@pytest.mark.numpy_2
@pytest.mark.parametrize("kind", ["f2", "f4", "f8"])
@pytest.mark.parametrize("bins", [1, 7, 100])
def test_values_on_and_beside_numpy_s_edges(rng, queue, kind, bins):
    for ends in [(0.2, 0.6), (-3, 10), (0, 1), *np.sort(rng.normal(0, 50, (8, 2))).tolist()]:
        keys = np.array(ends, kind)
        for given in (tuple(ends), None):
            edges = np.linspace(*(given or keys), bins + 1, dtype=kind)
            near = np.concatenate(
                [edges, np.nextafter(edges, keys[0]), np.nextafter(edges, keys[1])]
            )
            near = np.append(near.clip(*keys), np.array([np.nan, np.inf, -np.inf], kind))
            right = counted(near, np.minimum(edges, edges[-1]))
            assert_same(sa.histogram(near, bins, range=given, device=queue), right)
            if kind != "f2":
                assert_same(right, np.histogram(near[:-3], bins, given)[0])


@pytest.mark.parametrize("kind", [*DTYPES, BFLOAT16], ids=str)
def test_any_keys_between_any_edges(rng, queue, kind):
    keys = np.concatenate(
        [hostile(rng, 30_000, kind), rng.normal(0, 40, 30_000).clip(0).astype(kind)]
    )
    own = np.sort(by_value(keys[:50]))
    choices = [
        own[own == own].astype(kind),
        np.arange(-130, 260),
        np.linspace(-3, 99, 41, dtype="f4"),
    ]
    for edges in [*choices, np.array([-np.inf, -1e30, 0, 0, 0.5, 2.0**63, np.inf]), np.array([3])]:
        assert_same(sa.histogram(keys, edges, device=queue), counted(keys, edges))


@pytest.mark.parametrize("kind", ["i1", "u2", "i4", "i8", "u8"])
def test_integers_as_numpy_counts_them(rng, queue, kind):
    top = int(np.iinfo(kind).max)
    close = top - rng.integers(0, min(top, 10**5), 9000).astype(kind)
    for keys in (hostile(rng, 9000, kind), close, np.full(5, 7, kind), np.zeros(0, kind)):
        for bins, ends in [(1, None), (13, None), (10, (-5, 100))]:
            right = np.histogram(keys, np.histogram_bin_edges(keys, bins, ends))[0]
            assert_same(sa.histogram(keys, bins, range=ends, device=queue), right)


@pytest.mark.parametrize("bins", [3, 300, 70_000])
@pytest.mark.parametrize("length", [0, 5, 40_000])
def test_rows_and_weights(rng, up, bins, length):
    keys, weights = rng.normal(size=(length, 3)).astype("f4"), rng.integers(0, 9, (length, 3), "i4")
    edges = np.linspace(-2, 2, bins + 1, dtype="f4")
    right = np.stack([counted(row, edges) for row in keys.T])
    assert_same(sa.histogram(up(keys), bins, range=(-2, 2), axis=0), right)
    right = np.stack([counted(row, edges, own) for row, own in zip(keys.T, weights.T, strict=True)])
    for kind in ("i4", "f4"):
        found = sa.histogram(up(keys), up(edges), weights=up(weights.astype(kind)), axis=0)
        assert_same(found, right.astype(kind))
    offsets = np.sort(np.append(rng.integers(0, keys.size + 1, 5), [min(32_768, keys.size)] * 2))
    right = np.stack([counted(keys.ravel()[a:b], edges) for a, b in itertools.pairwise(offsets)])
    assert_same(sa.histogram(up(keys.ravel()), edges, offsets=up(offsets)), right)


def test_odd_ranges(queue):
    def count(keys, bins, **options):
        return sa.histogram(keys, bins, **options, device=queue).tolist()

    assert count([0.3, 0.6], 4, range=(0.2, 0.6)) == [0, 1, 0, 1]
    assert count([np.nan, np.inf], 2) == [0, 0]
    assert count([5.0, 5.0], 3, range=np.array([5, 5])) == [0, 2, 0]
    assert count(np.float32([1e10, 1e10]), 3) == [0, 0, 2]
    assert count(np.float32([-3e38, 1, 2, 3e38]), 3) == [1, 2, 1]
    assert count([-1.7e308, 1, 1.7e308], 3) == [1, 1, 1]
    assert count([True, False, True], np.int8(2)) == [1, 2]
    times = np.array(["2020", "NaT", "2022", "2023"], "M8[Y]")
    assert count(times, times[[0, 2, 3]]) == [1, 2]


@pytest.mark.sanitized
def test_wild_edges_and_offsets_stay_in_bounds(rng, up):
    keys, edges, offsets = hostile(rng, 9000, "f4"), hostile(rng, 50, "f4"), hostile(rng, 9, "i2")
    found = host(sa.histogram(up(keys), up(edges), offsets=up(offsets), check=False))
    assert found.min() >= 0 and found.sum() <= len(keys)
    with pytest.raises(ValueError, match=r"bins\[\d+\] is"):
        sa.histogram(up(keys), up(edges))


@pytest.mark.parametrize(
    ("bins", "options", "error", "message"),
    [
        (0, {}, ValueError, "makes 0 bins"),
        (2**40, {}, ValueError, "there must be from 1 to"),
        (2.5, {}, TypeError, "bins must be an integer"),
        ([2, 1], {}, ValueError, "bins must ascend"),
        ([0, np.nan], {}, ValueError, "is not a number"),
        (2, {"range": (1, 0)}, ValueError, "finite and ascend"),
        (2, {"range": (0, np.inf)}, ValueError, "finite and ascend"),
        (2, {"range": (0,)}, ValueError, "two numbers"),
        (2, {"weights": [1]}, ValueError, "weights has shape"),
    ],
)
def test_refusals(queue, bins, options, error, message):
    with pytest.raises(error, match=f"histogram: .*{message}"):
        sa.histogram([1.0, 2.0], bins, **options, device=queue)
