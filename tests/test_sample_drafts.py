import numpy as np
import pytest
from oracles import BFLOAT16, assert_same, host, storable
from recorded import map_arrays
from sampling import LAST, distributions, draws, grid, mixed_filters, of_row, pack, philox
from scipy.stats import chisquare

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")


def f32(*numbers):
    return np.array(numbers, np.float32)


def softmax(logits):
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def drawn_from(rng, chances):
    return (chances.cumsum(-1)[..., :-1] < rng.random((*chances.shape[:-1], 1))).sum(-1)


def is_right(logits, draft, q, uniform, allowed, filters, tokens, accepted):
    n = logits.shape[-1]
    length = next((j for j, token in enumerate(draft) if not 0 <= token < n), len(draft))
    q = np.arange(n) == draft[:, None] if q is None else q
    targets = [distributions(logits[j], allowed=allowed[j], **filters) for j in range(accepted + 1)]

    def accepts(p, j):
        return uniform[j] * q[j, draft[j]] < p[draft[j]]

    def ends(p):
        if accepted == length:
            return draws(p, uniform[length], tokens[accepted])
        left = np.maximum(p - q[accepted], 0)
        left = left if left.any() else p
        return not accepts(p, accepted) and draws(left, uniform[length], tokens[accepted])

    return (
        accepted <= length
        and (tokens[:accepted] == draft[:accepted]).all()
        and (tokens[accepted + 1 :] == -1).all()
        and all(any(accepts(p, j) for p in targets[j]) for j in range(accepted))
        and any(map(ends, targets[accepted]))
    )


def check(up, rng, tokens, k, dtype="f4", of_draft="f4", rows=40):
    logits = grid(rng, (rows, k + 1, tokens)).astype(dtype)
    q = softmax(1.5 * logits[:, :k].astype("f8") + grid(rng, (rows, k, tokens), 0.3))
    draft = np.where(rng.random((rows, k)) < 0.1, rng.choice([-1, tokens]), drawn_from(rng, q))
    q = None if of_draft is None else q.astype(of_draft)
    uniform, filters = rng.random((rows, k + 1), np.float32) ** 2, mixed_filters(rng, rows)
    allowed = pack(rng.random(logits.shape) < rng.choice([1, 1, 1, 1, 0.5, 0], (rows, k + 1, 1)))
    stored, view = storable(logits)
    arrays = up(stored), up(draft), None if q is None else up(storable(q)[0])
    options = map_arrays(filters | {"uniform": uniform, "allowed": allowed}, up)
    found = list(map(host, sa.verify_draft(*arrays, **options, **view)))
    assert [(each.dtype, each.shape) for each in found] == [("i8", (rows, k + 1)), ("i8", (rows,))]
    for nth in range(rows):
        chances = None if q is None else q[nth].astype("f8")
        given = logits[nth], draft[nth], chances, uniform[nth], allowed[nth], of_row(filters, nth)
        assert is_right(*given, found[0][nth], found[1][nth]), nth
    assert len(set(found[1])) > min(k, 2)


@pytest.mark.sanitized
@pytest.mark.parametrize("of_draft", ["f4", None])
@pytest.mark.parametrize(("tokens", "k"), [(2, 70), (33, 4), (1001, 1), (1001, 0), (20_001, 3)])
def test_the_rule(up, rng, tokens, k, of_draft):
    check(up, rng, tokens, k, of_draft=of_draft)


@pytest.mark.parametrize(
    ("dtype", "of_draft"),
    [
        ("f2", "f2"),
        (BFLOAT16, BFLOAT16),
        (BFLOAT16, "f4"),
        ("f8", "f8"),
        pytest.param("f4", "f8", marks=pytest.mark.fp64),
    ],
    ids=str,
)
def test_each_dtype(up, rng, dtype, of_draft):
    check(up, rng, 301, 2, dtype, of_draft)


