"""Each function's gradient beside the same mathematics in plain PyTorch, in float64."""

import warnings
from typing import Any, NamedTuple

import pytest
from front_ends import torch_device

torch = pytest.importorskip("torch")
import plain_torch as plain  # noqa: E402

import sycl_algos.torch as st  # noqa: E402
from sycl_algos._ops.operation import OPERATIONS  # noqa: E402

pytestmark = pytest.mark.fp64

# With an empty segment, elements outside all, a skipped index and a row that every bag reads.
OFFSETS = [1, 4, 4, 9, 11]
INDEX = [2, 0, 2, -1, 3, 0, 2, 3, 3, 0, 2, 0]
PICKS = [5, 7, -1, 0, 5, 5, 11, 2, -1, 5, 3, 5]
KEYS = [7, 7, 2, 2, 2, 7, 7, 7, 9, 9, 2, 9]
SEGMENTS, SLOTS = plain.segments(OFFSETS), plain.slots(INDEX, 5)
RUNS, BY_KEY = plain.segments([0, 2, 5, 8, 10, 11, 12]), list(filter(None, plain.slots(KEYS, 10)))
BAGS = [[PICKS[i] for i in group if PICKS[i] >= 0] for group in SEGMENTS]
READS = [[i for i in group if PICKS[i] >= 0] for group in SEGMENTS]
MASK = [0, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1]
OPS = [op for op in plain.REDUCE if op != "median"]


class Case(NamedTuple):
    shapes: list
    ours: Any  # takes a function that makes a tensor of integers, and the inputs
    theirs: Any
    takes_ties: bool = True
    takes_nans: bool = False
    is_traced: bool = True


def weighed(x, w):
    return plain.reduced(x[PICKS] * w[(..., *[None] * (x.ndim - w.ndim))], READS, "sum")


def first_maxima(table):
    return torch.stack([table[bag].max(0).values if bag else table[0] * 0 for bag in BAGS])


def beams(logits, scores):
    return (scores[..., None] + logits.log_softmax(-1)).flatten(1).topk(5).values


def reducing(op, skipna):
    options, nans = {"skipna": skipna}, {"takes_nans": skipna}
    keyed = nans | {"is_traced": False}

    def theirs(groups):
        return lambda x: plain.reduced(x, groups, op, skipna)

    if op == "median":
        yield (
            "groupby_reduce",
            Case(
                [(12,)],
                lambda t, x: st.groupby_reduce(t(KEYS), x, op, **options).values,
                theirs(BY_KEY),
                **keyed,
            ),
        )
        return
    calls = {
        "reduce": (lambda t, x: st.reduce(x, op, axis=0, **options)[None], [list(range(12))]),
        "segment_reduce": (lambda t, x: st.segment_reduce(x, t(OFFSETS), op, **options), SEGMENTS),
        "segment_reduce through indices": (
            lambda t, x: st.segment_reduce(x, OFFSETS, op, indices=t(PICKS), **options),
            BAGS,
        ),
        "scatter_reduce": (
            lambda t, x: st.scatter_reduce(t(INDEX), x, op, size=5, **options),
            SLOTS,
        ),
    }
    for name, (ours, groups) in calls.items():
        yield name, Case([(12, 2)], ours, theirs(groups), **nans)
    yield (
        "groupby_reduce",
        Case(
            [(12, 2)],
            lambda t, x: st.groupby_reduce((t(KEYS), KEYS), x, op, **options).values,
            theirs(BY_KEY),
            **keyed,
        ),
    )
    yield (
        "reduce_by_segment",
        Case(
            [(12,)],
            lambda t, x: st.reduce_by_segment(KEYS, x, op, **options).values,
            theirs(RUNS),
            **keyed,
        ),
    )


def scanning(op, exclusive):
    calls = {
        "rows": (lambda t: {"axis": 0}, [list(range(12))]),
        "segments": (lambda t: {"offsets": t(OFFSETS)}, SEGMENTS),
        "runs": (lambda t: {"keys": t(KEYS)}, RUNS),
    }
    for name, (rows, groups) in calls.items():
        yield (
            name,
            Case(
                [(12, 2)],
                lambda t, x, rows=rows: st.scan(x, op, exclusive=exclusive, **rows(t)),
                lambda x, groups=groups: plain.scanned(x, groups, op, exclusive),
            ),
        )


