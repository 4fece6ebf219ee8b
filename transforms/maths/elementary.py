"""Ops that need no approximation, but that upstream lowers slowly, wrongly for us, or not at all."""

import math

from mlir import ir

from fuser.transforms.maths import emit
from fuser.transforms.maths.lanes import Lanes, any_lane, select

# Between 0.0 and -0.0, these pick the second operand, as NumPy does on x86. Each is then three instructions
# there, and LLVM's own, which order the zeros, are six.


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return select(a.is_nan(), a, select(a > b, a, b))


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return select(a.is_nan(), a, select(a < b, a, b))


def maximum_of_either_zero(a: Lanes, b: Lanes) -> Lanes:
    """For reductions. A comparison's mask is itself a NaN, so on x86 an `or` does for the blend."""
    return _nan_where(a.is_nan(), select(a > b, a, b))


def minimum_of_either_zero(a: Lanes, b: Lanes) -> Lanes:
    return _nan_where(a.is_nan(), select(a < b, a, b))


def _nan_where(mask: Lanes, x: Lanes) -> Lanes:
    return select(mask, -1, x.bits()).as_float()


def maximum_ignoring_nan(a: Lanes, b: Lanes) -> Lanes:
    return select(b.is_nan(), a, select(a > b, a, b))


def minimum_ignoring_nan(a: Lanes, b: Lanes) -> Lanes:
    return select(b.is_nan(), a, select(a < b, a, b))


def is_infinite(x: Lanes) -> Lanes:
    return abs(x).equals(math.inf)


def is_finite(x: Lanes) -> Lanes:
    return abs(x) < math.inf


def sqrt(x: Lanes) -> Lanes:
    """Correctly rounded. Any other spelling goes to libdevice on a GPU, which only approximates it."""
    return x.intrinsic("llvm.sqrt")


def reciprocal_sqrt(x: Lanes) -> Lanes:
    return 1.0 / sqrt(x)


def integer_power(base: Lanes, exponent: Lanes) -> Lanes:
    """Square and multiply, wrapping. The exponent is read as unsigned: NumPy allows no negative one."""
    start = [base.like(1).value, base.value, exponent.value]
    types = [base.type] * 3
    loop = ir.Operation.create("scf.while", types, start, regions=2)
    test, body = (region.blocks.append(*types) for region in loop.regions)
    with ir.InsertionPoint(test):
        emit.statement("scf.condition", any_lane(Lanes(test.arguments[2]).differs(0)), *test.arguments)
    with ir.InsertionPoint(body):
        product, square, remaining = map(Lanes, body.arguments)
        product = select((remaining & 1).differs(0), product * square, product)
        emit.statement("scf.yield", product.value, (square * square).value, (remaining >> 1).value)
    return Lanes(loop.results[0])
