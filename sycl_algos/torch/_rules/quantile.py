import math

import torch
from torch import Tensor

import sycl_algos.torch as library

from ..._ops.operation import Arguments
from .rule import Rule, kept


def _of_q(grad: Tensor, shape: torch.Size, saved: Arguments) -> Tensor:
    """For q: the slope between each quantile's two neighbours, of which only "linear" has one."""
    if saved["method"] != "linear":
        return grad.new_zeros(shape)
    a, q = saved["a"], saved["q"].detach()
    a = a.detach() if isinstance(a, Tensor) else torch.from_numpy(a).to(grad.device)
    options = {name: saved[name] for name in ("skipna", "view_as")}
    rows = {"axis": saved["axis"], "offsets": saved["offsets"], "check": False}
    wide = torch.promote_types(grad.dtype, torch.float32)
    lower, higher = (
        library.quantile(a, q, method=method, **rows, **options).to(wide)
        for method in ("lower", "higher")
    )
    if saved["offsets"] is None:
        counts = library.reduce(a, "count", axis=saved["axis"], **options)
    else:
        counts = library.segment_reduce(a, saved["offsets"], "count", check=False, **options)
    slopes = ((higher - lower) * (counts - 1)).where((counts > 1) & (higher != lower), 0)
    return library.reduce((grad * slopes).reshape(math.prod(shape), counts.numel())).reshape(shape)


RULES = {
    "quantile": Rule(
        ("a q",),
        lambda given, _: kept(given, "a q axis offsets method skipna view_as"),
        lambda grads, saved, shapes: (
            {"q": _of_q(grads[0], shapes["q"], saved)} if "q" in shapes else {}
        ),
    )
}
