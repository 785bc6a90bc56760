"""Queues calls whose work-groups may wait for each other: long_queue.py DEVICE CALLS KEYS FOLDER.

Two copies that are given the same folder start together. Every result is checked.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from oracles import assert_same

import sycl_algos as sa
from bench import arrays

selector, count, size, folder = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4])
queue = arrays.queue_for(selector)
keys = np.random.default_rng(0).permutation(size).astype("u4")
a, offsets = arrays.upload(keys, queue), arrays.upload(np.arange(0, size + 1, size // 8), queue)
places = np.linspace(0, size - 1, 64).astype(int)
# Each round leaves a few numbers that depend on all of its sort.
ends = arrays.upload(places, queue)
expected = (
    np.add.reduceat(np.arange(size - 1, dtype="u8"), places[:-1]),
    np.argsort(keys)[::-1][:10],
)


def one_round():
    ordered = sa.sort(a)
    report = sa.bounds_check_indices([size], sa.argsort(ordered), offsets, "ignore")
    return sa.segment_reduce(ordered, ends, check=False), sa.top_k(a, 10).indices, report


one_round()
(folder / str(os.getpid())).touch()
deadline = time.monotonic() + 300
while len(list(folder.iterdir())) < 2:
    assert time.monotonic() < deadline, "the other process did not start"
    time.sleep(0.01)

for sums, best, report in [one_round() for _ in range(count // 5)]:
    assert_same(sums, expected[0])
    assert_same(best, expected[1])
    assert report.count == 0
print("right")
