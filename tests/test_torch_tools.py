"""sycl_algos.torch under PyTorch's own tools: the compiler, autograd's checks and the profiler."""

import array

import numpy as np
import pandas as pd
import pytest
from front_ends import torch_device
from processes import python, succeeded

import sycl_algos as sa

torch = pytest.importorskip("torch")

import sycl_algos.torch as st  # noqa: E402


@pytest.fixture(autouse=True)
def device(queue):
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.device(kind := torch_device(queue)):
        yield kind


class Counting:
    """A back end that counts its compilations."""

    count = 0

    def __call__(self, graph, inputs):
        self.count += 1
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)


def compiled_at_most_twice(function, each_call_s_arguments):
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=(seen := Counting()))
    for arguments in each_call_s_arguments:
        result, expected = compiled(*arguments), function(*arguments)
        torch.testing.assert_close(result, expected)
        if result.requires_grad:
            grads = [torch.autograd.grad(y.sum(), arguments[0]) for y in (result, expected)]
            torch.testing.assert_close(*grads)
    assert 1 <= seen.count <= 2


@pytest.mark.parametrize("op", ["sum", "mean"])
@pytest.mark.parametrize("name", ["embedding_bag", "segment_reduce"])
def test_twenty_counts_of_indices_compile_at_most_twice(name, op):
    def pooled(table, indices, offsets):
        if name == "embedding_bag":
            return st.embedding_bag(table, indices, offsets, op)
        return st.segment_reduce(table, offsets, op, indices=indices)

    table = torch.randn(50, 4, requires_grad=True)
    compiled_at_most_twice(
        pooled,
        [(table, torch.randint(50, (2 * n,)), 2 * torch.arange(n + 1)) for n in range(6, 26)],
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda x, u, setting: st.sample(x, temperature=setting, uniform=u),
        lambda x, u, setting: st.sample(x, top_p=setting, min_p=setting / 9, uniform=u),
        lambda x, u, setting: st.beam_step(x, setting, 3).values,
        lambda x, u, setting: st.quantile(x, setting),
        lambda x, u, setting: st.top_k(x, 3, end=1, fill_value=setting).values,
    ],
    ids=["temperature", "top_p", "scores", "q", "fill_value"],
)
def test_twenty_settings_compile_at_most_twice(function):
    logits, uniform = torch.randn(6, 40), torch.rand(6)
    compiled_at_most_twice(function, [(logits, uniform, n / 23) for n in range(1, 21)])


def test_an_axis_that_varies_gets_its_own_shapes():
    x = torch.randn(3, 4, 5, 6)
    compiled = torch.compile(st.reduce, fullgraph=True, dynamic=True)
    assert [compiled(x, axis=axis).shape for axis in (2, 3)] == [(3, 4, 6), (3, 4, 5)]


def test_a_generator_in_a_whole_graph(device):
    def twice(logits, rng):
        return st.sample(logits, rng=rng), st.sample(logits, rng=rng)

    logits, compiled = torch.randn(50, 300), torch.compile(twice, fullgraph=True)
    for seed in (1, 2):
        ours, eager = (torch.Generator(device).manual_seed(seed) for _ in range(2))
        for _ in range(2):
            torch.testing.assert_close(compiled(logits, ours), twice(logits, eager))


def everything_with_its_defaults(x, whole, offsets, table):
    pooled = st.embedding_bag(table, whole, offsets)
    return [
        pooled,
        st.embedding_bag_grad(pooled, whole, offsets).values,
        st.segment_reduce(x, offsets),
        st.scatter_reduce(whole, x, size=9),
        st.reduce(x),
        st.scan(x, offsets=offsets),
        st.quantile(x, 0.5),
        st.sort(x, offsets=offsets),
        st.argsort(x),
        st.sort_by_key(whole, x).values,
        st.lexsort((x, whole)),
        st.top_k(x, 3).values,
        st.sample(x * 1e6),
        st.beam_step(table, 0.0, 2).values,
        st.group(whole).order,
        st.groupby_reduce(whole, x).values,
        st.reduce_by_segment(whole, x).values,
        st.run_length_encode(whole).counts,
        st.unique_all(whole).counts,
        x * st.bounds_check_indices([9], whole, offsets).count,
    ]


