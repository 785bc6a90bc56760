"""Files of tuned numbers. Each is for one family of kernels on the devices of one name."""

import functools
import hashlib
import json
import os
import re
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

from .. import _native
from .._system import startup

FORMAT = 1
_FAULTS = OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError

Numbers = dict[str, int]
# By the device's name and the family.
in_use: dict[tuple[str, str], Path] = {}


@functools.cache
def _build() -> str:
    """It stays the same if a wheel is installed again."""
    sizes = sorted((each.name, each.stat().st_size) for each in startup.LIBRARIES.glob("lib*.so"))
    digest = hashlib.sha256(repr((sizes, _native.tunable_numbers())).encode()).hexdigest()
    return f"{startup.VERSION}+{digest[:12]}"


def _folder() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path(data, "sycl_algos")


class Target(NamedTuple):
    """What a saved tuning holds for, besides this build."""

    device: str
    driver: str
    family: str

    @classmethod
    def of(cls, chain: _native.Chain) -> "Target":
        device, driver, family = chain.device()
        return cls(device, driver, os.environ.get("SYCL_ALGOS_KERNELS") or family.name)

    @property
    def stem(self) -> str:
        return re.sub(r"\W+", "_", self.device.strip(), flags=re.ASCII) + f"-{self.family}"

    @property
    def path(self) -> Path:
        """Environments with other builds keep files of their own."""
        digest = hashlib.sha256(repr((*self, _build())).encode()).hexdigest()
        return _folder() / f"{self.stem}-{digest[:12]}.json"

    def header(self) -> dict[str, object]:
        return {"format": FORMAT, **self._asdict(), "build": _build()}

    def use(self, numbers: Numbers) -> None:
        _native.load_tuning(self.device, _native.Family[self.family], numbers)


def load(path: Path, target: Target | None = None) -> None:
    """A file with any fault changes nothing."""
    content = json.loads(path.read_bytes())
    for key, wanted in (target.header() if target else {"format": FORMAT}).items():
        if content[key] != wanted:
            raise ValueError(f"it has {key} {content[key]!r}, not {wanted!r}")
    valid = _native.tunable_numbers()
    for name, number in content["numbers"].items():
        low, high = valid[name]
        if type(number) is not int or not low <= number <= high:
            raise ValueError(f"{name} is {number!r}, not an integer from {low} to {high}")
    Target(content["device"], "", content["family"]).use(content["numbers"])
    in_use[content["device"], content["family"]] = path


def _ignore(path: Path | str, why: object) -> None:
    warnings.warn(f"sycl_algos: the tuning in {path} is ignored: {why}", stacklevel=3)


def load_from_environment() -> None:
    for path in filter(None, os.environ.get("SYCL_ALGOS_TUNING", "").split(os.pathsep)):
        try:
            load(Path(path))
        except _FAULTS as error:
            _ignore(path, repr(error))


_looked_for: set[Target] = set()


def leave_saved(target: Target) -> None:
    """This process will not load it."""
    _looked_for.add(target)


def load_saved(target: Target) -> None:
    """Once, and only if the environment has named no file for it."""
    if target in _looked_for or (target.device, target.family) in in_use:
        return
    leave_saved(target)
    advice = "Run `python -m sycl_algos tune` again, or delete it."
    try:
        if not (saved := sorted(_folder().glob(f"{target.stem}-*.json"))):
            return
    except OSError:  # a home that this user cannot read holds nothing of theirs
        return
    if target.path not in saved:
        return _ignore(saved[0], f"it is for another driver or build. {advice}")
    try:
        load(target.path, target)
    except _FAULTS as error:
        _ignore(target.path, f"{error!r}. {advice}")


def save(target: Target, numbers: Numbers) -> None:
    """A reader finds either the old file or the new one, whole."""
    text = json.dumps(target.header() | {"numbers": dict(sorted(numbers.items()))}, indent=2)
    with tempfile.TemporaryDirectory(dir=target.path.parent) as folder:
        with open(new := Path(folder, "new"), "w", encoding="utf-8") as file:
            print(text, file=file, flush=True)
            os.fsync(file.fileno())
        new.replace(target.path)
