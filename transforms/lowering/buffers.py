"""Where a tensor's elements lie in memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from mlir import ir

from fuser.dialects.algebra import Atom, Remainder, Size, Substitution, common_factor
from fuser.dialects.algebra.indices import Index, Predicate
from fuser.dialects.source_ops import layout_of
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

    @property
    def itemsize(self) -> int:
        return ELEMENT_BYTES[self.dtype]

    def alignment_at(self, address: Size) -> int:
        def expand(atom: Atom) -> Size | None:
            # x - x % n is a multiple of n, which shows only when the remainder is written out.
            if isinstance(atom, Remainder):
                return atom.dividend - atom.dividend // atom.divisor * atom.divisor
            return atom

        spellings = address, Substitution(expand)(address)
        return max(math.gcd(self.alignment, common_factor(spelling)) for spelling in spellings)


def can_overread(tensor: Tensor, width: int) -> bool:
    """Whether every aligned run of `width` bytes with one of the input's elements has nothing else."""
    strides, alignment = layout_of(tensor)
    itemsize = ELEMENT_BYTES[tensor.dtype]
    spans = [
        stride * extent if stride == itemsize else stride for stride, extent in zip(strides, tensor.shape)
    ]
    return alignment >= width and itemsize in strides and all(common_factor(n) % width == 0 for n in spans)
