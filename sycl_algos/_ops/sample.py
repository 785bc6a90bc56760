from typing import Any

from .operation import Array, Device, DType, PerRow, RealPerRow, giving_array

_SAMPLE = giving_array("sample")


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
