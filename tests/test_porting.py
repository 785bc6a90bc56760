"""The rows of the manual's porting tables, each beside its peer where that is installed.

FBGEMM's bounds check is in test_fbgemm.py.
"""

import numpy as np
import pandas as pd
import pytest
from front_ends import on

close = np.testing.assert_allclose
equal = np.testing.assert_array_equal
inf, nan = np.inf, np.nan


@pytest.fixture
def sa(queue):
    return on(queue)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def frame(rng):
    x = np.where(rng.random(300) < 0.1, nan, rng.standard_normal(300)).astype("f4")
    return pd.DataFrame({"a": rng.integers(0, 4, 300), "b": rng.integers(0, 5, 300), "x": x})


def test_pandas_ordering_and_aggregates(sa, frame):
    a, b, x = frame.a, frame.b, frame.x
    ordered = frame.sort_values(["a", "b"], ascending=[True, False], kind="stable")
    equal(sa.lexsort((b, a), descending=(True, False)), ordered.index)
    groups = frame.groupby(["a", "b"]).x
    for theirs, op in [("idxmax", "argmax"), *[[op] * 2 for op in ("sum", "count", "median")]]:
        close(sa.groupby_reduce((a, b), x, op, skipna=True).values, groups.agg(theirs), 0, 1e-5)
    for op in ("std", "var"):
        close(sa.groupby_reduce((a, b), x, op, skipna=True, ddof=1).values, groups.agg(op), 1e-5)
    equal(sa.groupby_reduce((a, b), None, "count").values, groups.size())
    close(sa.groupby_reduce((a, b), x).values, groups.agg(lambda x: x.values.sum()), 0, 1e-5)


def test_pandas_recipes_that_group_once(sa, frame):
    _, offsets, order = sa.group(frame.a)
    groups, x = frame.groupby("a").x, frame.x.to_numpy()
    close(sa.segment_reduce(x, offsets, "mean", indices=order, skipna=True), groups.mean(), 0, 1e-6)
    close(sa.quantile(x[order], 0.3, offsets=offsets, skipna=True), groups.quantile(0.3), 0, 1e-6)
    filled = frame.fillna(0.0)
    groups, x = filled.groupby("a").x, filled.x.to_numpy()
    close(sa.scan(x[order], offsets=offsets), groups.cumsum()[order], 0, 1e-5)
    equal(sa.scan(x[order], "max", offsets=offsets), groups.cummax()[order])
    equal(sa.scan([1, nan, 2], "max"), pd.Series([1, nan, 2]).cummax(skipna=False))


def test_pandas_keys(sa, frame):
    keys = frame.a.where(frame.a > 0)
    sizes = frame.groupby(keys, dropna=False).size()
    equal(sa.groupby_reduce(keys, None, "count"), (sizes.index, sizes))
    words = frame.a.map("dcba".__getitem__).astype("category")
    sizes = frame.groupby(words, observed=True).size()
    equal(sa.groupby_reduce(words.cat.codes, None, "count").values, sizes)


def test_torch_topk(sa, torch, rng):
    x = rng.permutation(60).reshape(12, 5).astype("f4")
    x[3, 2] = nan
    for mode in ("largest", "smallest"):
        theirs = torch.from_numpy(x).topk(3, dim=0, largest=mode == "largest")
        equal(sa.top_k(x, 3, axis=0, mode=mode, nan_policy="largest"), [*theirs])


def test_pytorch_s_embedding_bag(sa, torch, rng):
    table, square = rng.standard_normal((9, 4), np.float32), rng.integers(0, 9, (5, 3))
    indices, starts, weights = square.flatten(), np.array([0, 4, 4, 11]), rng.random(15, np.float32)
    offsets, bag = np.append(starts, 15), torch.nn.functional.embedding_bag
    given = [torch.from_numpy(each) for each in (indices, table, starts)]
    close(sa.embedding_bag(table, indices, offsets, "mean"), bag(*given), 0, 1e-6)
    close(sa.embedding_bag(table, indices, offsets), bag(*given, mode="sum"), 0, 1e-6)
    rectangle = bag(torch.from_numpy(square), given[1], mode="max")
    equal(sa.embedding_bag(table, indices, np.arange(0, 16, 3), "max"), rectangle)
    weighted = bag(*given, mode="sum", per_sample_weights=torch.from_numpy(weights))
    close(sa.embedding_bag(table, indices, offsets, weights=weights), weighted, 0, 1e-6)
    padded = np.where(indices == indices[0], -1, indices)
    theirs = bag(*given, padding_idx=int(indices[0]))
    close(sa.embedding_bag(table, padded, offsets, "mean"), theirs, 0, 1e-6)

    bag(given[0], given[1].requires_grad_(), given[2], sparse=True).sum().backward()
    sparse = given[1].grad.coalesce()
    rows, values = sa.embedding_bag_grad(np.ones((4, 4), "f4"), indices, offsets, "mean")
    equal(rows, sparse.indices()[0])
    close(values, sparse.values(), 0, 1e-6)


