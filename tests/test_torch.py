"""What is particular to sycl_algos.torch: operators, gradients and compilation."""

import inspect
import itertools

import numpy as np
import pytest
from front_ends import torch_device
from oracles import BFLOAT16, assert_same, hostile, stable_order

import sycl_algos as sa

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

import sycl_algos.torch as st  # noqa: E402
from sycl_algos._ops.operation import OPERATIONS  # noqa: E402
from sycl_algos.torch import _tensors  # noqa: E402

OFFSETS = [1, 4, 4, 5, 11]
SEGMENTS = list(itertools.pairwise(OFFSETS))


@pytest.fixture(autouse=True)
def on_the_device(queue):
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.device(torch_device(queue)):
        yield


def test_it_has_every_function_with_the_same_arguments():
    assert st.__all__ == sa.__all__
    for name in OPERATIONS.keys() & set(sa.__all__):
        assert inspect.signature(getattr(st, name)) == inspect.signature(getattr(sa, name))


def test_arguments_are_bound_as_python_binds_them():
    a = torch.arange(3)
    for call, message in [
        (lambda: st.top_k(a), "missing a required argument: 'k'"),
        (lambda: st.top_k(a, 1, 0), "too many positional"),
        (lambda: st.top_k(a, 1, k=1), "multiple values"),
        (lambda: st.top_k(a, dim=1), "missing a required argument: 'k'|unexpected keyword"),
        (lambda: st.top_k(a, 1, dim=0), "unexpected keyword argument 'dim'"),
        (lambda: st.sort(a=a), "positional.only"),
    ]:
        with pytest.raises(TypeError, match=message):
            call()


@pytest.mark.parametrize("front", ["torch"], indirect=True)
def test_bfloat16_and_pytorch_s_dtypes(front, rng):
    keys = hostile(rng, 3000, BFLOAT16)
    a, order = front.up(keys), stable_order(keys)
    assert_same(st.sort(a), keys[order])
    assert_same(st.argsort(a, index_dtype=torch.int32), order.astype("i4"))
    assert st.top_k(a[:1], 2, end=1, fill_value=1.5).values[1] == 1.5
    assert st.segment_reduce(torch.ones(2), [0, 2], dtype=torch.float16).dtype == torch.float16
    with pytest.raises(TypeError, match="a has dtype float8_e5m2"):
        st.sort(torch.ones(2).to(torch.float8_e5m2))


def test_host_arrays_alone_give_tensors(on_intel_cpu):
    assert torch.equal(st.sort([2, 1]), torch.tensor([1, 2]))


def test_lazy_views_are_read_by_value_and_never_written():
    z = torch.tensor([1 + 2j, 3 + 1j])
    assert st.segment_reduce(z.conj(), [0, 2]).tolist() == [4 - 3j]
    assert st.sort(z.conj().imag).tolist() == [-2, -1]
    with pytest.raises(ValueError, match="conjugated or negated"):
        st.sort(torch.ones(2), out=z.conj().imag)


def test_tensors_without_plain_memory_are_refused():
    emptied = torch.ones(3)
    emptied.untyped_storage().resize_(0)
    for tensor in (torch.eye(2).to_sparse(), emptied):
        with pytest.raises(TypeError, match=r"^sort: a is sparse"):
            st.sort(tensor)


def test_sycl_algos_itself_reads_only_what_numpy_can(queue):
    readable = torch.tensor([2.0, 1.0], device="cpu")
    assert_same(sa.sort(readable, device=queue), np.float32([1, 2]))
    others = [readable.bfloat16(), readable.clone().requires_grad_(), readable.to("meta")]
    for tensor in others + [torch.ones(2)] * (not queue.sycl_device.is_cpu):
        with pytest.raises(TypeError, match=r"^sort: a is a tensor .* use sycl_algos\.torch"):
            sa.sort(tensor)


def test_running_out_of_memory_is_both_libraries_error():
    with pytest.raises(MemoryError, match=r"^top_k: cannot allocate") as caught:
        st.top_k(torch.ones(1), 2**50, end=1)
    assert isinstance(caught.value, torch.OutOfMemoryError)


def by_segments(x, function):
    return torch.stack([function(x[begin:end]) for begin, end in SEGMENTS])


def padded_top(row, k):
    return torch.cat([row.topk(min(k, len(row))).values, row.new_zeros(k)])[:k]


