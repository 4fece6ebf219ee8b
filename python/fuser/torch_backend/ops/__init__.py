"""The ATen ops that fuser compiles, each written in terms of the builder that `fuser.jit` uses."""

from fuser.torch_backend.ops import (  # noqa: F401
    creation,
    embeddings,
    losses,
    max_pooling,
    movement,
    pointwise,
    pooling,
    reductions,
    scans,
    scatters,
    views,
)
from fuser.torch_backend.ops.table import LOWERINGS

__all__ = ["LOWERINGS"]
