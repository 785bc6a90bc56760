"""One rank of the tests of sycl_algos.mpi: ranks.py DEVICE GROUP...

Every rank draws the same whole array, and compares with the result on one device.
"""

import importlib.util
import itertools
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from mpi4py import MPI
from oracles import BFLOAT16, assert_same, host, hostile
from reductions import OPS, assert_equal, exact_values

import sycl_algos as sa
from bench import arrays
from bench.distributed import CountingComm
from sycl_algos import mpi
from sycl_algos._arrays.queues import chain_for
from sycl_algos.mpi import _devices, _ranks

world = MPI.COMM_WORLD
RANK, RANKS = world.Get_rank(), world.Get_size()
queue = arrays.queue_for(sys.argv[1])
rng = np.random.default_rng(0)


def up(array, usm_type="device"):
    return arrays.upload(np.asarray(array), queue, usm_type)


def shardings(length):
    """This rank's slice: even, uneven, and with all on the first rank or the last."""
    for cuts in (
        np.linspace(0, length, RANKS + 1).astype(int),
        np.sort([0, *rng.integers(0, length + 1, RANKS - 1), length]),
        [0] + [length] * RANKS,
        [0] * RANKS + [length],
    ):
        yield slice(cuts[RANK], cuts[RANK + 1])


def joined(part):
    parts = world.allgather(host(part))
    return np.concatenate(parts, dtype=parts[0].dtype)


def key_sets(length):
    yield hostile(rng, length, "f4")
    yield np.arange(length)
    yield np.where(rng.random(length) < 0.95, 7, hostile(rng, length, "i8"))
    yield np.zeros(length, "f4")


def sorting():
    orders = itertools.cycle(
        [
            {},
            {"descending": True},
            {"descending": True, "nan_policy": "largest"},
            {"begin_bit": 3, "end_bit": 29},
            {"end_bit": 0},
        ]
    )
    for length in (0, 1, 2, 17, 150, 301, 20_011):
        for keys in key_sets(length):
            for mine in shardings(length):
                options, values = next(orders), np.arange(2 * length).reshape(-1, 2)
                values = values if rng.random() < 0.5 else values[:, 0]
                expected = sa.sort_by_key(keys, values, sycl_queue=queue, **options)
                alone = mpi.sort(up(keys[mine]), **options)
                pair = mpi.sort_by_key(up(keys[mine]), up(values[mine]), **options)
                assert_same(joined(alone), expected.keys)
                assert_same(joined(pair.keys), expected.keys)
                assert_same(joined(pair.values), expected.values)
                assert len(alone) == len(pair.values) <= 1.2 * length / RANKS + 1


def top_k():
    choices = itertools.cycle(
        [
            {},
            {"mode": "smallest", "index_dtype": "int32"},
            {"sorted": "index", "nan_policy": "largest"},
        ]
    )
    for outer, length in [((), 0), ((), 3), ((), 5000), ((4,), 300), ((0,), 9)]:
        for keys in key_sets(length * int(np.prod(outer))):
            keys = keys.reshape(*outer, length)
            for mine, k in itertools.product(shardings(length), {0, min(length, 40), length}):
                options = next(choices)
                result = mpi.top_k(up(keys[..., mine]), k, **options)
                expected = sa.top_k(keys, k, sycl_queue=queue, **options)
                assert_same(result.values, expected.values)
                assert_same(result.indices, expected.indices)
    keys = hostile(rng, 900, "f4")
    loose = mpi.top_k(up(keys[next(shardings(900))]), 50, sorted=False, return_values=False)
    assert loose.values is None
    expected = sa.top_k(keys, 50, sorted="index", sycl_queue=queue).indices
    assert_same(np.sort(host(loose.indices)), expected)


