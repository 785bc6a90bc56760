"""Puts our functions in the place of dpnp's, and takes them out again."""

import importlib
import threading
from typing import Any

__all__ = ["patch_dpnp", "unpatch_dpnp"]

_ABSENT = object()
_lock = threading.Lock()
_originals: dict[tuple[Any, str], Any] = {}


class Patch:
    """One request for the patch, which stays on while any is open."""

    def __enter__(self) -> "Patch":
        return self

    def __exit__(self, *error: object) -> None:
        with _lock:
            _open.discard(self)
            if not _open:
                _restore()


_open: set[Patch] = set()


def _restore() -> None:
    while _originals:
        (owner, name), original = _originals.popitem()
        delattr(owner, name) if original is _ABSENT else setattr(owner, name, original)


def is_possible() -> bool:
    return tuple(map(int, importlib.import_module("dpnp").__version__.split(".")[:2])) >= (0, 19)


def patch_dpnp() -> Patch:
    """Make dpnp's sorts, searches, sets, histograms, scans, quantiles and `x[mask]` run ours.

    It also adds those that dpnp lacks. Patching twice is harmless. A name that was imported from
    dpnp before this call keeps dpnp's own code.

    Returns:
        A context manager, whose end takes back this call alone.

    Example:
        >>> import dpnp
        >>> with patch_dpnp():
        ...     print(dpnp.percentile(dpnp.asarray([4.0, 1.0, 2.0]), 75).item())
        3.0
    """
    if not is_possible():
        found = importlib.import_module("dpnp").__version__
        raise RuntimeError(f"patch_dpnp needs dpnp 0.19 or later, not {found}")
    # The import takes dpnp's, which a program without dpnp should not pay for.
    replacements = importlib.import_module(".routes", __name__).replacements
    with _lock:
        if not _open:
            for (owner, name), ours in replacements().items():
                _originals[owner, name] = vars(owner).get(name, _ABSENT)
                setattr(owner, name, ours)
        _open.add(patch := Patch())
    return patch


def unpatch_dpnp() -> None:
    """Give dpnp its own functions back, however often it was patched.

    Example:
        >>> import dpnp
        >>> _ = patch_dpnp()
        >>> unpatch_dpnp()
        >>> dpnp.sort.__module__.startswith("dpnp")
        True
    """
    with _lock:
        _open.clear()
        _restore()