def normalising(log):
    function = torch.log_softmax if log else torch.softmax
    calls = {
        "all rows": (lambda t: {}, [list(range(12))]),
        "segments": (lambda t: {"offsets": t(OFFSETS)}, SEGMENTS),
        "an index": (lambda t: {"index": t(INDEX), "size": 5}, SLOTS),
    }
    for name, (rows, groups) in calls.items():
        yield (
            name,
            Case(
                [(12, 2, 3)],
                lambda t, x, rows=rows: st.softmax(x, log=log, **rows(t)),
                lambda x, groups=groups: plain.within(
                    x, groups, lambda r: function(r, 0), torch.zeros_like
                ),
            ),
        )


def aggregated(t, x, y):
    asked = [((x, y), "cov"), (None, "count"), (y, "max"), ((y, x), "corr")]
    first, _, *others = st.aggregate(t(KEYS), asked, where=t(MASK)).values
    return torch.stack([first, *others])


def plainly_aggregated(x, y):
    groups = [[i for i in group if MASK[i]] for group in BY_KEY]
    covariance, correlation = plain.pair(x, y, groups, "cov"), plain.pair(y, x, groups, "corr")
    return torch.stack([covariance, plain.reduced(y, groups, "max"), correlation])


def stably_sorted(keys, values):
    order = keys.argsort(stable=True, descending=True)
    return torch.cat([keys[order, None], values[order]], 1)


