"""The steps of examples/jobs, whole, beside the best ordinary way to do each."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from examples.jobs import beam_search, k_means, recommender, sampling, table

from ..arrays import Array
from ..data import generator, indices_into, normal, offsets_for
from ..harness import Bench, Case, Contender, expect, optional
from . import sample

Step = Callable[..., Any]


def race(
    bench: Bench,
    inputs: tuple[Array, ...],
    ours: Step,
    peer: Step,
    check: Callable[..., None],
    captured: bool = False,
) -> Iterator[Contender]:
    """Each contender gets its own copy of the inputs. `peer` takes `torch` first."""
    torch = bench.torch
    if torch:
        tensors = [bench.tensor(each.copy()) for each in inputs]
        steps = {"sycl_algos": functools.partial(ours, *tensors, sa=bench.for_tensors)}
        tensors = [bench.tensor(each.copy()) for each in inputs]
        steps["PyTorch"] = functools.partial(peer, torch, *tensors)
        for name, step in steps.items():
            yield bench.by_torch(name, as_graph(torch, step) if captured else step, check)
    if bench.dpnp:
        own = [bench.dpnp.asarray(bench.up(each)) for each in inputs]
        yield bench.ours(lambda: ours(*own), check, "dpnp arrays" if torch else "sycl_algos")


def as_graph(torch: Any, step: Step) -> Step:
    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = step()
    return lambda: (graph.replay(), result, step)[1]  # `step` keeps the inputs alive


def drawing(bench: Bench, captured: bool) -> Iterator[Contender]:
    logits = normal(bench.scaled(64), 128256)
    settings = sample.own_settings(len(logits))

    def peer(torch: Any, logits: Any, temperature: Any, top_k: Any, top_p: Any) -> Any:
        best, tokens = logits.topk(100)
        cut = torch.arange(100, device=logits.device) >= top_k[:, None]
        chances = (best / temperature[:, None]).masked_fill_(cut, -np.inf).softmax(-1)
        chances.masked_fill_(chances.cumsum(-1) - chances >= top_p[:, None], 0)
        return tokens.gather(1, torch.multinomial(chances, 1))[:, 0]

    check = sample.checker(logits, settings)
    return race(bench, (logits, *settings), sampling.step, peer, check, captured)


def searching(bench: Bench) -> Iterator[Contender]:
    logits = normal(bench.scaled(32), 4, 50257)
    scores = -generator().random(logits.shape[:2], np.float32)
    totals = logits - np.log(np.exp(logits, dtype=float).sum(-1, keepdims=True)) + scores[..., None]
    totals = totals.reshape(len(logits), -1)

    def check(best: Array, choices: Array) -> None:
        expect(np.allclose(best, np.sort(totals)[:, :-9:-1], atol=1e-4), "the scores")
        expect(np.allclose(best, np.take_along_axis(totals, choices, 1), atol=1e-4), "the choices")

    def peer(torch: Any, logits: Any, scores: Any) -> Any:
        return logits.log_softmax(-1).add_(scores[..., None]).flatten(1).topk(8)

    return race(bench, (logits, scores), functools.partial(beam_search.step, k=8), peer, check)


def clustering(bench: Bench) -> Iterator[Contender]:
    # Small integers make the distances exact, so that all contenders meet the same ties.
    points = generator().integers(-20, 21, (max(bench.scaled(500_000), 256), 32)).astype("f4")
    centres = points[:256]
    right = k_means.distances(points, centres).argmin(1)
    means = np.stack([np.bincount(right, each) / np.bincount(right) for each in points.T], 1)

    def check(nearest: Array, moved: Array) -> None:
        expect(np.array_equal(nearest, right), "the nearest centres")
        expect(np.allclose(moved, means, atol=1e-4), "the new centres")

    def peer(torch: Any, points: Any, centres: Any) -> Any:
        nearest = k_means.distances(points, centres).argmin(1)
        sums = torch.zeros_like(centres).index_add_(0, nearest, points)
        return nearest, sums / nearest.bincount(minlength=len(centres))[:, None]

    yield from race(bench, (points, centres), k_means.step, peer, check)
    if bench.torch:
        shared = functools.partial(k_means.distances, bench.tensor(points), bench.tensor(centres))
        yield bench.by_torch("the distances alone", shared, lambda all: check(all.argmin(1), means))


def training(bench: Bench) -> Iterator[Contender]:
    rows, each_table = bench.scaled(100_000), 20 * bench.scaled(4096)
    indices, offsets = (
        indices_into(rows, 8 * each_table, "Zipf"),
        offsets_for("of 20", 8 * each_table),
    )
    tables = normal(8 * rows, 64)
    target = np.ones((len(offsets) - 1, 64), np.float32)
    stacked = indices + np.repeat(np.arange(8) * rows, each_table)
    sums = tables[stacked, 0].reshape(-1, 20).sum(1, np.float64)
    change = np.bincount(stacked, np.repeat(1 - sums, 20), len(tables)) * 2**-16

    def check(pooled: Array, updated: Array) -> None:
        expect(np.allclose(pooled[:, 0], sums, atol=1e-4), "the pooled rows")
        expect(np.allclose(updated[:, 0], tables[:, 0] + change, atol=1e-4), "the new tables")

    def ours(tables: Any, *rest: Any, **namespace: Any) -> Any:
        return recommender.step(tables, *rest, **namespace), tables

    def peer(torch: Any, tables: Any, sizes: Any, indices: Any, offsets: Any, target: Any) -> Any:
        """One lookup in the stacked tables, and the update that `torch.optim.SGD` makes."""
        each = indices.view(8, -1)
        if ((each < 0) | (each >= sizes[:, None])).any():
            raise IndexError
        stacked = (each + (sizes.cumsum(0) - sizes)[:, None]).view(-1)
        weight = tables.detach().requires_grad_()
        pooled = torch.nn.functional.embedding_bag(
            stacked, weight, offsets, mode="sum", sparse=True, include_last_offset=True
        )
        pooled.backward(pooled.detach() - target)
        return pooled.detach(), tables.add_(weight.grad, alpha=-(2**-16))

    return race(bench, (tables, np.full(8, rows), indices, offsets, target), ours, peer, check)


def sales(bench: Bench) -> dict[str, Array]:
    rng, rows = generator(), bench.scaled(10_000_000)
    shop, day = rng.integers(0, bench.scaled(1000), rows), rng.integers(0, 365, rows)
    price = rng.lognormal(3, 1, rows)
    fp64 = bench.queue.sycl_device.has_aspect_fp64
    return {"shop": shop, "day": day, "price": price if fp64 else price.astype(np.float32)}


def on_a_table(
    bench: Bench,
    columns: dict[str, Array],
    ours: Step,
    by_pandas: Step,
    by_polars: Step,
    check: Callable[..., None],
) -> Iterator[Contender]:
    if bench.cupy:
        arrays = map(bench.cupy.asarray, columns.values())
        yield bench.by_cupy("sycl_algos", functools.partial(ours, *arrays), check)
    if bench.dpnp:
        own = [bench.dpnp.asarray(bench.up(each)) for each in columns.values()]
        yield bench.ours(lambda: ours(*own), check)
    if not bench.on_cpu:
        return
    yield bench.by_numpy(
        "NumPy arrays" if bench.dpnp else "sycl_algos", lambda: ours(*columns.values()), check
    )
    if pandas := optional("pandas"):
        yield bench.by_numpy(
            "pandas", functools.partial(by_pandas, pandas.DataFrame(columns)), check
        )
    if polars := optional("polars"):
        frame = polars.DataFrame(columns)
        yield bench.by_numpy("Polars", functools.partial(by_polars, polars, frame), check)


def ordering(bench: Bench) -> Iterator[Contender]:
    columns = sales(bench)
    group, price = columns["shop"] * 365 + columns["day"], columns["price"]

    def check(order: Array) -> None:
        steps = np.diff(group[order])
        expect((np.bincount(order, minlength=len(price)) == 1).all(), "not a permutation")
        expect(np.where(steps, steps > 0, np.diff(price[order]) >= 0).all(), "the order")

    def by_pandas(frame: Any) -> Any:
        return frame.sort_values(list(columns)).index.to_numpy()

    def by_polars(polars: Any, frame: Any) -> Any:
        return frame.select(polars.arg_sort_by(list(columns))).to_series().to_numpy()

    return on_a_table(bench, columns, table.order, by_pandas, by_polars, check)


def summarising(bench: Bench) -> Iterator[Contender]:
    columns = sales(bench)
    group, price = columns["shop"] * 365 + columns["day"], columns["price"]
    present = np.flatnonzero(counts := np.bincount(group))
    chosen = np.linspace(0, len(present) - 1, 8).astype(int)
    samples = [price[group == each].astype(float) for each in present[chosen]]
    right = [(each.mean(), each.std(ddof=1), np.median(each)) for each in samples]

    def check(shop: Array, day: Array, count: Array, *figures: Array) -> None:
        order = np.argsort(shop * 365 + day)  # Polars gives the groups in any order.
        expect(np.array_equal((shop * 365 + day)[order], present), "the groups")
        expect(np.array_equal(count[order], counts[present]), "the counts")
        expect(np.allclose(np.stack(figures, 1)[order[chosen]], right, 1e-4), "the figures")

    names = ["count", "mean", "std", "median"]

    def by_pandas(frame: Any) -> Any:
        found = frame.groupby(["shop", "day"])["price"].agg(names).reset_index()
        return tuple(found[each].to_numpy() for each in found)

    def by_polars(polars: Any, frame: Any) -> Any:
        figures = {name: getattr(polars.col("price"), name)() for name in names}
        return tuple(each.to_numpy() for each in frame.group_by("shop", "day").agg(**figures))

    return on_a_table(bench, columns, table.summary, by_pandas, by_polars, check)


def cases(bench: Bench) -> Iterator[Case]:
    yield Case("sampling", functools.partial(drawing, bench, False))
    if bench.on_cuda:
        yield Case("sampling, in a graph", functools.partial(drawing, bench, True))
    for name, job in [
        ("a beam-search step", searching),
        ("a k-means step", clustering),
        ("a recommender step", training),
        ("a table: order", ordering),
        ("a table: groups", summarising),
    ]:
        yield Case(name, functools.partial(job, bench))
