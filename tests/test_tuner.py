"""`python -m sycl_algos tune`, and the files that it saves. No test here depends on a time."""

import fcntl
import json
import math

import numpy as np
import pytest
from processes import python, succeeded

import sycl_algos as sa
from sycl_algos import _native
from sycl_algos._arrays.queues import chain_for
from sycl_algos._tuning import command, files, search
from sycl_algos._tuning.workloads import VOCABULARY, workloads

BLOCK = "bounds.smallest_block"
CHECK = """
import numpy as np, sycl_algos as sa
for _ in range(2):
    sa.bounds_check_indices([9], np.zeros(8192, "i8"), np.array([0, 8192]), device={!r})
"""


@pytest.fixture
def target(queue, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    target = files.Target.of(chain_for(queue))
    target.path.parent.mkdir()
    yield target
    target.use({})


@pytest.fixture
def new_process(queue):
    def run(**environment):
        """The groups of the check's launch, and the warnings."""
        program = CHECK.format(queue.sycl_device.filter_string)
        succeeded(
            process := python("-Walways", "-c", program, SYCL_ALGOS_LOG="launch", **environment)
        )
        groups = process.stderr.split("bounds.indices groups=")[1].split()[0]
        return int(groups), process.stderr.count("is ignored")

    return run


@pytest.fixture
def tune(queue, target, monkeypatch):
    """A model stands in for the clock: the best block is 1024, and no other number matters."""

    def modelled(job, run=search.Job.run):
        found = []
        block = _native.numbers_read_by(lambda: found.extend(run(job)))[BLOCK]
        return found[0], 1 + math.log2(block / 1024)

    monkeypatch.setattr(search.Job, "run", modelled)
    monkeypatch.setattr(command, "size_for", lambda queue: VOCABULARY)
    monkeypatch.setattr(
        command, "workloads", lambda *given: {"": workloads(*given)["bounds check"]}
    )
    return lambda: command.tune(queue.sycl_device.filter_string)


def test_later_processes_load_what_it_found(tune, target, new_process):
    assert new_process() == (2, 0)
    target.use({BLOCK: 2**20})
    assert tune() == 0
    assert json.loads(target.path.read_text())["numbers"] == {BLOCK: 1024}
    assert new_process() == (8, 0)
    assert f"tuning: {target.path}" in succeeded(python("-m", "sycl_algos", "doctor"))
    # A file that the environment names comes first.
    other = target.path.with_name("other")
    other.write_text(json.dumps(target.header() | {"numbers": {BLOCK: 2048}}))
    assert new_process(SYCL_ALGOS_TUNING=str(other)) == (4, 0)


@pytest.mark.parametrize("fault", ["cut short", "edited", "another driver", "another build"])
def test_a_damaged_or_stale_file_is_ignored_with_one_warning(target, new_process, fault):
    saved = target._replace(driver="old") if fault == "another driver" else target
    files.save(saved, {BLOCK: 1024})
    text = saved.path.read_text()
    changes = {
        "cut short": text[:-9],
        "edited": text.replace(": 1024", ": 1"),
        "another build": text.replace('"build": "', '"build": "old'),
    }
    saved.path.write_text(changes.get(fault, text))
    assert new_process() == (2, 1)


def test_an_interrupted_or_second_run_leaves_the_file_whole(tune, target, monkeypatch):
    files.save(target, {BLOCK: 2048})
    before = target.path.read_bytes()
    with open(target.path.with_name(f"{target.stem}.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(SystemExit, match="another process is tuning"):
            tune()

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(files.os, "fsync", interrupt)
    assert tune() == 130
    assert target.path.read_bytes() == before
    assert {each.suffix for each in target.path.parent.iterdir()} == {".json", ".lock"}


def test_a_number_that_changes_a_result_is_not_saved(tune, queue, target, monkeypatch):
    def call():
        sa.bounds_check_indices([9], np.zeros(9, "i8"), np.array([0, 9]), device=queue)
        return int(loaded[-1].get(BLOCK, 4096) < 4096)

    loaded, use = [{}], files.Target.use
    monkeypatch.setattr(
        files.Target, "use", lambda self, given: (loaded.append(given), use(self, given))
    )
    monkeypatch.setattr(command, "workloads", lambda *_: {"faulty": call})
    with pytest.raises(SystemExit, match=f"{BLOCK}': 1024}}, faulty gave another result"):
        tune()
    assert not target.path.exists()


def test_the_workloads_read_each_primitive_s_numbers(queue):
    calls = workloads(queue, command.size_for(queue)).values()
    read = _native.numbers_read_by(lambda: [each() for each in calls])
    folders = {name.partition(".")[0] for name in _native.tunable_numbers()}
    for_others = {"cpu": {"bins", "bags", "scan"}, "gpu": {"scan"}, "nvidia": set()}
    family = files.Target.of(chain_for(queue)).family
    assert folders - {name.partition(".")[0] for name in read} <= for_others[family]