def sorted_segments(x):
    return torch.cat([x[:1], *[x[begin:end].sort().values for begin, end in SEGMENTS], x[11:]])


INDICES = [3, 0, 0, 2, 1, 3, 3, 0, 2, 2, 1]
WEIGHTS = [0.5, 2.0, 1.0, -1.0, 3.0, 0.0, 1.0, 2.0, 4.0, 1.0, 0.25]


def pytorch_s_bags(table, indices, offsets, mode, weights=None):
    options = {"mode": mode, "include_last_offset": True}
    if weights:
        options["per_sample_weights"] = torch.tensor(weights)
    lookup = torch.tensor(indices), table, torch.tensor(offsets)
    return torch.nn.functional.embedding_bag(*lookup, **options)


def with_a_nan(x):
    # Under torch.compile, torch.tensor ignores the default device.
    addend = torch.zeros_like(x)
    addend[2] = torch.nan
    return x + addend


# The input's shape, our function, and the same from PyTorch's own.
DIFFERENTIABLE = {
    "top_k": ((4, 9), lambda x: st.top_k(x, 3).values, lambda x: x.topk(3).values),
    "top_k down": (
        (9, 2, 3),
        lambda x: st.top_k(x, 2, axis=0, mode="smallest", index_dtype="int32").values,
        lambda x: x.topk(2, 0, largest=False).values,
    ),
    "top_k flat": (
        (4, 9),
        lambda x: st.top_k(x, 5, axis=None, index_offset=7, fill_index=0).values,
        lambda x: x.flatten().topk(5).values,
    ),
    "top_k unsorted": (
        (2, 3000),
        lambda x: st.top_k(x, 500, sorted=False, begin=1).values.sort().values,
        lambda x: x[:, 1:].topk(500).values.flip(1),
    ),
    "top_k windows": (
        (2, 9),
        lambda x: st.top_k(x, 4, begin=1, end=torch.tensor([3, 9]), fill_value=0).values,
        lambda x: torch.stack([padded_top(x[0, 1:3], 4), padded_top(x[1, 1:], 4)]),
    ),
    "top_k segments": (
        (13,),
        lambda x: st.top_k(x, 2, offsets=OFFSETS, fill_value=0.0).values,
        lambda x: by_segments(x, lambda part: padded_top(part, 2)),
    ),
    "sort": (
        (5, 3),
        lambda x: st.sort(x, axis=0, descending=True),
        lambda x: x.sort(0, descending=True).values,
    ),
    "sort flat": ((5, 3), lambda x: st.sort(x, axis=None), lambda x: x.flatten().sort().values),
    "sort segments": ((13,), lambda x: st.sort(x, offsets=OFFSETS), sorted_segments),
    "sum": (
        (13, 2),
        lambda x: st.segment_reduce(x, torch.tensor(OFFSETS), check=False),
        lambda x: by_segments(x, lambda part: part.sum(0)),
    ),
    "mean": (
        (13,),
        lambda x: st.segment_reduce(x, OFFSETS, "mean").nan_to_num(),
        lambda x: by_segments(x, lambda part: part.sum() / max(len(part), 1)),
    ),
    "weighted sum": (
        (11,),
        lambda x: st.segment_reduce(x, OFFSETS, weights=WEIGHTS),
        lambda x: by_segments(x * torch.tensor(WEIGHTS), torch.sum),
    ),
    "sums through indices": (
        (5,),
        lambda x: st.segment_reduce(x, OFFSETS, ("count", "sum"), indices=INDICES)[1],
        lambda x: by_segments(x[INDICES], torch.sum),
    ),
    "mean without NaN": (
        (13,),
        lambda x: st.segment_reduce(with_a_nan(x), [1, 4], "mean", skipna=True),
        lambda x: (x[1:2] + x[3:4]) / 2,
    ),
    "weighted bags": (
        (5, 3),
        lambda x: st.embedding_bag(x, INDICES, [0, 4, 4, 11], weights=torch.tensor(WEIGHTS)),
        lambda x: pytorch_s_bags(x, INDICES, [0, 4, 4, 11], "sum", WEIGHTS),
    ),
    "means of two tables": (
        (5, 3),
        lambda x: st.embedding_bag(
            x, [1, -1, 1, 2, 0, 2], [0, 2, 4, 6, 6], "mean", rows_per_table=[2, 3], check=False
        ),
        lambda x: pytorch_s_bags(x, [1, 1, 2, 4], [0, 1, 2, 4, 4], "mean"),
    ),
    "uneven tables": (
        (5, 3),
        lambda x: st.embedding_bag(
            x, [1, 0, 2], [0, 1, 2, 3], rows_per_table=[2, 3], batch_offsets=[0, 1, 3]
        ),
        lambda x: x[[1, 2, 4]],
    ),
}


