"""What holds for all functions. A new one gets these tests through its checks in the self-test."""

import itertools

import numpy as np
import pytest
import recorded
from front_ends import torch_device
from oracles import assert_same, host
from pools import attempts
from recorded import arrays_in, map_arrays

import sycl_algos as sa
from sycl_algos._ops.operation import OPERATIONS

pytestmark = pytest.mark.parametrize("name", recorded.FUNCTIONS)


@pytest.mark.sanitized
def test_every_library_s_arrays(front, queue, name):
    kind = type(front.up([1]))
    for call in recorded.calls(queue, name):
        result = call.run(arguments := call.on(front.up), front.sa)
        call.check(result, arguments)
        assert not arrays_in(arguments) or {type(each) for each in arrays_in(result)} <= {kind}


def test_each_allocation_may_fail(pool, family, queue, up, name):
    for call in recorded.calls(queue, name):
        arguments = call.on(up)
        if call.takes_out:
            outs = tuple(up(np.ones_like(each)) for each in call.results)
            arguments["out"] = outs if len(outs) > 1 else outs[0]
        before = [host(each).copy() for each in arrays_in(arguments)]

        def fail_then_succeed(call=call, arguments=arguments):
            options = arguments | {"sycl_queue": queue}
            call.check((yield from attempts(pool, lambda: call.run(options), not call.takes_out)))

        for _ in fail_then_succeed():
            for array, original in zip(arrays_in(arguments), before, strict=True):
                assert_same(array, original)


@pytest.mark.parametrize("front", ["numpy", "dpctl"], indirect=True)
def test_out_may_lie_over_any_input(front, queue, name):
    calls = [each for each in recorded.calls(queue, name) if each.takes_out]
    if not calls:
        pytest.skip("it has no `out`")
    for call in calls:
        for victim, nth in itertools.product(arrays_in(call.arguments), range(len(call.results))):
            result = call.results[nth]
            shared = np.zeros(max(victim.nbytes, result.nbytes) // 8 * 8 + 8, "u1")
            shared[: victim.nbytes] = victim.ravel().view("u1")
            memory = front.up(shared)

            def view(like, memory=memory):
                kind = type(memory)
                return kind(like.shape, like.dtype, buffer=getattr(memory, "usm_data", memory))

            arguments = map_arrays(
                call.arguments, lambda x, victim=victim: view(x) if x is victim else front.up(x)
            )
            outs = tuple(view(result) if each is result else None for each in call.results)
            call.check(call.run(arguments | {"out": outs if len(outs) > 1 else outs[0]}, front.sa))


def without_checks(arguments):
    return arguments | {"check": False} if "check" in arguments else arguments


@pytest.mark.parametrize("front", ["torch", "cupy"], indirect=True)
def test_a_capture_replays_it_or_refuses_it(front, gpu, queue, name):
    for call in recorded.calls(queue, name):
        arguments = without_checks(call.on(front.up))
        arguments |= {"q": call.arguments["q"]} if name == "quantile" else {}

        def step(call=call, arguments=arguments):
            arrays_in(arguments)[0] + 0  # an empty graph is a warning
            try:
                return [call.run(arguments, front.sa)]
            except sa.DeviceError as error:
                assert "a graph is being captured" in str(error)

        if not arrays_in(arguments):
            continue
        result, replay = gpu.capture(step)
        replay()
        assert (result is not None) == OPERATIONS[name].has_fixed_shapes(arguments)
        if result is not None:
            call.check(result[0], arguments)


@pytest.mark.parametrize("front", ["torch"], indirect=True)
def test_a_tracer_is_told_its_results_with_their_sizes_left_open(front, queue, name):
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    for call in recorded.calls(queue, name):
        arguments = call.on(front.up)
        if not (tensors := arrays_in(arguments)):
            continue

        def function(*tensors, call=call, arguments=arguments):
            given = iter(tensors)
            result = call.run(map_arrays(arguments, lambda _: next(given)), front.sa)
            return arrays_in(result)

        trace = make_fx(function, tracing_mode="symbolic")
        if not OPERATIONS[name].has_fixed_shapes(arguments):
            with pytest.raises(TypeError, match="depends on the data"):
                trace(*tensors)
            continue
        graph = trace(*tensors)
        results = graph(*tensors)
        *_, output = graph.graph.nodes
        # A size that is not open is 0 or 1, as PyTorch has it, or else an argument's value or the
        # length of a list.
        values = [*arguments.values(), *(len(x) for x in arguments.values() if type(x) is list)]
        fixed = {0, 1, *(n + more for n in values if type(n) is int for more in (-1, 0, 1))}
        for node, result, right in zip(output.args[0], results, call.results, strict=bool(results)):
            assert_same(result, right)
            stated = node.meta["val"]
            assert (stated.dtype, stated.device.type) == (result.dtype, torch_device(queue))
            assert [n for n in stated.shape if type(n) is int and n not in fixed] == []
            assert stated.shape == torch.Size(right.shape)


@pytest.mark.parametrize("front", ["torch"], indirect=True)
def test_vmap_gives_each_item_s_result_or_refuses(front, queue, name):
    import torch

    for call in recorded.calls(queue, name)[:4]:
        arguments = call.on(front.up)
        if not (tensors := arrays_in(arguments)):
            continue

        def function(item, call=call, arguments=arguments, first=tensors[0]):
            given = map_arrays(arguments, lambda each: item if each is first else each)
            return arrays_in(call.run(given, front.sa))

        other = tensors[0] if tensors[0] is arguments.get("offsets") else tensors[0].flip(-1)
        batch = torch.stack([tensors[0], other], -1)
        writes = name in ("bounds_check_indices", "embedding_bag_update")
        if writes or not OPERATIONS[name].has_fixed_shapes(arguments):
            with pytest.raises(TypeError, match="vmap takes no call"):
                torch.vmap(function, -1)(batch)
            continue
        for nth, item in enumerate(batch.unbind(-1)):
            for found, right in zip(torch.vmap(function, -1)(batch), function(item), strict=True):
                assert_same(found[nth], host(right))