def test_every_function_works_with_graphs_that_the_compiler_captures(device):
    if device != "cuda":
        pytest.skip("it captures graphs on a GPU only")
    compiled = torch.compile(everything_with_its_defaults, mode="reduce-overhead")
    for _ in range(4):  # it warms up, records, and then replays
        inputs = torch.randn(30), torch.randint(9, (30,)), torch.arange(0, 31, 5), torch.randn(9, 4)
        torch.compiler.cudagraph_mark_step_begin()
        torch.testing.assert_close(compiled(*inputs), everything_with_its_defaults(*inputs))


def test_a_training_step_works_with_graphs_that_the_compiler_captures(device):
    if device != "cuda":
        pytest.skip("it captures graphs on a GPU only")

    def loss(table, indices, offsets):
        return st.embedding_bag(table, indices, offsets).square().sum()

    table = torch.randn(9, 4, requires_grad=True)
    compiled = torch.compile(loss, mode="reduce-overhead")
    for _ in range(4):
        inputs = table, torch.randint(9, (30,)), torch.arange(0, 31, 5)
        torch.compiler.cudagraph_mark_step_begin()
        grads = [torch.autograd.grad(each(*inputs), table) for each in (compiled, loss)]
        torch.testing.assert_close(*grads)


def test_only_a_call_that_needs_the_host_is_kept_out_of_graphs():
    from torch.fx.experimental.proxy_tensor import make_fx

    def is_unsafe(**options):
        inputs = torch.ones(3, 2), torch.zeros(4, dtype=torch.int64), torch.arange(2)
        graph = make_fx(lambda *each: st.embedding_bag(*each, **options))(
            *[each.to("meta") for each in inputs]
        ).graph
        (node,) = [each for each in graph.nodes if "sycl_algos" in str(each.target)]
        return torch.Tag.cudagraph_unsafe in node.target.tags

    assert (is_unsafe(), is_unsafe(check=False)) == (True, False)


@pytest.mark.parametrize(
    "container",
    [pd.Series, lambda x: array.array("q", x), lambda x: np.array(x, ">i4"), np.array, list],
    ids=["Series", "array.array", "big-endian", "NumPy", "list"],
)
def test_host_arguments_are_copied_for_the_backward_pass(container):
    table, indices, offsets = torch.zeros(3, 1, requires_grad=True), [0, 0], [0, 2]
    indices, offsets = container(indices), container(offsets)
    results = [
        st.embedding_bag(table, indices, offsets),
        st.segment_reduce(table, offsets, indices=indices),
        st.top_k(table[:, 0], 2, offsets=offsets).values,
    ]
    indices[0] = indices[1] = 2
    offsets[1] = 1
    grads = [torch.autograd.grad(each.sum(), table)[0].flatten().tolist() for each in results]
    assert grads == [[2, 0, 0], [2, 0, 0], [1, 1, 0]]


def test_a_numpy_argument_is_copied_under_the_compiler_too(on_intel_cpu):
    table, indices = torch.zeros(3, 1, requires_grad=True), np.array([0, 0])
    lookup = torch.compile(st.embedding_bag, fullgraph=True, backend="aot_eager")
    pooled = lookup(table, indices, torch.tensor([0, 2]))
    indices[:] = 2
    assert torch.autograd.grad(pooled.sum(), table)[0].flatten().tolist() == [2, 0, 0]


@pytest.mark.parametrize("backend", [None, "aot_eager"])
@pytest.mark.parametrize("shares", [0.3, [0.1, 0.55, 0.9]], ids=str)
def test_the_gradient_of_q_is_pytorch_s(shares, backend):
    def ours(x, q):
        return st.quantile(x, q, axis=1)

    x, q = torch.randn(4, 13), torch.tensor(shares, requires_grad=True)
    result = (torch.compile(ours, fullgraph=True, backend=backend) if backend else ours)(x, q)
    expected = torch.quantile(x, q, 1)
    weights = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, q, weights) for y in (result, expected)))