@pytest.mark.parametrize("backend", [None, "aot_eager"])
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_are_pytorch_s(name, backend):
    shape, ours, theirs = DIFFERENTIABLE[name]
    if backend:
        ours = torch.compile(ours, fullgraph=True, backend=backend)
    x = torch.randperm(int(np.prod(shape))).float().reshape(shape).requires_grad_()
    result, expected = ours(x), theirs(x)
    torch.testing.assert_close(result, expected)
    weights = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, weights) for y in (result, expected)))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_through_torch_func(name):
    shape, *functions = DIFFERENTIABLE[name]
    batch = torch.randperm(2 * int(np.prod(shape))).float().reshape(2, *shape)
    ours, theirs = (torch.func.grad(lambda x, f=f: f(x).square().sum()) for f in functions)
    expected = torch.stack([theirs(x) for x in batch])
    torch.testing.assert_close(ours(batch[0]), expected[0])
    torch.testing.assert_close(torch.vmap(ours)(batch), expected)


def test_each_of_several_results_adds_to_the_gradient():
    x = torch.ones(4, requires_grad=True)
    total, _, mean = st.segment_reduce(x, [0, 4], ("sum", "max", "mean"))
    (total + 2 * mean).backward()
    assert x.grad.tolist() == [1.5] * 4


@pytest.mark.fp64
def test_second_derivatives():
    x = torch.randn(13, dtype=torch.float64, requires_grad=True)
    for name in ("top_k segments", "sort segments", "mean"):
        function = DIFFERENTIABLE[name][1]
        assert torch.autograd.gradgradcheck(lambda x, function=function: function(x) ** 2, x)


def test_a_gradient_has_its_input_s_dtype():
    x = torch.ones(3, dtype=torch.float16, requires_grad=True)
    st.segment_reduce(x, [1, 3], "mean", dtype="float32").backward()
    assert (x.grad.dtype, x.grad.tolist()) == (torch.float16, [0, 0.5, 0.5])


def test_ties_send_the_gradient_to_the_element_that_was_taken():
    x = torch.tensor([1.0, 3.0, 3.0, 3.0], requires_grad=True)
    st.top_k(x, 2).values.backward(torch.tensor([5.0, 7.0]))
    assert x.grad.tolist() == [0, 5, 7, 0]


def test_host_offsets_may_change_before_the_backward_pass():
    x, offsets = torch.ones(3, requires_grad=True), np.array([0, 2])
    total = st.segment_reduce(x, offsets)
    offsets[1] = 1
    total.backward()
    assert x.grad.tolist() == [1, 1, 0]


@pytest.mark.parametrize("backend", [None, "aot_eager"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: st.run_length_encode(x).keys,
        lambda x: st.unique_all(x).values,
        lambda x: st.group((x.detach(), x)).keys[1],
        lambda x: st.groupby_reduce((x.detach(), x), x.detach()).keys[1],
        lambda x: st.probabilities(x),
        lambda x: st.sample(x, logprobs=0).logprobs,
        lambda x: st.embedding_bag_grad(x[:, None], [0], [0, 1, 1, 1]).values,
    ],
)
def test_no_gradient_is_dropped_silently(function, backend):
    x = torch.tensor([2.0, 1.0, 3.0], requires_grad=True)
    result = (torch.compile(function, backend=backend) if backend else function)(x)
    with pytest.raises(NotImplementedError, match="no gradient flows to"):
        (result.sum() + x.sum()).backward()


def test_what_needs_no_gradient_does_not_raise():
    x = torch.tensor([2.0, 1.0, 3.0], requires_grad=True)
    keys = st.sort_by_key(x.detach(), x).keys
    (x[st.argsort(x)] * keys).sum().backward()
    assert x.grad.tolist() == [2, 1, 3]
    assert st.bounds_check_indices([9], torch.arange(3), torch.tensor([0, 3]), weights=x).count == 0


