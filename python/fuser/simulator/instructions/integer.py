"""Integer arithmetic, logic and bit manipulation."""

import functools
from typing import Any

import numpy as np

from fuser.simulator.instructions.opcode import Builder, Kernel, Opcode, Operation, elementwise
from fuser.simulator.values import INTEGERS, PRED, TYPES, U32, U64, Array, DType, unsigned

_NUMBERS = ("u16", "u32", "u64", "s16", "s32", "s64")
_BITS = ("b16", "b32", "b64")
_PAIRS = ("u16x2", "s16x2")


def _width(value: Array | DType) -> int:
    return 8 * value.itemsize


def _doubled(dtype: DType) -> DType:
    return np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")


def _plain(run: Kernel, arity: int, types: tuple[str, ...]) -> Builder:
    def build(opcode: Opcode) -> Operation:
        type_name = opcode.require(types)
        if type_name == "pred":
            return Operation((PRED,), (PRED,) * arity, run)
        return elementwise(type_name, arity, run)

    return build


def _extremum(opcode: Opcode) -> Operation:
    choose = np.minimum if opcode.name == "min" else np.maximum
    if opcode.take("relu"):
        return elementwise(opcode.require(("s32", "s16x2")), 2, lambda a, b: np.maximum(choose(a, b), 0))
    return elementwise(opcode.require(_NUMBERS + _PAIRS), 2, choose)


def _high_product(a: Array, b: Array) -> Any:
    if a.itemsize < 8:
        return (np.multiply(a, b, dtype=_doubled(a.dtype)) >> _width(a)).astype(a.dtype)
    x, y = a.view(U64), b.view(U64)
    x_low, x_high, y_low, y_high = x & 0xFFFFFFFF, x >> 32, y & 0xFFFFFFFF, y >> 32
    middle = x_high * y_low + (x_low * y_low >> 32)
    high = x_high * y_high + (middle >> 32) + ((x_low * y_high + (middle & 0xFFFFFFFF)) >> 32)
    if a.dtype.kind == "i":  # Read as unsigned, a negative factor is too large by 2**64.
        high = high - y * (a < 0) - x * (b < 0)
    return high.view(a.dtype)


def _multiply(opcode: Opcode) -> Operation:
    part = opcode.require(("lo", "hi", "wide"))
    dtype = result = INTEGERS[opcode.require(_NUMBERS)]
    run: Kernel = np.multiply if part == "lo" else _high_product
    if part == "wide":
        if dtype.itemsize == 8:
            raise opcode.unknown()
        result = _doubled(dtype)
        run = functools.partial(np.multiply, dtype=result)
    return Operation((result,), (dtype, dtype), run)


def _multiply_add(opcode: Opcode) -> Operation:
    product = _multiply(opcode)
    (dtype,) = product.results
    total = _sum(opcode, dtype, subtracts=False)
    return Operation(
        total.results,
        product.sources + total.sources[1:],
        lambda a, b, *rest: total.run(product.run(a, b), *rest),
        reads_carry=total.reads_carry,
        writes_carry=total.writes_carry,
    )


def _add(opcode: Opcode) -> Operation:
    if opcode.name == "add" and (pair := opcode.take(*_PAIRS)):
        return elementwise(pair, 2, np.add)
    return _sum(opcode, INTEGERS[opcode.require(_NUMBERS)], subtracts=opcode.name.startswith("sub"))


def _sum(opcode: Opcode, dtype: DType, subtracts: bool) -> Operation:
    reads_carry, writes_carry = opcode.name.endswith("c"), bool(opcode.take("cc"))
    combine = np.subtract if subtracts else np.add
    if not reads_carry and not writes_carry:
        return Operation((dtype,), (dtype, dtype), combine)
    bits = unsigned(dtype.itemsize)

    def run(a: Array, b: Array, carry: Array | bool = False) -> Any:
        a, b = a.view(bits), b.view(bits)
        partial = combine(a, b)
        total = combine(partial, carry)
        wrapped = (partial > a) | (total > partial) if subtracts else (partial < a) | (total < partial)
        return (total, wrapped) if writes_carry else total

    return Operation(
        (dtype,) + (PRED,) * writes_carry,
        (dtype, dtype) + (PRED,) * reads_carry,
        run,
        reads_carry=reads_carry,
        writes_carry=writes_carry,
    )


