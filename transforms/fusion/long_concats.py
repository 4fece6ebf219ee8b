"""Has several kernels write a concat of very many pieces, each into its own window of the result.

A kernel has a loop for each piece, and LLVM's time grows with the square of their number: 400 pieces in one
kernel took 25 times as long to compile as 100.
"""

from __future__ import annotations

import math
from itertools import pairwise

from fuser.dialects.folding import fold
from fuser.dialects.function import Function
from fuser.dialects.resize_ops import Concat
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tensor import Tensor
from fuser.dialects.update_ops import Update
from fuser.transforms.fusion.in_place import MOST_INLINED_UPDATES

MOST_PIECES = 128
PIECES_PER_KERNEL = 64


def with_long_concats_in_groups(function: Function) -> Function:
    if function.loops or not any(map(_is_long, function.tensors())):
        return function
    return function.mapped(lambda _, t: _in_groups(t) if isinstance(t, Concat) and _is_long(t) else t)


def _is_long(tensor: Tensor) -> bool:
    return isinstance(tensor, Concat) and len(tensor.pieces) > MOST_PIECES


def _in_groups(concat: Concat) -> Tensor:
    """A chain of updates, long enough to be done in place."""
    pieces, location = concat.pieces, concat.location
    groups = max(math.ceil(len(pieces) / PIECES_PER_KERNEL), MOST_INLINED_UPDATES + 1)
    whole: Tensor = Undefined(concat.shape, concat.dtype, location=location)
    for first, end in pairwise(len(pieces) * number // groups for number in range(groups + 1)):
        group = fold(Concat(pieces[first:end], concat.axis, location=location))
        starts = tuple(concat.offsets[first] if axis == concat.axis else 0 for axis in range(concat.rank))
        whole = Update(whole, group, starts, (1,) * concat.rank, location=location)
    return whole
