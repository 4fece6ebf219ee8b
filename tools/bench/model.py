"""Times a language model in eager PyTorch, with Inductor and with fuser.

Each contender lives in a fresh process with empty caches. Their cold starts run one after another, and their
warm rounds take turns, so that a slow spell on the machine falls on all of them.
"""

import contextlib
import inspect
import multiprocessing
import os
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from fuser.tools.bench.contenders import WrongResultError
from fuser.tools.bench.report import Report, progress
from fuser.tools.bench.settings import Settings
from fuser.tools.bench.timing import Timing

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# PyTorch traces the prompt, then one step, then a step for a key cache of any length.
_STEPS_THAT_COMPILE = 2

_process_state: dict[str, Any] = {}


def model(settings: Settings) -> Report:
    """A language model in eager PyTorch, with Inductor and with fuser. It downloads the model."""
    contenders = ["eager", *(["inductor"] if "torch.compile" in settings.peers else []), "fuser"]
    (report,) = (compare(name, contenders, settings.rounds) for name in progress("model", [MODEL]))
    return report


def compare(
    name: str, contenders: Sequence[str], rounds: int, prompt_tokens: int = 64, new_tokens: int = 32
) -> Report:
    """`name` is a model on the Hugging Face Hub, or a folder. All must give the first contender's tokens.

    "first result" runs from `torch.compile` to the prompt's logits, and "all compiled" until decoding needs
    no more compiling. The other two are warm.
    """
    context = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        processes, cold = {}, {}
        for contender in contenders:
            caches = stack.enter_context(tempfile.TemporaryDirectory(prefix="fuser-bench-"))
            process = processes[contender] = stack.enter_context(ProcessPoolExecutor(1, context))
            cold[contender] = process.submit(_start, contender, name, prompt_tokens, caches).result()
        runs = [
            {
                contender: process.submit(_generate, new_tokens).result()
                for contender, process in processes.items()
            }
            for _ in range(rounds)
        ]
    report = Report(f"{name}, float32, a prompt of {prompt_tokens} tokens (no target)")
    for contender in contenders:
        if any(run[contender][0] != run[contenders[0]][0] for run in runs):
            raise WrongResultError(f"{name}: {contender} gives other tokens than {contenders[0]}")
        times = [run[contender][1] for run in runs]
        report.rows[contender] = {
            "prompt": Timing.of([seconds[0] for seconds in times]),
            "per token": Timing.of([step for seconds in times for step in seconds[1:]]),
            **{column: Timing.of([seconds]) for column, seconds in cold[contender].items()},
        }
    return report


def _start(contender: str, name: str, prompt_tokens: int, caches: str) -> dict[str, float]:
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
    return {"first result": wrapping + seconds[0], "all compiled": wrapping + sum(seconds)}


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
