"""Times whole Python calls of sycl_algos beside the peers that are present."""

import argparse
import datetime
import importlib
import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import results

if TYPE_CHECKING:
    from .harness import Bench

SUITES = [
    "jobs",
    "top_k",
    "sample",
    "serving",
    "sort",
    "reduce",
    "bags",
    "training",
    "groups",
    "tables",
    "queries",
    "bounds",
    "libraries",
    "patch",
    "overhead",
    "sizes",
    "top_k_sweep",
    "shapes",
]


def describe_system(bench: "Bench") -> dict[str, Any]:
    import sycl_algos

    versions = {"python": platform.python_version(), "sycl_algos": sycl_algos.__version__}
    for package in (
        "dpctl",
        "dpnp",
        "numpy",
        "torch",
        "cupy-cuda13x",
        "fbgemm-gpu-cpu",
        "onedpl-devel",
        "flashinfer-python",
        "pandas",
        "polars",
        "scipy",
    ):
        for found in importlib.metadata.distributions(name=package):
            versions.setdefault(package, found.version)
    if bench.cub:
        number = bench.cub.version()
        versions["cub"] = f"{number // 100_000}.{number // 100 % 1000}.{number % 100}"
    git = "git describe --always --dirty"
    commit = subprocess.run(
        git, shell=True, cwd=Path(__file__).parent, capture_output=True, text=True
    )
    device = bench.queue.sycl_device
    return {
        "date": datetime.date.today().isoformat(),
        "device": device.name.strip(),
        "backend": device.backend.name,
        "driver": device.driver_version,
        "compute_units": device.max_compute_units,
        "versions": versions,
        "commit": commit.stdout.strip() or os.environ.get("GIT_COMMIT"),
        "settings": {
            name: value for name, value in os.environ.items() if name.startswith("SYCL_ALGOS_")
        },
        "shrink": bench.shrink,
    }


def report(folder: Path) -> None:
    from .plots import draw

    system, found = results.load(folder)
    (folder / "summary.md").write_text(results.summary(system, found), encoding="utf-8")
    draw(folder, system["device"], found)


def run(options: argparse.Namespace) -> None:
    import dpctl

    from .arrays import queue_for
    from .harness import Bench, NotTaken, WrongResult, quartiles

    try:
        bench = Bench(queue_for(options.device), options.shrink)
    except dpctl.SyclDeviceCreationError:
        sys.exit(f"bench: no device matches {options.device!r}; see `python -m sycl_algos doctor`")
    cases = [
        (suite, case)
        for suite in SUITES
        for case in importlib.import_module(f"bench.suites.{suite}").cases(bench)
        if re.search(options.only, f"{suite}: {case.name}")
    ]
    if not cases:
        sys.exit(f"bench: no case matches {options.only!r}")
    folder = options.out or Path("bench-results") / datetime.datetime.now().strftime(
        "%Y%m%d-%H%M%S"
    )
    if (folder / "results.csv").exists():
        sys.exit(f"bench: {folder} already holds results")
    system, found = describe_system(bench), []
    for number, (suite, case) in enumerate(cases, 1):
        print(f"[{number}/{len(cases)}] {suite}: {case.name}:", end="", flush=True)
        for contender in case.contenders():
            try:
                times = bench.measure(contender, options.seconds)
            except NotTaken:
                continue
            except WrongResult as error:
                sys.exit(f"\nbench: {contender.name} is wrong: {error}")
            lower, median, upper = (round(each, 2) for each in quartiles(times))
            found.append(
                results.Result(suite, case.name, contender.name, median, lower, upper, len(times))
            )
            print(f"  {contender.name} {results.microseconds(median)} µs", end="", flush=True)
        print()
        results.save(folder, system, found)
    report(folder)
    print(f"The results are in {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--device", help="a filter string such as cpu or cuda:gpu")
    parser.add_argument(
        "--out", type=Path, help="the folder to write (default: under bench-results)"
    )
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="run cases whose 'suite: name' matches"
    )
    parser.add_argument("--seconds", type=float, default=1.0, help="to spend timing each contender")
    parser.add_argument(
        "--shrink", type=int, default=1, help="divide the sizes by this, for a quick look"
    )
    commands = parser.add_subparsers(dest="command")
    commands.add_parser("build", help="compile the oneDPL, CUB and FlashInfer peers")
    commands.add_parser("report", help="redraw a folder's summary and plots").add_argument(
        "folder", type=Path
    )
    commands.add_parser("compare", help="show the change from A to B").add_argument(
        "folders", nargs=2, type=Path, metavar="FOLDER"
    )
    options = parser.parse_args()
    if options.shrink < 1:
        parser.error("--shrink must be at least 1")
    try:
        if options.command == "build":
            from .build import build_all

            build_all()
        elif options.command == "report":
            report(options.folder)
        elif options.command == "compare":
            print(results.compare(*options.folders), end="")
        else:
            run(options)
    except results.BadFolder as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
