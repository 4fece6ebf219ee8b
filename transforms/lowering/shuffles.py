"""Rearranges elements among vectors, in registers."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from fuser.transforms.lowering.code import Code, lanes_of


def concatenate(code: Code, vectors: Sequence[ir.Value]) -> ir.Value:
    if len(vectors) == 1:
        return vectors[0]
    middle = (len(vectors) + 1) // 2
    a, b = concatenate(code, vectors[:middle]), concatenate(code, vectors[middle:])
    left, right = a.type.shape[0], b.type.shape[0]
    if right < left:  # LLVM shuffles only vectors of one type.
        b = code.shuffle(b, b, [min(k, right - 1) for k in range(left)])
    return code.shuffle(a, b, range(left + right))


def interleave(code: Code, vectors: Sequence[ir.Value]) -> ir.Value:
    """[a0 a1] and [b0 b1] give [a0 b0 a1 b1]."""
    joined, lanes = concatenate(code, vectors), vectors[0].type.shape[0]
    return code.shuffle(
        joined, joined, [row * lanes + k for k in range(lanes) for row in range(len(vectors))]
    )


def transpose(code: Code, rows: Sequence[ir.Value]) -> list[ir.Value]:
    """The columns of a matrix whose rows are vectors."""
    count, lanes = len(rows), lanes_of(rows[0]) or 1
    if count != lanes:
        joined = concatenate(code, rows)
        return [code.shuffle(joined, joined, range(k, count * lanes, lanes)) for k in range(lanes)]
    # Each round swaps one bit of the row number with the same bit of the column number.
    rows = list(rows)
    bit = 1
    while bit < count:
        low = [k + count - bit if k & bit else k for k in range(count)]
        high = [k + count if k & bit else k + bit for k in range(count)]
        for row in (row for row in range(count) if not row & bit):
            a, b = rows[row], rows[row + bit]
            rows[row], rows[row + bit] = code.shuffle(a, b, low), code.shuffle(a, b, high)
        bit *= 2
    return rows