def groups():
    def check(keys, values, op, mine):
        result = mpi.groupby_reduce(up(keys[mine]), up(values[mine]), op)
        expected = sa.groupby_reduce(keys, values, op, sycl_queue=queue)
        assert_same(joined(result.keys), expected.keys)
        assert_equal(joined(result.values), expected.values)

    shapes = itertools.cycle([(), (2,), (), (0,), ()])
    for op, dtype, length in itertools.product(OPS, ["i2", "f2", "f4"], [0, 2, 4000]):
        for mine in shardings(length):
            keys = rng.choice(hostile(rng, rng.choice([3, 900]), "f4"), length)
            check(keys, exact_values(rng, (length, *next(shapes)), np.dtype(dtype), op), op, mine)
    for op, mine in itertools.product(["first", "last", "any", "all"], shardings(300)):
        check(rng.integers(0, 90, 300), rng.integers(0, 3, 300).astype("f2"), op, mine)
    mine, keys = next(shardings(6003)), np.zeros(6003, "f4")
    # Each rank's part of this sum would be rounded in float16.
    check(
        keys,
        np.ones(6003, "f2") + np.float16(2**-10) * (np.arange(6003) % 2).astype("f2"),
        "sum",
        mine,
    )
    for op in ("sum", "mean"):
        check(np.arange(6003, dtype="f4") % 7, (np.arange(6003) * (1 - 2j)).astype("c8"), op, mine)


def kinds_of_array():
    keys = rng.permutation(1000).astype("f4")
    mine = next(shardings(1000))
    for dtype in ("f4", ">f4", BFLOAT16):
        given = keys.astype(dtype)
        assert_same(joined(mpi.sort(given[mine], device=queue)), sa.sort(given, device=queue))
        best = mpi.top_k(given[mine], 3, sycl_queue=queue)
        assert_same(best.values, sa.top_k(given, 3, device=queue).values)
    bits = (keys - 500).astype(BFLOAT16).view("u2")
    result = mpi.sort(up(bits[mine]), view_as="bfloat16")
    assert_same(joined(result), sa.sort(bits, view_as="bfloat16", device=queue))
    found = mpi.groupby_reduce([1.0, 2.0], [RANK, 1], device=queue).values
    assert joined(found).tolist() == [sum(range(RANKS)), RANKS]

    shards = [up(keys[mine], "shared")[::-1]]
    if queue.backend.name not in ("cuda", "hip"):
        import dpnp

        shards.append(dpnp.asarray(keys[mine], sycl_queue=queue))
    for a in shards:
        for result in (
            *mpi.sort_by_key(a, a),
            *mpi.top_k(a, 2),
            *mpi.groupby_reduce(a, a, "argmin"),
        ):
            assert (type(result), result.sycl_queue, result.usm_type) == (
                type(a),
                queue,
                a.usm_type,
            )

    if queue.backend.name == "cuda" and importlib.util.find_spec("cupy"):
        import cupy

        a, means = cupy.asarray(keys[mine]), np.arange(7) / 7
        ordered, groups = mpi.sort(a), mpi.groupby_reduce(a % 7, a % 7 / 7, "mean")
        assert {type(ordered), *map(type, groups)} == {cupy.ndarray}
        assert_same(joined(ordered), np.sort(keys))
        np.testing.assert_allclose(joined(groups.values), means, 1e-5)
        assert_same(mpi.top_k(a, k=2).indices, np.argsort(-keys)[:2])

    half = world.Split(RANK % 2)
    ranks = half.allgather(RANK)
    assert host(mpi.top_k(up([RANK]), 1, comm=half).values).tolist() == [max(ranks)]


