import numpy as np
import pytest
from oracles import BFLOAT16, around, assert_same, by_value, host, hostile, possible, storable

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")

inf, nan = np.inf, np.nan
ERROR = 1e-5
LAST = 1 - 2**-24
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]


def f32(*numbers):
    return np.array(numbers, np.float32)


def is_right(row, token, uniform, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0):
    """By the contract, in float64. Where a cut is within the error, either side of it will do."""
    row = np.where(np.isnan(row), -inf, row)
    if not (row > -inf).any():
        return token == -1
    if temperature == 0 or row.max() == inf:
        return token == row.argmax()
    with np.errstate(over="ignore", invalid="ignore"):
        halved = (row / 2 - row.max() / 2) / temperature * 2
        weights = np.exp(halved if temperature > 1 else (row - row.max()) / temperature)
    weights[row == -inf] = 0
    ranked = np.argsort(-row, kind="stable")[: top_k if top_k > 0 else None]
    running = np.cumsum(weights[ranked])
    for side in (-ERROR, 0, ERROR):
        count = (
            len(ranked)
            if top_p == 1
            else np.searchsorted(running, (top_p + side) * running[-1]) + 1
        )
        kept = np.zeros(len(row))
        kept[ranked[:count]] = weights[ranked[:count]]
        kept[kept < min(min_p * (1 - side), 1)] = 0
        before, total = kept[:token].sum(), kept.sum()
        if (
            kept[token] > 0
            and -ERROR <= (uniform * total - before) / total <= kept[token] / total + ERROR
        ):
            return True
    return False


def check(up, logits, **settings):
    stored, view = storable(logits)
    tokens = host(sa.sample(up(stored), **settings, **view))
    assert tokens.shape == logits.shape[:-1]
    for nth, row in enumerate(by_value(logits)):
        own = {
            name: np.broadcast_to(each, len(logits))[nth].item() for name, each in settings.items()
        }
        assert is_right(row, tokens[nth], **own), (nth, tokens[nth], own)


