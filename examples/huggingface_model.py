"""Generates text with a Hugging Face model, first eagerly and then through `torch.compile(backend="fuser")`.

    python examples/huggingface_model.py [MODEL]

It needs `torch` and `transformers`, and downloads the model (270 MB) on its first run.
"""

import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from fuser.torch_backend import reporting

MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2")
PROMPT = "The three primary colours are"
TOKENS = 32


def load(names=MODELS):
    """The tokenizer and the model, for the first of `names` that can be had."""
    failures = []
    for name in names:
        try:
            model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
            return AutoTokenizer.from_pretrained(name), model
        except OSError as error:
            failures.append(f"{name}: {error}")
    raise OSError("no model could be downloaded\n" + "\n".join(failures))


def main(tokenizer, model):
    prompt = tokenizer(PROMPT, return_tensors="pt")

    def generate(count):
        return model.generate(**prompt, min_new_tokens=count, max_new_tokens=count, do_sample=False)[0]

    expected = generate(TOKENS)

    model.forward = torch.compile(
        model.forward, backend="fuser"
    )  # `generate` calls `forward` for each token.

    with reporting() as report:
        generate(3)  # PyTorch traces the prompt, then a step, then a step for a key cache of any length.
        compiles = report.compiles
        tokens = generate(TOKENS)

    print(report.graphs[-1], end="\n\n")
    print(tokenizer.decode(tokens), end="\n\n")
    print(f"model: {model.name_or_path}")
    print(f"same tokens as eager: {torch.equal(tokens, expected)}")
    print(f"compiles for the first 3 tokens: {compiles}")
    print(f"compiles for {TOKENS} more: {report.compiles - compiles}")


if __name__ == "__main__":
    main(*load(sys.argv[1:] or MODELS))
