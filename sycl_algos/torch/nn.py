"""Modules for embedding tables, whose training has the same bits on every run."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor

import sycl_algos.torch as library

from . import _steps
from ._lookups import looked_up

__all__ = ["EmbeddingBag", "EmbeddingTables"]

Optimizer = Literal["sgd", "adagrad", "rowwise_adagrad"]


class EmbeddingBag(torch.nn.EmbeddingBag):  # type: ignore[misc]
    """`torch.nn.EmbeddingBag`, without `max_norm` and `scale_grad_by_freq`.

    With ``check=False`` it skips bad indices, and never waits.
    """

    def __init__(self, *args: Any, check: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.check = check
        self._require_served()

    def _require_served(self) -> None:
        if self.max_norm is not None or self.scale_grad_by_freq:
            raise NotImplementedError(
                "EmbeddingBag: max_norm and scale_grad_by_freq are not served"
            )

    @classmethod
    def from_pretrained(cls, *args: Any, check: bool = True, **kwargs: Any) -> Any:
        module = super().from_pretrained(*args, **kwargs)
        module.check = check
        return module

    def _offsets(self, input: Tensor, offsets: Tensor | None) -> Tensor:
        """With one after the last bag."""
        if input.ndim not in (1, 2):
            raise ValueError(f"EmbeddingBag: input has {input.ndim} axes; it must have 1 or 2")
        if input.ndim == 2:
            if offsets is not None:
                raise ValueError(
                    "EmbeddingBag: the rows of a 2-D input are its bags; give no offsets"
                )
            return torch.arange(input.shape[0] + 1, device=input.device) * input.shape[1]
        if offsets is None or offsets.ndim != 1:
            raise ValueError("EmbeddingBag: a 1-D input needs 1-D offsets")
        if self.include_last_offset:
            return offsets
        return torch.nn.functional.pad(offsets, (0, 1), value=input.shape[0])

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        self._require_served()
        weights = per_sample_weights
        if weights is not None and self.mode != "sum":
            raise NotImplementedError("EmbeddingBag: per_sample_weights are for mode='sum' only")
        if weights is not None and weights.shape != input.shape:
            raise ValueError("EmbeddingBag: per_sample_weights must have the shape of input")
        if self.sparse and self.mode == "max":
            raise ValueError("EmbeddingBag: mode='max' has no sparse gradient")
        if input.is_nested:
            indices, ends = input.values(), input.offsets()
            weights = weights if weights is None else weights.values()
        else:
            indices, ends = input.flatten(), self._offsets(input, offsets)
            weights = weights if weights is None else weights.flatten()
        if self.padding_idx is not None:
            indices = indices.where(indices != self.padding_idx, -1)
        options: dict[str, Any] = {"allow_trailing": True, "check": self.check}
        if not self.sparse:
            return library.embedding_bag(
                self.weight, indices, ends, self.mode, weights=weights, **options
            )
        return looked_up(self.weight, indices, ends, self.mode, weights, None, **options)


class EmbeddingTables(torch.nn.Module):  # type: ignore[misc]
    """Several tables of one width, stacked in `weight`, which can update themselves.

    Args:
        rows_per_table: Each table's number of rows.
        dim: The width of a row.
        mode: "sum" or "mean".
        optimizer: As for `embedding_bag_update`. The backward pass then updates `weight`, which
            gets no gradient. Without one, that gradient is sparse.
        lr: A number, or a 0-d tensor on the device. The attribute may change between steps.
        eps: As for `embedding_bag_update`.
        check: False skips bad indices, and never waits.
        device, dtype: Of `weight`, which starts from a standard normal distribution.
    """

    state: Any

    def __init__(
        self,
        rows_per_table: Sequence[int],
        dim: int,
        mode: Literal["sum", "mean"] = "sum",
        *,
        optimizer: Optimizer | None = None,
        lr: Any = None,
        eps: float = 1e-10,
        check: bool = True,
        device: Any = None,
        dtype: Any = None,
        _weight: Tensor | None = None,
    ) -> None:
        super().__init__()
        rows = np.array([operator.index(each) for each in rows_per_table], np.int64)
        if not rows.size or rows.min() < 0:
            raise ValueError("EmbeddingTables: rows_per_table needs a count, and none below 0")
        if mode not in ("sum", "mean"):
            raise ValueError(f"EmbeddingTables: mode must be 'sum' or 'mean', not {mode!r}")
        if optimizer not in (None, *get_args(Optimizer)):
            raise ValueError(f"EmbeddingTables: optimizer must be one of {get_args(Optimizer)}")
        if (optimizer is None) != (lr is None):
            raise ValueError("EmbeddingTables: give both optimizer and lr, or neither")
        shape = int(rows.sum()), dim
        if _weight is None:
            _weight = torch.randn(shape, device=device, dtype=dtype)
        if _weight.shape != shape:
            raise ValueError(
                f"EmbeddingTables: the tables need shape {shape}, not {(*_weight.shape,)}"
            )
        self._rows = rows
        self.rows_per_table, self.dim, self.mode, self.check = (
            tuple(rows.tolist()),
            dim,
            mode,
            check,
        )
        self.optimizer, self.lr, self.eps = optimizer, lr, eps
        self.weight = torch.nn.Parameter(_weight)
        held = {"adagrad": shape, "rowwise_adagrad": shape[:1]}.get(optimizer or "")
        self.register_buffer("state", held and _weight.new_zeros(held, dtype=torch.float32))

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor | Sequence[Tensor],
        rows_per_table: Sequence[int] | None = None,
        mode: Literal["sum", "mean"] = "sum",
        *,
        freeze: bool = False,
        **options: Any,
    ) -> "EmbeddingTables":
        """From a tensor for each table; or from the stacked ones, whose memory it then shares."""
        if isinstance(embeddings, Tensor):
            rows, stacked = [len(embeddings)], embeddings.detach()
        else:
            rows, stacked = list(map(len, embeddings)), torch.cat([*embeddings]).detach()
        if stacked.ndim != 2:
            raise ValueError("EmbeddingTables: embeddings must be 2-D")
        rows_per_table = rows if rows_per_table is None else rows_per_table
        stacked = stacked.to(options.pop("device", None), options.pop("dtype", None)).contiguous()
        module = cls(rows_per_table, stacked.shape[1], mode, _weight=stacked, **options)
        module.weight.requires_grad = not freeze
        return module

    def _apply(self, fn: Any, *args: Any, **kwargs: Any) -> Any:
        """The state follows the table to another device, but stays float32."""
        state = self.state
        super()._apply(fn, *args, **kwargs)
        if state is not None and self.state.dtype != torch.float32:
            self.state = state.to(self.state.device)
        return self

    def _update(self, grad: Tensor, saved: dict[str, Any]) -> None:
        lookup = saved["indices"], saved["offsets"], self.mode
        step = self.lr, self.optimizer, self.state, self.eps
        rows = grad.reshape(len(grad) * len(self._rows), self.dim)
        _steps.update_tables(
            self.weight.detach(), rows, *lookup, *step, saved["weights"], self._rows
        )

    def forward(self, indices: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
        """The bags come table by table. It gives ``(batch, tables * dim)``."""
        options = {"rows_per_table": self._rows, "check": self.check}
        update = self._update if self.optimizer else None
        return looked_up(self.weight, indices, offsets, self.mode, weights, update, **options)

    def extra_repr(self) -> str:
        stepping = f", optimizer={self.optimizer!r}, lr={self.lr}" if self.optimizer else ""
        return f"{self.rows_per_table}, {self.dim}, mode={self.mode!r}{stepping}"
