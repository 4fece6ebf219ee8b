"""Elementwise maths by name, with NumPy's answers at the edges.

The names are those of NumPy's ufuncs, plus `erf`, `erfc`, `rsqrt`, `sigmoid` and `trunc_divide`. Operands
broadcast together and must already have one dtype.
"""

import math
from collections.abc import Callable
from functools import partial, wraps

import numpy as np

from fuser.errors import FuserValueError, UnsupportedError
from fuser.frontend.broadcasting import broadcast_to, broadcast_together
from fuser.frontend.builder import BOOL, FLOAT32, FLOAT64, Value, is_half
from fuser.frontend.primitives import bitcast, cast, compare, constant_number, primitive, where

Formula = Callable[..., Value]
_FORMULAS: dict[tuple[str, str], Formula] = {}

COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}


def apply(name: str, *operands: Value) -> Value:
    first = operands[0]
    assert all(operand.dtype == first.dtype for operand in operands), (name, operands)
    formula = _FORMULAS.get((name, first.kind))
    if formula is None:
        raise first.builder.error(UnsupportedError, f"{name} is not supported for {first.dtype}")
    return formula(*broadcast_together(name, operands))


def is_known(name: str) -> bool:
    return any((name, kind) in _FORMULAS for kind in "biuf")


def define(names: str, kinds: str, formula: Formula | str) -> None:
    for name in names.split():
        for kind in kinds:
            _FORMULAS[name, kind] = partial(primitive, formula) if isinstance(formula, str) else formula


def _formula(names: str, kinds: str) -> Callable[[Formula], Formula]:
    """Defines ops for the kinds of dtype: bool, signed, unsigned or float. A half is rounded only once."""

    def register(formula: Formula) -> Formula:
        @wraps(formula)
        def rounded_once(*operands: Value) -> Value:
            dtype = operands[0].dtype
            if not is_half(dtype):
                return formula(*operands)
            return cast(formula(*(_widened(operand) for operand in operands)), dtype)

        define(names, kinds, rounded_once)
        return formula

    return register


def _widened(x: Value) -> Value:
    number = constant_number(x)
    return cast(x, FLOAT32) if number is None else broadcast_to(x.builder.constant(number, FLOAT32), x.shape)


add, subtract, multiply, divide = (partial(apply, name) for name in ("add", "subtract", "multiply", "divide"))
_and, _or, _xor = (partial(primitive, f"arith.{name}i") for name in ("and", "or", "xor"))


def _filled(x: Value, number: float) -> Value:
    return broadcast_to(x.like(number), x.shape)


def _is(predicate: str, x: Value, number: float) -> Value:
    return compare(predicate, x, x.like(number))


for _name, _predicate in COMPARISONS.items():
    define(_name, "biuf", partial(compare, _predicate))
for _name in "sqrt rsqrt cbrt exp exp2 expm1 log log2 log10 log1p erf erfc copysign floor ceil trunc".split():  # noqa: SIM905
    define(_name, "f", f"math.{_name}")
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    define(_name, "f", f"math.{_name}")
    define(f"arc{_name}", "f", f"math.a{_name}")
for _name in ("isnan", "isinf", "isfinite"):
    define(_name, "f", partial(primitive, f"math.{_name}", dtype=BOOL))

