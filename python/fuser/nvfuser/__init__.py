"""nvFuser's Python interface: a `FusionDefinition` script runs once its import line names this package.

`definition` and `rules` record a `graph`. `building` replays that on the shared builder, `execution` compiles
and calls the result, and `reference` evaluates the same graph in PyTorch.
"""

from fuser.nvfuser import pytorch_utils, refusals
from fuser.nvfuser.definition import FusionDefinition
from fuser.nvfuser.dtypes import DataType
from fuser.nvfuser.execution import FusionExecutorCache, LRUCache, LruFusionCache
from fuser.nvfuser.graph import TensorView, Val, ops
from fuser.nvfuser.layout import compute_contiguity, compute_tensor_descriptor
from fuser.nvfuser.nvfuser_direct_version import version

Tensor, Scalar = TensorView, Val
"""Their names before 2026."""

__all__ = [
    "DataType",
    "FusionDefinition",
    "FusionExecutorCache",
    "LRUCache",
    "LruFusionCache",
    "Scalar",
    "Tensor",
    "TensorView",
    "Val",
    "compute_contiguity",
    "compute_tensor_descriptor",
    "ops",
    "pytorch_utils",
    "version",
]


def __getattr__(name: str) -> refusals.Refused:
    if name in refusals.NAMES:
        return refusals.Refused(name, refusals.NAMES[name])
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
