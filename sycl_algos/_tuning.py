"""Files of tuned numbers. Each is for one family of kernels on the devices of one name."""

import json
import os
import warnings
from pathlib import Path

from . import _native

FORMAT = 1


def load(path: Path) -> None:
    """A file with any fault changes nothing."""
    content = json.loads(path.read_bytes())
    if content["format"] != FORMAT:
        raise ValueError(f"it has format {content['format']!r}, not {FORMAT}")
    valid = _native.tunable_numbers()
    for name, number in content["numbers"].items():
        low, high = valid[name]
        if type(number) is not int or not low <= number <= high:
            raise ValueError(f"{name} is {number!r}, not an integer from {low} to {high}")
    _native.load_tuning(content["device"], _native.Family[content["family"]], content["numbers"])


def load_from_environment() -> None:
    for path in filter(None, os.environ.get("SYCL_ALGOS_TUNING", "").split(os.pathsep)):
        try:
            load(Path(path))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            warnings.warn(f"sycl_algos: the tuning in {path} is ignored: {error!r}", stacklevel=2)