define("add", "f", "arith.addf")
define("add", "iu", "arith.addi")
define("subtract", "f", "arith.subf")
define("subtract", "iu", "arith.subi")
define("multiply", "f", "arith.mulf")
define("multiply", "iu", "arith.muli")
define("divide", "f", "arith.divf")
define("fmod", "f", "arith.remf")
define("fmod", "i", "arith.remsi")
define("fmod remainder", "u", "arith.remui")
define("negative", "f", "arith.negf")
define("negative", "iu", lambda x: subtract(x.like(0), x))
define("absolute fabs", "f", "math.absf")
define("absolute", "i", "math.absi")
define("absolute", "bu", lambda x: x)
define("positive conjugate", "biuf", lambda x: x)
define("square", "biuf", lambda x: multiply(x, x))
define("reciprocal", "f", lambda x: divide(x.like(1), x))
define("rint", "f", "math.roundeven")
define("floor ceil trunc rint", "biu", lambda x: x)
define("arctan2", "f", "math.atan2")
define("maximum", "f", "arith.maximumf")
define("minimum", "f", "arith.minimumf")
define("fmax", "f", "arith.maxnumf")
define("fmin", "f", "arith.minnumf")
define("maximum fmax", "i", "arith.maxsi")
define("minimum fmin", "i", "arith.minsi")
define("maximum fmax", "u", "arith.maxui")
define("minimum fmin", "u", "arith.minui")
define("add maximum fmax", "b", _or)
define("multiply minimum fmin", "b", _and)
define("bitwise_and", "biu", _and)
define("bitwise_or", "biu", _or)
define("bitwise_xor", "biu", _xor)
define("invert", "biu", lambda x: _xor(x, x.like(-1)))
define("bitwise_count", "iu", lambda x: cast(primitive("math.ctpop", apply("absolute", x)), np.dtype("u1")))
define("logical_and", "biuf", lambda a, b: _and(cast(a, BOOL), cast(b, BOOL)))
define("logical_or", "biuf", lambda a, b: _or(cast(a, BOOL), cast(b, BOOL)))
define("logical_xor", "biuf", lambda a, b: _xor(cast(a, BOOL), cast(b, BOOL)))
define("logical_not", "biuf", lambda x: _is("eq", x, 0))
define("isnan isinf", "biu", lambda x: broadcast_to(x.builder.constant(False, BOOL), x.shape))
define("isfinite", "biu", lambda x: broadcast_to(x.builder.constant(True, BOOL), x.shape))
define("signbit", "f", lambda x: _is("lt", bitcast(x, np.dtype(f"i{x.dtype.itemsize}")), 0))
define("signbit", "biu", lambda x: _is("lt", x, 0))
define("sign", "bu", lambda x: apply("minimum", x, x.like(1)))
define("sign", "i", lambda x: apply("maximum", apply("minimum", x, x.like(1)), x.like(-1)))


def _sign(x: Value) -> Value:
    zero_or_nan = apply("absolute", x) if x.dtype.kind == "f" else x  # Only bfloat16 keeps a zero's sign.
    return where(_is("gt", x, 0), x.like(1), where(_is("lt", x, 0), x.like(-1), zero_or_nan))


define("sign", "f", _sign)


@_formula("heaviside", "f")
def _heaviside(x: Value, at_zero: Value) -> Value:
    return where(
        _is("eq", x, 0), at_zero, where(_is("gt", x, 0), x.like(1), where(_is("lt", x, 0), x.like(0), x))
    )


@_formula("deg2rad radians", "f")
def _radians(x: Value) -> Value:
    return multiply(x, x.like(math.pi / 180))


@_formula("rad2deg degrees", "f")
def _degrees(x: Value) -> Value:
    return multiply(x, x.like(180 / math.pi))


@_formula("sigmoid", "f")
def _sigmoid(x: Value) -> Value:
    # With e = exp(-|x|), neither 1 / (1 + e) nor e / (1 + e) can overflow, so the far tail stays accurate.
    e = apply("exp", apply("negative", apply("absolute", x)))
    return divide(where(_is("ge", x, 0), x.like(1), e), add(e, x.like(1)))


@_formula("hypot", "f")
def _hypot(a: Value, b: Value) -> Value:
    if a.dtype == FLOAT32:
        x, y = cast(a, FLOAT64), cast(b, FLOAT64)
        length = cast(apply("sqrt", add(multiply(x, x), multiply(y, y))), FLOAT32)
    else:
        # Scaling by a power of two is exact, and keeps the squares in range.
        larger = apply("maximum", apply("absolute", a), apply("absolute", b))
        scale = where(_is("lt", larger, 2.0**-400), a.like(2.0**600), a.like(1))
        scale = where(_is("gt", larger, 2.0**400), a.like(2.0**-600), scale)
        x, y = multiply(a, scale), multiply(b, scale)
        length = divide(apply("sqrt", add(multiply(x, x), multiply(y, y))), scale)
    return where(_or(apply("isinf", a), apply("isinf", b)), a.like(math.inf), length)


def _log_of_sum(a: Value, b: Value, exponential: str, scale: float) -> Value:
    # Equal infinities have no difference.
    gap = where(compare("eq", a, b), a.like(0), apply("negative", apply("absolute", subtract(a, b))))
    excess = apply("log1p", apply(exponential, gap))
    return add(apply("maximum", a, b), excess if scale == 1 else multiply(excess, a.like(scale)))


_formula("logaddexp", "f")(lambda a, b: _log_of_sum(a, b, "exp", 1))
_formula("logaddexp2", "f")(lambda a, b: _log_of_sum(a, b, "exp2", math.log2(math.e)))


