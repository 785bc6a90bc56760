"""What must be settled before the kernels load: the right SYCL runtime, and its drivers."""

import os
import sys
from pathlib import Path

from . import drivers

try:
    from .. import _build_info
    from .._build_info import LIBSYCL, ONEAPI, PAIRED_RUNTIME, TARGETS, VERSION
except ImportError:
    raise ImportError(
        f"sycl_algos: {Path(__file__).parent.parent} holds sources that have not been built. Run "
        "`make install` in the checkout, or leave it to use a copy that is installed."
    ) from None

__all__ = [
    "ONEAPI",
    "PAIRED_RUNTIME",
    "TARGETS",
    "VERSION",
    "loaded_runtime",
    "loaded_runtimes",
    "prepare",
]

LIBRARIES = Path(_build_info.__file__).resolve().parent
TOO_LATE = (
    "Another library had SYCL list its devices before sycl_algos could add the drivers, and that "
    "list is final. Import sycl_algos first."
)
came_too_late = False


def loaded_runtimes() -> list[Path]:
    """The SYCL runtimes in this process."""
    return list(map(Path, drivers.loaded_libraries("libsycl.so")))


def loaded_plugin(backend: str) -> Path | None:
    """Once the devices are listed. Ours is in memory even if the runtime has chosen another."""
    found = map(Path, drivers.loaded_libraries(drivers.plugin_name(backend)))
    return min(found, key=is_our_plugin, default=None)


def is_our_plugin(plugin: Path | None) -> bool:
    return plugin is not None and plugin.parent == LIBRARIES


def loaded_runtime() -> Path | None:
    """The one that the kernels use, if it is among them."""
    return min(loaded_runtimes(), key=lambda path: not _is_ours(path), default=None)


def _is_ours(runtime: Path) -> bool:
    return f"{runtime.name}.".startswith(f"{LIBSYCL}.")


def require_matching(runtime: Path | None) -> None:
    # Kernels from another release's compiler crash the process instead of failing to load.
    version = drivers.runtime_version(str(runtime)) if runtime else None
    if runtime is None or not _is_ours(runtime):
        found = str(runtime or "no SYCL runtime")
    elif PAIRED_RUNTIME and version != PAIRED_RUNTIME:
        raise ImportError(
            "sycl_algos was built by an older compiler, whose kernels it converts for the SYCL "
            f"runtime {PAIRED_RUNTIME} and has tested on no other. But dpctl loaded "
            f"{version or 'an unknown version'} ({runtime}). Run `pip install "
            f"intel-sycl-rt=={PAIRED_RUNTIME} intel-opencl-rt=={PAIRED_RUNTIME}`, and take any "
            "other oneAPI off LD_LIBRARY_PATH."
        )
    elif version and not version.startswith(f"{ONEAPI}."):
        found = f"oneAPI {version.rpartition('.')[0]} ({runtime})"
    else:
        return
    raise ImportError(
        f"sycl_algos was built for the SYCL runtime of oneAPI {ONEAPI} ({LIBSYCL}), but dpctl "
        f"loaded {found}. Install sycl_algos again, with pip's --no-cache-dir, so that it is built "
        "for this dpnp, and take any other oneAPI off LD_LIBRARY_PATH."
    )


def _name_the_processor() -> None:
    """To the CPU's driver of 2024. For one that it does not know it makes SSE code, and badly."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx2" in flags:
        name = "skx" if "avx512vl" in flags else "core-avx2"
        os.environ.setdefault("CL_CONFIG_CPU_TARGET_ARCH", name)


def prepare() -> None:
    global came_too_late
    if ONEAPI == "2024.2":
        _name_the_processor()
    try:
        import dpctl  # noqa: F401  (it loads the runtime)
    except ImportError as error:
        if "cannot open shared object file" not in str(error):
            raise
        raise ImportError(
            f"dpctl does not find oneAPI {ONEAPI}'s libraries ({error}). "
            f"Start Python with {Path(sys.prefix) / 'lib'} on LD_LIBRARY_PATH."
        ) from error

    runtime = loaded_runtime()
    require_matching(runtime)
    assert runtime is not None
    came_too_late = not drivers.enlist(str(runtime), str(LIBRARIES))
