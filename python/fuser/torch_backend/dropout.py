"""Dropout whose mask is drawn inside the kernel, for `options={"random": "fused"}`.

PyTorch's generator gives one seed for each use. An element's fate is a hash of that seed and its position, so
the backward pass needs the seed alone.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule
from torch.utils.checkpoint import CheckpointPolicy

from fuser.dialects.algebra import Size, product
from fuser.frontend import movement, random_bits
from fuser.frontend.builder import Value
from fuser.frontend.primitives import compare
from fuser.torch_backend.ops.table import Result, lowers

aten = torch.ops.aten


def _last_kept(share: float) -> int:
    """Hashes up to this are kept."""
    return max(0, math.ceil(share * 2**64) - 1)


@torch.library.custom_op("fuser::dropout_mask", mutates_args=())
def dropout_mask(seed: torch.Tensor, shape: Sequence[int], share: float) -> torch.Tensor:
    """True for that share of the elements. This runs only where the op is left to PyTorch."""
    state = random_bits.in_numpy(int(seed), math.prod(shape))
    return torch.from_numpy(state <= _last_kept(share)).view(*shape, 1).squeeze(-1).to(seed.device)


@dropout_mask.register_fake
def _traced_mask(seed: torch.Tensor, shape: Sequence[int], share: float) -> torch.Tensor:
    return seed.new_empty(shape, dtype=torch.bool)


@lowers("fuser::dropout_mask")
def _lowered_mask(result: Result, seed: Value, shape: Sequence[Size], share: float) -> Value:
    state = random_bits.drawn(seed, product(shape))
    return movement.reshape(compare("le", state, state.like(_last_kept(share))), shape)


def fused_dropout(otherwise: Callable[..., Any] | None) -> Callable[..., Any]:
    """A decomposition of `native_dropout`. `otherwise` takes the uses that draw nothing."""

    def dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
        if train is False or not 0 < p < 1 or not x.is_floating_point():
            return otherwise(x, p, train) if otherwise else NotImplemented
        limits = torch.iinfo(torch.int64)
        seed = aten.randint.low(limits.min, limits.max, [], dtype=torch.int64, device=x.device)
        kept = torch.ops.fuser.dropout_mask(seed, x.shape, 1 - float(p))
        return x * kept * (1 / (1 - p)), kept

    return dropout


def redraw_masks(joint: GraphModule) -> None:
    """Tells the partitioner that the backward pass is to compute each mask again."""
    for node in joint.graph.find_nodes(op="call_function", target=torch.ops.fuser.dropout_mask.default):
        node.meta.setdefault("ac_graph_id", 0)
        node.meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE
