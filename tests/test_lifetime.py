"""Exits, forks and long runs of a process that makes calls."""

import pytest
from processes import ended_quietly, python, succeeded

START = """
import os, sys, threading, time, numpy as np, sycl_algos as sa
from bench import arrays
queue = arrays.queue_for(sys.argv[1])
keys = np.random.default_rng(0).permutation(int(sys.argv[2])).astype("i4")
on_device = arrays.upload(keys, queue)
calls = {"host": lambda: sa.sort(keys, device=queue), "device": lambda: sa.argsort(on_device)}

def loop(call):
    while True:
        call()

def is_right():
    return (arrays.download(sa.sort(on_device)) == np.arange(len(keys))).all()

def status_of(child):
    for _ in range(30_000):
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        time.sleep(0.01)
    os.kill(child, 9)
    sys.exit("the child hangs")

def in_child():
    try:
        print("right" if is_right() else "wrong")
    except sa.DeviceError as error:
        print("spawn" if '"spawn"' in str(error) else error)
    sys.exit(0)
"""


@pytest.mark.parametrize("kind", ["host", "device"])
def test_exit_while_daemon_threads_make_calls(selector, kind):
    program = f"""{START}
calls["{kind}"]()
for _ in range(3):
    threading.Thread(target=loop, args=[calls["{kind}"]], daemon=True).start()
time.sleep(0.1)
"""
    for size in (10, 2**12, 2**20):
        ended_quietly(python("-c", program, selector, size))


def test_an_exit_handler_may_still_make_a_call(selector):
    program = f"import atexit\natexit.register(lambda: print(is_right()))\n{START}"
    assert succeeded(python("-c", program, selector, 100)) == "True\n"


@pytest.mark.parametrize(
    "before",
    [
        "kept = calls['device']()",
        "calls['host']()",
        "is_right(); threading.Thread(target=loop, args=[calls['host']], daemon=True).start()",
    ],
    ids=["work pending", "nothing pending", "another thread in a call"],
)
def test_a_forked_child_works_or_says_to_spawn(queue, selector, before):
    program = f"""{START}
for _ in range(3):
    {before}
    if (child := os.fork()) == 0:
        in_child()
    assert status_of(child) == 0
assert is_right()
"""
    answer = "right" if queue.sycl_device.is_cpu else "spawn"
    assert succeeded(python("-c", program, selector, 2**22)).split() == [answer] * 3


def test_a_child_that_is_forked_with_work_pending_exits(selector):
    program = f"""{START}
kept = calls["device"]()
if (child := os.fork()) == 0:
    sys.exit(0)
sys.exit(status_of(child))
"""
    succeeded(python("-c", program, selector, 2**24))


def test_memory_does_not_grow_with_the_number_of_calls(selector):
    program = f"""{START}
import ctypes

class Totals(ctypes.Structure):
    _fields_ = [("fields", ctypes.c_size_t * 10)]

totals = ctypes.CDLL(None).mallinfo2
totals.restype = Totals

def in_use_after(count):
    # Each list is read into an array at an address of its own.
    for nth in range(count):
        kept[nth] = np.array([0, 5, 10])
        sa.segment_reduce(on_device, kept[nth])
        calls["host"]()
    kept[:] = [None] * len(kept)
    sa.empty_cache()
    fields = totals().fields
    return fields[4] + fields[7]

# A driver's pool may grow once, but a leak shows in both rounds.
kept = [None] * 8500
print(np.diff([in_use_after(count) for count in (500, 4500, 8500)]).min() / 4000)
"""
    assert float(succeeded(python("-c", program, selector, 10))) < 8
