"""Widens and rounds bfloat16 with integer ops. A bfloat16 is the upper half of a float32.

A 32-bit word holds two, so one shift widens the even lanes of a register and one mask the odd lanes. That
leaves the floats in *paired order*, in which lanes 0 to 7 come as 0 2 4 6 1 3 5 7. Rounding goes back the
same way, on 16-bit lanes, of which an instruction takes twice as many.
"""

import enum

from fuser.transforms.maths import emit
from fuser.transforms.maths.lanes import Lanes, integer, select


class Nans(enum.StrEnum):
    """What is known of the NaNs among some floats. Plain rounding could turn one into infinity or zero."""

    ANY = enum.auto()
    QUIET = enum.auto()
    """The first bit of the fraction is set, as it is after any arithmetic."""
    SHORT = enum.auto()
    """The lower 16 bits are clear, as they are after arithmetic on bfloat16s."""


def widen(held: Lanes) -> Lanes:
    # Never `arith.extf`: LLVM would narrow a product of two, rounded to float16, into a float16 product,
    # whose operands can overflow.
    return (held.cast("arith.extui", integer(32)) << 16).as_float()


def widen_to_pairs(held: Lanes) -> Lanes:
    words = held.reinterpret(integer(32))
    return (words << 16).join(words & 0xFFFF_0000).as_float()


def widen_by_words(held: Lanes) -> Lanes:
    """As `widen`, for a machine on which lanes change places for nothing."""
    return widen_to_pairs(held).pick(_interleaving(held.count))


def round_each(x: Lanes, nans: Nans) -> Lanes:
    bits = x.bits()
    rounded = bits + 0x7FFF + ((bits >> 16) & 1)
    if nans is not Nans.SHORT:
        rounded = select(x.is_nan(), bits | 0x0040_0000, rounded)
    return (rounded >> 16).cast("arith.trunci", integer(16))


def round_from_pairs(x: Lanes, nans: Nans) -> Lanes:
    if nans is Nans.ANY:
        x = x.intrinsic("llvm.canonicalize")
    half = x.count // 2
    even, odd = x.bits().slice(0, half), x.bits().slice(half, half)
    upper, lower = _join_words(even >> 16, odd), _join_words(even, odd << 16)
    # Up from half way if the upper part is odd, and from just beyond if it is even.
    carry = lower.intrinsic("llvm.usub.sat", (upper ^ -1) & 1) >> 15
    if nans is Nans.SHORT:
        return upper + carry
    # The NaNs 0x7FFF and 0xFFFF must not carry into the sign.
    return upper.apply("arith.minui", 0xFFFE).intrinsic("llvm.sadd.sat", carry)


def round_by_registers(x: Lanes, nans: Nans, register_lanes: int) -> Lanes:
    """Rounds two registers at a time, as if they were even and odd lanes, and then sorts the halves."""
    taken = sorted(range(x.count), key=lambda lane: lane // register_lanes % 2)
    given = [taken[position] for position in _interleaving(x.count)]
    return round_from_pairs(x.pick(taken), nans).pick([given.index(lane) for lane in range(x.count)])


def _interleaving(count: int) -> list[int]:
    """For each lane, its place in paired order."""
    return [lane // 2 + lane % 2 * count // 2 for lane in range(count)]


def _join_words(first: Lanes, second: Lanes) -> Lanes:
    """The lower half of each word of the first, beside the upper half of that word of the second."""
    lower, upper = (words.reinterpret(integer(16)) for words in (first, second))
    picks = [lane + lane % 2 * lower.count for lane in range(lower.count)]
    return Lanes(emit.shuffle(lower.value, upper.value, picks))
