"""Scalars and 1-D vectors as Python numbers, so that a routine reads like its formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from mlir import ir

from fuser.dialects.compute_ops import PREDICATES
from fuser.transforms.maths import emit

_FRACTION_BITS = {32: 23, 64: 52}


def element_of(type_: ir.Type) -> ir.Type:
    return type_.element_type if isinstance(type_, ir.VectorType) else type_


def with_element(type_: ir.Type, element: ir.Type) -> ir.Type:
    """A type with the shape of `type_`."""
    return ir.VectorType.get(type_.shape, element) if isinstance(type_, ir.VectorType) else element


def integer(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


class Lanes:
    """An SSA value. Operators emit ops at the current insertion point.

    A Python number takes the type of the other operand. Float comparisons are false for NaN, integer ones
    are signed, and `>>` shifts zeros in.
    """

    def __init__(self, value: ir.Value) -> None:
        self.value = value
        self.type = value.type
        self.element = element_of(self.type)
        self.is_float = isinstance(self.element, ir.FloatType)
        self.width: int = self.element.width

    @property
    def fraction_bits(self) -> int:
        return _FRACTION_BITS[self.width]

    @property
    def bias(self) -> int:
        return (1 << (self.width - self.fraction_bits - 2)) - 1

    @property
    def sign_mask(self) -> int:
        return 1 << (self.width - 1)

    @property
    def count(self) -> int:
        return self.type.shape[0] if isinstance(self.type, ir.VectorType) else 1

    def lane(self, index: int) -> Lanes:
        position = ir.DenseI64ArrayAttr.get([index])
        return Lanes(emit.value("vector.extract", self.element, self.value, static_position=position))

    def slice(self, start: int, count: int) -> Lanes:
        return self.pick(range(start, start + count))

    def pick(self, positions: Sequence[int]) -> Lanes:
        return Lanes(emit.shuffle(self.value, self.value, positions))

    def join(self, other: Lanes) -> Lanes:
        """These lanes, followed by as many others."""
        return Lanes(emit.shuffle(self.value, other.value, range(2 * self.count)))

    def reinterpret(self, element: ir.Type) -> Lanes:
        """The same bits, cut into lanes of another width."""
        type_ = ir.VectorType.get([self.count * self.width // element.width], element)
        return Lanes(emit.value("llvm.bitcast", type_, self.value))

    def like(self, operand: Operand) -> Lanes:
        """`operand` as a value of this type."""
        if isinstance(operand, Lanes):
            return operand
        if self.is_float:
            attribute = ir.FloatAttr.get(self.element, operand)
        else:
            signed = (int(operand) + self.sign_mask) % (1 << self.width) - self.sign_mask
            attribute = ir.IntegerAttr.get(self.element, signed)
        if isinstance(self.type, ir.VectorType):
            attribute = ir.DenseElementsAttr.get_splat(self.type, attribute)
        return Lanes(emit.constant(attribute))

    def apply(self, name: str, *others: Operand) -> Lanes:
        """The op `name`, whose operands and result all have this type."""
        operands = [self.value, *(self.like(other).value for other in others)]
        return Lanes(emit.value(name, self.type, *operands))

    def intrinsic(self, name: str, *others: Lanes) -> Lanes:
        """As `apply`, for one of LLVM's intrinsics."""
        return Lanes(emit.intrinsic(name, self.type, self.value, *(other.value for other in others)))

    def cast(self, name: str, element: ir.Type) -> Lanes:
        return Lanes(emit.value(name, with_element(self.type, element), self.value))

    def bits(self) -> Lanes:
        return self.cast("arith.bitcast", integer(self.width))

    def as_float(self) -> Lanes:
        """The float32 or float64 that has these bits."""
        return self.cast("arith.bitcast", ir.F32Type.get() if self.width == 32 else ir.F64Type.get())

    def compare(self, predicate: str, other: Operand) -> Lanes:
        name = "arith.cmpf" if self.is_float else "arith.cmpi"
        number = ir.IntegerAttr.get(integer(64), PREDICATES[name].index(predicate))
        mask = with_element(self.type, integer(1))
        return Lanes(emit.value(name, mask, self.value, self.like(other).value, predicate=number))

    def equals(self, other: Operand) -> Lanes:
        return self.compare("oeq" if self.is_float else "eq", other)

    def differs(self, other: Operand) -> Lanes:
        return self.compare("one" if self.is_float else "ne", other)

    def is_nan(self) -> Lanes:
        return self.compare("uno", self)

    def at_most(self, limit: float) -> Lanes:
        """The smaller of this and `limit`, keeping NaN. One instruction on x86."""
        bound = self.like(limit)
        return select(self > bound, bound, self)

    def at_least(self, limit: float) -> Lanes:
        bound = self.like(limit)
        return select(self < bound, bound, self)

    def sign_bit(self) -> Lanes:
        return self.bits() & self.sign_mask

    def flip_sign(self, sign_bit: Lanes) -> Lanes:
        """This float, negated where the integer `sign_bit` is set. Its other bits must be clear."""
        return (self.bits() ^ sign_bit).as_float()

    def _binary(self, on_floats: str, on_integers: str, other: Operand) -> Lanes:
        return self.apply(on_floats if self.is_float else on_integers, other)

    def __add__(self, other: Operand) -> Lanes:
        return self._binary("arith.addf", "arith.addi", other)

    def __sub__(self, other: Operand) -> Lanes:
        return self._binary("arith.subf", "arith.subi", other)

    def __rsub__(self, other: float) -> Lanes:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Lanes:
        return self._binary("arith.mulf", "arith.muli", other)

    def __truediv__(self, other: Operand) -> Lanes:
        return self.apply("arith.divf", other)

    def __rtruediv__(self, other: float) -> Lanes:
        return self.like(other) / self

    def __neg__(self) -> Lanes:
        return self.apply("arith.negf")

    def __abs__(self) -> Lanes:
        return self.apply("math.absf")

    def __and__(self, other: Operand) -> Lanes:
        return self.apply("arith.andi", other)

    def __or__(self, other: Operand) -> Lanes:
        return self.apply("arith.ori", other)

    def __xor__(self, other: Operand) -> Lanes:
        return self.apply("arith.xori", other)

    def __lshift__(self, count: int) -> Lanes:
        return self.apply("arith.shli", count)

    def __rshift__(self, count: int) -> Lanes:
        return self.apply("arith.shrui", count)

    def __lt__(self, other: Operand) -> Lanes:
        return self.compare("olt" if self.is_float else "slt", other)

    def __gt__(self, other: Operand) -> Lanes:
        return self.compare("ogt" if self.is_float else "sgt", other)

    def __ge__(self, other: Operand) -> Lanes:
        return self.compare("oge" if self.is_float else "sge", other)


