"""A GPU's approximate instructions, on float32. The errors are those that the PTX manual allows."""

from mlir import ir

from fuser.transforms.maths import emit
from fuser.transforms.maths.lanes import Lanes


def exp2(x: Lanes) -> Lanes:
    """Within 2 ulp. Keeping denormals takes three more machine instructions."""
    return _each_lane("ex2.approx", x)


def exp2_flushed(x: Lanes) -> Lanes:
    return _each_lane("ex2.approx.ftz", x)


def log2(x: Lanes) -> Lanes:
    """The error is 2^-22: absolute between 1/2 and 2, and relative elsewhere."""
    return _each_lane("lg2.approx.f", x)


def reciprocal_flushed(x: Lanes) -> Lanes:
    """Within 1 ulp."""
    return _each_lane("rcp.approx.ftz.f", x)


def reciprocal_sqrt(x: Lanes) -> Lanes:
    """Within 2 ulp."""
    return _each_lane("rsqrt.approx.f", x)


def reciprocal_sqrt_flushed(x: Lanes) -> Lanes:
    return _each_lane("rsqrt.approx.ftz.f", x)


def divide(a: Lanes, b: Lanes) -> Lanes:
    """Within 2 ulp, over the whole range."""
    return _each_lane("div.full", a, b)


def saturated_fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """a * b + c, clamped between 0 and 1. NaN gives 0."""
    return _each_lane("fma.rn.sat.f", a, b, c)


def _each_lane(name: str, *operands: Lanes) -> Lanes:
    first, intrinsic = operands[0], f"llvm.nvvm.{name}"
    if not isinstance(first.type, ir.VectorType):
        return Lanes(emit.intrinsic(intrinsic, first.type, *(operand.value for operand in operands)))
    results = [_each_lane(name, *(each.lane(k) for each in operands)) for k in range(first.count)]
    return Lanes(emit.value("vector.from_elements", first.type, *(result.value for result in results)))
