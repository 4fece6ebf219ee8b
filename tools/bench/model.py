"""Times a language model in eager PyTorch, with Inductor and with fuser.

    python -m fuser.tools.bench.model [--model NAME] [--json FILE]

Each contender lives in a fresh process with empty caches. Their cold starts run one after another, and their
warm rounds take turns, so that a slow spell on the machine falls on all of them.
"""

import argparse
import contextlib
import inspect
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTENDERS = ("eager", "inductor", "fuser")

# The title of each figure, its key, and its units to a second.
_COLUMNS = (
    ("prompt (ms)", "prompt_s", 1e3),
    ("per token (ms)", "token_s", 1e3),
    ("first result (s)", "first_result_s", 1),
    ("all compiled (s)", "all_compiled_s", 1),
)
# PyTorch traces the prompt, then one step, then a step for a key cache of any length.
_STEPS_THAT_COMPILE = 2

_process_state: dict[str, Any] = {}


def benchmark_model(
    name: str = MODEL,
    *,
    contenders: Sequence[str] = CONTENDERS,
    prompt_tokens: int = 64,
    new_tokens: int = 32,
    rounds: int = 7,
) -> dict[str, Any]:
    """The figures, in seconds, as plain data. `name` is a model on the Hugging Face Hub, or a folder.

    `first_result_s` runs from `torch.compile` to the prompt's logits. `all_compiled_s` goes on until decoding
    needs no more compiling. `prompt_s` and `token_s` are warm medians. `same_tokens` compares with the first
    contender.
    """
    context = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        processes, figures = {}, {}
        for contender in contenders:
            caches = stack.enter_context(tempfile.TemporaryDirectory(prefix="fuser-bench-"))
            process = processes[contender] = stack.enter_context(ProcessPoolExecutor(1, context))
            figures[contender] = process.submit(_start, contender, name, prompt_tokens, caches).result()
        runs = [
            {
                contender: process.submit(_generate, new_tokens).result()
                for contender, process in processes.items()
            }
            for _ in range(rounds)
        ]
    for contender in contenders:
        times = [run[contender][1] for run in runs]
        figures[contender] |= {
            "prompt_s": statistics.median(seconds[0] for seconds in times),
            "token_s": statistics.median(step for seconds in times for step in seconds[1:]),
            "same_tokens": all(run[contender][0] == run[contenders[0]][0] for run in runs),
        }
    return {"model": name, "prompt_tokens": prompt_tokens, "new_tokens": new_tokens, "contenders": figures}


def model_table(results: dict[str, Any]) -> str:
    """What `benchmark_model` gave, as a Markdown table with fuser's time over each other contender's."""
    figures = results["contenders"]
    rows = [["", *(title for title, _, _ in _COLUMNS), "same tokens"]]
    for contender, own in figures.items():
        cells = [f"{own[key] * scale:.2f}" for _, key, scale in _COLUMNS]
        rows.append([contender, *cells, "yes" if own["same_tokens"] else "NO"])
    for contender, own in figures.items():
        if contender != "fuser" and "fuser" in figures:
            ratios = [f"{figures['fuser'][key] / own[key]:.2f}" for _, key, _ in _COLUMNS]
            rows.append([f"fuser / {contender}", *ratios, ""])
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    title = f"{results['model']}, float32, a prompt of {results['prompt_tokens']} tokens"
    return "\n".join([title, "", *lines])


def _start(contender: str, name: str, prompt_tokens: int, caches: str) -> dict[str, Any]:
    """Loads the model in this process, and times its cold start."""
    # Inductor keeps its precompiled headers in the temporary folder, wherever its cache is.
    os.environ.update(FUSER_CACHE_DIR=caches, TORCHINDUCTOR_CACHE_DIR=caches, TMPDIR=caches)
    tempfile.tempdir = caches
    import torch
    import transformers

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    for parameter in model.parameters():  # Weights may be mapped from their file, and not yet read.
        parameter.detach().sum()
    generator = torch.Generator().manual_seed(0)
    prompt = torch.randint(model.config.vocab_size, (1, prompt_tokens), generator=generator)
    # Versions of transformers differ in what they call the key cache.
    parameters = inspect.signature(model.forward).parameters
    _process_state["cache_name"] = "cache" if "cache" in parameters else "past_key_values"

    started = time.perf_counter()
    _process_state.update(
        model=model if contender == "eager" else torch.compile(model, backend=contender), prompt=prompt
    )
    wrapping = time.perf_counter() - started
    _, seconds = _generate(_STEPS_THAT_COMPILE)
    return {"first_result_s": wrapping + seconds[0], "all_compiled_s": wrapping + sum(seconds)}


def _generate(steps: int) -> tuple[list[int], list[float]]:
    """Decodes greedily with a key cache. Gives the tokens and the time for each, the prompt's first."""
    import torch

    model, latest, cache_name = (_process_state[key] for key in ("model", "prompt", "cache_name"))
    tokens, seconds, cache = [], [], None
    with torch.no_grad():
        for _ in range(1 + steps):
            started = time.perf_counter()
            output = model(latest, use_cache=True, logits_to_keep=1, **{cache_name: cache})
            latest, cache = output.logits[:, -1].argmax(-1, keepdim=True), output[cache_name]
            seconds.append(time.perf_counter() - started)
            tokens.append(int(latest))
    return tokens, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=MODEL, help="a name on the Hugging Face Hub, or a folder")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    arguments = parser.parse_args()
    results = benchmark_model(arguments.model)
    print(model_table(results))
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
