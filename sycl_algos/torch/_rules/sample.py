import torch

from ..._ops.operation import Arguments, Parts
from .._groups import scattered
from .rule import Found, Grads, Rule, Shapes, kept, over_rows, tensor_on


def _save(given: Arguments, parts: Parts) -> Arguments:
    return kept(given, "logits") | {"indices": parts[1]}


def _of_beams(grads: Grads, saved: Arguments, shapes: Shapes) -> Found:
    grad = grads[0]
    logits = tensor_on(grad.device, saved["logits"])
    requests, (beams, tokens) = logits.shape[:-2], logits.shape[-2:]
    starts = torch.arange(requests.numel(), device=grad.device).reshape(*requests, 1)
    places = starts * (beams * tokens) + saved["indices"]
    totals = scattered(grad, places // tokens, logits.shape[:-1])
    found: Found = {}
    if "scores" in shapes:
        found["scores"] = totals.sum_to_size(shapes["scores"])
    if "logits" in shapes:
        # A beam that was not continued may hold anything.
        is_used = scattered(torch.ones_like(places), places // tokens, totals.shape)[..., None] > 0
        shares = logits.where(is_used, 0).softmax(-1, dtype=grad.dtype)
        found["logits"] = scattered(grad, places, logits.shape) - totals[..., None] * shares
    return found


def _beams_vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
    whole = over_rows("logits", "scores")(given, batched)
    return whole if whole and given["logits"].ndim > 2 else None


RULES = {
    "beam_step": Rule(("logits scores", ""), _save, _of_beams, vmap=_beams_vmap),
    "sample": Rule(("",), vmap=over_rows("logits", "temperature top_k top_p min_p uniform")),
}
