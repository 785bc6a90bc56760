"""Tuned numbers change a call's launches, and never its result."""

import numpy as np
import pytest
import recorded
from oracles import assert_same
from processes import python, succeeded

import sycl_algos as sa
from sycl_algos import _native

VALID = _native.tunable_numbers()


def rounded_results(queue):
    x = np.random.default_rng(0).standard_normal((300_000, 2), np.float32)
    slots, on = np.arange(len(x)) % 999, {"device": queue}
    return [
        sa.reduce(x[:, 0], **on),
        sa.reduce(x, axis=0, **on),
        sa.scan(x[:, 0], **on),
        sa.scatter_reduce(slots, x[:, 0], size=999, **on),
        sa.quantile(x, [0.1, 0.3], axis=0, **on),
        sa.beam_step(x.T, 0, 9, **on).values,
        *sa.sample(x.reshape(10, -1), top_p=0.9, uniform=0.3, logprobs=256, **on),
        sa.probabilities(x.reshape(10, -1), top_p=0.9, **on),
    ]


@pytest.mark.parametrize("choice", ["lowest", "highest", 0, 1, 2])
def test_any_valid_numbers_give_the_same_bits(tune, queue, up, choice):
    calls, expected = recorded.calls(queue), rounded_results(queue)
    if isinstance(choice, str):
        tune({name: ends[choice == "highest"] for name, ends in VALID.items()})
    else:
        rng = np.random.default_rng(choice)
        tune({name: round(2 ** rng.uniform(*np.log2(ends))) for name, ends in VALID.items()})
    recorded.run_all([each for each in calls if recorded.arrays_in(each.arguments)], up)
    for found, right in zip(rounded_results(queue), expected, strict=True):
        assert_same(found, right)


def test_a_loaded_number_reaches_the_launch(tune, up, launches):
    inputs = up([9]), up(np.zeros(8192, "i8")), up([0, 8192])
    for block in (1024, 4096):
        tune({"bounds.smallest_block": block})
        sa.bounds_check_indices(*inputs)
        assert [n["groups"] for n in launches() if n["kernel"] == "bounds.indices"] == [
            8192 // block
        ]


@pytest.mark.parametrize(
    "content",
    [
        None,
        "{",
        "[]",
        '{"format": 2}',
        '{"format": 1, "device": "x", "family": "cpu", "numbers": {"sort.bucket": 1}}',
        '{"format": 1, "device": "x", "family": "cpu", "numbers": {"no.such": 1}}',
    ],
)
def test_a_bad_file_is_ignored_with_one_warning(tmp_path, content):
    if content:
        (tmp_path / "bad.json").write_text(content)
    process = python("-c", "import sycl_algos", SYCL_ALGOS_TUNING=str(tmp_path / "bad.json"))
    succeeded(process)
    assert process.stderr.count("bad.json is ignored") == 1
