"""Python's slice clamping, as arithmetic on sizes, so that one program serves every bound."""

from __future__ import annotations

from fuser.dialects.algebra import (
    Expr,
    Quotient,
    Size,
    ceildiv,
    choose,
    coefficient,
    least,
    maximum,
    minimum,
)


def clamp_slice(extent: Size, start: Size | None, stop: Size | None, step: int) -> tuple[Size, Size]:
    """The first position and the count of `range(extent)[start:stop:step]`.

    An empty slice may lie anywhere, so each bound is clamped on one side only. `x[1:]` then starts at a plain
    1, whatever the extent.
    """
    if step > 0:
        first = 0 if start is None else _by_sign(start, _larger(start + extent, 0), start)
        end = extent if stop is None else _by_sign(stop, stop + extent, _smaller(stop, extent))
        return first, ceildiv(_larger(end - first, 0), step)
    first = extent - 1 if start is None else _by_sign(start, start + extent, _smaller(start, extent - 1))
    end = -1 if stop is None else _by_sign(stop, _larger(stop + extent, -1), stop)
    return first, ceildiv(_larger(first - end, 0), -step)


def from_either_end(position: Size, extent: Size) -> Size:
    """A position that counts from the end when it is negative."""
    return _by_sign(position, position + extent, position)


def _by_sign(size: Size, if_negative: Size, otherwise: Size) -> Size:
    return otherwise if _never_negative(size) else choose("lt", size, 0, if_negative, otherwise)


def _larger(a: Size, b: Size) -> Size:
    return a if _never_negative(a - b) else b if _never_negative(b - a) else maximum(a, b)


def _smaller(a: Size, b: Size) -> Size:
    return b if _never_negative(a - b) else a if _never_negative(b - a) else minimum(a, b)


def _never_negative(size: Size) -> bool:
    """Proves what intervals alone cannot, such as n - n // 2 >= 0, from a - c < c * (a // c) <= a."""
    if least(size) >= 0:
        return True
    for atom in size.atoms if isinstance(size, Expr) else ():
        scale = coefficient(size, atom)
        if isinstance(atom, Quotient) and isinstance(scale, int) and isinstance(atom.divisor, int):
            dividend, divisor = atom.dividend, atom.divisor
            worst = dividend if scale < 0 else dividend - divisor + 1
            # An integer is at least 0 when c times it is above -c.
            return _never_negative((size - scale * atom) * divisor + scale * worst + divisor - 1)
    return False
