"""`python -m sycl_algos doctor`."""

import importlib.metadata
import platform
import time
from typing import Any

import dpctl
import numpy as np

from .._arrays.queues import chain_for, choose_queue
from .._errors import DeviceError
from .._ops.sort import sort
from .._tuning import files
from . import drivers, startup
from .advice import advice, installed_gpus


def _try_out(device: Any) -> tuple[bool, str]:
    start = time.perf_counter()
    try:
        result = sort(np.arange(1000, dtype=np.int32)[::-1], device=device)
    except (DeviceError, MemoryError, ValueError) as error:
        return False, f"FAILED: {error}"
    if not np.array_equal(result, np.arange(1000)):
        return False, "FAILED: a sort gave a wrong result"
    return True, f"ok: ran a kernel in {time.perf_counter() - start:.2f} s"


def doctor() -> int:
    """Returns 0 if there are devices and all of them work."""
    print(f"sycl_algos {startup.VERSION}, for oneAPI {startup.ONEAPI}")
    print(f"  targets: {startup.TARGETS}")
    print(f"  runtime: {startup.loaded_runtime()}")
    if startup.PAIRED_RUNTIME:
        print("  compiler: that of oneAPI 2025.3, a pairing that Intel does not support")
    print(f"  Python {platform.python_version()}")
    for package in ("dpctl", "dpnp", "numpy", "intel-sycl-rt", "intel-opencl-rt"):
        found = next(iter(importlib.metadata.distributions(name=package)), None)
        print(f"  {package} {found.version if found else 'is not installed'}")

    devices = dpctl.get_devices()
    for backend in drivers.BACKENDS:
        if plugin := startup.loaded_plugin(backend):
            whose = "ours" if startup.is_our_plugin(plugin) else "not ours"
            print(f"  {backend} plugin: {plugin} ({whose})")
    print(f"devices: {len(devices)}")
    works = bool(devices)
    for device in devices:
        facts = f"{device.global_mem_size / 2**30:.0f} GiB, driver {device.driver_version}"
        print(f"  {device.filter_string}: {device.name.strip()}, {facts}")
        ran, message = _try_out(device)
        works &= ran
        print(f"    {message}")
        if ran:
            target = files.Target.of(chain_for(choose_queue(None, device, None)))
            print(f"    tuning: {files.in_use.get((target.device, target.family), 'built in')}")
    for note in advice(devices, installed_gpus()):
        print(note)
    return 0 if works else 1
