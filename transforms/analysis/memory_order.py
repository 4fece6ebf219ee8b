"""Which axis of a tensor runs along memory, for choices that come before there are kernels."""

from __future__ import annotations

from collections import Counter

from fuser.dialects.algebra import Atom, example, slope
from fuser.dialects.algebra.indices import Prover, offset
from fuser.dialects.source_ops import layout_of
from fuser.dialects.tensor import Tensor, Use
from fuser.transforms.analysis.frame import frame_variables

MOST_VISITS = 64
"""Inputs that are further away say little, as something on the way is likely to be stored."""


def streaming_axis(tensor: Tensor) -> int | None:
    """The axis along which most bytes of the nearest inputs lie side by side, if there is one."""
    index, prover = frame_variables(tensor.shape), Prover()
    pending, seen = [Use(tensor, index, ())], {tensor}
    weights: Counter[int] = Counter()
    for visits, use in enumerate(pending):
        source = use.tensor
        if source.in_memory:
            address = offset(use.at, layout_of(source)[0])
            for axis, at in enumerate(index):
                step = slope(address, at) if isinstance(at, Atom) else None
                if isinstance(step, int) and abs(step) == source.itemsize:
                    weights[axis] += example(source.nbytes)
        elif visits < MOST_VISITS and not source.needs_tile and not source.fixes_frame:
            for operand in source.uses(use.at, (), prover):
                pending += [] if operand.tensor in seen else [operand]
                seen.add(operand.tensor)
    best = max(sorted(weights, reverse=True), key=weights.__getitem__, default=None)
    # A weight that lies along some axis must not speak for a large input that lies along none.
    return best if best is not None and 16 * weights[best] >= example(tensor.size) else None
