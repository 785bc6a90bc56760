"""Lookups whose table gets no dense gradient: a sparse one, or an update in its place."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import sycl_algos.torch as library

from .._ops.operation import Arguments
from . import _private, _steps
from ._rules.bags import as_of_sums, reads_of, save_lookup

# Takes the gradient of `looked_up`'s result, and the lookup.
Update = Callable[[Tensor, Arguments], None]


def _sparse_gradient(grad: Tensor, saved: Arguments) -> Tensor:
    """On a GPU its length must not depend on the data. There a row may come several times, but
    with zeros in all but one, so PyTorch's atomic additions cannot change the bits."""
    size, weights = saved["size"], saved["weights"]
    if grad.is_cpu or not size:
        tables = [size] if saved["rows_per_table"] is None else saved["rows_per_table"]
        lookup = saved["indices"], saved["offsets"], saved["op"]
        options: Arguments = {"rows_per_table": tables, "allow_trailing": True, "check": False}
        rows, sums = library.embedding_bag_grad(grad, *lookup, weights=weights, **options)
    else:
        rows, bags = reads_of(saved, grad.device)
        terms = as_of_sums(grad, rows, saved)
        sums, rows = _steps.spread_rows(terms, rows, bags, size, weights, sparse=True)
    return _private.sparse_rows(rows, sums.to(grad.dtype), (size, grad.shape[1]), grad.is_cpu)


def _pooled(table: Tensor, weights: Any, given: Arguments) -> Tensor:
    options = dict(given)
    lookup = [options.pop(name) for name in ("indices", "offsets", "op")]
    if given["rows_per_table"] is None:
        return library.embedding_bag(table, *lookup, weights=weights, **options)
    tables = len(given["rows_per_table"])
    needs_gradient = torch.is_grad_enabled() and getattr(weights, "requires_grad", False)
    if needs_gradient or table.shape[1] == 1:
        pooled = library.embedding_bag(table, *lookup, weights=weights, **options)
        return pooled.unflatten(0, (tables, pooled.shape[0] // tables)).transpose(0, 1).flatten(1)
    pooled = _steps.pool_tables(table, *lookup, weights, **options)
    return pooled.view(pooled.shape[0] // tables, tables * table.shape[1])


def _by_bag(grad: Tensor, saved: Arguments) -> Tensor:
    if saved["rows_per_table"] is None:
        return grad
    tables = len(saved["rows_per_table"])
    return grad.unflatten(1, (tables, grad.shape[1] // tables)).transpose(0, 1).flatten(0, 1)


class _Lookup(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, table: Tensor, weights: Any, given: Arguments, update: Any) -> Tensor:
        pooled = _pooled(table, weights, given)
        # The tables' sizes are the module's own, and need no copy.
        saved = save_lookup(given | {"table": table, "weights": weights, "rows_per_table": None})
        saved["rows_per_table"] = given["rows_per_table"]
        ctx.names = [name for name, each in saved.items() if isinstance(each, Tensor)]
        ctx.save_for_backward(*map(saved.pop, ctx.names))
        ctx.others, ctx.update = saved, update
        # Autograd would refuse to let a view be changed in place.
        return pooled.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("a sparse or self-updating table has no second derivative")
        saved = ctx.others | dict(zip(ctx.names, ctx.saved_tensors, strict=True))
        of_table, of_weights, weights = None, None, saved["weights"]
        if ctx.needs_input_grad[1]:
            reads = reads_of(saved, grad.device)
            dots = _steps.row_dots(saved["table"], _by_bag(grad, saved), *reads, 0)
            of_weights = dots.to(weights.device, weights.dtype)
        if ctx.update:
            ctx.update(grad, saved)
        else:
            of_table = _sparse_gradient(_by_bag(grad, saved), saved)
        return of_table, of_weights, None, None


def looked_up(
    table: Tensor,
    indices: Any,
    offsets: Any,
    op: Any,
    weights: Any,
    update: Update | None,
    **more: Any,
) -> Tensor:
    """As `embedding_bag`, but that several tables' bags lie side by side in the result."""
    given = {"indices": indices, "offsets": offsets, "op": op}
    given |= {"rows_per_table": None, "batch_offsets": None} | more
    if not table.requires_grad or not torch.is_grad_enabled():
        return _pooled(table, weights, given)
    # A compiler can give a table neither a sparse gradient nor an update.
    apply = (
        torch.compiler.disable(_Lookup.apply) if torch.compiler.is_compiling() else _Lookup.apply
    )
    return apply(table, weights, given, update)
