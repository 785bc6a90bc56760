"""Masks, biases, penalties, seeds and log-probabilities, and `probabilities`."""

import numpy as np
import pytest
from oracles import BFLOAT16, assert_same, by_value, host, hostile, storable
from recorded import map_arrays
from sampling import distributions, draws, grid, mixed_requests, of_row, pack, philox

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")

inf, nan = np.inf, np.nan
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]


def f32(*numbers):
    return np.array(numbers, np.float32)


def check(up, rng, logits, options):
    (stored, view), uniform = storable(logits), rng.random(len(logits), np.float32)
    given, on_device = up(stored), map_arrays(options, up) | view
    chances = host(sa.probabilities(given, **on_device))
    tokens = host(sa.sample(given, uniform=uniform, **on_device))
    assert_same(given, stored)
    assert chances.dtype == np.float32
    for nth, row in enumerate(logits):
        assert any(
            np.allclose(chances[nth], right, 3e-5, 1e-35)
            and draws(right, uniform[nth], tokens[nth])
            for right in distributions(row, **of_row(options, nth))
        ), (nth, of_row(options, nth))


@pytest.mark.sanitized
@pytest.mark.parametrize("tokens", [1, 7, 31, 33, 64, 1001, 50257])
def test_mixed_requests(up, rng, tokens):
    check(up, rng, grid(rng, (50, tokens)), mixed_requests(rng, 50, tokens))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_each_dtype(up, rng, dtype):
    logits = np.where(rng.random((30, 9001)) < 0.1, nan, grid(rng, (30, 9001), 1)).astype(dtype)
    logits[0, 5] = inf
    check(up, rng, logits, mixed_requests(rng, 30, 9001, 700))


@pytest.mark.parametrize("names", ["", "allowed", "bias", "prompt", "generated"])
@pytest.mark.parametrize("tokens", [5, 9000])
def test_each_array_alone(up, rng, tokens, names):
    options = mixed_requests(rng, 20, tokens)
    for name in {"allowed", "bias", "prompt", "generated"} - {names}:
        del options[name]
    check(up, rng, grid(rng, (20, tokens)), options)


def test_histories_of_128k_tokens(up, rng):
    options = mixed_requests(rng, 8, 128256, 2**17)
    options["frequency_penalty"] = np.full(8, 2.0**-8, "f4")
    check(up, rng, grid(rng, (8, 128256), 1), options)


def test_a_few_flat_rows_are_shared_among_groups(up, rng):
    options = mixed_requests(rng, 2, 128256, 2000)
    options |= {"temperature": 1, "top_k": 0, "top_p": 0.9, "min_p": 0}
    options["allowed"] = pack(rng.random((2, 128256)) < 0.9)
    check(up, rng, grid(rng, (2, 128256), 1), options)


def test_worked_cases(up):
    penalised = {"generated": [[0, 0], [0, -1]], "repetition_penalty": 2, "temperature": 0}
    assert host(sa.sample(up(f32([4, 1.5], [-1, -1.5])), **penalised)).tolist() == [0, 1]
    masks = np.int32([[-(2**31), 0], [0, 1], [0, -2], [0, 0]])
    assert host(sa.sample(up(np.zeros((4, 33), "f4")), allowed=masks)).tolist() == [31, 32, -1, -1]
    # The bias comes before the penalty, and cannot bring back a masked token.
    options = {
        "bias": ([0, 2], [4, inf]),
        "prompt": [0],
        "repetition_penalty": 2,
        "allowed": np.int32([3]),
    }
    assert host(sa.probabilities(up(f32(-2, 1, 0)), **options)).tolist() == [0.5, 0.5, 0]
    # A token that top_k keeps has its probability, however small.
    np.testing.assert_allclose(
        host(sa.probabilities(up(f32(0, -70, -71)), top_k=2)), [1, np.exp(-70), 0], 1e-5
    )
    assert host(sa.probabilities(up(np.zeros((2, 0), "f4")))).shape == (2, 0)
    assert host(sa.sample(up(np.zeros((2, 0), "f4")), prompt=[1], logprobs=0)[0]).tolist() == [
        -1,
        -1,
    ]
    assert host(sa.sample(up(f32(0, 99)), generated=[], bias=([], []))) == 1


