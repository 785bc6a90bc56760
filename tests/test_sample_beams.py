import numpy as np
import pytest
from oracles import BFLOAT16, assert_same, by_value, host, storable

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")

inf, nan = np.inf, np.nan


def totals_of(logits, scores):
    """In float64, with each request's beams joined."""
    wide = by_value(logits)
    totals = wide - np.log(np.exp(wide).sum(-1, keepdims=True)) + np.asarray(scores)[..., None]
    return totals.reshape(*logits.shape[:-2], -1)


@pytest.mark.parametrize(
    "dtype", [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")], ids=str
)
def test_every_dtype_and_size(up, rng, dtype):
    result = np.dtype("f8" if dtype.itemsize == 8 else "f4")
    error = 64 * np.finfo(result).eps
    for shape, k in [
        ((1, 1), 1),
        ((5, 4, 50_257), 8),
        ((2, 3, 7, 5), 35),
        ((3, 300, 9), 20),
        ((1000, 32), 1000),
        ((2, 2, 3000), 2500),
        ((2, 1_500_001), 3),
    ]:
        logits = (3 * rng.standard_normal(shape)).astype(dtype)
        scores = -rng.random(shape[:-1], np.float32)
        stored, view = storable(logits)
        values, choices = map(host, sa.beam_step(up(stored), up(scores), k, **view))
        totals = totals_of(logits, scores)
        assert (values.dtype, choices.dtype) == (result, "i8")
        np.testing.assert_allclose(values, -np.sort(-totals)[..., :k], error, error)
        np.testing.assert_allclose(values, np.take_along_axis(totals, choices, -1), error, error)
        assert np.diff(np.sort(choices)).all() and (np.diff(values) <= 0).all()


def test_ties_go_to_the_lower_beam_then_the_greater_logit_then_the_lower_token(up):
    logits = up(np.float32([[0, 1, 1], [1, 0, 1]]))
    assert host(sa.beam_step(logits, 0, 6).indices).tolist() == [1, 2, 3, 5, 0, 4]
    assert host(sa.beam_step(logits, -inf, 6).indices).tolist() == [1, 2, 0, 3, 5, 4]


def test_many_beams_settle_ties_and_nan_as_few_do(up):
    logits = np.tile(np.float32([[0, 1, 1], [1, 0, 1]]), (20, 1))
    scores = np.where(np.arange(40) == 1, nan, 0).astype("f4")
    choices = host(sa.beam_step(up(logits), up(scores), 120).indices)
    live = np.delete(np.arange(120), [3, 4, 5])
    assert choices.tolist() == [*live[np.argsort(-logits.flat[live], kind="stable")], 3, 5, 4]


def test_masked_tokens_and_beams_come_last(up):
    logits = up(np.float32([[0, nan], [0, 0], [inf, 0], [-inf, -inf], [-inf, 5], [7, 7]]))
    values, choices = map(host, sa.beam_step(logits, up(np.float32([0, -inf, 0, 0, -2, nan])), 12))
    np.testing.assert_array_equal(values, [-2, -inf, -inf, -inf, *[nan] * 8])
    assert choices.tolist() == [9, 2, 3, 8, 1, 0, 4, 5, 6, 7, 10, 11]


def test_a_request_does_not_depend_on_its_batch(up, rng):
    logits = rng.standard_normal((40, 2, 20_001), np.float32)
    whole = host(sa.beam_step(up(logits), 0, 4).values)
    for rows in (0, 17, [39, 3, 3]):
        assert_same(sa.beam_step(up(logits[rows]), 0, 4).values, whole[rows])


def test_any_layout_and_scores_that_broadcast(front, rng):
    logits = rng.standard_normal((900, 3, 2), np.float32)
    moved = front.view(front.up(logits.ravel()), (2, 3, 900), (1, 2, 6), 0)
    best = np.argsort(-totals_of(logits.T, [0, -1, 1]))[:, :5].astype("i4")
    for scores in ([0, -1, 1], front.up(np.int8([0, -1, 1])), front.up(np.float16([[0, -1, 1]]))):
        values, choices = front.sa.beam_step(moved, scores, k=5, index_dtype="int32")
        assert type(values) is type(moved)
        assert_same(choices, best)


@pytest.mark.parametrize(("shape", "k"), [((0, 2, 3), 4), ((2, 2, 3), 0), ((2, 0, 3), 0)])
def test_empty_results(up, shape, k):
    values, choices = sa.beam_step(up(np.zeros(shape, "f4")), 0, k)
    assert values.shape == choices.shape == (shape[0], k)


ONES = np.ones((2, 3), "f4")


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((ONES, 0, 7), {}, ValueError, "k=7 must lie between 0 and the 6 continuations"),
        ((ONES, 0, -1), {}, ValueError, "k=-1 must lie"),
        ((ONES, 0, 1.0), {}, TypeError, "k must be an integer"),
        ((ONES[0], 0, 1), {}, ValueError, "needs axes of beams and of tokens"),
        ((ONES.astype(int), 0, 1), {}, TypeError, "logits has dtype int64"),
        ((ONES, None, 1), {}, TypeError, "scores is None"),
        ((ONES, [0, nan], 1), {}, ValueError, "scores holds nan"),
        ((ONES, [0, 0, 0], 1), {}, ValueError, r"scores has shape \(3,\)"),
        (
            (np.broadcast_to(np.float32(1), (3, 2**30)), 0, 1),
            {"index_dtype": "int32"},
            OverflowError,
            "do not fit in index_dtype=int32",
        ),
    ],
)
def test_bad_arguments(queue, arguments, options, error, message):
    with pytest.raises(error, match=f"^beam_step: .*{message}"):
        sa.beam_step(*arguments, **options, sycl_queue=queue)
