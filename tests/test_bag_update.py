import numpy as np
import pytest
from oracles import BFLOAT16, assert_same, host, hostile

import sycl_algos as sa

pytestmark = pytest.mark.usefixtures("family")

STATES = {"sgd": None, "adagrad": np.shape, "rowwise_adagrad": len}


def stepped(table, state, grad, rows, offsets, optimizer, factors=1.0):
    """In float64, with lr=0.25 and eps=0.5. Skipped rows are -1."""
    bags = np.repeat(np.arange(len(grad)), np.diff(offsets))
    terms, sums = grad.astype("f8")[bags] * np.reshape(factors, (-1, 1)), np.zeros(table.shape)
    np.add.at(sums, rows[rows >= 0], terms[rows >= 0])
    if optimizer != "sgd":
        state = state + (sums**2 if optimizer == "adagrad" else (sums**2).mean(1))
        sums /= np.sqrt(state).reshape(len(table), -1) + 0.5
    return table.astype("f8") - sums / 4, state


def state_for(optimizer, table):
    return STATES[optimizer] and np.ones(STATES[optimizer](table), "f4")


def update(table, state, *arguments, **options):
    assert (
        sa.embedding_bag_update(table, *arguments, lr=0.25, eps=0.5, state=state, **options) is None
    )


@pytest.mark.parametrize("optimizer", STATES)
@pytest.mark.parametrize("columns", [1, 7, 64, 139, 1100])
def test_runs_of_every_length_at_every_edge(rng, queue, optimizer, columns):
    lengths = [1, 31, 32, 33, 64, 127, 128, 129, 256, 5000 + 20000 * (columns < 99), *[1] * 300]
    for count in (0, 1, 4, len(lengths)):
        rows = np.repeat(np.arange(count) * 2 - 1, rng.permutation(lengths)[:count])
        rows = rng.permutation(rows)
        offsets = np.sort([0, *rng.integers(0, len(rows) + 1, 50), len(rows)])
        table, grad = (rng.integers(-3, 4, (n, columns)).astype("f4") for n in (640, 51))
        state = state_for(optimizer, table)
        right, right_state = stepped(table, state, grad, rows, offsets, optimizer)
        update(table, state, grad, rows, offsets, optimizer=optimizer, device=queue)
        np.testing.assert_allclose(table, right, 1e-6, 1e-6)
        if state is not None:
            np.testing.assert_allclose(state, right_state, 1e-5)


@pytest.mark.fp64
@pytest.mark.parametrize(
    ("table_dtype", "grad_dtype"),
    [("f8", "f8"), ("f8", "f2"), ("f4", "f8"), (BFLOAT16, BFLOAT16), ("f2", "f4")],
)
@pytest.mark.parametrize("optimizer", STATES)
def test_dtypes_tables_means_and_weights(rng, queue, table_dtype, grad_dtype, optimizer):
    indices, offsets = rng.integers(-1, 9, 600), np.arange(0, 601, 6)
    rows = np.where(indices < 0, -1, indices + np.repeat([0, 10], 300))
    weights, sizes = rng.random(600), (indices >= 0).reshape(-1, 6).sum(1)
    error = {"f8": 1e-7, "f4": 1e-5, "f2": 1e-3}.get(table_dtype, 1e-2)
    for options, factors in [
        ({"weights": weights}, weights),
        ({"op": "mean"}, 1 / sizes.repeat(6)),
    ]:
        table, grad = (
            rng.normal(size=(19, 21)).astype(table_dtype),
            rng.normal(size=(100, 21)).astype(grad_dtype),
        )
        state = state_for(optimizer, table)
        right, _ = stepped(table, state, grad, rows, offsets, optimizer, factors)
        options |= {"optimizer": optimizer, "rows_per_table": [10, 9], "device": queue}
        update(table, state, grad, indices, offsets, **options)
        np.testing.assert_allclose(table.astype("f8"), right, error, error)


def test_adagrad_sees_a_row_s_sum_and_lr_may_be_on_the_device(up):
    table, state, grad = (
        up(np.zeros((1, 1), "f4")),
        up(np.zeros((1, 1), "f4")),
        np.float32([[3], [1]]),
    )
    options = {"lr": up(np.float32(0.5)), "optimizer": "adagrad", "state": state}
    sa.embedding_bag_update(table, grad, [0, 0], [0, 1, 2], **options)
    assert (host(table).tolist(), host(state).tolist()) == ([[-0.5]], [[16.0]])


def test_a_strided_table_whose_own_rows_are_the_gradient(queue):
    whole = np.arange(12, dtype="f4").reshape(3, 4)
    table, right = whole[:, ::2], whole.copy()
    right[[2, 0], ::2] -= table[:2]
    sa.embedding_bag_update(table, table[:2], [2, 0], [0, 1, 2], lr=1, device=queue)
    assert_same(whole, right)


@pytest.mark.sanitized
def test_wild_indices_and_offsets_stay_in_bounds(rng, up):
    indices = hostile(rng, 3000, "i8")
    indices[::3] = rng.integers(0, 9, 1000)
    table, grad = np.zeros((9, 5), "f4"), rng.integers(0, 9, (4, 5)).astype("f4")
    rows = np.where((indices >= 0) & (indices < 9), indices, -1)
    right, _ = stepped(table, None, grad, rows[5:], [5, 5, 900, 900, 3000], "sgd")
    update(
        table := up(table),
        None,
        up(grad),
        up(indices),
        up([5, 2, 900, -(2**62), 2**62]),
        check=False,
    )
    assert_same(table, right.astype("f4"))


@pytest.mark.parametrize(
    ("error", "message", "changes"),
    [
        (sa.BoundsError, r"indices\[2\] is 4", {"indices": [0, 1, 4, 2]}),
        (ValueError, "offsets ends at 3", {"offsets": [0, 1, 3]}),
        (ValueError, "2 bags", {"grad": np.ones((3, 2), "f4")}),
        (ValueError, "but table has", {"grad": np.ones((2, 3), "f4")}),
        (ValueError, "lr", {"lr": -1}),
        (ValueError, "lr", {"lr": [1.0, 2.0]}),
        (ValueError, "eps", {"eps": np.nan}),
        (ValueError, "optimizer must be", {"optimizer": "adam"}),
        (TypeError, "takes no state", {"optimizer": "sgd"}),
        (TypeError, r"needs a float32 state of shape \(4, 2\)", {"state": None}),
        (ValueError, r"must have \(4,\)", {"optimizer": "rowwise_adagrad"}),
        (TypeError, "must be float32", {"state": np.ones((4, 2), "f2")}),
    ],
)
def test_a_refused_call_changes_nothing(queue, error, message, changes):
    table, state = np.ones((4, 2), "f4"), np.ones((4, 2), "f4")
    given = {"grad": np.ones((2, 2), "f4"), "indices": [0, 1, 3, 2], "offsets": [0, 1, 4], "lr": 1}
    given |= {"optimizer": "adagrad", "state": state, "device": queue} | changes
    with pytest.raises(error, match=message):
        sa.embedding_bag_update(table, *map(given.pop, ["grad", "indices", "offsets"]), **given)
    assert (table == 1).all() and (state == 1).all()
