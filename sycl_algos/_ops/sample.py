from typing import Any

from .operation import Array, Device, DType, Operation, PerRow, RealPerRow, parts_as
from .top_k import TopK

__all__ = ["beam_step", "sample"]

_SAMPLE: Operation[Any] = Operation("sample", draws=lambda given: given["logits"].shape[:-1])
_BEAM_STEP = Operation("beam_step", parts_as(TopK))


def sample(
    logits: Array,
    /,
    *,
    temperature: RealPerRow = 1.0,
    top_k: PerRow = None,
    top_p: RealPerRow = None,
    min_p: RealPerRow = None,
    uniform: RealPerRow = None,
    rng: Any = None,
    index_dtype: DType = "int64",
    view_as: str | None = None,
    out: Any = None,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Draw one index from each row of `logits`, after `top_k`, `top_p` and `min_p` in that order.

    A row's result depends on that row and its own settings alone. NaN and ``-inf`` are never
    drawn, and a row with nothing else gives -1. Each setting, and `uniform`, is a number or an
    array that broadcasts to the rows. On the host, one that is out of range is a ValueError; on the
    device it is clamped. The call waits only for a host result.

    Args:
        logits: float16, bfloat16, float32 or float64, with the rows along the last axis.
        temperature: A token's weight is ``exp((logit - greatest) / temperature)``. At 0, or in a
            row with ``+inf``, the result is the first greatest logit.
        top_k: Keep the k greatest logits; the lower index wins a tie. 0 or less keeps all.
        top_p: Of those, keep the fewest greatest whose weights reach this share of their total.
        min_p: Of those, keep the ones whose weight is at least this.
        uniform: In ``[0, 1)``. Walking the kept tokens in index order, the result is the first
            whose running weight exceeds this share of their total.
        rng: Where `uniform` comes from if it is not given: None, one seed or a NumPy `Generator`.
            For tensors it may be a `torch.Generator`, and None means PyTorch's default one.
        index_dtype: int32 or int64.
        view_as: "bfloat16" reads any 2-byte dtype as the bits of bfloat16.
        out: Receives the result.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        The indices, in the shape of `logits` without its last axis.

    Example:
        >>> import numpy as np
        >>> logits = np.array([[2.0, 5.0, 5.0, 1.0]] * 2, "float32")
        >>> sample(logits, top_k=2, uniform=[0.1, 0.9]).tolist()
        [1, 2]
    """
    return _SAMPLE(locals())


def beam_step(
    logits: Array,
    scores: RealPerRow,
    /,
    k: int,
    *,
    index_dtype: DType = "int64",
    view_as: str | None = None,
    device: Device = None,
    sycl_queue: Any = None,
) -> TopK:
    """Find each request's `k` best continuations, over all of its beams.

    They are the greatest of ``scores[..., None] + log_softmax(logits)``, which is never built. Of
    equal ones, the lower beam comes first, then the greater logit, then the lower token. A beam
    with NaN or ``+inf`` among its logits, or with nothing but ``-inf``, gives NaN, which comes
    last. The call waits only for a host result.

    Args:
        logits: float16, bfloat16, float32 or float64, of shape ``(..., beams, tokens)``.
        scores: Each beam's log-probability so far: a number, or an array that broadcasts to
            ``(..., beams)``. ``-inf`` puts a beam behind all others. On the host, NaN is a
            ValueError.
        k: Any size up to ``beams * tokens``.
        index_dtype: int32 or int64. It must hold ``beams * tokens - 1``.
        view_as: "bfloat16" reads any 2-byte dtype as the bits of bfloat16.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        ``(values, indices)``, each of shape ``(..., k)``, with the best first. The values are the
        new scores, in float64 if the logits are and else in float32. An index is
        ``beam * tokens + token``.

    Example:
        >>> import numpy as np
        >>> logits = np.array([[2.0, 0.0, 1.0], [0.0, 5.0, 0.0]], "float32")
        >>> beam_step(logits, [-1.0, -1.5], 3).indices.tolist()
        [0, 4, 2]
    """
    return _BEAM_STEP(locals())
