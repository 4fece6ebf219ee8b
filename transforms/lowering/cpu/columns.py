"""Turns pieces of rows into vectors down the columns, and back, with a CPU's cheapest shuffles.

Those stay within 16 bytes, a *segment* of a register. So a square's side is one segment, and a wider vector
turns several squares at once. Loads and stores move the segments to their places for nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from fuser.transforms.lowering.code import Code
from fuser.transforms.lowering.shuffles import concatenate

Read = Callable[[int, int], ir.Value]
Write = Callable[[int, int, ir.Value], None]
"""These move the segment that starts at a row and a column."""


def read_columns(code: Code, read: Read, rows: int, columns: int, side: int) -> list[ir.Value]:
    """A vector for each column, with a lane for each row."""
    vectors: dict[int, ir.Value] = {}
    for start in _starts(columns, side):
        stacked = [concatenate(code, [read(row, start) for row in range(k, rows, side)]) for k in range(side)]
        vectors = dict(enumerate(_turned(code, stacked), start)) | vectors
    return [vectors[column] for column in range(columns)]


def write_columns(code: Code, write: Write, vectors: Sequence[ir.Value], side: int) -> None:
    for start in _starts(len(vectors), side):
        for k, stacked in enumerate(_turned(code, vectors[start : start + side])):
            for top in range(0, stacked.type.shape[0], side):
                write(top + k, start, code.shuffle(stacked, stacked, range(top, top + side)))


def rows_end_to_end(code: Code, vectors: Sequence[ir.Value], side: int) -> list[ir.Value]:
    """The rows of these columns as they lie in memory, in as many vectors."""
    columns, lanes = len(vectors), vectors[0].type.shape[0]
    starts, tops = _starts(columns, side), range(0, lanes, side)
    squares = {start: _turned(code, vectors[start : start + side]) for start in starts}

    def piece_at(position: int) -> tuple[ir.Value, int]:
        """The vector with that element of a square's rows, and the position at which its segments begin."""
        row, column = divmod(position, columns)
        start = max(start for start in starts if start <= column)
        return squares[start][row], row * columns + start

    def segments_from(position: int) -> ir.Value:
        """A segment of memory takes the end of one piece, and the rest from another."""
        span, (head, begins) = range(position, position + side), piece_at(position)
        tail, resumes = piece_at(min(begins + side, span[-1]))
        picks = [at - begins if at < begins + side else lanes + at - resumes for at in span]
        return code.shuffle(head, tail, [top + pick for top in tops for pick in picks])

    stacks = [segments_from(position) for position in range(0, side * columns, side)]
    segments = [code.shuffle(stack, stack, range(top, top + side)) for top in tops for stack in stacks]
    return [concatenate(code, segments[k : k + len(tops)]) for k in range(0, len(segments), len(tops))]


def _starts(columns: int, side: int) -> list[int]:
    """The last square overlaps the one before, so as to end with the row: 10 floats start at 0, 4 and 6."""
    return [min(start, columns - side) for start in range(0, columns, side)]


def _turned(code: Code, vectors: Sequence[ir.Value]) -> Sequence[ir.Value]:
    """Transposes the square in each segment. A riffle rotates the bits of an element's place by one."""
    side, lanes = len(vectors), vectors[0].type.shape[0]
    half = side // 2
    low = [top + k + other for top in range(0, lanes, side) for k in range(half) for other in (0, lanes)]
    high = [pick + half for pick in low]
    for _ in range(side.bit_length() - 1):
        pairs = zip(vectors[:half], vectors[half:])
        vectors = [code.shuffle(a, b, picks) for a, b in pairs for picks in (low, high)]
    return vectors
