import dataclasses

import numpy as np
import pytest
from processes import ROOT, python, succeeded

from bench import results
from bench.harness import Bench, WrongResult
from bench.suites import sort, top_k
from sycl_algos import _patch

STORED = ROOT / "tests/data/results_format_1"


def test_format_1_opens_whole(tmp_path):
    system, found = results.load(STORED)
    assert found[1] == results.Result("sort", "2^24 uint32, sorted", "NumPy", 250.5, 250, 251, 5)
    results.save(tmp_path, system, found)
    assert (tmp_path / "results.csv").read_bytes() == (STORED / "results.csv").read_bytes()
    assert "| 100 ± 10 | NumPy 250 (2.50) |" in results.summary(system, found)


def test_compare(tmp_path):
    system, (ours, _) = results.load(STORED)
    faster = dataclasses.replace(ours, median_us=50, lower_quartile_us=49, upper_quartile_us=51)
    results.save(tmp_path, system, [faster])
    output = succeeded(python("-m", "bench", "compare", STORED, tmp_path))
    assert "| 100.0 | 50.0 | -50.0% |" in output
    assert "| NumPy | 250.5 |  | only in A |" in output
    assert "+0.0% (within the spread)" in results.compare(STORED, STORED)


def test_folders_that_cannot_be_read(tmp_path):
    with pytest.raises(results.BadFolder, match=r"system\.json"):
        results.load(tmp_path)
    results.save(tmp_path, {"format": 2}, [])
    with pytest.raises(results.BadFolder, match="has format 2"):
        results.load(tmp_path)
    results.save(tmp_path, {}, [])
    (tmp_path / "results.csv").write_text("a;b\n")
    with pytest.raises(results.BadFolder, match=r"results\.csv starts with"):
        results.load(tmp_path)


def test_the_checks_catch_wrong_results():
    keys = np.array([[1, 3, 3, 2]], np.float32)
    for values, indices in [([3, 2], [1, 3]), ([3, 3], [1, 1]), ([3, 3], [1, 0])]:
        with pytest.raises(WrongResult):
            top_k.checker(keys, 2, True)(np.array([values], np.float32), np.array([indices]))
    for indices in ([0, 3, 2, 1], [0, 3, 1, 1], [3, 0, 1, 2]):
        with pytest.raises(WrongResult):
            sort.orders(keys)(np.array([indices]))


def test_a_small_run(queue, tmp_path):
    options = "--device", queue.sycl_device.filter_string, "--shrink", 256, "--seconds", 0
    assert "[1/" in succeeded(python("-m", "bench", *options, "--out", tmp_path))
    system, found = results.load(tmp_path)
    assert system["device"] == queue.sycl_device.name.strip()
    assert results.suites_in(found) == [
        "jobs",
        "top_k",
        "sample",
        *["serving"] * bool(Bench(queue, 256).torch),
        "sort",
        "reduce",
        "bags",
        *["training"] * bool(Bench(queue, 256).torch),
        "groups",
        "tables",
        *["queries"] * queue.sycl_device.has_aspect_fp64,
        "bounds",
        "libraries",
        *["patch"] * bool(Bench(queue, 256).dpnp and _patch.is_possible()),
        "overhead",
        *["sizes", "shapes"] * bool(Bench(queue, 256).torch),
    ]
    assert "one read" in (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert (tmp_path / "sort.png").read_bytes().startswith(b"\x89PNG")
