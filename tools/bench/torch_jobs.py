"""What the sections of training.py time. Importing this needs PyTorch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch.nn import functional

from fuser.tools.bench.timing import Run

Backend = str | Callable[..., Any] | None
Job = Callable[[Backend], Run]
"""Prepares a run for a back end of `torch.compile`, or for eager PyTorch if given None."""

_VOCABULARY = 50_257

idle_backend = aot_autograd(
    fw_compiler=lambda graph, inputs: make_boxed_func(lambda *inputs: ()), keep_inference_input_mutations=True
)
"""For a function with no results: all that Dynamo and AOTAutograd do around a graph, and none of its work."""


def _compiled(function: Any, backend: Backend) -> Any:
    return function if backend is None else torch.compile(function, backend=backend, dynamic=False)


def _seeded(job: Callable[..., Run], *args: Any) -> Job:
    def prepare(backend: Backend) -> Run:
        torch.manual_seed(0)
        return job(backend, *args)

    return prepare


def _scaled(count: int, scale: float) -> int:
    return max(2, round(count * scale))


def _write_token(cache: Tensor, token: Tensor, position: Tensor) -> None:
    cache[:, :, position] = token


def _cache_write(backend: Backend, length: int) -> Run:
    cache, token, position = torch.zeros(1, 32, length, 128), torch.randn(1, 32, 1, 128), torch.tensor([1])
    write, written = _compiled(_write_token, backend), cache[:, :, :2]
    return lambda: write(cache, token, position) or written


def cache_writes(scale: float) -> dict[str, Job]:
    lengths = [_scaled(length, scale) for length in (64, 1024, 16384)]
    return {f"{length:,} tokens": _seeded(_cache_write, length) for length in lengths}


def _adamw(backend: Backend, blocks: int, width: int = 256) -> Run:
    """Each block of a transformer has four weights and four biases."""
    weights = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
    shapes = [*weights, *(shape[:1] for shape in weights)]
    parameters = [torch.nn.Parameter(torch.randn(shape)) for shape in shapes * blocks]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    step = _compiled(torch.optim.AdamW(parameters).step, backend)
    return lambda: step() or parameters[-5].detach()


def _forward_and_backward(function: Any, leaf: Tensor, others: Sequence[Tensor], seed: Tensor) -> Any:
    result = function(leaf, *others)
    return result.detach(), *torch.autograd.grad(result, leaf, seed)


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.float(), labels)


def _cross_entropy(backend: Backend, rows: int, dtype: torch.dtype) -> Run:
    logits = torch.randn(rows, _VOCABULARY, dtype=dtype, requires_grad=True)
    labels = torch.randint(_VOCABULARY, (rows,))
    return partial(_forward_and_backward, _compiled(_loss, backend), logits, [labels], torch.ones(()))


def _bags(table: Tensor, indices: Tensor, offsets: Tensor) -> Tensor:
    return functional.embedding_bag(indices, table, offsets, mode="sum")


def _embedding_bag(backend: Backend, rows: int, bags: int) -> Run:
    table, lengths = torch.randn(rows, 128, requires_grad=True), torch.randint(1, 40, (bags,))
    others = torch.randint(rows, (int(lengths.sum()),)), lengths.cumsum(0) - lengths
    return partial(_forward_and_backward, _compiled(_bags, backend), table, others, torch.randn(bags, 128))


def parts(scale: float) -> dict[str, Job]:
    return {
        "adamw": _seeded(_adamw, _scaled(25, scale)),
        "cross_entropy": _seeded(_cross_entropy, _scaled(1024, scale), torch.float32),
        "cross_entropy_bf16": _seeded(_cross_entropy, _scaled(1024, scale), torch.bfloat16),
        "embedding_bag": _seeded(_embedding_bag, _scaled(200_000, scale), _scaled(8192, scale)),
    }


def _training(backend: Backend, family: str, size: int, layers: int) -> Run:
    from fuser.tools.torch_models import FAMILIES

    return FAMILIES[family](size, layers).stepper(partial(_compiled, backend=backend))


def _generation(backend: Backend, size: int, layers: int) -> Run:
    from fuser.tools.torch_models import generator, llama

    task = llama(size, layers)
    prompt = task.batch["input_ids"][:1, :16]
    return generator(task.model.eval(), prompt, 48, **({"backend": backend} if backend else {}))


def models(scale: float) -> dict[str, Job]:
    size = _scaled(16, scale**0.5)
    return {
        "llama": _seeded(_training, "llama", size, 4),
        "resnet": _seeded(_training, "resnet", size, 3),
        "generate": _seeded(_generation, size, 4),
    }