def test_out_and_forward_mode_do_not_lose_a_gradient():
    x, plain = torch.ones(2, requires_grad=True), torch.ones(2)
    for a, out in [(x, plain), (plain, x)]:
        with pytest.raises(RuntimeError, match="out cannot be used while"):
            st.sort(a, out=out)
    with torch.no_grad():
        st.sort(x, out=x)
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(st.sort, (plain,), (plain,))


def test_autograd_sees_our_writes():
    x, factor = torch.ones(2, requires_grad=True), torch.tensor([2.0, 1.0])
    product = (x * factor).sum()
    st.sort(factor, out=factor)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    with torch.inference_mode():
        fresh = torch.tensor([2, 1])
        assert st.sort(fresh, out=fresh).tolist() == [1, 2]


def operator_cases():
    def x(*shape):
        return torch.randn(shape, requires_grad=True)

    offsets, small = torch.tensor(OFFSETS), torch.arange(13, dtype=torch.uint8)
    yield "top_k", (x(4, 9), 3), {}
    yield "top_k", (x(9, 4), 3), {"axis": 0, "end": torch.tensor([1, 2, 3, 9]), "begin": 1}
    yield "top_k", (x(13), 2), {"offsets": offsets, "index_dtype": "int32", "sorted": "index"}
    yield "sort", (x(4, 9),), {"axis": None}
    yield "sort", (x(13),), {"offsets": offsets}
    yield "argsort", (x(),), {"index_dtype": torch.int32}
    yield "sort_by_key", (small, torch.randn(13, 2)), {}
    yield "sort_by_key", (torch.randn(3, 2), torch.randn(3, 2)), {"axis": None}
    yield "sample", (x(4, 9),), {"uniform": torch.rand(4), "top_p": 0.9, "top_k": small[:4]}
    yield "beam_step", (torch.randn(2, 3, 9).half(), torch.randn(3), 4), {}
    yield "segment_reduce", (x(13, 2), offsets), {}
    for op in ("sum", "mean", "max", "argmin"):
        yield "segment_reduce", (small, offsets[2:], op), {}
    yield "segment_reduce", (None, offsets, "count"), {}
    yield "segment_reduce", (small, offsets), {"weights": torch.randn(13)}
    yield "reduce", (small.reshape(1, 13), "std"), {"axis": 0}
    yield "scatter_reduce", (small, torch.randn(13, 2), "argmax"), {"size": 13}
    yield "embedding_bag", (x(13, 4), small, offsets, "mean"), {"allow_trailing": True}
    yield "scan", (small,), {"offsets": offsets}
    yield "quantile", (torch.randn(3, 5), [0.1, 0.5]), {"axis": 0}
    yield "lexsort", ((small, torch.randn(13)),), {"descending": (True, False)}
    yield "bounds_check_indices", ([3], small.long(), offsets, "ignore"), {}


