"""One step of beam search: the best continuations of each request, over all of its beams."""

from typing import Any

import sycl_algos


def step(logits: Any, scores: Any, k: int, sa: Any = sycl_algos) -> Any:
    """The `k` best new scores of each request, and their choices as ``beam * vocabulary + token``.

    `logits` is (requests, beams, vocabulary), and `scores` is (requests, beams). For tensors, `sa`
    is `sycl_algos.torch`.
    """
    return sa.beam_step(logits, scores, k)


if __name__ == "__main__":
    import dpnp

    logits = dpnp.asarray([[[2.0, 0.0, 1.0], [0.0, 5.0, 0.0]]], dtype="float32")
    scores = dpnp.asarray([[-1.0, -1.5]], dtype="float32")
    scores, choices = step(logits, scores, k=2)
    print("beams and tokens:", [divmod(choice, 3) for choice in dpnp.asnumpy(choices)[0].tolist()])
