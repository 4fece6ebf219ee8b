"""Finds the position of a long row's extreme in little more than one pass.

One kernel takes the extreme of each piece of the row, which costs no more than a plain `max`. A second finds
the first piece that has the best of these, and searches only that one.
"""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import example, product
from fuser.dialects.compute_ops import Reduce, neutral
from fuser.dialects.folding import fold
from fuser.dialects.function import Function
from fuser.dialects.gather_ops import Gather
from fuser.dialects.library_ops import Library
from fuser.dialects.requirement import Requirement, assumption
from fuser.dialects.tensor import Tensor, topological
from fuser.dialects.view_ops import Reshape
from fuser.transforms.fusion.chunks import Chunks
from fuser.transforms.fusion.decomposition import apply, as_number, decompose
from fuser.transforms.machine.model import Machine

PIECE = 1024
"""Elements: enough to forget the cost of combining the lanes at the end of each."""
FEWEST_PIECES = 8
CHEAP_SOURCE = 8
"""Instructions for each element. Both kernels compute the source, so a dearer one would be stored instead."""


def long_searches(function: Function, machine: Machine, guards: list[Requirement]) -> dict[Tensor, Chunks]:
    """The pieces of each `argmax` and `argmin` that gets some, and of the plain extremes that share those."""
    reductions = [tensor for tensor in function.tensors() if isinstance(tensor, Reduce)]
    searched = {
        _extreme_of(search): pieces
        for search in reductions
        if search.kind.startswith("arg") and (pieces := _pieces(search, _shortest_row(machine), guards))
    }
    return {reduce: searched[key] for reduce in reductions if (key := _extreme_of(reduce)) in searched}


def _shortest_row(machine: Machine) -> int:
    return max(FEWEST_PIECES * PIECE, machine.row_registers + 1)


def _pieces(search: Reduce, shortest: int, guards: list[Requirement]) -> Chunks | None:
    """A piece takes some positions of one axis and all of the later ones, so that no index is divided."""
    shape, first = search.source.shape, search.source.rank - len(search.axes)
    long_enough = [axis for axis in search.axes if example(product(shape[axis:])) >= shortest]
    if not long_enough or search.axes[0] != first or not _is_cheap(search.source):
        return None
    axis = long_enough[-1]
    stretch, length = product(shape[axis:]), -(-PIECE // example(product(shape[axis + 1 :])))
    if not isinstance(stretch, int):
        guards.append(assumption(stretch, "ge", shortest, "the length of a searched row"))
    if not isinstance(product(shape[axis + 1 :]), int) and length > 1:  # Or a piece would be mostly padding.
        guards.append(assumption(shape[axis], "ge", length, "an extent of a searched array"))
    inner, outer = tuple(range(axis + 1, len(shape) + 1)), tuple(range(first, axis + 1))
    return Chunks(axis, length, inner, outer, "rows that would be read twice to find a position")


def _extreme_of(reduce: Reduce) -> tuple[Tensor, tuple[int, ...], str, bool]:
    return reduce.source, reduce.axes, reduce.kind.removeprefix("arg"), reduce.unsigned


def _is_cheap(source: Tensor) -> bool:
    def is_stored(tensor: Tensor) -> bool:
        return tensor.in_memory or isinstance(tensor, Library)

    ops = [tensor for tensor in topological([source], is_stored) if not is_stored(tensor)]
    is_inlined = not any(op.needs_tile or op.fixes_frame for op in ops)
    return is_inlined and sum(op.cost for op in ops if op.computes) <= CHEAP_SOURCE


def search_in_pieces(reduce: Reduce, pieces: Chunks) -> Tensor:
    source, _, kind, unsigned = _extreme_of(reduce)
    is_half = source.dtype in ("f16", "bf16")
    values = pieces.of(source, neutral(kind, source.dtype, unsigned))
    wide = apply("arith.extf", values, to="f32") if is_half else values
    extremes = pieces.kept(Reduce(wide, pieces.inner, kind, unsigned))
    best = decompose(replace(reduce, source=extremes, axes=pieces.outer), None)
    if reduce.kind == kind:
        return apply("arith.truncf", best, to=reduce.dtype) if is_half else best
    piece_shape, count = values.shape[pieces.axis + 1 :], product(extremes.shape[reduce.rank :])
    in_line = fold(Reshape(values, (*reduce.shape, count, *piece_shape)))
    rows, within = tuple(range(reduce.rank)), tuple(range(reduce.rank, reduce.rank + len(piece_shape)))
    piece = Gather(in_line, (best,), (*rows, -1, *within), rows, clamp=True)
    place = decompose(replace(reduce, source=piece, axes=within), None)
    return apply("arith.addi", _start(best, source, values, pieces), place)


def _start(number: Tensor, source: Tensor, values: Tensor, pieces: Chunks) -> Tensor:
    """Of the piece with this number. The last piece along the cut axis is padded, which has no positions."""
    axis = pieces.axis
    padded_start = apply("arith.muli", number, as_number(product(values.shape[axis + 1 :]), "i64"))
    padding = product(values.shape[axis:]) - product(source.shape[axis:])
    if padding == 0 or len(pieces.outer) == 1:
        return padded_start
    paddings_before = apply("arith.divui", number, as_number(values.shape[axis], "i64"))
    return apply("arith.subi", padded_start, apply("arith.muli", paddings_before, as_number(padding, "i64")))