def _integer_quotient(op: str, a: Value, b: Value) -> Value:
    quotient = primitive(op, a, b)
    return quotient if constant_number(b) else where(_is("eq", b, 0), a.like(0), quotient)


def _exact_log2(x: Value) -> int | None:
    number = constant_number(x)
    return number.bit_length() - 1 if number and number > 0 and number.bit_count() == 1 else None


define("trunc_divide", "i", partial(_integer_quotient, "arith.divsi"))
define("trunc_divide", "u", partial(_integer_quotient, "arith.divui"))
define("trunc_divide", "f", lambda a, b: apply("trunc", divide(a, b)))


@_formula("floor_divide", "iu")
def _floor_divide_integers(a: Value, b: Value) -> Value:
    if (shift := _exact_log2(b)) is not None:
        return apply("right_shift", a, a.like(shift))
    return _integer_quotient("arith.floordivsi" if a.kind == "i" else "arith.divui", a, b)


def _has_wrong_sign(remainder: Value, divisor: Value) -> Value:
    """Where a truncated division's remainder is one divisor away from a floored division's."""
    return _and(_is("ne", remainder, 0), _xor(_is("lt", remainder, 0), _is("lt", divisor, 0)))


@_formula("remainder", "if")
def _remainder(a: Value, b: Value) -> Value:
    if a.kind == "i" and (shift := _exact_log2(b)) is not None:
        return _and(a, a.like((1 << shift) - 1))
    truncated = apply("fmod", a, b)
    floored = where(_has_wrong_sign(truncated, b), add(truncated, b), truncated)
    return apply("copysign", floored, b) if a.kind == "f" else floored


@_formula("floor_divide", "f")
def _floor_divide_floats(a: Value, b: Value) -> Value:
    # floor(a / b) is wrong where the quotient rounds up to an integer: 1 // 0.1 is 9.
    truncated, plain = apply("fmod", a, b), divide(a, b)
    nearly_whole = divide(subtract(a, truncated), b)
    nearly_whole = where(_has_wrong_sign(truncated, b), subtract(nearly_whole, a.like(1)), nearly_whole)
    whole = apply("floor", nearly_whole)
    whole = where(_is("gt", subtract(nearly_whole, whole), 0.5), add(whole, a.like(1)), whole)
    whole = where(_is("eq", nearly_whole, 0), apply("copysign", a.like(0), plain), whole)
    return where(_is("eq", b, 0), plain, whole)


def _repeated_product(x: Value, count: int) -> Value:
    if count <= 1:
        return x if count else _filled(x, 1)
    squares = _repeated_product(multiply(x, x), count // 2)
    return multiply(squares, x) if count % 2 else squares


@_formula("power float_power", "f")
def _power_of_floats(base: Value, exponent: Value) -> Value:
    number = constant_number(exponent)
    if number in (0, 1, 2, 3, 4):  # Each multiplication adds up to an ulp of error.
        return _repeated_product(base, int(number))
    if number in (0.5, -1):
        return apply("sqrt" if number == 0.5 else "reciprocal", base)
    return primitive("math.powf", base, exponent)


@_formula("power", "iu")
def _power_of_integers(base: Value, exponent: Value) -> Value:
    number = constant_number(exponent)
    if number is not None and number < 0:
        raise base.builder.error(FuserValueError, f"power: integers cannot take a negative power, {number}")
    if number is not None:
        return _repeated_product(base, number)
    if base.kind == "i":
        return primitive("math.ipowi", base, exponent)
    # `ipowi` would take the exponent's top bit for a sign. b**e = (b*b)**(e >> 1) * b**(e & 1).
    one = base.like(1)
    even = primitive("math.ipowi", multiply(base, base), apply("right_shift", exponent, one))
    return multiply(even, where(_is("ne", _and(exponent, one), 0), base, one))


def _shift(op: str, x: Value, count: Value) -> Value:
    """In NumPy a count that is negative, or the width or more, shifts every bit out. In LLVM it is poison."""
    last = x.dtype.itemsize * 8 - 1
    number = constant_number(count)
    if number is not None and 0 <= number <= last:
        return primitive(op, x, count)
    shifted = primitive(op, x, primitive("arith.minui", count, x.like(last)))
    if op == "arith.shrsi":
        return shifted
    return where(
        primitive("arith.cmpi", count, x.like(last), dtype=BOOL, predicate="ule"), shifted, x.like(0)
    )


define("left_shift", "iu", partial(_shift, "arith.shli"))
define("right_shift", "i", partial(_shift, "arith.shrsi"))
define("right_shift", "u", partial(_shift, "arith.shrui"))
