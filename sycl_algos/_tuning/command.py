"""`python -m sycl_algos tune`."""

import fcntl
import math
import statistics
import sys
from typing import Any

from .. import _dpctl, _native
from .._arrays.queues import chain_for, choose_queue
from .._errors import DeviceError
from . import files
from .search import Search
from .workloads import workloads


def size_for(queue: Any) -> int:
    return 2**20 if queue.sycl_device.is_cpu else 2**24


def _tune(queue: Any, target: files.Target) -> int:
    print(f"Tuning the {target.family} kernels on {target.device.strip()}. Keep it idle meanwhile.")
    search = Search(target, queue, workloads(queue, size_for(queue)))
    search.run()
    if search.faults:
        sys.exit("\n  ".join(["tune: nothing is saved. Please report this:", *search.faults]))
    losses = search.losses(search.start, search.best, search.jobs, 7)
    is_faster = search.best != search.start and statistics.fmean(losses) < 0
    best = search.best if is_faster else search.start
    target.use(best)
    for job, loss in zip(search.jobs, losses, strict=True):
        job.checked_seconds()
        if is_faster:
            print(f"  {job.name}: {math.exp(-loss):.2f} times as fast")
    changed = {name: each for name, each in best.items() if each != search.built_in[name]}
    files.save(target, changed)
    print(f"{len(changed)} of {len(best)} numbers differ from the built-in ones: {target.path}")
    return 0


def tune(device: str | None) -> int:
    try:
        queue = choose_queue(None, device, None)
        target = files.Target.of(chain_for(queue))
        if target.family not in _native.Family.__members__ or not _dpctl.HAS_ARRAYS:
            sys.exit(
                "tune: it needs dpnp, and a SYCL_ALGOS_KERNELS that names a family or is unset"
            )
        files.leave_saved(target)
        target.path.parent.mkdir(parents=True, exist_ok=True)
        with open(target.path.with_name(f"{target.stem}.lock"), "w") as lock:
            # Two runs would spoil each other's times.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return _tune(queue, target)
    except BlockingIOError:
        sys.exit("tune: another process is tuning this device")
    except (DeviceError, MemoryError, OSError) as error:
        sys.exit(f"tune: {error}")
    except KeyboardInterrupt:
        print("tune: interrupted, so nothing has changed", file=sys.stderr)
        return 130