Operand = Lanes | float
Formula = Callable[..., Lanes]


def select(condition: Lanes, if_true: Operand, if_false: Operand) -> Lanes:
    model = if_true if isinstance(if_true, Lanes) else if_false
    assert isinstance(model, Lanes), "one side must give the type"
    sides = (model.like(side).value for side in (if_true, if_false))
    return Lanes(emit.value("arith.select", model.type, condition.value, *sides))


def fma(a: Lanes, b: Operand, c: Operand) -> Lanes:
    """`a * b + c`, rounded once."""
    return a.apply("math.fma", b, c)


def sum_and_error(larger: Lanes, smaller: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum, and exactly what the rounding lost. `larger` may also be zero."""
    total = larger + smaller
    return total, smaller - (total - larger)


def product_and_error(a: Lanes, b: Operand) -> tuple[Lanes, Lanes]:
    product = a * b
    return product, fma(a, b, -product)


def horner(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """The polynomial in the fewest instructions. Lowest coefficient first."""
    *lower, highest = coefficients
    return reduce(lambda higher, term: fma(higher, x, term), reversed(lower), x.like(highest))


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """Lowest coefficient first.

    Beyond a cubic this is Horner's rule in x^2 over pairs of terms. Its chain of dependent steps is half as
    long as the plain rule's, which made the routines 5% to 25% quicker on Zen 3.
    """
    if len(coefficients) <= 4:
        return horner(x, coefficients)
    pairs = [fma(x, high, low) for low, high in zip(coefficients[::2], coefficients[1::2])]
    result = x.like(coefficients[-1]) if len(coefficients) % 2 else pairs.pop()
    square = x * x
    for pair in reversed(pairs):
        result = fma(result, square, pair)
    return result


def round_product(x: Lanes, factor: Operand, offset: int = 0) -> tuple[Lanes, Lanes]:
    """The whole number n nearest to `x * factor`, and an integer whose low bits hold `n + offset`.

    Adding 1.5 * 2^fraction_bits pushes the fraction out of the float. That is quicker than converting to an
    integer and back, and defined for NaN. It needs |n| < 2^(fraction_bits - 2).
    """
    shifter = 1.5 * 2**x.fraction_bits + offset
    shifted = fma(x, factor, shifter)
    return shifted - shifter, shifted.bits()


def any_lane(mask: Lanes) -> ir.Value:
    if not isinstance(mask.type, ir.VectorType):
        return mask.value
    packed = Lanes(emit.value("llvm.bitcast", integer(mask.type.shape[0]), mask.value))
    return packed.differs(0).value


def replace_rare_lanes(usual: Lanes, is_rare: Lanes, compute_rare: Callable[[], Lanes]) -> Lanes:
    """`select(is_rare, compute_rare(), usual)`, which skips the computation when no lane needs it."""
    branch = ir.Operation.create("scf.if", [usual.type], [any_lane(is_rare)], regions=2)
    with ir.InsertionPoint(branch.regions[0].blocks.append()):
        emit.statement("scf.yield", select(is_rare, compute_rare(), usual).value)
    with ir.InsertionPoint(branch.regions[1].blocks.append()):
        emit.statement("scf.yield", usual.value)
    return Lanes(branch.result)
