from typing import Any

from .operation import Array, Device, DType, RealPerRow, giving
from .top_k import TopK

_BEAM_STEP = giving(TopK, "beam_step")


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
