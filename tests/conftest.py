import gc
import json
import os

import dpctl
import front_ends
import graphs
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from oracles import Device, possible
from pools import Pool

from bench import arrays
from sycl_algos._arrays import host
from sycl_algos._arrays.queues import chain_for
from sycl_algos._system.startup import ONEAPI
from sycl_algos._tuning import files

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Fresh memory is often zero, which is often the right value too.
os.environ["SYCL_ALGOS_POISON"] = "1"
# A tuning that the user has saved would change the launches.
os.environ["XDG_DATA_HOME"] = os.devnull
# The CPU's driver sometimes crashes as it copies a GPU kernel's instructions across a barrier.
NO_COPIES = "-sycl-barrier-copy-instruction-threshold=0"
if ONEAPI == "2025.3" and NO_COPIES not in (given := os.environ.get("CL_CONFIG_LLVM_OPTIONS", "")):
    os.environ["CL_CONFIG_LLVM_OPTIONS"] = f"{given} {NO_COPIES}".strip()

collect_ignore = [] if ONEAPI == "2024.2" else ["test_numba_dpex.py"]

OPTIONAL_GROUPS = {
    "huge": "the tests beyond 2^32 elements, which need 48 GiB of device memory",
    "fbgemm": "the comparison with FBGEMM, which needs torch and fbgemm-gpu-cpu",
    "portability": "the kernels at other sub-group widths and on PoCL, which it downloads",
    "sanitizer": "the tests that need the device address sanitizer, for `make sanitize`",
}


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="filter string of the device to test")
    parser.addoption(
        "--exact-allocations",
        action="store_true",
        help="make the pool neither pad nor cache, so that a memory checker sees every overrun",
    )
    parser.addoption(
        "--random-cases", type=int, default=25, help="for each function in test_random_calls.py"
    )
    for group, meaning in OPTIONAL_GROUPS.items():
        parser.addoption(f"--{group}", action="store_true", help=f"also run {meaning}")


def pytest_configure(config):
    for group, meaning in OPTIONAL_GROUPS.items():
        config.addinivalue_line("markers", f"{group}: {meaning}")
    config.addinivalue_line("markers", "fp64: skipped on a device without float64")
    config.addinivalue_line("markers", "numpy_2: skipped with an older NumPy, whose results differ")
    config.addinivalue_line("markers", "sanitized: worth running under a memory checker too")
    try:
        queue = arrays.queue_for(config.getoption("--device"))
    except dpctl.SyclDeviceCreationError:
        raise pytest.UsageError(
            f"--device {config.getoption('--device')}: no such device"
        ) from None
    Device.has_fp64 = queue.sycl_device.has_aspect_fp64
    if config.getoption("--exact-allocations"):
        chain_for(queue).limit_pool(2**63, 0)
        # A checker knows the bounds of the pool's blocks, but not those of NumPy's.
        host.addresses_host_memory = lambda device: False


def pytest_collection_modifyitems(config, items):
    # The longest tests start first, so that other workers can take the rest meanwhile.
    items.sort(key=lambda item: not item.get_closest_marker("portability"))
    for group in OPTIONAL_GROUPS:
        if not config.getoption(f"--{group}"):
            config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(group)])
            items[:] = [item for item in items if not item.get_closest_marker(group)]


def pytest_runtest_setup(item):
    if item.get_closest_marker("numpy_2"):
        pytest.importorskip("numpy", "2")
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    dtypes = [parameters[name] for name in ("dtype", "source") if name in parameters]
    on_device = not {"up", "front", "dpnp"}.isdisjoint(item.fixturenames)
    if (item.get_closest_marker("fp64") and not Device.has_fp64) or (
        on_device and len(possible(*dtypes)) < len(dtypes)
    ):
        pytest.skip("the device lacks float64")


@pytest.fixture(scope="session")
def queue(request):
    return arrays.queue_for(request.config.getoption("--device"))


@pytest.fixture
def use_family(queue, monkeypatch):
    def use(name):
        device = queue.sycl_device
        if name != "cpu" and device.is_cpu and device.driver_version.startswith("2024."):
            pytest.skip("the GPU kernels are refused on this driver")
        if name == "cpu" and not device.is_cpu:
            pytest.skip("the CPU kernels are built for CPUs alone")
        if name == "nvidia" and not device.is_cpu and queue.backend.name != "cuda":
            pytest.skip("they may hang on this device")
        monkeypatch.setenv("SYCL_ALGOS_KERNELS", name)
        return name

    return use


@pytest.fixture(params=["cpu", "gpu"])
def family(request, use_family):
    return use_family(request.param)


@pytest.fixture
def tune(queue, family, tmp_path):
    def load(numbers):
        content = {"format": 1, "device": queue.sycl_device.name, "family": family}
        (tmp_path / "tuning.json").write_text(json.dumps(content | {"numbers": numbers}))
        files.load(tmp_path / "tuning.json")

    yield load
    load({})


@pytest.fixture(scope="session")
def up(queue):
    return lambda host, usm_type="device": arrays.upload(np.asarray(host), queue, usm_type)


@pytest.fixture(params=front_ends.ALL)
def front(request, queue, monkeypatch):
    """Each array library that is present, and can reach the device."""
    yield from front_ends.ALL[request.param](queue, monkeypatch)


@pytest.fixture
def rng():
    return np.random.default_rng(20261225)


@pytest.fixture
def pool(queue):
    pool = Pool(queue)
    limit = pool.usage().cache_limit
    pool.settle()
    gc.freeze()  # or each later collection would walk all of PyTorch's objects
    yield pool
    gc.unfreeze()
    pool.chain.limit_pool(2**63, limit)
    pool.chain.refuse_allocation(0)


@pytest.fixture(scope="session")
def selector(queue):
    return queue.sycl_device.filter_string


@pytest.fixture
def on_intel_cpu(queue):
    if not queue.sycl_device.is_cpu:
        pytest.skip("it uses what only the CPU device offers")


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


@pytest.fixture
def gpu(queue, front):
    if queue.backend.name != "cuda":
        pytest.skip("it needs CUDA")
    library = graphs.Cupy() if front.sa.__name__ == "sycl_algos" else graphs.Torch()
    yield library
    library.release()
