"""Queues many small calls on three queues: mixed_calls.py DEVICE CALLS.

It checks a result of each kind, and prints the resident and pooled bytes, after each tenth.
"""

import mmap
import sys
from pathlib import Path

import dpctl
import numpy as np
from oracles import assert_same
from pools import Pool

import sycl_algos as sa
from bench import arrays


def calls_on(queue, rng):
    keys = rng.permutation(600).astype("i4")
    ends = np.arange(0, 601, 6)
    a, offsets, groups = (arrays.upload(host, queue) for host in (keys, ends, keys % 5))
    return [
        (lambda: sa.sort(a[::-1]), np.sort(keys)),
        (lambda: sa.top_k(a, 5).indices, np.argsort(-keys)[:5]),
        (lambda: sa.segment_reduce(a, offsets, check=False), keys.reshape(-1, 6).sum(1)),
        (lambda: sa.argsort(keys, sycl_queue=queue), np.argsort(keys)),
        (lambda: sa.bounds_check_indices([600], a, offsets, "ignore") and a, keys),
        (lambda: sa.sort_by_key(a, groups).values, np.arange(600, dtype="i4") % 5),
        (
            lambda: sa.groupby_reduce(groups, a, "min").values,
            np.arange(5, dtype="i4"),
        ),
    ]


def main(selector, count):
    default = arrays.queue_for(selector)
    place = default.sycl_context, default.sycl_device
    queues = default, dpctl.SyclQueue(*place), dpctl.SyclQueue(*place, property="in_order")
    rng = np.random.default_rng(0)
    calls = [call for queue in queues for call in calls_on(queue, rng)]
    for _ in range(10):
        results = {nth: calls[nth][0]() for nth in range(len(calls))}
        for nth in rng.integers(0, len(calls), count // 10):
            results[nth] = calls[nth][0]()
        for nth, result in results.items():
            assert_same(result, calls[nth][1])
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
        print(resident, sum(Pool(default).usage()[:2]))


main(sys.argv[1], int(sys.argv[2]))