@pytest.mark.parametrize("batches", [[3, 3], [2, 4]], ids=["one batch size", "one for each table"])
def test_fbgemm_s_table_batched_bags(sa, torch, rng, batches):
    training = pytest.importorskip("fbgemm_gpu.split_table_batched_embeddings_ops_training")
    on_cpu = training.EmbeddingLocation.HOST, training.ComputeDevice.CPU
    theirs = training.SplitTableBatchedEmbeddingBagsCodegen(
        [(rows, 4, *on_cpu) for rows in (5, 7)], learning_rate=0.5, stochastic_rounding=False
    )
    table = torch.cat(theirs.split_embedding_weights()).numpy()
    indices, offsets = rng.integers(0, 5, 12), np.arange(0, 13, 2)
    layout = {"rows_per_table": [5, 7], "batch_offsets": np.cumsum([0, *batches])}
    ours, given = sa.embedding_bag(table, indices, offsets, **layout), (indices, offsets)
    if batches[0] == batches[1]:
        pooled = theirs(*map(torch.from_numpy, given))
        ours = ours.reshape(2, 3, 4).swapaxes(0, 1).reshape(3, 8)
    else:
        sizes = [[size] for size in batches]
        pooled = theirs(*map(torch.from_numpy, given), batch_size_per_feature_per_rank=sizes)
    close(ours.reshape(pooled.shape), pooled.detach(), 0, 1e-6)

    pooled.sum().backward()
    rows, values = sa.embedding_bag_grad(np.ones((6, 4), "f4"), indices, offsets, **layout)
    sa.scatter_reduce(rows, -0.5 * values, into=table)
    close(table, torch.cat(theirs.split_embedding_weights()), 0, 1e-6)


def test_torch_scatter(sa, torch, rng):
    peer = pytest.importorskip("torch_scatter")
    index, values = np.array([0, 0, 0, 1, 3, 3]), rng.standard_normal((6, 2), np.float32)
    given, reached = (torch.from_numpy(values), torch.from_numpy(index)), [0, 1, 3]
    for op in ("sum", "mean", "min", "max"):
        theirs = peer.scatter(*given, dim=0, dim_size=4, reduce=op)
        ours = sa.scatter_reduce(index, values, op, size=4)
        close(ours[reached], theirs[reached], 0, 1e-6)
        assert (theirs[2] == 0).all()
        equal(ours[2], {"sum": 0, "mean": nan, "min": inf, "max": -inf}[op])
        segments = peer.segment_csr(given[0], torch.tensor([0, 3, 6]), reduce=op)
        close(sa.segment_reduce(values, [0, 3, 6], op), segments, 0, 1e-6)
    theirs = peer.scatter(*given, dim=0, out=torch.ones(4, 2))
    close(sa.scatter_reduce(index, values, into=np.ones((4, 2), "f4")), theirs, 0, 1e-6)
    for ours, theirs in zip(
        sa.scatter_reduce(index, values, ("max", "argmax"), size=4),
        peer.scatter_max(*given, dim=0),
        strict=True,
    ):
        equal(ours[reached], theirs[reached])
    sums = sa.scatter_reduce(index, values, "logsumexp", size=4)
    close(sums[reached], peer.scatter_logsumexp(*given, dim=0)[reached], 0, 1e-5)
    ours, theirs = (
        sa.scatter_reduce(index, values, "std", size=4, ddof=1),
        peer.scatter_std(*given, 0),
    )
    close(ours[[0, 3]], theirs[[0, 3]], 1e-5)
    assert np.isnan(ours[1]).all() and (theirs[1] == 0).all()
    assert peer.scatter_mean(torch.tensor([1, 2]), torch.tensor([0, 0])).tolist() == [1]
    assert sa.scatter_reduce([0, 0], [1, 2], "mean", size=1).tolist() == [1.5]


def drawn_shares(sa, row, **settings):
    """How often each token is drawn, over evenly spaced numbers."""
    uniform = (np.arange(4000) + 0.5) / 4000
    tokens = sa.sample(np.tile(row, (4000, 1)), uniform=uniform, **settings)
    return np.bincount(tokens, minlength=len(row)) / 4000


def test_transformers_filters(sa, torch, rng):
    peer = pytest.importorskip("transformers")
    row = 2 * rng.standard_normal(80, np.float32)
    logits = torch.from_numpy(row)[None]
    for step in [
        peer.TemperatureLogitsWarper(1.3),
        peer.TopKLogitsWarper(30),
        peer.TopPLogitsWarper(0.9),
        peer.MinPLogitsWarper(0.1),
    ]:
        logits = step(None, logits)
    shares = drawn_shares(sa, row, temperature=1.3, top_k=30, top_p=0.9, min_p=0.1)
    close(shares, logits.softmax(1)[0], 0, 1e-3)
    assert sa.sample(row, temperature=0) == row.argmax()
    tied = np.float32([1, 1, 1, 0])
    assert peer.TopKLogitsWarper(2)(None, torch.from_numpy(tied)[None]).isfinite().sum() == 3
    equal(drawn_shares(sa, tied, top_k=2), [0.5, 0.5, 0, 0])
    assert peer.TopPLogitsWarper(0)(None, logits).isfinite().sum() == 1
    assert drawn_shares(sa, row, top_p=0).max() == 1