def errors():
    x, last = up(np.arange(10, dtype="f4")), RANK == RANKS - 1
    flat, square, wide = x, up(np.ones((2, 2), "f4")), up(np.arange(10))
    nan = up(np.float32([np.nan]))
    refusals = [
        (TypeError, "k must be an integer", lambda: mpi.top_k(x, 1.5 if last else 1)),
        (ValueError, "k=-1", lambda: mpi.top_k(x, -1 if last else 1)),
        (ValueError, "k=99 is more than", lambda: mpi.top_k(x, 99)),
        (ValueError, "sorted must be", lambda: mpi.top_k(x, 1, sorted="up" if last else True)),
        (TypeError, "unexpected keyword", lambda: mpi.sort(x, **{"axis": 0} if last else {})),
        (ValueError, "must be 1-D", lambda: mpi.sort(square if last else flat)),
        (ValueError, "holds a NaN", lambda: mpi.sort(nan if last else x, nan_policy="raise")),
        (ValueError, "values has shape", lambda: mpi.sort_by_key(x, x[1:] if last else x)),
        (ValueError, "op must be", lambda: mpi.groupby_reduce(x, x, "mode" if last else "sum")),
        (
            ValueError,
            "not take op='var'",
            lambda: mpi.groupby_reduce(x, x, "var" if last else "sum"),
        ),
        (ValueError, "not take op=", lambda: mpi.groupby_reduce(x, x, ("sum", "min"))),
        (TypeError, "tuple of key columns", lambda: mpi.groupby_reduce((x, x) if last else x, x)),
        (TypeError, "skipna", lambda: mpi.groupby_reduce(x, x, skipna=True)),
        (sa.DeviceError, "no device", lambda: mpi.sort([1], device="gpu:99" if last else queue)),
        (TypeError, "comm must be", lambda: mpi.sort(x, comm="world")),
    ]
    disagreements = [
        ("k", lambda: mpi.top_k(x, 2 if last else 1)),
        ("dtype", lambda: mpi.top_k(wide if last else x, 1)),
        ("the rows", lambda: mpi.top_k(square if last else x, 1)),
        ("mode", lambda: mpi.top_k(x, 1, mode="smallest" if last else "largest")),
        ("the keys' dtype", lambda: mpi.sort(wide if last else x)),
        ("descending", lambda: mpi.sort(x, descending=last)),
        ("the values' dtype", lambda: mpi.sort_by_key(x, wide if last else x)),
        ("op", lambda: mpi.groupby_reduce(x, x, "min" if last else "max")),
        ("the function", lambda: mpi.sort(x) if last else mpi.top_k(x, 1)),
    ]
    if RANKS > 1:
        refusals += [(ValueError, f"disagree on {what}:", call) for what, call in disagreements]
    for error, message, call in refusals:
        with pytest.raises(error, match=message):
            call()
        assert host(mpi.top_k(x, 1).indices).tolist() == [9]

    # One rank runs out of memory, at each of its allocations in turn.
    chain = chain_for(queue)
    for call in (lambda: mpi.sort(x), lambda: mpi.top_k(x, 3), lambda: mpi.groupby_reduce(x, x)):
        for nth in itertools.count(1):
            chain.refuse_allocation(nth * last)
            try:
                call()
                failed = False
            except MemoryError:
                failed = True
            chain.refuse_allocation(0)
            assert world.allgather(failed) == [failed] * RANKS
            if not failed:
                break
        assert nth > 1


def queues():
    own = mpi.local_queue()
    assert own == arrays.queue_for(own.sycl_device.filter_string)
    assert joined(mpi.sort([RANK, -1], sycl_queue=own)).tolist() == [*[-1] * RANKS, *range(RANKS)]
    listed = [("opencl", "cpu"), ("opencl", "gpu"), ("level_zero", "gpu"), ("level_zero", "gpu")]
    devices = [SimpleNamespace(backend=b, device_type=t, nth=n) for n, (b, t) in enumerate(listed)]
    assert [_devices.device_for(rank, devices[2], devices).nth for rank in range(3)] == [2, 3, 2]


def traffic():
    comm, keys = CountingComm(world), up(rng.permutation(200_000).astype("i4"))
    mpi.top_k(keys, 10, comm=comm)
    mpi.groupby_reduce(up(np.arange(200_000, dtype="f4") % 10), keys, comm=comm)
    assert (comm.sent > 0) == (RANKS > 1)
    assert comm.sent < 5000


def huge():
    period = (np.arange(251 * 4099) % 251).astype(np.uint8)
    size = 2**31 + 12_345
    data = np.resize(period, size + 5) if RANK == 0 else np.ones(3, np.uint8)
    (received,) = _ranks.scatter(world, [data], [5, size] if RANK == 0 else [1, 2])
    if RANK == 0:
        assert received.tolist() == [0, 1, 2, 3, 4, 1]
        return
    assert received[size:].tolist() == [1, 1]
    expected = np.roll(period, -5)
    for start in range(0, size, len(period)):
        part = received[start : min(start + len(period), size)]
        assert np.array_equal(part, expected[: len(part)])


with np.errstate(all="ignore"):
    for group in sys.argv[2:]:
        globals()[group]()
        world.Barrier()
        if RANK == 0:
            print(group, flush=True)
