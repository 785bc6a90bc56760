"""The functions of `sycl_algos`, with the same arguments, for PyTorch's tensors.

They run in place, on the tensors' device and PyTorch's current stream, and give tensors. They work
under `torch.compile` and in CUDA graphs, and their float results have gradients. `nn` has modules
for embedding tables.
"""

import typing as _typing

import sycl_algos as _plain

from . import _rules
from ._functions import for_tensors as _for_tensors

if _typing.TYPE_CHECKING:
    from sycl_algos import *
else:
    __all__ = _plain.__all__
    globals().update({name: _for_tensors(getattr(_plain, name)) for name in __all__})

_rules.load()

from . import nn as nn  # noqa: E402
