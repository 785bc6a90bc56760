"""Gets Ctrl-C during each kind of wait, and goes on: interrupted.py DEVICE."""

import os
import signal
import sys
import threading

import numpy as np
from oracles import assert_same

import sycl_algos as sa
from bench import arrays

queue = arrays.queue_for(sys.argv[1])
keys = np.random.default_rng(0).permutation(2**22 if queue.sycl_device.is_cpu else 2**26)
a, ends = arrays.upload(keys, queue), arrays.upload(np.array([0, len(keys)]), queue)
waits = {
    "a host result": lambda: sa.sort([2, 1], sycl_queue=queue),
    "a length": lambda: sa.run_length_encode(ends),
    "a check": lambda: sa.segment_reduce(a, ends),
    "a report": lambda: sa.bounds_check_indices([len(keys)], a, ends, "ignore").count,
    "the backlog": lambda: None,
    "the cache": sa.empty_cache,
}
# A shell starts a job in the background with this signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
ordered = sa.sort(a)
for name, wait in waits.items():
    wait()
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    try:
        timer.start()
        while True:
            ordered = sa.sort(a)
            wait()
    except KeyboardInterrupt:
        print(name)
    assert_same(ordered, np.arange(len(keys)))
    assert_same(sa.top_k(a, 1).indices, keys.argmax()[None])
