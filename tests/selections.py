"""Top-K of whole rows, beside a stable sort."""

import numpy as np
from oracles import assert_same, host, stable_order, storable

import sycl_algos as sa


def check(up, keys, k, mode="largest", nan_policy="last", arrangements=(True, "index", False)):
    stored, view = storable(keys)
    ranked = stable_order(keys, mode == "largest", nan_policy)[..., :k]
    on_device = up(stored)
    for arrangement in arrangements:
        values, indices = sa.top_k(
            on_device, k, mode=mode, nan_policy=nan_policy, sorted=arrangement, **view
        )
        indices = host(indices)
        assert_same(
            np.sort(indices) if arrangement is False else indices,
            ranked if arrangement is True else np.sort(ranked),
        )
        assert_same(values, np.take_along_axis(stored, indices, -1))
