"""Whole steps of training, forward and backward, beside PyTorch's fastest eager form."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..arrays import Array
from ..data import generator, indices_into, normal
from ..harness import Bench, Case, Contender, expect, optional
from ..results import OURS

TABLES, DIM, LR, EPS = 26, 64, 0.01, 1e-10


class Batch:
    """Zipf indices into each of the tables, and the gradient of the pooled rows."""

    def __init__(self, bench: Bench, bags: int, length: int) -> None:
        self.bench, self.rows, self.bags = bench, bench.scaled(100_000), bench.scaled(bags)
        count = TABLES * self.bags * length
        own = indices_into(self.rows, count, "Zipf").astype("i8")
        stacked = own + np.arange(TABLES).repeat(count // TABLES) * self.rows
        offsets, grad = np.arange(0, count + 1, length), normal(self.bags, TABLES * DIM)
        self.table = np.resize(normal(4099, DIM), (TABLES * self.rows, DIM))
        self.own, self.stacked, self.offsets, self.grad = map(
            bench.tensor, (own, stacked, offsets, grad)
        )
        # The first bag's rows, and what the first step gives for them.
        self.watched = stacked[:length]
        self.pooled = self.table[self.watched].sum(0)
        reads = np.flatnonzero(stacked[: count // TABLES] == stacked[0])
        self.sum = grad[reads // length, :DIM].sum(0, "f8")

    def contender(
        self, name: str, step: Callable[[], Any], table: Any, optimizer: str
    ) -> Contender:
        """`step` gives the pooled rows, and changes `table`."""
        scale = 1 if optimizer == "sgd" else np.sqrt(np.mean(self.sum**2))
        right = self.table[self.watched[0]] - LR * self.sum / scale

        def check(pooled: Array, row: Array) -> None:
            expect(np.allclose(pooled[0, :DIM], self.pooled, 1e-4, 1e-4), "the pooled rows")
            expect(np.allclose(row, right, 1e-4, 1e-4), "the new row")

        row = table.detach()[int(self.watched[0])]
        return self.bench.by_torch(name, lambda: (step().detach(), row), check)

    def new_table(self) -> Any:
        return self.bench.tensor(self.table.copy())

    def bag_module(self, nn: Any, **options: Any) -> Any:
        options |= {"mode": "sum", "sparse": True, "include_last_offset": True}
        return nn.EmbeddingBag.from_pretrained(self.new_table(), freeze=False, **options)


def _by_pytorch(batch: Batch, optimizer: str) -> Contender:
    """One stacked table, whose indices already count from its start."""
    torch, module = batch.bench.torch, batch.bag_module(batch.bench.torch.nn)
    table = module.weight.detach()
    state = table.new_zeros(len(table))

    def step() -> Any:
        pooled = (
            module(batch.stacked, batch.offsets).view(TABLES, -1, DIM).transpose(0, 1).flatten(1)
        )
        (grad,) = torch.autograd.grad(pooled, module.weight, batch.grad)
        if optimizer == "sgd":
            table.add_(grad, alpha=-LR)
            return pooled
        grad = grad.coalesce()
        rows, sums = grad.indices()[0], grad.values()
        state[rows] = held = state[rows] + sums.square().mean(1)
        table.index_add_(0, rows, sums / (held.sqrt() + EPS)[:, None], alpha=-LR)
        return pooled

    return batch.contender("PyTorch", step, table, optimizer)


def _by_fbgemm(batch: Batch, optimizer: str) -> Contender:
    names = optional("fbgemm_gpu.split_table_batched_embeddings_ops_training")
    specs = [(batch.rows, DIM, names.EmbeddingLocation.HOST, names.ComputeDevice.CPU)] * TABLES
    kind = (
        names.OptimType.EXACT_SGD if optimizer == "sgd" else names.OptimType.EXACT_ROWWISE_ADAGRAD
    )
    module = names.SplitTableBatchedEmbeddingBagsCodegen(
        specs, optimizer=kind, learning_rate=LR, eps=EPS
    )
    tables = module.split_embedding_weights()
    for table, values in zip(tables, batch.new_table().chunk(TABLES), strict=True):
        table.copy_(values)

    def step() -> Any:
        (pooled := module(batch.own, batch.offsets)).backward(batch.grad)
        return pooled

    return batch.contender("FBGEMM", step, tables[0], optimizer)


def updating(bench: Bench, length: int, optimizer: str) -> Iterator[Contender]:
    batch = Batch(bench, 4096, length)
    module = bench.for_tensors.nn.EmbeddingTables.from_pretrained(
        batch.new_table(), [batch.rows] * TABLES, optimizer=optimizer, lr=LR
    )

    def step() -> Any:
        (pooled := module(batch.own, batch.offsets)).backward(batch.grad)
        return pooled

    yield batch.contender(OURS, step, module.weight, optimizer)
    yield _by_pytorch(batch, optimizer)
    if bench.on_cpu and bench.fbgemm:
        yield _by_fbgemm(batch, optimizer)


def swapped(bench: Bench, length: int) -> Iterator[Contender]:
    batch = Batch(bench, 4096, length)
    grad = batch.grad.view(-1, TABLES, DIM).transpose(0, 1).flatten(0, 1)
    for name, nn in (OURS, bench.for_tensors.nn), ("PyTorch", bench.torch.nn):
        module = batch.bag_module(nn)
        optimizer = bench.torch.optim.SGD(module.parameters(), LR)

        def step(module: Any = module, optimizer: Any = optimizer) -> Any:
            optimizer.zero_grad()
            (pooled := module(batch.stacked, batch.offsets)).backward(grad)
            optimizer.step()
            return pooled

        yield batch.contender(name, step, module.weight, "sgd")


def pooling(bench: Bench) -> Iterator[Contender]:
    batch = Batch(bench, 256, 10)
    table, lookup = batch.new_table(), (batch.stacked, batch.offsets)

    def check(pooled: Array) -> None:
        expect(np.allclose(pooled[0], batch.pooled, 1e-4, 1e-4), "the pooled rows")

    pool = functools.partial(
        bench.torch.nn.functional.embedding_bag, mode="sum", include_last_offset=True
    )
    yield bench.replayed(
        OURS, lambda: bench.for_tensors.embedding_bag(table, *lookup, check=False), check
    )
    yield bench.replayed("PyTorch", lambda: pool(lookup[0], table, lookup[1]), check)


def attending(bench: Bench, edges: int) -> Iterator[Contender]:
    """The edges are sorted by their targets. There are 8 heads of 16 columns."""
    torch, st, rng = bench.torch, bench.for_tensors, generator()
    edges = bench.scaled(edges)
    nodes = edges // 16 + 1
    ordered = np.sort(rng.integers(0, nodes, edges))
    sources, targets = bench.tensor(rng.integers(0, nodes, edges)), bench.tensor(ordered)
    offsets = bench.tensor(np.searchsorted(ordered, np.arange(nodes + 1)))
    scores, hidden, grad = (
        bench.tensor(rng.standard_normal(shape, "f4"))
        for shape in [(edges, 8), *[(nodes, 8, 16)] * 2]
    )
    inputs = scores.requires_grad_(), hidden.requires_grad_()

    def ours() -> Any:
        shares = st.softmax(scores, offsets=offsets)
        pooled = st.segment_reduce(hidden, offsets, indices=sources, weights=shares)
        return pooled.detach(), *torch.autograd.grad(pooled, inputs, grad)

    def theirs() -> Any:
        zeros, places = scores.new_zeros(nodes, 8), targets[:, None].expand(-1, 8)
        tops = zeros.scatter_reduce(0, places, scores.detach(), "amax", include_self=False)
        shares = (scores - tops.index_select(0, targets)).exp()
        shares = shares / zeros.index_add(0, targets, shares).index_select(0, targets)
        messages = hidden.index_select(0, sources) * shares[..., None]
        pooled = torch.zeros_like(hidden).index_add_(0, targets, messages)
        return pooled.detach(), *torch.autograd.grad(pooled, inputs, grad)

    right = [each.cpu().numpy() for each in theirs()]

    def check(*parts: Array) -> None:
        for pair in zip(parts, right, strict=True):
            expect(np.allclose(*pair, 1e-3, 1e-4), "the sums or their gradients")

    yield bench.by_torch(OURS, ours, check)
    yield bench.by_torch("PyTorch", theirs, check)


def routing(bench: Bench) -> Iterator[Contender]:
    """4096 tokens go to 8 of 256 experts, whose blocks are padded to multiples of 64."""
    torch, st, host = bench.torch, bench.for_tensors, normal(4096, 256)
    logits, length = bench.tensor(host), 4096 * 8 + 256 * 63
    chosen = np.argsort(-host, kind="stable")[:, :8].ravel()
    ones, places = bench.tensor(np.ones(len(chosen), "i8")), bench.tensor(np.arange(len(chosen)))

    def ours() -> Any:
        experts = st.top_k(logits, 8).indices.flatten()
        return st.group(experts, size=256, align=64, check=False)[1:]

    def theirs() -> Any:
        experts, order = logits.topk(8).indices.flatten().to(torch.int16).sort(stable=True)
        counts = ones.new_zeros(257).index_add_(0, (experts := experts.long()) + 1, ones)
        offsets = ((counts + 63) // 64 * 64).cumsum(0)
        padded = places + (offsets - counts.cumsum(0))[experts]
        return offsets, order.new_full((length,), -1).scatter_(0, padded, order)

    def check(offsets: Array, order: Array) -> None:
        expect(np.array_equal(np.diff(offsets), -(np.bincount(chosen) // -64) * 64), "the offsets")
        expect(np.array_equal(order[order >= 0], np.argsort(chosen, kind="stable")), "the order")

    yield bench.replayed(OURS, ours, check)
    yield bench.replayed("PyTorch", theirs, check)


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.torch:
        return
    for length in (1, 10):
        for optimizer in ("sgd", "rowwise_adagrad"):
            name = f"EmbeddingTables, {optimizer}, 26 x 4096 bags of {length}"
            yield Case(name, functools.partial(updating, bench, length, optimizer))
        name = f"EmbeddingBag with SGD, 26 x 4096 bags of {length}"
        yield Case(name, functools.partial(swapped, bench, length))
    power = 19 if bench.on_cpu else 22
    yield Case(f"graph attention, 2^{power} edges", functools.partial(attending, bench, 2**power))
    if bench.on_cuda:
        yield Case(
            "embedding_bag, 26 x 256 bags of 10, replayed", functools.partial(pooling, bench)
        )
        yield Case("routing 4096 tokens to 8 of 256, replayed", functools.partial(routing, bench))