def mixed_settings(rng, rows, tokens):
    def some(*choices):
        return rng.choice(np.array(choices), rows)

    return {
        "temperature": some(1, 1, 1, 0.6, 2, 0.05, 0),
        "top_k": some(0, 0, 0, -1, 1, 2, 50, 64, 65, 900, 3000, tokens - 1, tokens, tokens // 2),
        "top_p": some(1, 1, 1, 0.9, 0.9, 0.5, 0.999, 0.01, 0),
        "min_p": some(0, 0, 0, 0, 0.1, 1e-3, 1),
        "uniform": np.where(rng.random(rows) < 0.2, some(0, LAST), rng.random(rows, np.float32)),
    }


def rows_of(rng, kind, shape):
    noise = rng.standard_normal(shape, np.float32)
    return {
        "flat": lambda: noise,
        "peaked": lambda: 6 * noise,
        "masked": lambda: np.where(rng.random(shape) < 0.02, noise, -inf),
        "masked by a number": lambda: np.where(noise > 1, noise, -1e9),
        "with NaN": lambda: np.where(rng.random(shape) < 0.5, noise, nan),
        "tied": lambda: np.full(shape, -3.0),
        "few values": lambda: np.round(noise),
        "ascending": lambda: np.sort(3 * noise),
        "narrow": lambda: 1000 + noise / 1000,
    }[kind]().astype(np.float32)


KINDS = [
    "flat",
    "peaked",
    "masked",
    "masked by a number",
    "with NaN",
    "tied",
    "few values",
    "ascending",
    "narrow",
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tokens", [2, 8, 9, 1000, 50257])
def test_each_kind_of_row(up, rng, kind, tokens):
    check(up, rows_of(rng, kind, (60, tokens)), **mixed_settings(rng, 60, tokens))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_each_dtype(up, rng, dtype):
    for tokens in (5, 65, 8192, 20_001):
        check(
            up,
            (3 * rng.standard_normal((50, tokens))).astype(dtype),
            **mixed_settings(rng, 50, tokens),
        )
    wild = hostile(rng, (50, 700), dtype)
    wild[1:][by_value(wild[1:]) == inf] = 1
    check(up, wild, **mixed_settings(rng, 50, 700))


def test_every_size_of_vocabulary(up, rng):
    for tokens in [1, 2, *around(8, 16, 64, 1024, 4096, 65536)]:
        check(up, rows_of(rng, "flat", (24, tokens)), **mixed_settings(rng, 24, tokens))


@pytest.mark.parametrize("kind", ["flat", "tied"])
def test_the_largest_vocabularies(up, rng, kind):
    tokens = 2**20 + 3
    logits = rows_of(rng, kind, (5, tokens))
    # The long tail of the last row weighs as much as its one likely token.
    logits[-1, 77] = 14
    settings = {
        "top_k": np.array([0, 2**20 + 1, 2**20 - 1, 0, 0]),
        "top_p": f32(0.9, 0.5, 1, 1, 0.9),
    }
    check(up, logits, uniform=rng.uniform(0.6, 1, 5), **settings)


@pytest.mark.parametrize(
    ("scale", "temperature"), [(1e38, 1e38), (1e-42, 2.0**-140), (1, 1e-60), (1, inf), (1e38, 1)]
)
def test_extreme_logits_and_temperatures(up, rng, scale, temperature):
    logits = (rng.integers(-30, 31, (40, 300)) / 10 * scale).astype(np.float32)
    logits[:, ::7] = -inf
    check(up, logits, **mixed_settings(rng, 40, 300) | {"temperature": temperature})


def kept(up, chances, **settings):
    logits = np.tile(np.log(f32(*chances)), (1000, 1))
    return sorted(
        set(host(sa.sample(up(logits), uniform=np.arange(1000) / 1000, **settings)).tolist())
    )


def test_worked_cases(up):
    assert kept(up, [0.25] * 4, top_p=0.5) == [0, 1]
    assert kept(up, [0.1] * 10, top_p=0.3) == [0, 1, 2]
    assert kept(up, [0.2, 0.5, 0.3], top_p=0.8) == [1, 2]
    assert kept(up, [0.25, 0.5, 0.25], top_k=2) == [0, 1]
    assert kept(up, [0.1, 0.1, 0.15, 0.15, 0.2, 0.3], top_k=2, top_p=0.5) == [5]
    assert kept(up, np.exp([-1, -2, -6]), min_p=0.25) == [0, 1]
    assert kept(up, [0.4, 0.2, 0.4], min_p=1) == [0, 2]
    # min_p comes after top_p, and does not lower its total.
    assert kept(up, [0.4, 0.3, *[0.03] * 10], top_p=0.55, min_p=0.5) == [0, 1]
    masked = up(np.tile(f32(-inf, 0, nan, 0, -inf), (2, 1)))
    assert host(sa.sample(masked, uniform=f32(0, LAST))).tolist() == [1, 3]
    special = up(np.array([[-inf, nan], [1, inf], [2, 2]], "f4"))
    assert host(sa.sample(special, temperature=f32(1, 1, 0), uniform=0.9)).tolist() == [-1, 1, 0]
    assert host(sa.sample(up(np.zeros((2, 0), "f4")))).tolist() == [-1, -1]
    assert host(sa.sample(up(np.zeros((0, 9), "f4")))).shape == (0,)


@pytest.mark.parametrize("tokens", [300, 5000, 70_001])
def test_the_last_kept_tie_is_exact(up, rng, tokens):
    """The greatest uniform draws the last kept token, so one too many or too few shows."""
    logits = np.where(rng.random(tokens) < 0.5, np.float32(0.0), -inf).astype("f4")
    ties = np.flatnonzero(logits == 0)
    logits[ties[::2]] = -0.0
    counts = np.array([2, 63, 64, 65, len(ties) // 3, len(ties) - 1])
    rows = up(np.tile(logits, (len(counts), 1)))
    for settings in ({"top_k": counts}, {"top_p": counts / len(ties)}):
        assert_same(sa.sample(rows, uniform=LAST, **settings), ties[counts - 1])


@pytest.mark.parametrize("dtype", [np.dtype("f4"), BFLOAT16], ids=str)
@pytest.mark.parametrize("kind", ["flat", "with NaN", "few values", "narrow", "lumpy"])
def test_a_guessed_cut_is_the_exact_one(up, rng, dtype, kind):
    """A min_p that cuts nothing makes the kernel search for the cut, and not guess it."""
    shape = 32, 40_003
    logits = rows_of(rng, "flat" if kind == "lumpy" else kind, shape)
    if kind == "lumpy":
        logits = np.round(logits * 30) / 30
    # In a row that descends, the greatest uniform draws the last kept token.
    logits[::2] = -np.sort(-logits[::2])
    stored, view = storable(logits.astype(dtype))
    settings = {
        "top_p": np.repeat([0.3, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999, 0.999999], 4),
        "uniform": np.where(np.arange(32) % 2, rng.random(32), LAST),
    }
    searched = host(sa.sample(up(stored), min_p=1e-30, **settings, **view))
    assert_same(sa.sample(up(stored), **settings, **view), searched)
    check(up, logits.astype(dtype), **settings)


@pytest.mark.parametrize("dtype", [np.dtype("f4"), BFLOAT16], ids=str)
@pytest.mark.parametrize("tokens", [333, 9001])
def test_a_row_does_not_depend_on_its_batch(up, rng, dtype, tokens):
    logits, view = storable((2 * rng.standard_normal((300, tokens))).astype(dtype))
    settings = mixed_settings(rng, 300, tokens)

    def drawn(rows):
        own = {name: each[rows] for name, each in settings.items()}
        return host(sa.sample(up(logits[rows]), **own, **view))

    whole = drawn(np.arange(300))
    assert [drawn([row])[0] for row in range(40)] == whole[:40].tolist()
    for size in (2, 3, 17, 133, 1500):
        rows = rng.integers(0, 300, size)
        assert_same(drawn(rows), whole[rows])


def test_the_edge_between_two_tokens_does_not_depend_on_the_batch(up, rng):
    """A random uniform seldom falls where rounding decides."""
    row = rng.standard_normal(30_001, np.float32)
    for settings in ({}, {"top_p": 0.9}, {"top_k": 500}):
        low, high = np.float32(0.5), np.float32(0.75)
        token = host(sa.sample(up(row), uniform=float(low), **settings))
        while np.nextafter(low, high) < high:
            middle = (low + high) / np.float32(2)
            same = host(sa.sample(up(row), uniform=float(middle), **settings)) == token
            low, high = (middle, high) if same else (low, middle)
        uniform = np.repeat(f32(low, high), 100)
        batch = host(sa.sample(up(np.tile(row, (200, 1))), uniform=uniform, **settings))
        assert (batch[:100] == token).all() and (batch[100:] > token).all()


def test_drawn_frequencies(up):
    chances = np.array([0.05, 0.3, 0.02, 0.13, 0.4, 0.1])
    logits, draws = up(np.tile(np.log(chances).astype("f4"), (40_000, 1))), 40_000
    for settings, weights in [
        ({}, chances),
        ({"temperature": 0.5, "top_k": 4}, chances**2 * [0, 1, 0, 1, 1, 1]),
        ({"top_p": 0.75}, chances * [0, 1, 0, 1, 1, 0]),
    ]:
        counts = np.bincount(host(sa.sample(logits, rng=7, **settings)), minlength=6)
        expected = draws * weights / weights.sum()
        assert (abs(counts - expected) <= 4 * np.sqrt(expected)).all()


def test_a_seed_and_a_generator_give_numpys_numbers(up, rng):
    logits = up(rng.standard_normal((3, 5, 100), np.float32))
    twin, generator = np.random.default_rng(5), np.random.default_rng(5)
    first = host(sa.sample(logits, uniform=twin.random((3, 5))))
    assert_same(sa.sample(logits, rng=5), first)
    with pytest.raises(ValueError, match="out has shape"):
        sa.sample(logits, rng=generator, out=up(np.zeros(3, "i8")))
    assert_same(sa.sample(logits, rng=generator), first)
    assert_same(
        sa.sample(logits, rng=generator), host(sa.sample(logits, uniform=twin.random((3, 5))))
    )
    assert not np.array_equal(host(sa.sample(logits)), host(sa.sample(logits)))


def test_device_settings_are_clamped(up, rng):
    logits = up(np.tile(rng.standard_normal(500, np.float32), (4, 1)))
    for name, wild, tame in [
        ("temperature", f32(-1, nan, -inf, -0.0), f32(0, 0, 0, 0)),
        ("top_p", f32(-1, nan, 1.5, inf), f32(0, 0, 1, 1)),
        ("min_p", f32(-1, nan, 1.5, inf), f32(0, 0, 1, 1)),
        ("uniform", f32(-1, nan, 1, inf), f32(0, 0, LAST, LAST)),
        ("top_k", np.array([2**64 - 1, 2**63, 2**32 + 1, 500], "u8"), np.zeros(4, "i4")),
    ]:
        expected = host(sa.sample(logits, **{"uniform": 0.6, name: tame}))
        assert_same(sa.sample(logits, **{"uniform": 0.6, name: up(wild)}), expected)


def test_settings_of_any_dtype_broadcast(front, rng):
    logits = rng.standard_normal((2, 900, 3), np.float32)
    moved = front.view(front.up(logits.ravel()), (2, 3, 900), (2700, 1, 3), 0)
    temperature, top_p = np.array([[1], [2]]), np.array([0.25, 0.5, 0.75])
    out = front.up(np.zeros((2, 3), "i4"))
    expected = None
    for whole, real in zip(["i8", "u1", "f4"], possible("f4", "f2", "f8"), strict=False):
        for place in (np.asarray, front.up):
            settings = {
                "temperature": place(temperature.astype(whole)),
                "top_p": place(top_p.astype(real)),
            }
            uniform = place(np.array(0.375, real))
            front.sa.sample(moved, uniform=uniform, index_dtype="int32", out=out, **settings)
            expected = host(out).copy() if expected is None else expected
            assert_same(out, expected)
    for i, j in np.ndindex(2, 3):
        row = logits[i, :, j].astype("f8")
        assert is_right(row, expected[i, j], 0.375, temperature[i, 0], top_p=top_p[j])
    assert host(front.sa.sample(front.up(f32(-inf, 3, -inf)))).tolist() == 1


def test_many_short_rows_are_taken_in_slabs(up, rng):
    rows = 600_000
    wanted = rng.integers(0, 2, rows)
    assert_same(
        sa.sample(up(np.zeros((rows, 2), "f2")), uniform=up(f32(0.25, 0.75)[wanted])), wanted
    )


@pytest.mark.parametrize(
    ("logits", "options", "error", "message"),
    [
        (
            f32(1),
            {"temperature": -1},
            ValueError,
            r"temperature holds -1; it must lie in \[0, inf\]",
        ),
        (f32(1), {"temperature": nan}, ValueError, "temperature holds nan"),
        (f32(1), {"temperature": np.float32(-0.5)}, ValueError, "temperature holds -0.5"),
        (f32(1), {"temperature": True}, TypeError, "temperature has dtype bool"),
        (f32(1), {"temperature": "1"}, TypeError, "temperature has dtype"),
        (f32(1), {"top_p": 1.0000001}, ValueError, r"top_p holds 1.0000001; .* \[0, 1\]"),
        (f32(1), {"top_p": 90}, ValueError, "top_p holds 90"),
        ([[1.0], [1.0]], {"min_p": [0.5, -0.1]}, ValueError, "min_p holds -0.1"),
        (f32(1), {"uniform": 1.0}, ValueError, r"uniform holds 1; .* \[0, 1\)"),
        (f32(1), {"uniform": [0.5, 0.5]}, ValueError, r"uniform has shape \(2,\)"),
        (f32(1), {"top_k": 0.5}, TypeError, "top_k has dtype float64"),
        (f32(1), {"uniform": 0.5, "rng": 1}, TypeError, "either uniform or rng"),
        (f32(1), {"rng": "seed"}, TypeError, "rng='seed' is neither"),
        (f32(1), {"rng": -1}, ValueError, "rng=-1 is neither"),
        (f32(1), {"index_dtype": "u4"}, TypeError, "index_dtype must be"),
        (f32(1), {"view_as": "bfloat16"}, TypeError, "2-byte dtype"),
        ([1, 2], {}, TypeError, "logits has dtype int64"),
        (np.float32(1), {}, ValueError, r"logits has shape \(\)"),
        (np.broadcast_to(f32(1), 2**31), {}, ValueError, "rows of 2147483648"),
    ],
)
def test_bad_arguments(queue, logits, options, error, message):
    with pytest.raises(error, match=f"^sample: .*{message}"):
        sa.sample(logits, **options, sycl_queue=queue)
