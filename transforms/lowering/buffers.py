"""Where a tensor's elements lie in memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from mlir import ir

from fuser.dialects.algebra import Atom, Remainder, Size, Substitution, common_factor
from fuser.dialects.algebra.indices import Index, Predicate
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor


@dataclass(frozen=True)
class Buffer:
    """`address` gives an element's distance in bytes from `pointer`, which is a multiple of `alignment`."""

    pointer: Callable[[], ir.Value]
    dtype: str
    alignment: int
    address: Callable[[Index], Size]
    source: Tensor | None = None
    """The input that it holds, if it holds one."""
    streams: Size = 0
    """Whether stores should bypass the cache: 0, 1, or a size that is one of these at run time."""
    readable: Callable[[Index], Predicate] | None = None
    """Where an index may be read, if that is known to be more than where it is in its tensor."""
    changes: bool = False
    """Whether other threads of the launch may be writing to it."""

    @property
    def itemsize(self) -> int:
        return ELEMENT_BYTES[self.dtype]

    @property
    def stored_type(self) -> str:
        return "i8" if self.dtype == "i1" else self.dtype

    def alignment_at(self, address: Size) -> int:
        def expand(atom: Atom) -> Size | None:
            # x - x % n is a multiple of n, which shows only when the remainder is written out.
            if isinstance(atom, Remainder):
                return atom.dividend - atom.dividend // atom.divisor * atom.divisor
            return atom

        spellings = address, Substitution(expand)(address)
        return max(math.gcd(self.alignment, common_factor(spelling)) for spelling in spellings)