def test_a_refused_call_leaves_versions_alone():
    out, indices = torch.zeros(2), torch.tensor([0, 7])
    for error, call in [
        (ValueError, lambda: st.sort(torch.ones(3), out=out)),
        (ValueError, lambda: st.sort(torch.ones(2), offsets=torch.tensor([0, 9]), out=out)),
        (sa.BoundsError, lambda: st.scatter_reduce(indices, torch.ones(2), into=out)),
        (sa.BoundsError, lambda: st.bounds_check_indices([3], indices, [0, 2], "fatal")),
    ]:
        with pytest.raises(error):
            call()
    assert (out._version, indices._version) == (0, 0)
    with pytest.raises(sa.BoundsWarning):  # an error in this suite, after the repair
        st.bounds_check_indices([3], indices, torch.tensor([0, 2]), "warning")
    assert indices._version == 1


def test_an_inference_tensor_is_written_in_inference_mode_only():
    with torch.inference_mode():
        made = torch.tensor([2, 1])
    for call in (lambda: st.sort(made, out=made), lambda: st.scatter_reduce([0], [1], into=made)):
        with pytest.raises(RuntimeError, match="is an inference tensor"):
            call()
    assert (made.tolist(), st.sort(made).tolist()) == ([2, 1], [1, 2])


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("layout", [torch.jagged, torch.strided], ids=str)
def test_a_nested_tensor_is_a_type_error(layout):
    nested = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=layout)
    for function in (st.sort, st.unique_all):
        with pytest.raises(TypeError, match="a is sparse, nested or without storage"):
            function(nested)


def test_the_profiler_sees_eager_calls():
    x = torch.randn(9, requires_grad=True)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        st.top_k(x, 2)
        st.unique_all(x.detach())
    assert {"sycl_algos::top_k", "sycl_algos::unique_all"} <= {e.name for e in profile.events()}


def test_it_works_without_any_of_pytorch_s_private_interfaces(device):
    program = f"""
import torch
from torch.fx.experimental.proxy_tensor import make_fx

# Only we must miss them, since PyTorch needs them itself.
torch._dynamo, (kept, torch._C) = torch._dynamo, (torch._C, None)
import importlib.util, sycl_algos
spec = importlib.util.spec_from_file_location(
    "sycl_algos.torch._private", sycl_algos.__file__.replace("__init__", "torch/_private")
)
spec.loader.exec_module(private := importlib.util.module_from_spec(spec))
torch._C = kept
import sys; sys.modules[spec.name] = private
import sycl_algos.torch as st

assert not private._CAN_ASK and st._functions._private is private
x = torch.tensor([2.0, 1.0], device="{device}", requires_grad=True)
st.top_k(x, 1).values.backward()
graph = make_fx(lambda x: st.sort(x))(x.detach())
print(st.sort(x.detach()).tolist(), x.grad.tolist(), graph(x.detach() * 3).tolist())
try:
    torch.func.jvp(st.sort, (x.detach(),), (x.detach(),))
except NotImplementedError:
    print("refused")
"""
    assert succeeded(python("-c", program)) == "[1.0, 2.0] [1.0, 0.0] [3.0, 6.0]\nrefused\n"


def test_a_sampler_s_steps_and_histories_compile_nothing_again():
    def step(logits, history, number):
        options = {"generated": history, "bias": (history, logits[:, :1].expand(history.shape))}
        drawn = st.sample(logits, presence_penalty=9, seed=5, step=number, logprobs=2, **options)
        chances = st.probabilities(logits[:, None], temperature=2)
        pair = torch.stack([logits, logits], 1)
        return drawn, st.verify_draft(pair, drawn.tokens[:, None], chances, seed=6, step=number)

    compiled = torch.compile(step, backend="aot_eager", fullgraph=True, dynamic=True)
    for number in range(4, 8):
        given = torch.randn(3, 50), torch.randint(50, (3, number)), number
        with torch.compiler.set_stance("fail_on_recompile" if number > 4 else "default"):
            torch.testing.assert_close(compiled(*given), step(*given), rtol=0, atol=0)
