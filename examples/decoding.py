"""Decodes a mixed batch with a small public model. It needs PyTorch and transformers."""

import argparse
from dataclasses import dataclass
from typing import Any

import torch
import transformers

import sycl_algos.torch as st

MODEL = "distilbert/distilgpt2"
SETTINGS = "temperature", "top_k", "top_p", "repetition_penalty", "frequency_penalty", "seed"


@dataclass
class Request:
    text: str
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    repetition_penalty: float = 1.0
    frequency_penalty: float = 0.0
    seed: int = -1  # none


def load(name: str) -> tuple[Any, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(name)


@torch.inference_mode()  # type: ignore[untyped-decorator]
def decode(tokenizer: Any, model: Any, requests: list[Request], steps: int) -> Any:
    """Gives each request's next `steps` tokens, with one call of `sample` for each step."""
    texts = [each.text for each in requests]
    batch = tokenizer(texts, padding=True, return_tensors="pt").to(model.device)
    tokens, mask = batch.input_ids, batch.attention_mask
    settings = {
        name: torch.tensor([getattr(each, name) for each in requests], device=model.device)
        for name in SETTINGS
    }
    prompt = tokens.where(mask.bool(), -1)  # -1 is padding
    for step in range(steps):
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        logits = model(tokens, attention_mask=mask, position_ids=positions).logits[:, -1]
        generated = tokens[:, prompt.shape[1] :]
        drawn = st.sample(logits, prompt=prompt, generated=generated, step=step, **settings)
        tokens = torch.cat([tokens, drawn[:, None]], 1)
        mask = torch.nn.functional.pad(mask, (0, 1), value=1)
    return tokens[:, prompt.shape[1] :]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default=MODEL, help="a name on the Hugging Face Hub, or a folder"
    )
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    tokenizer, model = load(options.model)
    requests = [
        Request("The fastest way to sort", temperature=0, repetition_penalty=1.3),
        Request("Once upon a time,", top_p=0.9, seed=7),
        Request("My favourite city is", temperature=0.7, top_k=40, frequency_penalty=0.5),
    ]
    found = decode(tokenizer, model.to(options.device), requests, 24)
    for request, tokens in zip(requests, found, strict=True):
        print(repr(request.text + tokenizer.decode(tokens)))
