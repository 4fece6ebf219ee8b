"""Stores the live lanes of a vector on a CPU that has no quick masked store.

The vector goes to the stack, and the span is copied from there in pieces that may overlap: 11 bytes as the
first 8 and the last 8.
"""

from __future__ import annotations

from collections.abc import Iterable

from mlir import ir

from fuser.dialects.algebra import Size, maximum, minimum
from fuser.transforms.lowering.code import Code
from fuser.transforms.lowering.indexer import Indexer


def live_span(indexer: Indexer, conditions: Iterable[Size]) -> tuple[Size, Size] | None:
    """The first lane in which all the conditions hold, and one past the last; None if there may be gaps."""
    start: Size = 0
    stop: Size = indexer.lanes or 1
    for first, step in map(indexer.across_lanes, conditions):
        if not isinstance(step, int):
            return None
        if step > 0:
            start = maximum(start, -(first // step))
        else:
            stop = minimum(stop, first // -step + 1)
    return start, stop


def copy_span(
    code: Code, source: ir.Value, target: ir.Value, length: ir.Value, sizes: range, most: int
) -> None:
    """Copies `length` bytes, at most `most`, in the widest pieces that fit. Those have 2 ** `sizes` bytes."""
    if not sizes:
        return
    width, byte, unaligned = 1 << sizes[-1], code.type("i8"), code.attribute(1)

    def number(value: int) -> ir.Value:
        return code.integer(value, "i64")

    def in_pieces() -> None:
        last = code.apply("arith.subi", length, number(width))
        middle = (code.apply("arith.minsi", number(at), last) for at in range(width, most - width, width))
        declared = code.type("i8", width) if width > 8 else code.type(f"i{8 * width}")
        for at in [number(0), *middle, last] if most > width else [last]:
            piece = code.op("llvm.load", declared, code.advance(source, at, byte), alignment=unaligned)
            code.create("llvm.store", [], piece, code.advance(target, at, byte), alignment=unaligned)

    def in_smaller_pieces() -> None:
        copy_span(code, source, target, length, sizes[:-1], width - (1 << sizes[0]))

    code.when(code.compare("sge", length, number(width)), in_pieces, in_smaller_pieces)