CASES = {
    f"{name}, {op}{', skipna' * skipna}": case
    for op in plain.REDUCE
    for skipna in (False, True)
    for name, case in reducing(op, skipna)
}
CASES |= {
    f"scan of {name}, {op}{', exclusive' * exclusive}": case
    for op in plain.SCAN
    for exclusive in (False, True)
    for name, case in scanning(op, exclusive)
}
CASES |= {
    f"softmax of {name}{', log' * log}": case
    for log in (False, True)
    for name, case in normalising(log)
}
CASES |= {
    f"quantile, {method}": Case(
        [(7, 3)],
        lambda t, x, method=method: st.quantile(
            x, [0, 0.3, 0.75], axis=0, method=method, skipna=True
        ),
        lambda x, method=method: x.nanquantile(
            x.new_tensor([0, 0.3, 0.75]), 0, interpolation=method
        ),
        takes_ties=False,
        takes_nans=True,
    )
    for method in ("linear", "lower", "higher", "midpoint", "nearest")
}
CASES |= {
    "reduce, two operators of all": Case(
        [(3, 4)],
        lambda t, x: torch.stack(st.reduce(x, ("mean", "max"), axis=None)),
        lambda x: torch.stack([x.mean(), x.amax()]),
    ),
    "reduce, last axis": Case(
        [(3, 4)], lambda t, x: st.reduce(x, "var", ddof=1), lambda x: x.var(-1)
    ),
    "scan of all": Case(
        [(3, 4)], lambda t, x: st.scan(x, "max", axis=None), lambda x: x.flatten().cummax(0).values
    ),
    "segment_reduce, weights": Case(
        [(12, 2), (12,)],
        lambda t, x, w: st.segment_reduce(x, t(OFFSETS), weights=w),
        lambda x, w: plain.reduced(x * w[:, None], SEGMENTS, "sum"),
    ),
    "segment_reduce, heads": Case(
        [(12, 2, 3), (12, 2)],
        lambda t, x, w: st.segment_reduce(x, t(OFFSETS), indices=t(PICKS), weights=w),
        weighed,
    ),
    "embedding_bag, weights": Case(
        [(12, 3), (12,)],
        lambda t, x, w: st.embedding_bag(x, t(PICKS), t(OFFSETS), weights=w, allow_trailing=True),
        weighed,
    ),
    "embedding_bag, mean of two tables": Case(
        [(24, 3)],
        lambda t, x: st.embedding_bag(
            x, t(PICKS), t(OFFSETS), "mean", rows_per_table=[12, 12], allow_trailing=True
        ),
        lambda x: torch.cat(
            [plain.reduced(x[:12], BAGS[:2], "mean"), plain.reduced(x[12:], BAGS[2:], "mean")]
        ),
    ),
    "embedding_bag, max": Case(
        [(12, 3)],
        lambda t, x: st.embedding_bag(x, t(PICKS), t(OFFSETS), "max", allow_trailing=True),
        first_maxima,
    ),
    "aggregate": Case([(12,), (12,)], aggregated, plainly_aggregated, False, is_traced=False),
    "quantile of segments, and q": Case(
        [(12,), (2,)],
        lambda t, x, q: st.quantile(x, q.sigmoid(), offsets=t([1, 4, 9])),
        lambda x, q: torch.stack([x[1:4].quantile(q.sigmoid()), x[4:9].quantile(q.sigmoid())], 1),
        False,
    ),
    "quantile of all": Case(
        [(3, 4)], lambda t, x: st.quantile(x, 0.4, axis=None), lambda x: x.quantile(0.4), False
    ),
    "sort": Case(
        [(4, 3)], lambda t, x: st.sort(x, axis=0), lambda x: x.sort(dim=0, stable=True).values
    ),
    "sort_by_key": Case(
        [(6,), (6, 2)],
        lambda t, k, v: torch.column_stack([*st.sort_by_key(k, v, descending=True)]),
        stably_sorted,
    ),
    "top_k": Case([(3, 5)], lambda t, x: st.top_k(x, 2).values, lambda x: x.topk(2).values, False),
    "take": Case(
        [(12, 2), (12,)],
        lambda t, x, y: torch.column_stack(st.take((x, y), t(PICKS))),
        lambda x, y: torch.column_stack([x, y])[PICKS] * (x.new_tensor(PICKS) >= 0)[:, None],
    ),
    "select": Case(
        [(12, 2)],
        lambda t, x: st.select(t(MASK), (t(KEYS), x), size=7).values[1],
        lambda x: x[[i for i in range(12) if MASK[i]][:7]],
    ),
    "repeat": Case(
        [(4, 2)],
        lambda t, x: st.repeat(x, t(OFFSETS), size=10)[1:],
        lambda x: x[[0, 0, 0, 2, 2, 2, 2, 2, 3]],
    ),
    "histogram": Case(
        [(6, 2)],
        lambda t, w: st.histogram(t(INDEX).reshape(6, 2), 4, range=(0, 4), weights=w, axis=0),
        lambda w: torch.stack(
            [plain.reduced(w[:, c], plain.slots(INDEX[c::2], 4), "sum") for c in (0, 1)]
        ),
    ),
    "beam_step": Case(
        [(2, 3, 4), (3,)], lambda t, x, s: st.beam_step(x, s, 5).values, beams, False
    ),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture
def on(queue):
    return torch_device(queue)


def inputs_of(case, on, has_ties=False):
    rng = torch.Generator().manual_seed(5)
    made = [torch.randn(shape, generator=rng, dtype=torch.float64) for shape in case.shapes]
    made = [each.round() if has_ties else each for each in made]
    if case.takes_nans:
        made[0].view(-1)[[3, 8, 10]] = torch.nan
    return [each.to(on).requires_grad_() for each in made]


def finite(case, on):
    """Our function, with 0 for what empty groups give."""
    made = [(each, torch.tensor(each, device=on)) for each in (OFFSETS, INDEX, PICKS, KEYS, MASK)]

    def integers(numbers):
        for each, tensor in made:
            if each == numbers:
                return tensor
        return torch.tensor(numbers, device=on)

    def function(*inputs):
        result = case.ours(integers, *inputs)
        return result.where(result.isfinite(), 0)

    return function


def loss_of(function):
    def loss(*inputs):
        result = function(*inputs)
        factors = torch.arange(result.numel(), device=result.device).reshape(result.shape) % 5 + 1
        return (result * factors).sum()

    return loss


def gradients(function, inputs):
    return torch.autograd.grad(loss_of(function)(*inputs), inputs)


def test_no_function_with_a_float_result_is_left_out():
    without = "argsort lexsort group join searchsorted run_length_encode unique_all sample"
    without += " bounds_check_indices embedding_bag_grad embedding_bag_update"
    without += " probabilities verify_draft"
    names = {name for name in st.__all__ if name in OPERATIONS} - set(without.split())
    assert names == {name.replace(",", " ").split()[0] for name in CASES}


@each_case
@pytest.mark.parametrize("has_ties", [False, True])
def test_it_is_pytorch_s(on, case, has_ties):
    inputs = inputs_of(case, on, has_ties and case.takes_ties)
    right = gradients(case.theirs, [x.detach().cpu().requires_grad_() for x in inputs])
    torch.testing.assert_close([x.cpu() for x in gradients(finite(case, on), inputs)], list(right))


@each_case
def test_it_is_the_slope_and_its_own_is_right_or_raises(on, case):
    function, inputs = finite(case, on), inputs_of(case._replace(takes_nans=False), on)
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True)
    try:
        assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)
    except NotImplementedError as error:
        assert "second derivative of a product" in str(error)


