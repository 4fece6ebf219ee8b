"""Conversions between number types, with NumPy's results.

A float16 or bfloat16 is held as the i16 with its bits. LLVM then moves and shuffles it as an integer, in
whole vectors, and never calls compiler-rt.
"""

import math
from dataclasses import dataclass

from mlir import ir

from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.machine.model import Machine
from fuser.transforms.maths import bfloat16, emit
from fuser.transforms.maths.bfloat16 import Nans
from fuser.transforms.maths.lanes import Lanes, integer, select, with_element

_FLOAT32_INFINITY = 0x7F80_0000
_FLOAT16_INFINITY = 0x7C00
_AVX_LANES = 8
_REBIAS = 127 - 15  # From a float16 exponent to a float32 one.
_EXTRA_BITS = 23 - 10  # The fraction bits that float32 has and float16 lacks.


def is_half(element: ir.Type) -> bool:
    return isinstance(element, ir.F16Type | ir.BF16Type)


@dataclass(frozen=True)
class Converter:
    """Converts between floats. The floats of a `paired` one are in paired order: see `bfloat16.py`."""

    machine: Machine
    paired: bool = False
    nans: Nans = Nans.ANY
    """Of the floats that it rounds."""

    def can_pair(self, count: int) -> bool:
        """Whether so many bfloat16s fill whole registers, on a machine that rounds with integer ops."""
        return not self.machine.packs_halves and 2 * count % self.machine.vector_bytes == 0

    def widen(self, held: Lanes, element: ir.Type) -> Lanes:
        """A value of type `element`, ready to compute with: a half becomes float32."""
        if isinstance(element, ir.BF16Type):
            if self.paired:
                return bfloat16.widen_to_pairs(held)
            by_words = self.machine.packs_halves and held.count % 2 == 0
            return bfloat16.widen_by_words(held) if by_words else bfloat16.widen(held)
        if not isinstance(element, ir.F16Type):
            return held
        if self.machine.converts_float16:
            return held.cast("arith.bitcast", element).cast("arith.extf", ir.F32Type.get())
        return _widen_float16(held.cast("arith.extui", integer(32)))

    def round_to(self, x: Lanes, element: ir.Type) -> Lanes:
        """A float32 or float64, rounded once to the float type `element`."""
        if not is_half(element):
            if x.element == element:
                return x
            return x.cast("arith.extf" if x.width < element.width else "arith.truncf", element)
        if x.width == 64:
            x = _round_to_odd_float32(x)
        is_float16 = isinstance(element, ir.F16Type)
        if self.machine.converts_float16 if is_float16 else self.machine.packs_halves:
            return x.cast("arith.truncf", element).bits()
        if is_float16:
            return _round_to_float16(x).cast("arith.trunci", integer(16))
        if self.paired:
            return bfloat16.round_from_pairs(x, self.nans)
        if self.can_pair(x.count):
            return bfloat16.round_by_registers(x, self.nans, self.machine.vector_bytes // 4)
        return bfloat16.round_each(x, self.nans)

    def integer_to_half(self, n: Lanes, element: ir.Type, signed: bool) -> Lanes:
        name = "arith.sitofp" if signed else "arith.uitofp"
        # float32 is exact up to 2^24, and float16 has overflowed long before.
        if n.width <= 16 or isinstance(element, ir.F16Type):
            return self.round_to(n.cast(name, ir.F32Type.get()), element)
        if n.width == 64:
            n = _round_to_odd_53_bits(n, signed)
        return self.round_to(n.cast(name, ir.F64Type.get()), element)


def float_to_integer(x: Lanes, element: ir.Type, signed: bool, machine: Machine) -> Lanes:
    """Truncates as x86-64 does, and so as NumPy does there, where LLVM would leave the result undefined.

    The machine converts to a signed 32 or 64 bits, and gives the most negative number for whatever does not
    fit. Narrower integers keep the low bits of that, and so negative numbers wrap in unsigned ones.
    """
    if element.width < 32:
        return _to_signed(x, 32, machine).cast("arith.trunci", element)
    if signed:
        return _to_signed(x, element.width, machine)
    top_bit = 1 << (element.width - 1)
    needs_top_bit = x >= float(top_bit)
    rest = _to_signed(select(needs_top_bit, x - float(top_bit), x), element.width, machine)
    return select(needs_top_bit, rest ^ top_bit, rest)


def _to_signed(x: Lanes, width: int, machine: Machine) -> Lanes:
    # AVX2's own instruction saves a comparison and a blend. With AVX-512, a mask makes those cheap.
    if isinstance(machine, Cpu) and machine.vector_bytes == 32 and x.width == width == 32:
        if x.count == _AVX_LANES:
            type_ = with_element(x.type, integer(32))
            return Lanes(emit.intrinsic("llvm.x86.avx.cvtt.ps2dq.256", type_, x.value))
        if x.count > _AVX_LANES and x.count.bit_count() == 1:
            low, high = (x.slice(start, x.count // 2) for start in (0, x.count // 2))
            return _to_signed(low, width, machine).join(_to_signed(high, width, machine))
    limit = math.ldexp(1.0, width - 1)
    return select(abs(x) < limit, x, -limit).cast("arith.fptosi", integer(width))


def compare_half_with_zero(held: Lanes, element: ir.Type, predicate: str) -> Lanes:
    """For a ReLU and its gradient. It needs no widening, and its mask is as wide as the halves."""
    infinity = _FLOAT16_INFINITY if isinstance(element, ir.F16Type) else _FLOAT32_INFINITY >> 16
    nearest_to_zero = 0x8001 if predicate in ("olt", "ole") else 0x0001
    is_beyond = (held - nearest_to_zero).compare("ult", infinity)
    return is_beyond if predicate in ("olt", "ogt") else is_beyond | (held << 1).equals(0)


def _round_to_odd_float32(x: Lanes) -> Lanes:
    """Truncates, and sets the last bit if anything was lost. Rounding that again is like rounding x once."""
    nearest = x.cast("arith.truncf", ir.F32Type.get())
    back = nearest.cast("arith.extf", x.element)
    truncated = nearest.bits() - (abs(back) > abs(x)).cast("arith.extui", integer(32))
    return (truncated | back.differs(x).cast("arith.extui", integer(32))).as_float()


def _round_to_odd_53_bits(n: Lanes, signed: bool) -> Lanes:
    """The same for a 64-bit integer, which float64 then holds exactly."""
    low_bits = (1 << 11) - 1
    is_long = ((n.apply("math.absi") if signed else n) >> 53).differs(0)
    return select(is_long, (n | ((n & low_bits) + low_bits)) & ~low_bits, n)


def _add_rounding(bits: Lanes, dropped: int) -> Lanes:
    """Adds what makes `>> dropped` round to nearest, ties to even."""
    return bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)


def _round_to_float16(x: Lanes) -> Lanes:
    magnitude = abs(x).at_most(2.0**16)  # This one becomes infinity's bits.
    normal = _add_rounding(magnitude.bits() - (_REBIAS << 23), _EXTRA_BITS) >> _EXTRA_BITS
    # Floats just above 1/2 are 2^-24 apart, as denormal float16s are, so the addition does the rounding.
    denormal = (magnitude + 0.5).bits() - x.like(0.5).bits()
    unsigned = select(x.is_nan(), _FLOAT16_INFINITY | 0x200, select(magnitude < 2.0**-14, denormal, normal))
    return unsigned | (x.sign_bit() >> 16)


def _widen_float16(bits: Lanes) -> Lanes:
    unsigned = bits & 0x7FFF
    aligned = unsigned << _EXTRA_BITS
    finite = aligned.as_float() * 2.0**_REBIAS  # The product also normalizes a denormal.
    magnitude = select(unsigned >= _FLOAT16_INFINITY, (aligned | _FLOAT32_INFINITY).as_float(), finite)
    return magnitude.flip_sign((bits ^ unsigned) << 16)
