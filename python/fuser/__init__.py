"""A fusion compiler for memory-bound tensor programs."""

from fuser import ops
from fuser.errors import FuserError, UnsupportedError
from fuser.jit import from_mlir, jit
from fuser.loops import loop, while_loop
from fuser.program import Program, load

__all__ = [
    "FuserError",
    "Program",
    "UnsupportedError",
    "from_mlir",
    "jit",
    "load",
    "loop",
    "ops",
    "while_loop",
]
