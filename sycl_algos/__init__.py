"""Top-K, sampling, sorting, tables, scans and embedding bags on SYCL devices."""

import sys as _sys

from ._system import startup as _startup

_startup.prepare()

from ._arrays.queues import empty_cache as empty_cache
from ._dpctl import ExecutionPlacementError as ExecutionPlacementError
from ._errors import DeviceError as DeviceError
from ._ops.bags import *
from ._ops.bounds import *
from ._ops.group_by import *
from ._ops.groups import *
from ._ops.histogram import *
from ._ops.join import *
from ._ops.quantile import *
from ._ops.reduce import *
from ._ops.repeat import *
from ._ops.sample import *
from ._ops.scan import *
from ._ops.scatter import *
from ._ops.search import *
from ._ops.select import *
from ._ops.softmax import *
from ._ops.sort import *
from ._ops.take import *
from ._ops.top_k import *
from ._patch import *
from ._system import process as _process
from ._tuning import files as _tuning_files

_process.watch()
_tuning_files.load_from_environment()

__version__ = _startup.VERSION
# A type checker would take an `__all__` that it cannot read for an empty one.
_public = globals()["__all__"] = sorted(name for name in globals() if not name.startswith("_"))

# Pickles name a class by its module. New ones get the public name, and those of 0.1.0 still open.
for _each in map(globals().get, _public):
    if isinstance(_each, type) and _each.__module__.startswith(__name__):
        _each.__module__ = __name__
for _old, _new in dict(bounds="bounds", reduce="group_by", sort="sort", top_k="top_k").items():
    _sys.modules[f"{__name__}._{_old}"] = _sys.modules[f"{__name__}._ops.{_new}"]
