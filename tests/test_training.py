"""The modules of sycl_algos.torch.nn, and whole training runs beside PyTorch's."""

import copy
import io

import numpy as np
import pytest
from front_ends import torch_device

torch = pytest.importorskip("torch")
import sycl_algos.torch as st  # noqa: E402
from sycl_algos.torch import _steps  # noqa: E402

F = torch.nn.functional
ROWS, DIM, BATCH = [50, 3, 20], 8, 16


@pytest.fixture
def on(queue):
    torch.manual_seed(0)
    return torch_device(queue)


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "max", "padding_idx": 2},
        {"mode": "mean", "padding_idx": -1, "sparse": True},
        {"mode": "sum", "sparse": True, "include_last_offset": True},
        {"mode": "sum", "padding_idx": 0},
    ],
)
def test_embedding_bag_is_pytorch_s(on, options):
    theirs = torch.nn.EmbeddingBag(6, 3, device=on, **options)
    ours = st.nn.EmbeddingBag(6, 3, device=on, **options)
    ours.load_state_dict(theirs.state_dict())
    indices = torch.randint(6, (12,), device=on)
    offsets = torch.tensor([0, 5, 5, 12][: 3 + theirs.include_last_offset], device=on)
    for lookup in [(indices, offsets), (indices.reshape(3, 4).int(), None)]:
        weights = torch.rand(lookup[0].shape, device=on, requires_grad=True)
        weights = [weights] * (options["mode"] == "sum")
        found = []
        for module in (ours, theirs):
            pooled = module(*lookup, *weights)
            table, *rest = torch.autograd.grad(pooled.square().sum(), [module.weight, *weights])
            found.append([pooled, table.to_dense(), *rest])
            assert table.is_sparse == module.sparse
        torch.testing.assert_close(*found)


def test_embedding_bag_s_other_forms_and_refusals(on):
    table = torch.randn(6, 3, device=on)
    module = st.nn.EmbeddingBag.from_pretrained(table, mode="sum", check=False)
    bags = [torch.tensor(each, device=on) for each in ([1, 9], [4])]
    found = module(torch.nested.nested_tensor(bags, layout=torch.jagged))
    assert torch.equal(found, table[[1, 4]]) and not found.requires_grad
    module.check = True
    with pytest.raises(st.BoundsError):
        module(bags[0][None])
    with pytest.raises(ValueError, match="needs 1-D offsets"):
        module(bags[1])
    for option in ({"max_norm": 1.0}, {"scale_grad_by_freq": True}):
        with pytest.raises(NotImplementedError, match=next(iter(option))):
            st.nn.EmbeddingBag(6, 3, **option)