@each_case
def test_torch_func_and_autocast(on, case):
    function, inputs = finite(case, on), inputs_of(case, on)
    right, gradient = (
        gradients(function, inputs),
        torch.func.grad(loss_of(function), (*range(len(inputs)),)),
    )
    with torch.autocast(on, torch.bfloat16):
        torch.testing.assert_close(gradient(*inputs), right, rtol=0, atol=0)
    if case.is_traced:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # PyTorch warns of a slow loop
            batches = torch.vmap(gradient)(
                *[torch.stack([x.detach() / 2, x.detach()]) for x in inputs]
            )
        torch.testing.assert_close([each[1] for each in batches], list(right))


COMPILED = {
    name: case
    for name, case in CASES.items()
    if case.is_traced
    and "skipna" not in name
    and "exclusive" not in name
    and not name.startswith(("reduce,", "scan of r"))
}


@pytest.mark.parametrize("case", COMPILED.values(), ids=COMPILED)
def test_one_graph(on, case):
    torch.compiler.reset()
    function, inputs = finite(case, on), inputs_of(case, on)
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(gradients(compiled, inputs), gradients(function, inputs))


@pytest.mark.parametrize("front", ["torch"], indirect=True)
def test_a_backward_pass_can_be_captured(front, gpu):
    for name, case in CASES.items():
        if not case.is_traced or "q" in name.split():
            continue
        inputs = inputs_of(case, "cuda")
        right = gradients(finite(case, "cuda"), inputs)
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            inputs = inputs_of(case, "cuda")
            loss = loss_of(finite(case, "cuda"))(*inputs)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
            found = torch.autograd.grad(loss, inputs)
        graph.replay()
        torch.testing.assert_close(found, right, rtol=0, atol=0, msg=name)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: st.quantile(x, [0.2, 0.7]),
        lambda x: st.reduce(x, "max", axis=None),
        lambda x: st.softmax(x, offsets=[0, 1, 3]),
        lambda x: st.scan(x, offsets=[0, 1, 3]),
        lambda x: st.scatter_reduce([1, 0, 1], x, size=2),
        lambda x: st.segment_reduce(x, [0, 2], indices=[2, 2]),
        lambda x: st.take(x, [2, 0]),
        lambda x: st.repeat(x, [0, 1, 1, 4], size=4),
        lambda x: st.sort_by_key(x, -x).values,
        lambda x: st.histogram(x, [-1, 0, 1], weights=x, axis=0),
        lambda x: st.searchsorted(torch.zeros(1, device=x.device), x),
        lambda x: st.sample(x, temperature=x[0, 0].abs(), uniform=0.5),
        lambda x: st.sample(x, bias=([1], x[:, :1]), seed=3, logprobs=2).top_logprobs,
        lambda x: st.probabilities(x, prompt=x.long(), repetition_penalty=2),
        lambda x: st.verify_draft(x, x[:2].argmax(1), seed=3).tokens,
        lambda x: st.beam_step(x, x[:, 0], 2).values,
    ],
)
def test_vmap_of_rows_is_one_call(on, function):
    batch = torch.randn(6, 3, 4, generator=torch.Generator().manual_seed(1)).to(on)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        found = torch.vmap(function)(batch)
    assert sum(each.name.startswith("sycl_algos::") for each in profile.events()) == 1
    torch.testing.assert_close(found, torch.stack([function(each) for each in batch]))


def test_only_results_that_are_made_of_a_tensor_need_its_gradient(on):
    x, constant = torch.ones(3, device=on, requires_grad=True), torch.ones(3, device=on)
    for parts in (
        st.take((x, constant), [0]),
        st.sort_by_key(x, constant),
        st.aggregate([1, 1, 2], [(x, "sum"), (constant, "sum")]).values,
        (st.histogram(constant, 2, weights=x), st.histogram(x, 2, weights=constant)),
    ):
        assert [each.requires_grad for each in parts] == [True, False]


def test_complex_sums(on):
    x = torch.randn(12, 2, dtype=torch.complex128).to(on).requires_grad_()
    for function in (
        lambda x: st.segment_reduce(x, [0, 4, 12], "mean", indices=PICKS),
        lambda x: st.scatter_reduce(INDEX, x, size=5),
        lambda x: st.scan(x, axis=0),
        lambda x: st.reduce(x, "last"),
    ):
        assert torch.autograd.gradcheck(function, [x], fast_mode=True)
