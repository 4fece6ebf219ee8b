"""The ATen ops that fuser compiles, each written in terms of the builder that `fuser.jit` uses."""

from fuser.torch_backend.ops import creation, movement, pointwise, reductions, views
from fuser.torch_backend.ops.table import LOWERINGS

__all__ = ["LOWERINGS", "creation", "movement", "pointwise", "reductions", "views"]
