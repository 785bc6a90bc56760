"""Shows the SYCL runtime the CPU's driver and our plugins, before it lists its devices for good.

dpnp may be used before sycl_algos is imported. So the build also installs this file as a module of
its own, whose `watch` a .pth file calls as Python starts. It must import nothing more.
"""

import os
import sys

BACKENDS = "cuda", "hip"


def loaded_libraries(name: str) -> list[str]:
    """The paths of those in this process whose name starts so."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = (line[line.index("/") :].rstrip("\n") for line in maps if f"/{name}" in line)
        return list(dict.fromkeys(paths))


def runtime_version(runtime: str) -> str | None:
    """That of the package that installed `runtime`, if pip or conda did."""
    import glob
    import re

    folder = glob.escape(os.path.dirname(runtime))
    for pattern in ("python3*/site-packages/intel_sycl_rt-*", "../conda-meta/intel-sycl-rt-*"):
        for record in glob.glob(f"{folder}/{pattern}"):
            if found := re.search(r"\d+\.\d+\.\d+", os.path.basename(record)):
                return found[0]
    return None


def plugin_name(backend: str) -> str:
    return f"libur_adapter_{backend}.so.0"


def _register_cpu_driver(driver: str) -> bool:
    """The wheel of Intel's CPU driver registers a path that does not exist, so name it directly."""
    import glob

    named = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(":") if name]
    registered = list(named)
    vendors = os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")
    for entry in glob.glob(os.path.join(vendors, "*.icd")):
        if os.access(entry, os.R_OK):
            with open(entry, errors="replace") as file:
                registered.append(file.read().strip())
    own = os.path.basename(driver)
    known = any(os.path.basename(name) == own and os.path.exists(name) for name in registered)
    if known or not os.path.exists(driver):
        return False
    os.environ["OCL_ICD_FILENAMES"] = ":".join([*named, driver])
    return True


def _load_plugin(name: str, package: str, lib: str) -> bool:
    """The runtime looks in UR_ADAPTERS_SEARCH_PATH, then among the libraries that are loaded, then
    on the library path and beside itself. So ours is loaded only if it would hide no other."""
    import ctypes

    folders = [*filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")), lib]
    is_the_user_s = any(os.path.exists(os.path.join(folder, name)) for folder in folders)
    ours = os.path.join(package, name)
    if is_the_user_s or not os.path.exists(ours) or loaded_libraries(name):
        return False
    ctypes.CDLL(ours)
    return True


def enlist(runtime: str, package: str) -> bool:
    """`package` is the folder of our libraries. False if this comes too late."""
    import ctypes

    lib = os.path.dirname(runtime)
    # The OpenCL loader in the wheels of 2026 cannot find these, and the CPU device is then lost
    # whenever ONEAPI_DEVICE_SELECTOR keeps another back end from loading them first.
    for name in ("libintlc.so.5", "libsvml.so", "libirng.so", "libimf.so"):
        if os.path.exists(path := os.path.join(lib, name)):
            ctypes.CDLL(path)
    is_listed = bool(loaded_libraries("libur_adapter_opencl"))
    added = [_register_cpu_driver(os.path.join(lib, "libintelocl.so"))]
    added += [_load_plugin(plugin_name(backend), package, lib) for backend in BACKENDS]
    return not (is_listed and any(added))


class _Watcher:
    """It finds no module, but sees dpctl's being imported, the first of which load the runtime."""

    def __init__(self, release: str) -> None:
        self.release, self.is_done = release, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if self.is_done or not name.startswith("dpctl."):
            return
        for runtime in loaded_libraries("libsycl.so")[:1]:
            self.is_done = True
            # Our plugins are for one release of the runtime.
            if (runtime_version(runtime) or "").startswith(f"{self.release}."):
                enlist(runtime, os.path.join(os.path.dirname(__file__), "sycl_algos"))


def watch(release: str) -> None:
    sys.meta_path.insert(0, _Watcher(release))
