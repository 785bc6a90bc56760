"""Bounds checking against FBGEMM's CPU operator. docs/bounds_check.md says how to run it."""

import numpy as np
import pytest
from oracles import assert_same, offsets_of

import sycl_algos as sa

pytestmark = pytest.mark.fbgemm

WARNING_MODE = 1


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_same_repairs_and_counts_on_damaged_inputs(up, family, rng, dtype):
    import fbgemm_gpu  # noqa: F401  (it registers the operator)
    import torch

    faulty = 0
    for _ in range(5000):
        rows = rng.integers(1, 9, rng.integers(1, 5))  # a table with no rows differs on purpose
        uneven = rng.random() < 0.5
        sizes = rng.integers(1, 5, len(rows) if uneven else 1) * np.ones(len(rows), int)
        offsets = offsets_of(rng.integers(0, 4, sizes.sum()), dtype=dtype)
        indices = rng.integers(-2, 9, offsets[-1]).astype(dtype)
        hit = rng.random(len(offsets)) < rng.choice([0, 0.1, 0.5])
        offsets[hit] = rng.integers(-3, len(indices) + 4, hit.sum())
        batches = offsets_of(sizes, dtype="i4") if uneven else None

        ours = up(indices), up(offsets)
        report = sa.bounds_check_indices(rows, *ours, "ignore", batch_offsets=batches)
        count = torch.zeros(1, dtype=torch.int64)
        layout = (
            {"B_offsets": torch.from_numpy(batches), "max_B": int(sizes.max())} if uneven else {}
        )
        tensors = map(torch.from_numpy, (rows, indices, offsets))
        torch.ops.fbgemm.bounds_check_indices(*tensors, WARNING_MODE, count, **layout)
        assert_same(ours[0], indices)
        assert_same(ours[1], offsets)
        assert report.count == count.item()
        faulty += report.bad_offsets > 0
    assert faulty > 1000
