"""A pytest plugin that patches dpnp, and counts whose code each call runs."""

import sycl_algos as sa
from sycl_algos._patch import routes

from .record import calls


def _count(name: str, verdict: str) -> None:
    calls[name, verdict.partition(":")[0]] += 1


routes.log = _count
sa.patch_dpnp()
