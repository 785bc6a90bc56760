import dpctl
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import sycl_algos  # noqa: F401  (it makes the CPU device visible)
from bench import arrays

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

OPTIONAL_GROUPS = {
    "huge": "the tests beyond 2^32 elements, which need 48 GiB of device memory",
    "fbgemm": "the comparison with FBGEMM, which needs torch and fbgemm-gpu-cpu",
}


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="filter string of the device to test")
    for group, meaning in OPTIONAL_GROUPS.items():
        parser.addoption(f"--{group}", action="store_true", help=f"also run {meaning}")


def pytest_configure(config):
    for group, meaning in OPTIONAL_GROUPS.items():
        config.addinivalue_line("markers", f"{group}: {meaning}")
    try:
        arrays.queue_for(config.getoption("--device"))
    except dpctl.SyclDeviceCreationError:
        raise pytest.UsageError(
            f"--device {config.getoption('--device')}: no such device"
        ) from None


def pytest_collection_modifyitems(config, items):
    for group in OPTIONAL_GROUPS:
        if not config.getoption(f"--{group}"):
            config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(group)])
            items[:] = [item for item in items if not item.get_closest_marker(group)]


@pytest.fixture(scope="session")
def queue(request):
    return arrays.queue_for(request.config.getoption("--device"))


@pytest.fixture(params=["cpu", "gpu"])
def family(request, monkeypatch):
    monkeypatch.setenv("SYCL_ALGOS_KERNELS", request.param)
    return request.param


@pytest.fixture(scope="session")
def up(queue):
    return lambda host, usm_type="device": arrays.upload(np.asarray(host), queue, usm_type)


@pytest.fixture
def rng():
    return np.random.default_rng(20261225)


@pytest.fixture
def dpnp(queue):
    if queue.backend.name in ("cuda", "hip"):
        pytest.skip("dpnp's own kernels are not built for this device")
    import dpnp

    return dpnp


@pytest.fixture
def launches(monkeypatch, capfd):
    """Calling it gives the launches since the last call, as dicts."""
    monkeypatch.setenv("SYCL_ALGOS_LOG", "launch")

    def read():
        lines = [line.split() for line in capfd.readouterr().err.splitlines()]
        return [
            {"kernel": words[2], **{w.split("=")[0]: int(w.split("=")[1]) for w in words[3:]}}
            for words in lines
            if words[:2] == ["sycl_algos:", "launch"]
        ]

    return read
