from typing import Any, NamedTuple

from .._arrays.place import Describe, Shape
from .operation import (
    Arguments,
    Array,
    Device,
    DType,
    Operation,
    Parts,
    PerRow,
    RealPerRow,
    parts_as,
)
from .top_k import TopK

__all__ = ["Sampled", "Verified", "beam_step", "probabilities", "sample", "verify_draft"]


class Sampled(NamedTuple):
    """Drawn tokens and the likeliest ones, each with their log-probabilities."""

    tokens: Array
    logprobs: Array
    top_tokens: Array
    top_logprobs: Array


class Verified(NamedTuple):
    """The tokens that follow, padded with -1, and how many of them are the draft's."""

    tokens: Array
    accepted: Array


def _rows(given: Arguments) -> Shape:
    rows: Shape = given["logits"].shape[:-1]
    return rows


def _sampled(parts: Parts, arguments: Arguments, describe: Describe) -> Any:
    return parts[0] if len(parts) == 1 else Sampled(*parts)


_SAMPLE = Operation("sample", _sampled, draws=_rows)
_PROBABILITIES: Operation[Any] = Operation("probabilities")
_VERIFY_DRAFT = Operation("verify_draft", parts_as(Verified), draws=_rows)
_BEAM_STEP = Operation("beam_step", parts_as(TopK))