def test_a_sparse_gradient_of_fixed_length_has_each_sum_once(on, family):
    grad, rows = torch.randn(4, 3, device=on), torch.tensor([5, -1, 2, 5, 5, -1], device=on)
    bags = torch.tensor([0, 0, 1, 1, 3, 0], device=on)
    sums, listed = _steps.spread_rows(grad, rows, bags, 7, sparse=True)
    assert listed.tolist() == [2, 5, 5, 5, 2, 2] and not sums[2:].any()
    torch.testing.assert_close(sums[:2], torch.stack([grad[1], grad[[0, 1, 3]].sum(0)]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("row", [(1,), (3, 5), (2, 64), (1, 300)])
def test_the_gradients_of_weighted_sums_in_each_family(on, family, dtype, row):
    table, grad = (torch.randint(-2, 3, (n, *row), device=on).to(dtype) for n in (40, 100))
    weights = torch.randint(0, 2, (700, row[0]), device=on).float()
    indices, offsets = torch.randint(-1, 40, (700,), device=on), torch.arange(0, 701, 7, device=on)
    inputs = table.requires_grad_(), weights.requires_grad_()
    found = torch.autograd.grad(
        st.segment_reduce(table, offsets, indices=indices, weights=weights), inputs, grad
    )
    terms = (
        table.float()[indices].reshape(700, row[0], -1)
        * (weights * (indices >= 0)[:, None])[..., None]
    )
    right = torch.autograd.grad(terms.reshape(100, 7, *row).sum(1), inputs, grad.float())
    torch.testing.assert_close(found, right, rtol=0, atol=0)


def batch(step, on):
    """Table 1 has a row that nearly every bag reads."""
    rng = torch.Generator().manual_seed(step)
    sizes = torch.randint(0, 5, (len(ROWS), BATCH), generator=rng)
    indices = [
        torch.randint(rows, (int(own.sum()),), generator=rng)
        for rows, own in zip(ROWS, sizes, strict=True)
    ]
    offsets = F.pad(sizes.flatten().cumsum(0), (1, 0))
    return torch.cat(indices).to(on), offsets.to(on), (sizes[0] > 2).float().to(on)


class PlainTables(torch.nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = torch.nn.Parameter(weight.detach().clone())

    def forward(self, indices, offsets, weights=None):
        ends = offsets[::BATCH]
        starts = ends.new_tensor([0, *ROWS[:-1]]).cumsum(0).repeat_interleave(ends.diff())
        options = {"mode": "sum", "per_sample_weights": weights, "include_last_offset": True}
        pooled = F.embedding_bag(indices + starts, self.weight, offsets, **options)
        return torch.cat(pooled.split(BATCH), 1)


def train(model, steps, on, update_table=lambda: None):
    losses = []
    for step in steps:
        indices, offsets, labels = batch(step, on)
        model.zero_grad()
        loss = F.binary_cross_entropy_with_logits(
            model[1](model[0](indices, offsets))[:, 0], labels
        )
        loss.backward()
        with torch.no_grad():
            update_table()
            for each in model[1].parameters():
                each -= 0.1 * each.grad
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("optimizer", [None, "sgd", "adagrad", "rowwise_adagrad"])
def test_a_recommender_follows_pytorch_repeats_and_resumes(on, optimizer):
    def made():
        tables = st.nn.EmbeddingTables(ROWS, DIM, optimizer=optimizer, lr=optimizer and 0.1)
        return torch.nn.ModuleList([tables, torch.nn.Linear(len(ROWS) * DIM, 1)]).to(on)

    def run(model, steps):
        table = model[0].weight
        return train(model, steps, on, lambda: optimizer or table.add_(table.grad, alpha=-0.1))

    model = made()
    second, plain = (
        copy.deepcopy(model),
        torch.nn.ModuleList([PlainTables(model[0].weight), copy.deepcopy(model[1])]),
    )
    table, state = plain[0].weight, torch.zeros_like(plain[0].weight)

    def update_plainly():
        squares = table.grad.square()
        state.add_(squares.mean(1, keepdim=True) if optimizer == "rowwise_adagrad" else squares)
        table.sub_(0.1 * table.grad / (state.sqrt() + 1e-10 if "adagrad" in str(optimizer) else 1))

    losses = run(model, range(200))
    assert losses == pytest.approx(train(plain, range(200), on, update_plainly), rel=1e-3)
    assert sum(losses[-20:]) < sum(losses[:20]) and (model[0].weight.grad is None) == bool(
        optimizer
    )
    first_half, stored, resumed = run(second, range(100)), io.BytesIO(), made()
    torch.save(second.state_dict(), stored)
    resumed.load_state_dict(torch.load(io.BytesIO(stored.getvalue())))
    assert first_half + run(resumed, range(100, 200)) == losses
    torch.testing.assert_close(resumed.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_weights_get_their_gradient_before_the_update_and_lr_may_change(on):
    tables = [torch.randn(rows, DIM, device=on) for rows in ROWS]
    module = st.nn.EmbeddingTables.from_pretrained(tables, optimizer="sgd", lr=9.0)
    module.lr, plain, (indices, offsets, _) = (
        torch.tensor(0.5, device=on),
        PlainTables(module.weight),
        batch(0, on),
    )
    weights = [torch.ones(len(indices), device=on, requires_grad=True) for _ in range(2)]
    for model, own in zip(
        [torch.compile(module, backend="aot_eager"), plain], weights, strict=True
    ):
        with torch.autocast(on, torch.bfloat16):
            model(indices, offsets, own).square().sum().backward()
    torch.testing.assert_close(weights[0].grad, weights[1].grad)
    torch.testing.assert_close(
        module.weight, plain.weight - plain.weight.grad / 2, rtol=1e-4, atol=1e-4
    )


def test_bfloat16_tables_keep_a_float32_state_and_a_bad_index_changes_nothing(on):
    module = st.nn.EmbeddingTables(ROWS, DIM, optimizer="adagrad", lr=0.5, device=on)
    module.state += 1.001
    module.bfloat16()
    before, (indices, offsets, _) = copy.deepcopy(module.state_dict()), batch(0, on)
    assert module.weight.dtype == torch.bfloat16 and module.state[0, 0] == torch.tensor(1.001)
    with pytest.raises(st.BoundsError, match="table 1"):
        module(indices.index_fill(0, offsets[BATCH + 8], 3), offsets).sum().backward()
    with torch.no_grad():
        module(indices, offsets)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    loss = module(indices, offsets).sum()
    with pytest.raises(NotImplementedError, match="second derivative"):
        torch.autograd.grad(loss, module.weight, create_graph=True)
    loss.backward()
    assert (module.weight[50] < before["weight"][50]).all() and (module.state[50] > 2).all()


def test_an_update_is_refused_while_autograd_follows_the_table(on):
    table, grad = (torch.ones(2, 1, device=on, requires_grad=True) for _ in range(2))
    with pytest.raises(RuntimeError, match="table requires grad"):
        st.embedding_bag_update(table, grad, [1, 1], [0, 1, 2], lr=1)
    step = torch.compile(st.embedding_bag_update, fullgraph=True, backend="aot_eager")
    for update in (st.embedding_bag_update, step):
        update(table.detach(), grad, [1, 1], [0, 1, 2], lr=1)
    assert table.flatten().tolist() == [1, -3]


@pytest.mark.parametrize("front", ["torch"], indirect=True)
@pytest.mark.parametrize("optimizer", [None, "rowwise_adagrad"])
def test_a_whole_step_can_be_captured(front, gpu, optimizer):
    options = {"optimizer": optimizer, "lr": optimizer and 0.1, "check": False, "device": "cuda"}
    module, (indices, offsets, _) = (
        st.nn.EmbeddingTables(ROWS, DIM, "mean", **options),
        batch(0, "cuda"),
    )
    eager = copy.deepcopy(module)

    def step(module=module):
        (grad,) = torch.autograd.grad(
            module(indices, offsets).square().sum(), module.weight, allow_unused=True
        )
        if grad is not None:
            module.weight.detach().index_add_(0, grad._indices()[0], grad._values(), alpha=-0.1)

    _, replay = gpu.capture(step)
    for _ in range(3):
        replay(), step(eager)
    assert torch.equal(module.weight, eager.weight)


def test_a_graph_network_follows_pytorch_and_repeats(on):
    nodes, heads = 60, 2
    sources, targets = (
        torch.randint(nodes, (400,), device=on),
        torch.randint(nodes - 5, (400,), device=on).sort().values,
    )
    offsets = torch.searchsorted(targets, torch.arange(nodes + 1, device=on))
    features, labels = torch.randn(nodes, 6, device=on), torch.randint(3, (nodes,), device=on)
    first = torch.nn.ModuleList([torch.nn.Linear(6, heads * 5), torch.nn.Linear(heads * 6, 3)]).to(
        on
    )

    def ours(hidden):
        shares = st.softmax(
            st.take(hidden[..., 0], sources) + st.take(hidden[..., 1], targets).tanh(),
            offsets=offsets,
        )
        pooled = st.segment_reduce(hidden, offsets, indices=sources, weights=shares)
        return pooled, st.scatter_reduce(targets, shares, "max", size=nodes).clamp(min=0)

    def theirs(hidden):
        shares = (hidden[sources, :, 0] + hidden[targets, :, 1].tanh()).exp()
        zeros = shares.new_zeros(nodes, heads)
        shares = shares / zeros.index_add(0, targets, shares)[targets]
        pooled = torch.zeros_like(hidden).index_add(0, targets, hidden[sources] * shares[..., None])
        return pooled, zeros.scatter_reduce(0, targets[:, None].expand_as(shares), shares, "amax")

    def run(attend):
        model, losses = copy.deepcopy(first), []
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(200):
            pooled, most = attend(model[0](features).reshape(nodes, heads, 5))
            loss = F.cross_entropy(model[1](torch.cat([pooled.flatten(1), most], 1)), labels)
            optimizer.zero_grad(), loss.backward(), optimizer.step()
            losses.append(loss.item())
        return losses

    losses = run(ours)
    assert losses == run(ours) == pytest.approx(run(theirs), rel=1e-3)
    assert losses[-1] < losses[0]


@pytest.mark.usefixtures("family")
@pytest.mark.parametrize("dim", [1, 3, 64])
@pytest.mark.parametrize("mode", ["sum", "mean"])
def test_the_tables_lie_side_by_side_whatever_the_bags_lengths(queue, rng, dim, mode):
    """Some bags cross tiles, and the last table has a crowd of empty ones."""
    lengths = np.zeros((3, 20_000), "i8")
    lengths[0], lengths[1, ::999], lengths[2, -1] = rng.integers(0, 3, 20_000), 700, 2
    offsets = torch.from_numpy(np.cumsum([0, *lengths.ravel()]))
    indices = torch.from_numpy(rng.integers(0, 9, lengths.sum()))
    tables = torch.from_numpy(rng.integers(-9, 9, (3, 9, dim))).float()
    stacked = indices + 9 * torch.from_numpy(np.repeat(range(3), lengths.sum(1)))
    options = {"mode": mode, "include_last_offset": True}
    right = torch.nn.functional.embedding_bag(stacked, tables.flatten(0, 1), offsets, **options)
    on = torch_device(queue)
    module = st.nn.EmbeddingTables.from_pretrained([*tables], mode=mode, device=on)
    found = module(indices.to(on), offsets.to(on)).detach().cpu()
    torch.testing.assert_close(found, torch.cat(right.chunk(3), 1))
