"""Five families of models with random weights, and their training steps, for the tests and the benchmark.

`size` multiplies the widths: 1 suits the simulator, and 16 gives a step that takes a CPU about a second.
Importing this needs PyTorch and transformers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn

Batch = dict[str, Tensor]
Compile = Callable[[Any], Any]


@dataclass(frozen=True)
class Task:
    """The model takes the batch as keywords, and gives something that has a `loss`."""

    model: nn.Module
    batch: Batch

    def stepper(self, compiled: Compile) -> Callable[[], Tensor]:
        """Each call of the result trains on the batch once, with AdamW, and gives the loss before."""
        optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-3)
        model, update = compiled(self.model.train()), compiled(optimizer.step)

        def step() -> Tensor:
            loss: Tensor = model(**self.batch).loss
            loss.backward()  # type: ignore[no-untyped-call]
            update()
            optimizer.zero_grad()
            return loss.detach()

        return step


def _transformer(size: int, layers: int) -> dict[str, Any]:
    return {
        "vocab_size": 50 * size**2,
        "hidden_size": 16 * size,
        "intermediate_size": 40 * size,
        "num_hidden_layers": layers,
        "num_attention_heads": max(2, size // 4),
    }


def _decoder(size: int, layers: int) -> dict[str, Any]:
    return _transformer(size, layers) | {"num_key_value_heads": max(1, size // 8), "use_cache": False}


def _on_tokens(model: Any, size: int) -> Task:
    tokens = torch.randint(3, model.config.vocab_size, (max(2, size // 4), 16 * size))
    return Task(model, {"input_ids": tokens, "labels": tokens})


def llama(size: int, layers: int) -> Task:
    config = transformers.LlamaConfig(**_decoder(size, layers))
    return _on_tokens(transformers.AutoModelForCausalLM.from_config(config), size)  # type: ignore[no-untyped-call]


def mixtral(size: int, layers: int) -> Task:
    config = transformers.MixtralConfig(**_decoder(size, layers), num_local_experts=4)
    return _on_tokens(transformers.AutoModelForCausalLM.from_config(config), size)  # type: ignore[no-untyped-call]


def bert(size: int, layers: int) -> Task:
    config = transformers.BertConfig(**_transformer(size, layers))
    return _on_tokens(transformers.AutoModelForMaskedLM.from_config(config), size)  # type: ignore[no-untyped-call]


def resnet(size: int, layers: int) -> Task:
    """Of basic blocks, one to a stage, with the stem of ResNet-18."""
    widths = [4 * size << stage for stage in range(layers)]
    config = transformers.ResNetConfig(
        embedding_size=widths[0], hidden_sizes=widths, depths=[1] * layers, layer_type="basic"
    )
    config.num_labels, config.problem_type = 10, "single_label_classification"
    count, side = max(4, size), max(16, 8 * size)
    batch = {"pixel_values": torch.randn(count, 3, side, side), "labels": torch.randint(10, (count,))}
    return Task(transformers.ResNetForImageClassification(config), batch)


class Dlrm(nn.Module):
    """Bags of embeddings and some dense features, which meet in the dot product of each pair."""

    def __init__(self, tables: int, rows: int, width: int, features: int) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(rows, width, mode="sum") for _ in range(tables))
        self.bottom = nn.Sequential(nn.Linear(features, width), nn.ReLU())
        self.pairs: Tensor
        self.register_buffer("pairs", torch.tril_indices(tables + 1, tables + 1, -1))
        self.top = nn.Sequential(
            nn.Linear(width + self.pairs.shape[1], width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, features: Tensor, indices: Tensor, offsets: Tensor, clicks: Tensor) -> Any:
        dense = self.bottom(features)
        vectors = torch.stack([dense, *(bag(own, offsets) for bag, own in zip(self.bags, indices))], dim=1)
        products = (vectors @ vectors.mT)[:, self.pairs[0], self.pairs[1]]
        logits = self.top(torch.cat([dense, products], dim=1)).squeeze(1)
        loss = nn.functional.binary_cross_entropy_with_logits(logits, clicks)
        return transformers.modeling_outputs.SequenceClassifierOutput(loss=loss)


def dlrm(size: int, layers: int) -> Task:
    tables, rows, samples, features = 2 * layers, 30 * size**2, 8 * size, 13
    lengths = torch.randint(5, (samples,))
    batch = {
        "features": torch.randn(samples, features),
        "indices": torch.randint(rows, (tables, int(lengths.sum()))),
        "offsets": lengths.cumsum(0) - lengths,
        "clicks": torch.randint(2, (samples,)).float(),
    }
    return Task(Dlrm(tables, rows, 8 * size, features), batch)


FAMILIES: dict[str, Callable[[int, int], Task]] = {
    family.__name__: family for family in (llama, bert, resnet, mixtral, dlrm)
}


def generator(model: Any, prompt: Tensor, new_tokens: int, **compile_config: Any) -> Callable[[], Tensor]:
    """Greedy `generate()` with a static cache. It compiles if it is given settings for that."""
    settings: dict[str, Any] = {"disable_compile": True}
    if compile_config:
        config = transformers.CompileConfig(**compile_config)
        # Otherwise transformers compiles only for accelerators.
        config._compile_all_devices = True  # type: ignore[assignment]
        settings = {"compile_config": config}
    lengths = {"min_new_tokens": new_tokens, "max_new_tokens": new_tokens}
    settings |= {"do_sample": False, "use_cache": True, "cache_implementation": "static", "pad_token_id": 0}
    return lambda: model.generate(prompt, **lengths, **settings)
