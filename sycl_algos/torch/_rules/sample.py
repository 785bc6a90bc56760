import torch

from ..._ops.operation import Arguments, Parts
from .._groups import scattered
from .._tensors import argument_of, tensors_in
from .rule import Found, Grads, Rule, Shapes, Vmap, kept, over_rows, tensor_on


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


def _vmap(per_row: str, lists: str) -> Vmap:
    """`lists` have a last axis of their own."""

    def vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
        tensors, logits = tensors_in(given), given["logits"]
        own = {path for path in batched if argument_of(path) in lists.split()}
        if "logits" not in batched or any(tensors[path].ndim != logits.ndim for path in own):
            return None
        return over_rows("logits", per_row)(given, batched - own)

    return vmap


def _drafts_vmap(given: Arguments, batched: set[str]) -> tuple[Arguments, int] | None:
    """Of a call whose arrays have all their axes."""
    short_by = {"logits": 0, "draft_probabilities": 0, "allowed": 0, "draft": 1, "uniform": 1}
    needed = {
        name for name in ("logits", "draft", "draft_probabilities") if given[name] is not None
    }
    if needed <= batched <= {*given} and all(
        given[name].ndim == given["logits"].ndim - short_by.get(name, 2) for name in batched
    ):
        return (given, 0) if given["logits"].ndim > 2 else None
    return None


_SETTINGS = "temperature top_k top_p min_p repetition_penalty presence_penalty frequency_penalty"
_LISTS = "allowed bias prompt generated"

RULES = {
    "beam_step": Rule(("logits scores", ""), _save, _of_beams, vmap=_beams_vmap),
    "sample": Rule(
        ("", "logits", "", "logits"), vmap=_vmap(f"{_SETTINGS} uniform seed step", _LISTS)
    ),
    "probabilities": Rule(vmap=_vmap(_SETTINGS, _LISTS)),
    "verify_draft": Rule(("",), vmap=_drafts_vmap),
}
