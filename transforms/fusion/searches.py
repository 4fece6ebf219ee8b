"""Finds the position of a long row's extreme in little more than one pass.

One kernel takes the extreme of each piece of the row, which costs no more than a plain `max`. A second finds
the first piece that has the best of these, and searches only that one.
"""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import example
from fuser.dialects.compute_ops import Reduce, neutral
from fuser.dialects.function import Function
from fuser.dialects.gather_ops import Gather
from fuser.dialects.library_ops import Library
from fuser.dialects.requirement import Requirement, assumption
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import Tensor, topological
from fuser.transforms.fusion.chunks import Chunks
from fuser.transforms.fusion.decomposition import apply, decompose
from fuser.transforms.machine.model import Machine

PIECE = 1024
"""Elements: enough to forget the cost of combining the lanes at the end of each."""
FEWEST_PIECES = 8
CHEAP_SOURCE = 8
"""Instructions for each element. Both kernels compute the source, so a dearer one would be stored instead."""


def long_searches(function: Function, machine: Machine, guards: list[Requirement]) -> set[Tensor]:
    """The `argmax` and `argmin` ops to take in pieces, and the plain extremes that can share those."""
    reductions = [tensor for tensor in function.tensors() if isinstance(tensor, Reduce)]
    shortest = max(FEWEST_PIECES * PIECE, machine.row_registers + 1)
    searched = set()
    for search in (reduce for reduce in reductions if reduce.kind.startswith("arg")):
        source = search.source
        if search.axes == (source.rank - 1,) and example(source.shape[-1]) >= shortest and _is_cheap(source):
            searched.add(_extreme_of(search))
            if not isinstance(source.shape[-1], int):
                guards.append(assumption(source.shape[-1], "ge", shortest, "the length of a searched row"))
    return {reduce for reduce in reductions if _extreme_of(reduce) in searched}


def _extreme_of(reduce: Reduce) -> tuple[Tensor, tuple[int, ...], str, bool]:
    return reduce.source, reduce.axes, reduce.kind.removeprefix("arg"), reduce.unsigned


def _is_cheap(source: Tensor) -> bool:
    def is_stored(tensor: Tensor) -> bool:
        return tensor.in_memory or isinstance(tensor, Library)

    ops = [tensor for tensor in topological([source], is_stored) if not is_stored(tensor)]
    is_inlined = not any(op.needs_tile or op.fixes_frame for op in ops)
    return is_inlined and sum(op.cost for op in ops if op.computes) <= CHEAP_SOURCE


def search_in_pieces(reduce: Reduce) -> Tensor:
    source, (axis,), kind, unsigned = _extreme_of(reduce)
    pieces = Chunks(axis, PIECE, (axis + 1,), (axis,), "rows that would be read twice to find a position")
    is_half = source.dtype in ("f16", "bf16")
    values = pieces.of(source, neutral(kind, source.dtype, unsigned))
    wide = apply("arith.extf", values, to="f32") if is_half else values
    extremes = pieces.kept(Reduce(wide, pieces.inner, kind, unsigned))
    best = decompose(replace(reduce, source=extremes), None)
    if reduce.kind == kind:
        return apply("arith.truncf", best, to=reduce.dtype) if is_half else best
    rows = tuple(range(axis))
    piece = Gather(values, (best,), (*rows, -1, axis), rows, clamp=True)
    start = apply("arith.muli", best, Constant.of(PIECE, "i64"))
    return apply("arith.addi", start, decompose(replace(reduce, source=piece), None))