def test_worked_cases(up):
    def verified(logits, *given, **options):
        return [host(each).tolist() for each in sa.verify_draft(up(logits), *given, **options)]

    assert verified(f32([[0, 9], [9, 0]]), [[0]], top_k=1, uniform=f32([0, 0])) == [[[1, -1]], [0]]
    # Nothing is left of p, so the token comes from p itself.
    flat = np.zeros((2, 2), "f4")
    assert verified(flat, [0], f32([1, 1]), uniform=[0.6, LAST]) == [[1, -1], 0]
    # A draft that ended early draws with the number after it, also at a refusal.
    assert verified(np.zeros((3, 3), "f4"), [0, -1], uniform=[0.9, 0.1, 0.9]) == [[1, -1, -1], 0]
    assert verified(flat, [1], f32([np.nan, np.inf]), uniform=0.5) == [[0, -1], 0]
    assert verified(np.zeros((0, 2, 5), "f4"), np.zeros((0, 1), "i8")) == [[], []]
    assert verified(np.zeros((2, 0), "f4"), [0]) == [[-1, -1], 0]


def test_position_j_uses_the_step_j_later_and_the_batch_changes_nothing(up, rng):
    logits, q = grid(rng, (90, 4, 9000), 1), softmax(grid(rng, (90, 3, 9000), 1))
    draft, filters = drawn_from(rng, q), mixed_filters(rng, 90)
    seeds = {"seed": rng.integers(0, 2**63, 90), "step": rng.integers(0, 50, 90)}
    uniform = [
        [philox(seed, step + j) for j in range(4)]
        for seed, step in zip(*seeds.values(), strict=True)
    ]
    whole = sa.verify_draft(up(logits), draft, q, uniform=f32(*uniform), **filters)
    for rows in np.split(rng.permutation(90), [1, 4]):
        found = sa.verify_draft(
            up(logits[rows]), draft[rows], q[rows], **of_row(filters | seeds, rows)
        )
        assert_same(found.tokens, host(whole.tokens)[rows])


@pytest.mark.parametrize("is_certain", [False, True])
def test_the_tokens_follow_the_target(up, rng, is_certain):
    rows = 20_000
    p = softmax(rng.standard_normal((3, 6)))
    q = np.eye(6)[p.argmax(1)[:2]] if is_certain else softmax(rng.standard_normal((2, 6)))
    draft = drawn_from(rng, np.tile(q, (rows, 1, 1)))
    logits = up(np.tile(np.log(p).astype("f4"), (rows, 1, 1)))
    chances = None if is_certain else np.tile(q.astype("f4"), (rows, 1, 1))
    tokens, accepted = map(host, sa.verify_draft(logits, draft, chances, seed=np.arange(rows)))

    def fit(tokens, chances):
        return chisquare(np.bincount(tokens, minlength=6), len(tokens) * chances).pvalue

    for j in range(3):
        assert fit(tokens[accepted >= j, j], p[j]) > 1e-3
    # A rule that drew from p after a refusal would fail.
    wrong = np.where(accepted > 0, tokens[:, 0], rng.choice(6, rows, p=p[0]))
    assert fit(wrong, p[0]) < 1e-9


@pytest.mark.parametrize(
    ("shape", "given", "options", "error", "message"),
    [
        ((5,), [[0]], {}, ValueError, r"it must be \(..., k \+ 1, tokens\)"),
        ((4098, 1), [[0]], {}, ValueError, "drafts of k up to 4096"),
        ((2, 3, 5), [[[0] * 3] * 2], {}, ValueError, r"draft has shape \(2, 3\), but .* \(2, 2\)"),
        ((2, 5), [[0.0]], {}, TypeError, "draft has dtype float64"),
        ((2, 5), [[0], [[1] * 5]], {}, TypeError, "draft_probabilities has dtype int64"),
        ((2, 5), [[0], [[1.0] * 4]], {}, ValueError, "draft_probabilities has shape"),
        ((2, 2, 5), [[[0]] * 2], {"allowed": np.ones((2, 1), "i4")}, ValueError, "needs the axes"),
        ((3, 2, 5), [[[0]] * 3], {"top_p": [0.5] * 2}, ValueError, "top_p has shape"),
    ],
)
def test_bad_arguments(queue, shape, given, options, error, message):
    with pytest.raises(error, match=f"^verify_draft: .*{message}"):
        sa.verify_draft(np.zeros(shape, "f4"), *given, **options, sycl_queue=queue)