def test_transformers_processors(sa, torch, rng):
    peer = pytest.importorskip("transformers")
    given, history = 2 * rng.standard_normal((3, 80), np.float32), rng.integers(0, 80, (3, 60))
    logits, ids = torch.from_numpy(given), torch.from_numpy(history)
    for step in [
        peer.SuppressTokensLogitsProcessor([0, 31, 64]),
        peer.SequenceBiasLogitsProcessor([[[5], 2.5], [[70], -1.0]]),
        peer.RepetitionPenaltyLogitsProcessor(1.4),
        peer.TemperatureLogitsWarper(0.8),
        peer.TopPLogitsWarper(0.95),
    ]:
        logits = step(ids, logits)
    options = {"allowed": np.int32([2**31 - 2, -1, -2]), "bias": ([5, 70], [2.5, -1.0])}
    options |= {"prompt": history[:, :40], "generated": history[:, 40:], "repetition_penalty": 1.4}
    close(sa.probabilities(given, temperature=0.8, top_p=0.95, **options), logits.softmax(1), 1e-5)


def test_transformers_beam_search_masks_after_it_normalises(sa, torch, rng):
    peer = pytest.importorskip("transformers")
    logits, scores = rng.standard_normal((2, 9), np.float32), np.float32([-1, -2])
    mask = peer.SuppressTokensLogitsProcessor([0, 4])
    theirs = mask(None, torch.from_numpy(logits).log_softmax(1)) + torch.from_numpy(scores)[:, None]
    theirs, masked = theirs.flatten().topk(5), mask(None, torch.from_numpy(logits)).numpy()
    assert not np.allclose(sa.beam_step(masked, scores, 5).values, theirs.values)
    lost = sa.reduce(masked, "logsumexp") - sa.reduce(logits, "logsumexp")
    close(sa.beam_step(masked, scores + lost, 5), [*theirs], 0, 1e-5)


def test_vllm_s_filters(sa, torch, rng):
    peer = pytest.importorskip("vllm.v1.sample.ops.topk_topp_sampler")
    row = 2 * rng.standard_normal(80, np.float32)
    kept = peer.apply_top_k_top_p(torch.tensor(row[None]), torch.tensor([30]), torch.tensor([0.9]))
    close(drawn_shares(sa, row, top_k=30, top_p=0.9), kept.softmax(1)[0], 0, 1e-3)


def test_flashinfer_s_filters(sa, torch, rng):
    peer = pytest.importorskip("flashinfer.sampling")
    row = 2 * rng.standard_normal(80, np.float32)
    logits = torch.tensor(np.tile(row, (100_000, 1)), device="cuda")
    tokens = peer.top_k_top_p_sampling_from_logits(
        logits, 30, 0.9, filter_apply_order="top_k_first"
    )
    theirs = torch.bincount(tokens, minlength=80).cpu() / len(tokens)
    close(drawn_shares(sa, row, top_k=30, top_p=0.9), theirs, 0, 0.01)


def test_tables_as_in_pandas(sa, frame):
    other = pd.DataFrame({"a": [3, 1, 1], "y": [0.5, 1.5, 2.5]})
    equal(sa.select(frame.a > 1, frame.b), frame[frame.a > 1].b)
    equal(sa.take(frame.b, [5, 2]), frame.iloc[[5, 2]].b)
    merged, (left, right) = (
        frame.merge(other, on="a", how="left"),
        sa.join(frame.a, other.a, "left"),
    )
    equal((sa.take(frame.b, left), sa.take(other.y, right, fill=nan)), (merged.b, merged.y))
    equal(sa.join(frame.a, other.a, "semi").left, frame[frame.a.isin(other.a)].index)
    for op in ("first", "last", "nunique"):
        found = sa.aggregate(frame.a, [(frame.x, op)], skipna=True).values[0]
        equal(found, frame.groupby("a").x.agg(op))
    edges = [0, 1, 3, 9]
    bins = pd.cut(frame.b, edges, right=False, labels=False)
    equal(sa.searchsorted(edges, frame.b, side="right") - 1, bins)


def test_sparse_matrices_as_in_scipy(sa, rng):
    sparse = pytest.importorskip("scipy.sparse")
    (row, col), data = rng.integers(0, 60, (2, 200)), rng.integers(1, 9, 200).astype("f4")
    right, x = sparse.coo_array((data, (row, col)), (60, 60)).tocsr(), np.arange(60, dtype="f4")
    (rows, indices), data = sa.groupby_reduce((row, col), data)
    indptr = sa.searchsorted(rows, np.arange(61))
    equal(indptr, right.indptr)
    equal((indices, data), (right.indices, right.data))
    equal(sa.repeat(None, indptr), right.tocoo().row)
    equal(sa.segment_reduce(x, indptr, indices=indices, weights=data), right @ x)
