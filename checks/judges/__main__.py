"""Runs dpnp's tests under the patch, and NumPy's tests on sycl_algos.numpy."""

import argparse
import collections
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import dpnp
import numpy as np

import sycl_algos.numpy

ROOT = Path(__file__).parent.parent.parent
NUMPY_FILES = [
    *(f"_core/tests/test_{name}.py" for name in ["multiarray", "numeric", "regression"]),
    *(
        f"lib/tests/test_{name}.py"
        for name in ["arraysetops", "function_base", "histograms", "nanfunctions"]
    ),
]
QUICK_DPNP_FILES = ["test_sort.py", "third_party/cupy/sorting_tests/test_sort.py"]
LEAST_SHARE = 0.5  # of the calls must run our code


def run(paths: list[Path], plugins: list[str], only: list[str] | None = None) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        record, chosen = Path(folder, "record.json"), Path(folder, "only.json")
        chosen.write_text(json.dumps(only), encoding="utf-8")
        settings = {"JUDGE_RECORD": str(record), "JUDGE_ONLY": str(chosen) if only else ""}
        options = ["-qq", "--tb=no", "-rN", "--disable-warnings", "-p", "no:cacheprovider"]
        options += [f"-pchecks.judges.{each}" for each in ["record", *plugins]]
        status = subprocess.run(
            [sys.executable, "-m", "pytest", "-c", os.devnull, *options, *map(str, paths)],
            env=os.environ | settings | {"PYTHONPATH": str(ROOT)},
            cwd=folder,
        ).returncode
        if status not in (0, 1):
            sys.exit(f"judges: pytest ended with status {status}")
        return json.loads(record.read_text(encoding="utf-8"))


def failures(record: Any) -> dict[str, str]:
    return {name: why for name, (outcome, why) in record["outcomes"].items() if outcome == "failed"}


def unreached(record: Any, names: list[str]) -> list[str]:
    """Says how the calls went, and gives the faults."""
    verdicts: collections.Counter[str] = collections.Counter()
    for _, verdict, count in record["calls"]:
        verdicts[verdict] += count
    print("Calls:", ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    reached = {name for name, verdict, _ in record["calls"] if verdict == "ran ours"}
    faults = [f"no call of {name} ran our code" for name in names if name not in reached]
    return faults + ["too few calls ran our code"] * (
        verdicts["ran ours"] < LEAST_SHARE * verdicts.total()
    )


def judge_by_dpnp(quick: bool) -> list[str]:
    tests = Path(dpnp.__file__).parent / "tests"
    paths = [tests / each for each in QUICK_DPNP_FILES] if quick else [tests]
    record = run(paths, ["patched_dpnp"])
    failed = failures(record)
    anyway = failures(run(paths, [], list(failed))) if failed else {}
    print(f"dpnp {dpnp.__version__}: {len(record['outcomes'])} tests, of which", end=" ")
    print(f"{len(failed)} fail with the patch, and {len(anyway)} of those without it too")
    names = [name for name in sycl_algos.numpy.__all__ if hasattr(dpnp, name)]
    faults = unreached(record, ["sort", "argsort", "partition"] if quick else [*names, "x[mask]"])
    return faults + [f"{name}: {why[:200]}" for name, why in failed.items() if name not in anyway]


def judge_by_numpy() -> list[str]:
    record = run([Path(np.__file__).parent / each for each in NUMPY_FILES], ["patched_numpy"])
    page = (ROOT / "docs/dpnp.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"`(Test\w+::test\w+)`", page))
    failed = failures(record)
    refused = {name for name, why in failed.items() if why.startswith("NotImplementedError")}
    differing = {name for name in failed if re.split(r"\[", name.partition("::")[2])[0] in listed}
    print(f"NumPy {np.__version__}: {len(record['outcomes'])} tests, of which", end=" ")
    print(f"{len(refused)} are not served, and {len(differing - refused)} differ as listed")
    tested = [name for name in sycl_algos.numpy.__all__ if name != "flatnonzero"]  # it has none
    return unreached(record, tested) + [
        f"{name}: {why[:200]}" for name, why in failed.items() if name not in refused | differing
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m checks.judges", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="of dpnp's tests, only the sorts'")
    parser.add_argument("--only", choices=["dpnp", "numpy"])
    options = parser.parse_args()
    faults = judge_by_numpy() if options.only != "dpnp" else []
    faults += judge_by_dpnp(options.quick) if options.only != "numpy" else []
    for fault in faults:
        print("FAULT", " ".join(fault.split()))
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