def test_repeated_biases_are_added_in_the_list_s_order(up, rng):
    tokens, values = rng.integers(0, 3, 3000), rng.standard_normal(3000, np.float32)
    added = np.zeros(100, "f4")
    np.add.at(added, tokens, values)
    found = sa.probabilities(up(np.zeros(100, "f4")), bias=(tokens, values), temperature=30)
    assert_same(found, host(sa.probabilities(up(added), temperature=30)))


def check_report(up, logits, count, **options):
    stored, view = storable(logits)
    found = sa.sample(up(stored), logprobs=count, seed=3, **options, **view)
    assert_same(found.tokens, host(sa.sample(up(stored), seed=3, **options, **view)))
    tokens, of_drawn, top, of_top = map(host, found)
    assert (of_drawn.dtype, top.dtype, of_top.dtype) == (np.float32, np.int64, np.float32)
    rows = by_value(logits).astype("f8")
    rows[np.isnan(rows)] = -inf
    assert_same(top, np.argsort(-rows, kind="stable")[:, :count])
    with np.errstate(all="ignore"):
        shifted = rows - rows.max(1, keepdims=True)
        right = (shifted - np.log(np.exp(shifted).sum(1, keepdims=True))).astype("f4")
    right = np.pad(np.where(rows > -inf, right, -inf), [(0, 0), (0, 1)], constant_values=-inf)
    np.testing.assert_allclose(of_drawn, right[range(len(rows)), tokens], 1e-6, 2e-6)
    np.testing.assert_allclose(of_top, np.take_along_axis(right, top, 1), 1e-6, 2e-6)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("tokens", "count"),
    [(3, 3), (70, 0), (70, 70), (5000, 1), (5000, 256), (5000, 257), (700, 700), (50257, 20)],
)
def test_log_probabilities_are_those_of_the_logits_as_given(up, rng, tokens, count):
    logits = grid(rng, (24, tokens))
    logits[0], logits[1], logits[2, 1:], logits[3, ::2] = 0, nan, -inf, nan
    logits[4] = rng.choice([nan, -inf, -3e38, 1], tokens, p=[0.49, 0.49, 0.01, 0.01])
    logits[5, 1], logits[6] = inf, np.round(logits[6])
    check_report(up, logits, count, **mixed_requests(rng, 24, tokens))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_log_probabilities_of_any_bits(up, rng, dtype):
    wild = hostile(rng, (20, 700), dtype)
    wild[1:][by_value(wild[1:]) == inf] = 1
    check_report(up, wild, 40)


def test_a_seed_gives_numpy_s_philox(up, rng):
    seeds = np.array([0, 1, 2**63 - 1, *rng.integers(0, 2**63, 61)])
    steps = np.array([0, 2**63 - 1, 2**32, *rng.integers(0, 999, 61)])
    right = np.array(list(map(philox, seeds, steps)))
    logits = up(np.zeros((64, 4096), "f4"))
    for place in (np.asarray, up):
        assert_same(
            sa.sample(logits, seed=place(seeds), step=place(steps)), (right * 4096).astype("i8")
        )
    assert host(sa.sample(up(np.zeros(2**22, "f2")), seed=5, step=9)) == int(philox(5, 9) * 2**22)
    assert_same(
        sa.sample(up(np.zeros((64, 8), "f4")), seed=seeds, step=steps), (right * 8).astype("i8")
    )

    seeds[::2], others = -1, np.random.default_rng(4).random(64)
    mixed = (np.where(seeds < 0, others, right) * 4096).astype("i8")
    assert_same(sa.sample(logits, seed=up(seeds), step=steps, rng=4), mixed)
    assert_same(sa.sample(logits, seed=seeds, step=steps, uniform=others), mixed)
    generator = np.random.default_rng(4)
    sa.sample(logits, seed=3, rng=generator)
    assert generator.random() == others[0]


@pytest.mark.parametrize("tokens", [333, 9001])
def test_any_permutation_or_split_of_a_batch(up, rng, tokens):
    logits = rng.standard_normal((200, tokens), np.float32)
    options = mixed_requests(rng, 200, tokens) | {"repetition_penalty": rng.uniform(1, 2, 200)}
    seeds = {"seed": rng.integers(0, 99, 200), "step": rng.integers(0, 99, 200)}

    def results(rows):
        given, own = up(logits[rows]), of_row(options, rows)
        drawn = sa.sample(given, logprobs=5, **own, **of_row(seeds, rows))
        return list(map(host, [*drawn, sa.probabilities(given, **own)]))

    whole = results(np.arange(200))
    for rows in np.split(rng.permutation(200), [1, 2, 4, 9, 40]):
        for found, right in zip(results(rows), whole, strict=True):
            assert_same(found, right[rows])


