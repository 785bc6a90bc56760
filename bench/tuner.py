"""Shows how near the tuner gets to the built-in numbers' speed, when it starts from poor ones."""

import argparse
import math
import statistics
import time

from sycl_algos import _native
from sycl_algos._arrays.queues import chain_for
from sycl_algos._tuning import files
from sycl_algos._tuning.command import size_for
from sycl_algos._tuning.search import Search
from sycl_algos._tuning.workloads import workloads

from .arrays import queue_for


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tuner", description=__doc__)
    parser.add_argument("--device")
    queue = queue_for(parser.parse_args().device)
    files.leave_saved(target := files.Target.of(chain_for(queue)))
    target.use({name: low for name, (low, _) in _native.tunable_numbers().items()})
    start = time.perf_counter()
    search = Search(target, queue, workloads(queue, size_for(queue)))
    search.run()
    print(f"It took {time.perf_counter() - start:.0f} s, with {len(search.faults)} wrong results.")
    poor, tuned = (
        search.losses(search.built_in, each, search.jobs, runs)
        for each, runs in [(search.start, 2), (search.best, 15)]
    )
    print("Times over the built-in numbers': with each at its lowest, and tuned from there")
    names = [*(job.name for job in search.jobs), "geometric mean"]
    columns = [[*each, statistics.fmean(each)] for each in (poor, tuned)]
    for name, before, after in zip(names, *columns, strict=True):
        print(f"{name:24} {math.exp(before):8.2f} {math.exp(after):8.2f}")


if __name__ == "__main__":
    main()