def _quotient(a: Array, b: Array) -> Array:
    """Rounds toward zero. Division by zero does not trap on a GPU; it gives an unspecified value."""
    bits = unsigned(a.itemsize)
    magnitude = (abs(a).view(bits) // abs(b).view(bits)).view(a.dtype)
    if a.dtype.kind == "i":
        magnitude = np.where((a < 0) != (b < 0), -magnitude, magnitude)
    return magnitude if b.all() else np.where(b == 0, ~b, magnitude)


def _shift(opcode: Opcode) -> Operation:
    left = opcode.name == "shl"
    dtype = INTEGERS[opcode.require(_BITS if left else _BITS + _NUMBERS)]
    shift = np.left_shift if left else np.right_shift
    # NumPy, like PTX, shifts every bit out when the count reaches the width.
    return Operation((dtype,), (dtype, U32), lambda a, count: shift(a, np.minimum(count, 64).astype(dtype)))


def _funnel_shift(opcode: Opcode) -> Operation:
    left, wraps = opcode.require(("l", "r")) == "l", opcode.require(("wrap", "clamp")) == "wrap"

    def run(low: Array, high: Array, count: Array) -> Any:
        count = count & 31 if wraps else np.minimum(count, 32)
        return high << count | low >> (32 - count) if left else low >> count | high << (32 - count)

    return elementwise(opcode.require(("b32",)), 3, run)


def _bit_length(value: Array) -> Any:
    for step in (1, 2, 4, 8, 16, 32):
        value = value | value >> step
    return np.bitwise_count(value).astype(U32)


def _count(run: Kernel) -> Builder:
    return lambda opcode: Operation((U32,), (INTEGERS[opcode.require(("b32", "b64"))],), run)


def _find_top_bit(opcode: Opcode) -> Operation:
    as_shift = opcode.take("shiftamt")

    def run(a: Array) -> Any:
        length = _bit_length(np.where(a < 0, ~a, a).view(unsigned(a.itemsize)))
        return np.where(length == 0, length - 1, _width(a) - length) if as_shift else length - 1

    return Operation((U32,), (INTEGERS[opcode.require(("u32", "u64", "s32", "s64"))],), run)


def _reverse_bits(a: Array) -> Array:
    return np.packbits(np.unpackbits(a.byteswap().view(np.uint8)), bitorder="little").view(a.dtype)


def _low_bits(count: Array, dtype: DType) -> Any:
    return ~(~np.zeros(1, dtype) << count.astype(dtype))


def _extend(a: Array, length: Array) -> Any:
    """Keeps the low `length` bits, and fills the others with zeros or the sign, as the type says."""
    spare = (_width(a) - np.minimum(length, _width(a))).astype(a.dtype)
    return a << spare >> spare


def _extract_field(opcode: Opcode) -> Operation:
    dtype = INTEGERS[opcode.require(("u32", "u64", "s32", "s64"))]
    return Operation(
        (dtype,),
        (dtype, U32, U32),
        lambda a, start, length: _extend(a >> (start & 255).astype(dtype), length & 255),
    )


def _insert_field(opcode: Opcode) -> Operation:
    dtype = INTEGERS[opcode.require(("b32", "b64"))]

    def run(field: Array, base: Array, start: Array, length: Array) -> Any:
        start = (start & 255).astype(dtype)
        mask = _low_bits(length & 255, dtype) << start
        return base & ~mask | field << start & mask

    return Operation((dtype,), (dtype, dtype, U32, U32), run)


def _size_extend(opcode: Opcode) -> Operation:
    wraps = opcode.require(("wrap", "clamp")) == "wrap"
    dtype = INTEGERS[opcode.require(("u32", "s32"))]
    return Operation((dtype,), (dtype, U32), lambda a, length: _extend(a, length & 31 if wraps else length))


def _bit_mask(opcode: Opcode) -> Operation:
    kept = 31 if opcode.require(("wrap", "clamp")) == "wrap" else 0xFFFFFFFF
    return elementwise(
        opcode.require(("b32",)), 2, lambda start, length: _low_bits(length & kept, U32) << (start & kept)
    )


def _permute_bytes(a: Array, b: Array, selectors: Array) -> Any:
    """Each nibble of `selectors` picks one of the eight bytes; its top bit asks for the byte's sign."""
    pool = b.astype(U64) << 32 | a
    result = np.zeros(1, U32)
    for position in range(4):
        selector = selectors >> 4 * position
        byte = (pool >> (selector & 7) * 8).astype(U32) & 255
        if (signed := selector & 8).any():
            byte = np.where(signed, (byte >> 7) * 255, byte)
        result = result | byte << 8 * position
    return result


def _extract_forwards(a: Array, b: Array, start: Array) -> Any:
    return ((b.astype(U64) << 32 | a) >> (start & 3) * 8).astype(U32)


def _permutation(opcode: Opcode) -> Operation:
    return _plain(_extract_forwards if opcode.take("f4e") else _permute_bytes, 3, ("b32",))(opcode)


def _look_up_logic(a: Array, b: Array, c: Array, table: Array) -> Any:
    result = np.zeros(1, U32)
    for row in range(8):
        matches = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        result = result | matches * (table >> row & 1)
    return result


def _dot_product(opcode: Opcode) -> Operation:
    """`dp4a` multiplies four bytes by four bytes; `dp2a`, two halves by the low or the high two bytes."""
    terms = 4 if opcode.name == "dp4a" else 2
    skipped = 2 if terms == 2 and opcode.require(("lo", "hi")) == "hi" else 0
    left, right = (TYPES[opcode.require(("u32", "s32"))] for _ in range(2))

    def field(value: Array, position: int, width: int) -> Any:
        return _extend(value >> position * width, np.array([width])).view(U32)

    def run(a: Array, b: Array, c: Array) -> Any:
        return sum((field(a, term, 32 // terms) * field(b, skipped + term, 8) for term in range(terms)), c)

    return Operation((U32,), (left, right, U32), run)


BUILDERS: dict[str, Builder] = {
    "add": _add,
    "addc": _add,
    "sub": _add,
    "subc": _add,
    "mul": _multiply,
    "mad": _multiply_add,
    "madc": _multiply_add,
    "div": _plain(_quotient, 2, _NUMBERS),
    "rem": _plain(lambda a, b: a - _quotient(a, b) * b, 2, _NUMBERS),
    "abs": _plain(np.abs, 1, ("s16", "s32", "s64")),
    "neg": _plain(np.negative, 1, ("s16", "s32", "s64")),
    "min": _extremum,
    "max": _extremum,
    "dp4a": _dot_product,
    "dp2a": _dot_product,
    "and": _plain(np.bitwise_and, 2, (*_BITS, "pred")),
    "or": _plain(np.bitwise_or, 2, (*_BITS, "pred")),
    "xor": _plain(np.bitwise_xor, 2, (*_BITS, "pred")),
    "not": _plain(np.invert, 1, (*_BITS, "pred")),
    "cnot": _plain(lambda a: (a == 0).astype(a.dtype), 1, _BITS),
    "lop3": _plain(_look_up_logic, 4, ("b32",)),
    "shl": _shift,
    "shr": _shift,
    "shf": _funnel_shift,
    "popc": _count(lambda a: np.bitwise_count(a).astype(U32)),
    "clz": _count(lambda a: _width(a) - _bit_length(a)),
    "bfind": _find_top_bit,
    "brev": _plain(_reverse_bits, 1, ("b32", "b64")),
    "bfe": _extract_field,
    "bfi": _insert_field,
    "szext": _size_extend,
    "bmsk": _bit_mask,
    "prmt": _permutation,
}