def test_arrays_of_any_layout_and_dtype(front, rng):
    logits, options = grid(rng, (6, 100)), mixed_requests(rng, 6, 100)
    options["prompt"] = np.tile(options["prompt"][0], (6, 1))
    right = host(front.sa.probabilities(front.up(logits), **options))

    def within_a_wider_one(array):
        if array.ndim == 1:
            return front.up(array.reshape(2, 3))
        length = array.shape[1]
        wide = front.up(np.pad(array, [(0, 0), (1, 2)], constant_values=1).ravel())
        return front.view(wide, (2, 3, length), (3 * (length + 3), length + 3, 1), 1)

    options |= {
        "generated": options["generated"].astype("i1"),
        "allowed": options["allowed"].view("u4"),
    }
    spread = map_arrays(options, within_a_wider_one) | {"prompt": options["prompt"][0].tolist()}
    found = front.sa.probabilities(within_a_wider_one(logits), **spread)
    assert_same(found, right.reshape(2, 3, 100))


@pytest.mark.sanitized
def test_wild_device_arguments_stay_in_bounds(up, rng):
    logits = grid(rng, (64, 300))
    wild = np.array([-(2**63), 2**63 - 1, 2**32 + 5, 300, -1, 7])
    options = {name: rng.choice(wild, (64, 9)) for name in ("prompt", "generated")}
    options |= {"bias": (rng.choice(wild, (64, 9)), rng.choice(f32(nan, inf, -inf, 1), (64, 9)))}
    for name in "repetition", "presence", "frequency":
        options[f"{name}_penalty"] = rng.choice(f32(nan, inf, -inf, 0, -1), 64)
    seeds = {name: up(rng.choice(wild, 64)) for name in ("seed", "step")}
    tokens = host(sa.sample(up(logits), **map_arrays(options, up), **seeds))
    assert ((tokens >= 0) & (tokens < 300)).all()
    chances = host(sa.probabilities(up(logits), **map_arrays(options, up)))
    np.testing.assert_allclose(chances.sum(1), 1, 1e-5)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"allowed": np.ones((2, 33), bool)},
            TypeError,
            "allowed has dtype bool; it must be int32",
        ),
        ({"allowed": np.ones((2, 1), "i4")}, ValueError, "33 tokens need rows of 2 words"),
        ({"allowed": np.ones((3, 2), "i4")}, ValueError, r"allowed has shape \(3, 2\)"),
        ({"bias": {1: 2.0}}, TypeError, r"bias must be a pair \(tokens, values\), not dict"),
        ({"bias": ([1.0], [2])}, TypeError, r"bias\[0\] has dtype float64"),
        ({"bias": ([1], [True])}, TypeError, r"bias\[1\] has dtype bool"),
        ({"bias": ([1, 2], [2.0])}, ValueError, r"tokens of shape \(2,\), but values of shape"),
        ({"prompt": 3}, ValueError, r"prompt has shape \(\)"),
        ({"generated": np.ones((3, 4), "i8")}, ValueError, "generated has shape"),
        ({"repetition_penalty": 0}, ValueError, r"repetition_penalty holds 0; .* \(0, inf\)"),
        ({"presence_penalty": [0, nan]}, ValueError, "presence_penalty holds nan"),
        ({"frequency_penalty": inf}, ValueError, "frequency_penalty holds inf"),
        ({"seed": 2**63}, ValueError, r"seed must lie in \[-2\*\*63, 2\*\*63\)"),
        ({"seed": np.uint64([1, 2**63])}, ValueError, "seed must lie in"),
        ({"seed": 0.5}, TypeError, "seed has dtype float64"),
        ({"step": [0, -1]}, ValueError, r"step must lie in \[0, "),
        ({"logprobs": 34}, ValueError, "logprobs=34 must lie between 0 and the 33 tokens"),
        ({"logprobs": True}, TypeError, "logprobs must be an integer"),
        ({"logprobs": 1, "out": np.ones(2, "i8")}, TypeError, "out must be a tuple of 4"),
    ],
)
def test_bad_arguments(queue, options, error, message):
    with pytest.raises(error, match=f"^sample: .*{message}"):
        sa.sample(np.zeros((2, 33), "f4"), **options, sycl_queue=queue)
