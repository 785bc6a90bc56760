"""The derivative of each operator of the reductions, for any grouping."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import sycl_algos.torch as library

from ._gradients import last_derivative
from ._groups import Grouping, scattered, widened

# Each takes the grouping, the groups' gradient, the elements with 0 for the skipped ones, which of
# them are kept, and ddof. Elements that are not kept may get anything.
Derivative = Callable[[Grouping, Tensor, Tensor, Tensor, int], Tensor]


def wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _shared(groups: Grouping, grad: Tensor, among: Tensor) -> Tensor:
    return groups.spread(grad / groups.reduce(among, "sum").clamp(min=1)).where(among, 0)


def _product(groups: Grouping, grad: Tensor, x: Tensor, kept: Tensor, ddof: int) -> Tensor:
    x = last_derivative(x, "a product")
    is_zero = (x == 0) & kept
    factors = x.where(x != 0, 1)
    others = groups.around(factors, "prod") / factors
    return (groups.spread(grad) * others).where(groups.around(is_zero, "sum") == is_zero, 0)


def _extreme(op: str) -> Derivative:
    def derive(groups: Grouping, grad: Tensor, x: Tensor, kept: Tensor, ddof: int) -> Tensor:
        best = groups.around(x.detach().where(kept, torch.inf * (-1) ** (op == "max")), op)
        return _shared(groups, grad, ((x == best) | x.isnan()) & kept)

    return derive


def _pick(op: str) -> Derivative:
    def derive(groups: Grouping, grad: Tensor, x: Tensor, kept: Tensor, ddof: int) -> Tensor:
        places = groups.positions(x) * (-1) ** (op == "first")
        chosen = groups.around(places.where(kept, -(2**62)), "max")
        return groups.spread(grad).where(places == chosen, 0)

    return derive


def _centred(groups: Grouping, x: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    """The gaps from the mean, and each group's count."""
    counts = groups.reduce(kept, "sum")
    for _ in range(2):  # the second takes away what the mean's rounding left
        x = (x - groups.spread(groups.reduce(x, "sum") / counts.clamp(min=1))).where(kept, 0)
    return x, counts


def _variance(groups: Grouping, grad: Tensor, x: Tensor, kept: Tensor, ddof: int) -> Tensor:
    gaps, counts = _centred(groups, x, kept)
    return gaps * groups.spread(2 * grad / (counts - ddof).clamp(min=0))


def _deviation(groups: Grouping, grad: Tensor, x: Tensor, kept: Tensor, ddof: int) -> Tensor:
    gaps, counts = _centred(groups, x, kept)
    squares, freedom = groups.reduce(gaps * gaps, "sum"), (counts - ddof).clamp(min=0)
    # As in PyTorch, equal elements get 0.
    is_flat = (squares == 0) & (freedom > 0)
    return gaps * groups.spread(grad / (squares * freedom).where(~is_flat, 1).sqrt())


def _log_sum_exp(groups: Grouping, grad: Tensor, x: Tensor, kept: Tensor, ddof: int) -> Tensor:
    x = x.where(kept, -torch.inf)
    shares = (x - groups.around(x.detach(), "max")).where(kept, -torch.inf).exp()
    return shares * groups.spread(grad / groups.reduce(shares, "sum").clamp(min=1))


def _median(groups: Grouping, grad: Tensor, x: Tensor, kept: Tensor, ddof: int) -> Tensor:
    assert groups.owners is not None
    owners, counts = groups.owners.where(kept, -1), groups.reduce(kept, "sum")
    starts = (owners < 0).sum() + library.scan(counts, exclusive=True)
    ranks = torch.stack([counts - 1, counts]) // 2
    ranks = ranks.where(groups.reduce(x.isnan(), "sum") == 0, counts - 1)
    order = library.lexsort((x.detach(), owners))
    places = library.take(order, (starts + ranks).where(counts > 0, -1), fill=-1, check=False)
    return scattered((grad / 2).expand(places.shape), places, x.shape)


_DERIVATIVES: dict[str, Derivative] = {
    "sum": lambda groups, grad, x, kept, ddof: groups.spread(grad),
    "mean": lambda groups, grad, x, kept, ddof: _shared(groups, grad, kept),
    "prod": _product,
    "min": _extreme("min"),
    "max": _extreme("max"),
    "first": _pick("first"),
    "last": _pick("last"),
    "var": _variance,
    "std": _deviation,
    "logsumexp": _log_sum_exp,
    "median": _median,
}


def needs_values(ops: Any, skipna: Any) -> bool:
    return bool(skipna) or not {*(ops if isinstance(ops, tuple) else [ops])} <= {"sum", "mean"}


def _kept(groups: Grouping, skipna: bool, *columns: Tensor) -> Tensor:
    kept = torch.ones_like(columns[0], dtype=torch.bool)
    if groups.owners is not None:
        kept = kept & widened(groups.owners >= 0, kept.ndim)
    for column in columns if skipna else ():
        kept = kept & ~column.isnan()
    return kept


def of_reduction(
    op: str, groups: Grouping, grad: Tensor, x: Any, shape: torch.Size, skipna: bool, ddof: int
) -> Tensor:
    """The gradient of elements of that shape. `x` are they, or None unless it `needs_values`."""
    if x is None:
        if op == "mean" and groups.owners is None:
            grad = wide(grad) / shape[groups.axis]
        elif op == "mean":
            # A size may be beyond what float16 holds.
            grad = wide(grad) / widened(groups.reduce(None, "count").clamp(min=1), grad.ndim)
        return groups.spread(grad).expand(shape)
    x = wide(x.to(grad.dtype))
    kept = _kept(groups, skipna, x)
    return _DERIVATIVES[op](groups, wide(grad), x.where(kept, 0), kept, ddof).where(kept, 0)


def of_pair(
    op: str, groups: Grouping, grad: Tensor, pair: list[Tensor], skipna: bool, ddof: int
) -> list[Tensor]:
    """The gradients of the two columns of "cov" or "corr"."""
    grad, kept = wide(grad), _kept(groups, skipna, *pair)
    (x, counts), (y, _) = (_centred(groups, c.to(grad.dtype).where(kept, 0), kept) for c in pair)
    if op == "cov":
        factor = groups.spread(grad / (counts - ddof).clamp(min=0))
        return [(factor * other).where(kept, 0) for other in (y, x)]
    xx, yy, xy = (groups.reduce(a * b, "sum") for a, b in ((x, x), (y, y), (x, y)))
    factor = groups.spread(grad / xx.sqrt() / yy.sqrt())
    return [
        (factor * (other - own * groups.spread(xy / squares))).where(kept, 0)
        for own, other, squares in ((x, y, xx), (y, x, yy))
    ]