def sample(
    logits: Array,
    /,
    *,
    temperature: RealPerRow = 1.0,
    top_k: PerRow = None,
    top_p: RealPerRow = None,
    min_p: RealPerRow = None,
    allowed: Array = None,
    bias: tuple[Array, Array] | None = None,
    prompt: Array = None,
    generated: Array = None,
    repetition_penalty: RealPerRow = 1.0,
    presence_penalty: RealPerRow = 0.0,
    frequency_penalty: RealPerRow = 0.0,
    uniform: RealPerRow = None,
    rng: Any = None,
    seed: PerRow = None,
    step: PerRow = 0,
    logprobs: int | None = None,
    index_dtype: DType = "int64",
    view_as: str | None = None,
    out: Any = None,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """Draw one token from each row of `logits`, after its mask, bias, penalties and filters.

    Those apply in the order of the arguments below, and `logits` never changes. A row's result
    depends on that row and its own arguments alone. NaN and ``-inf`` are never drawn, and a row
    with nothing else gives -1. Each setting is a number or an array that broadcasts to the rows. On
    the host, one that is out of range is a ValueError; on the device it is clamped. The call waits
    only for a host result.

    Args:
        logits: float16, bfloat16, float32 or float64, with the rows along the last axis.
        allowed: int32, ``(rows, ceil(n / 32))``. Token j is allowed if bit ``j % 32`` of word
            ``j // 32`` is set. Others become ``-inf``.
        bias: ``(tokens, values)``, each ``(rows, m)``. A value is added each time that its token is
            listed. Here and in the next two, a token outside ``[0, n)`` is padding.
        prompt, generated: ``(rows, m)``: the tokens so far.
        repetition_penalty: Positive. The logit of a token in either is divided by it if positive,
            and else multiplied by it.
        presence_penalty, frequency_penalty: A token that is ``c > 0`` times in `generated` then
            loses ``presence_penalty + c * frequency_penalty``.
        temperature: A token's weight is ``exp((logit - greatest) / temperature)``. At 0, or in a
            row with ``+inf``, the result is the first greatest logit.
        top_k: Keep the k greatest logits; the lower index wins a tie. 0 or less keeps all.
        top_p: Of those, keep the fewest greatest whose weights reach this share of their total.
        min_p: Of those, keep the ones whose weight is at least this.
        uniform: In ``[0, 1)``. Walking the kept tokens in index order, the result is the first
            whose running weight exceeds this share of their total.
        rng: Where `uniform` comes from if it is not given: None, one seed or a NumPy `Generator`.
            For tensors it may be a `torch.Generator`, and None means PyTorch's default one.
        seed, step: Below ``2**63``. With a seed that is not negative, a row's `uniform` is instead
            ``np.random.Generator(np.random.Philox(key=seed, counter=step)).random(dtype="f4")``.
        logprobs: How many of each row's greatest logits to report, from 0 to n.
        index_dtype: int32 or int64, for the drawn tokens.
        view_as: "bfloat16" reads any 2-byte dtype as the bits of bfloat16.
        out: Receives the result. With `logprobs` it is a tuple of four.
        device, sycl_queue: Where host arrays are processed. They must agree with device arrays.

    Returns:
        The tokens, in the shape of `logits` without its last axis. With `logprobs` it is
        ``(tokens, logprobs, top_tokens, top_logprobs)``, which adds the float32 log-softmax of the
        logits as given: at the drawn token, and at the greatest ones, in `top_k`'s order. NaN
        counts as ``-inf``, and so does the token -1. A row with ``+inf`` gives NaN.

    Example:
        >>> import numpy as np
        >>> logits = np.array([[2.0, 5.0, 5.0, 1.0]] * 2, "float32")
        >>> sample(logits, top_k=2, uniform=[0.1, 0.9]).tolist()
        [1, 2]
    """
    return _SAMPLE(locals())


def probabilities(
    logits: Array,
    /,
    *,
    temperature: RealPerRow = 1.0,
    top_k: PerRow = None,
    top_p: RealPerRow = None,
    min_p: RealPerRow = None,
    allowed: Array = None,
    bias: tuple[Array, Array] | None = None,
    prompt: Array = None,
    generated: Array = None,
    repetition_penalty: RealPerRow = 1.0,
    presence_penalty: RealPerRow = 0.0,
    frequency_penalty: RealPerRow = 0.0,
    view_as: str | None = None,
    out: Any = None,
    device: Device = None,
    sycl_queue: Any = None,
) -> Any:
    """The distribution that `sample` draws from.

    Each row sums to 1, and is 0 where a token was cut or weighs under ``2**-119``. It is one-hot
    where `sample` is greedy, and all 0 where that gives -1. The call waits only for a host result.

    Args:
        logits, temperature, top_k, top_p, min_p, allowed, bias, prompt, generated,
            repetition_penalty, presence_penalty, frequency_penalty, view_as, out, device,
            sycl_queue: As for `sample`.

    Returns:
        float32, in the shape of `logits`.

    Example:
        >>> import numpy as np
        >>> probabilities(np.float32([2, 5, 5, 1]), top_k=2).tolist()
        [0.0, 0.5, 0.5, 0.0]
    """
    return _PROBABILITIES(locals())


def verify_draft(
    logits: Array,
    draft: Array,
    draft_probabilities: Array = None,
    /,
    *,
    temperature: RealPerRow = 1.0,
    top_k: PerRow = None,
    top_p: RealPerRow = None,
    min_p: RealPerRow = None,
    allowed: Array = None,
    uniform: RealPerRow = None,
    rng: Any = None,
    seed: PerRow = None,
    step: PerRow = 0,
    view_as: str | None = None,
    device: Device = None,
    sycl_queue: Any = None,
) -> Verified:
    """Speculative decoding's check, whose tokens follow the distribution of `logits`.

    With p as `probabilities` gives it and q the draft's, token j is accepted while
    ``uniform[j] * q(token) < p(token)``. One more is then drawn with ``uniform[d]``, where d is the
    draft's length. At a refusal it comes from ``max(p - q, 0)``, or from p if that is all 0. Else
    it comes from p at the position after the draft. The call waits only for a host result.

    Args:
        logits: ``(rows, k + 1, n)``, for k up to 4096: the target's, before each of the draft's
            tokens and after the last.
        draft: ``(rows, k)``. A row's draft ends at its first token outside ``[0, n)``.
        draft_probabilities: ``(rows, k, n)``, of any float dtype; or None for a certain draft.
        temperature, top_k, top_p, min_p: As for `sample`, one for each row.
        allowed, uniform: As for `sample`, one for each row and position.
        seed, step: One for each row. Position j uses ``step + j``. So that no number is used twice,
            draw the draft with another seed, and advance `step` by d + 1.
        rng, view_as, device, sycl_queue: As for `sample`.

    Returns:
        ``(tokens, accepted)``, both int64: ``(rows, k + 1)``, padded with -1; and ``(rows,)``, the
        number of the draft's among them.

    Example:
        >>> import numpy as np
        >>> logits = np.float32([[[9, 0], [9, 0], [0, 9]]])
        >>> tokens, accepted = verify_draft(logits, [[0, 1]], temperature=0)
        >>> tokens.tolist(), accepted.tolist()
        ([[0, 0, -1]], [1])
    """
    return _VERIFY_DRAFT(locals())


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