@pytest.mark.parametrize("nth", range(24))
def test_opcheck(nth):
    class Seen(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.extend([(operator, args)] * (operator.namespace == "sycl_algos"))
            return operator(*args, **kwargs or {})

    (name, arguments, options), seen = list(operator_cases())[nth], []
    with Seen():
        getattr(st, name)(*arguments, **options)
    torch.library.opcheck(*seen.pop())


def test_a_whole_graph_with_dynamic_shapes():
    def step(scores, indices, offsets, out):
        report = st.bounds_check_indices([scores.shape[0]], indices, offsets, "ignore")
        pooled = st.segment_reduce(scores[indices], offsets, check=False)
        st.argsort(pooled[0, :4], out=out)
        keys, values = st.sort_by_key(pooled, -pooled, descending=True)
        best = st.top_k(keys + 2 * values, k=scores.shape[1] // 2, return_values=False)
        return best.indices, values, report

    compiled = torch.compile(step, fullgraph=True, dynamic=True)
    for rows, columns in [(5, 8), (7, 12)]:
        inputs = torch.randn(rows, columns), torch.tensor([1, 9, 2, 4]), torch.tensor([0, 1, 4])
        inputs += (torch.zeros(4, dtype=torch.int64),)
        copies = [each.clone() for each in inputs]
        *results, report = compiled(*inputs)
        torch.testing.assert_close([results, list(inputs)], [list(step(*copies)[:2]), copies])
        assert report.first == (0, 1, 1, 9) and inputs[1][1] == 0


def test_sampling_draws_pytorch_s_numbers():
    logits = torch.randn(50, 300)

    def generator():
        return torch.Generator(logits.device).manual_seed(3)

    expected = st.sample(logits, uniform=torch.rand(50, generator=generator()), top_p=0.9)
    assert torch.equal(st.sample(logits, rng=generator(), top_p=0.9), expected)
    compiled = torch.compile(lambda x: st.sample(x, top_p=0.9), fullgraph=True, backend="aot_eager")
    for function in (lambda x: st.sample(x, top_p=0.9), compiled):
        torch.manual_seed(3)
        assert torch.equal(function(logits), expected)
        assert not torch.equal(function(logits), expected)


@pytest.mark.parametrize("op", ["sum", "mean", "max"])
def test_bags_are_pytorch_s(op):
    table, indices = torch.randn(300, 20), torch.randint(300, (2000,)).tolist()
    offsets = [0, 0, *range(7, 2000, 19), 2000]
    pooled = st.embedding_bag(table, indices, offsets, op)
    torch.testing.assert_close(pooled, pytorch_s_bags(table, indices, offsets, op))


def test_a_table_is_ordered_and_summarised_in_one_graph():
    def step(shop, price):
        order = st.lexsort((price, shop), descending=True)
        return st.scan(price[order], keys=shop[order]), st.quantile(price, 0.5)

    inputs = torch.tensor([1, 2, 1]), torch.tensor([3.0, 5.0, 4.0])
    sums, median = torch.compile(step, fullgraph=True, backend="aot_eager")(*inputs)
    assert (sums.tolist(), median.item()) == ([5, 4, 7], 4)


def test_a_compiled_scatter_updates_in_place():
    def update(into, index):
        return st.scatter_reduce(index, torch.ones(3), into=into) + 1

    into, compiled = torch.zeros(2), torch.compile(update, fullgraph=True)
    assert compiled(into, torch.tensor([1, 0, 1])).tolist() == [2, 3]
    with pytest.raises(sa.BoundsError, match=r"index\[0\] is 2"):
        compiled(into, torch.tensor([2, 0, 1]))
    assert into.tolist() == [1, 2]
    with pytest.raises(RuntimeError, match="into cannot be used while values requires grad"):
        st.scatter_reduce([0], torch.ones(1, requires_grad=True), into=into)


def test_a_bad_index_is_an_error_while_a_gradient_is_needed():
    with pytest.raises(sa.BoundsError, match=r"indices\[0\] is 2"):
        st.embedding_bag(torch.ones(2, 2, requires_grad=True), [2], [0, 1])


def test_a_compiled_check_still_raises():
    def lookup(table, indices):
        st.bounds_check_indices([3], indices + 0, torch.tensor([0, 2]), "fatal")
        return table[indices.clamp(0, 2)]

    compiled = torch.compile(lookup, fullgraph=True)
    assert compiled(torch.arange(3), torch.tensor([2, 1])).tolist() == [2, 1]
    with pytest.raises(sa.BoundsError, match=r"indices\[1\] is 7"):
        compiled(torch.arange(3), torch.tensor([2, 7]))


def test_lists_mean_under_compile_what_they_mean_without(on_intel_cpu):
    def moved(keys):
        return st.sort_by_key(keys, [0.1, 0.2]).values

    compiled = torch.compile(moved, fullgraph=True, backend="eager")
    assert compiled(torch.tensor([2, 1])).tolist() == [0.2, 0.1]


def test_an_xpu_queue_of_another_runtime_is_refused(monkeypatch):
    monkeypatch.setattr(_tensors, "loaded_runtimes", lambda: ["a/libsycl.so.8", "b/libsycl.so.9"])
    with pytest.raises(sa.DeviceError, match=r"different SYCL runtimes, a/.* and b/libsycl\.so\.9"):
        _tensors._XpuPlace(0, 0, True)


def test_other_tracers_see_the_operators():
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(lambda x: st.sort(x))(torch.tensor([2.0, 1.0]))
    assert graph(torch.tensor([9.0, 4.0])).tolist() == [4, 9]
    assert st.top_k(torch.empty(5, 7, device="meta"), 2).indices.shape == (5, 2)
    with pytest.raises(TypeError, match="depends on the data"):
        make_fx(lambda x: st.unique_all(x).values)(torch.ones(2))
