"""Elementwise ops. Most are a formula of the builder, applied in the dtype that PyTorch computes in."""

from typing import Any

import torch
import torch._inductor.inductor_prims  # It defines prims::fma.

from fuser.frontend.builder import BOOL, DType, Value
from fuser.frontend.elementwise import add, apply, divide, multiply, subtract
from fuser.frontend.primitives import compare, constant_number, primitive, where
from fuser.torch_backend.ops.table import NUMPY_DTYPES, Operand, Result, RuntimeFloat, lowers

_TORCH_DTYPES = {ours: theirs for theirs, ours in NUMPY_DTYPES.items()}


def _may_divide_by_zero(result: torch.Tensor, dividend: Any, divisor: Any, **_: Any) -> str | None:
    if result.is_floating_point() or (isinstance(divisor, int) and divisor != 0):
        return None
    return "an integer division by zero must raise"


def _may_have_negative_exponent(result: torch.Tensor, base: Any, exponent: Any) -> str | None:
    if result.is_floating_point() or (isinstance(exponent, int) and result.dtype != torch.bool):
        return None
    return "PyTorch has its own rules for integer powers"


def _formula(names: str, formula: str, unless: Any = None) -> None:
    @lowers(names, unless)
    def build(result: Result, *operands: Operand) -> Value:
        return apply(formula, *map(result.for_arithmetic, operands))


for _name in "sqrt rsqrt exp exp2 expm1 log log2 log10 log1p erf erfc reciprocal".split():  # noqa: SIM905
    _formula(_name, _name)
for _name in ("floor", "ceil", "trunc", "maximum", "minimum", "fmax", "fmin", "hypot"):
    _formula(_name, _name)
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _formula(_name, _name)
    _formula(f"a{_name}", f"arc{_name}")
for _name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
    _formula(f"{_name}.Tensor {_name}.Scalar", _name)
_formula("abs", "absolute")
_formula("neg", "negative")
_formula("round", "rint")
_formula("atan2", "arctan2")
_formula("bitwise_not", "invert")
_formula("bitwise_left_shift.Tensor", "left_shift")
_formula("bitwise_right_shift.Tensor", "right_shift")
_formula("copysign.Tensor", "copysign")
_formula("clamp_min clamp_min.Tensor", "maximum")
_formula("clamp_max clamp_max.Tensor", "minimum")
_formula("fmod.Tensor fmod.Scalar", "fmod", _may_divide_by_zero)
_formula("remainder.Tensor remainder.Scalar", "remainder", _may_divide_by_zero)


def _term(result: Result, x: Operand, alpha: Operand = 1) -> Value:
    term = result.for_arithmetic(x, exact_on="gpu")
    return term if alpha == 1 else multiply(term, _term(result, alpha))


@lowers("add.Tensor add.Scalar")
def _add(result: Result, a: Operand, b: Operand, alpha: Operand) -> Value:
    return add(_term(result, a), _term(result, b, alpha))


@lowers("sub.Tensor")
def _subtract(result: Result, a: Operand, b: Operand, alpha: Operand) -> Value:
    return subtract(_term(result, a), _term(result, b, alpha))


@lowers("rsub.Tensor rsub.Scalar")
def _subtract_from(result: Result, a: Operand, b: Operand, alpha: Operand) -> Value:
    return _subtract(result, b, a, alpha)


@lowers("mul.Tensor mul.Scalar")
def _multiply(result: Result, a: Operand, b: Operand) -> Value:
    return multiply(_term(result, a), result.for_arithmetic(b, exact_on="cpu gpu"))


@lowers("prims::fma")
def _multiply_and_add(result: Result, a: Operand, b: Operand, c: Operand) -> Value:
    """Dynamo's spelling of an optimizer's `addcmul_`, `addcdiv_` and `add_` with a factor."""
    x, y, z = (result.for_arithmetic(operand, exact_on="cpu gpu") for operand in (a, b, c))
    return primitive("math.fma", x, y, z) if x.kind == "f" else add(multiply(x, y), z)


@lowers("div.Tensor div.Scalar div.Tensor_mode", unless=_may_divide_by_zero)
def _divide(result: Result, a: Operand, b: Operand, rounding_mode: str | None = None) -> Value:
    dividend, divisor = result.for_arithmetic(a), result.for_arithmetic(b, exact_on="cpu gpu")
    if rounding_mode == "trunc" and dividend.kind == "f":
        # The kernel that takes a scalar divisor is the only one that does not round the quotient first.
        quotient = divide(dividend, divisor)
        return apply("trunc", result.convert(quotient) if divisor.rank else quotient)
    formula = {None: "divide", "trunc": "trunc_divide", "floor": "floor_divide"}[rounding_mode]
    return apply(formula, dividend, divisor)


lowers("floor_divide", unless=_may_divide_by_zero)(lambda result, a, b: _divide(result, a, b, "floor"))


@lowers("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar", unless=_may_have_negative_exponent)
def _power(result: Result, a: Operand, b: Operand) -> Value:
    base, exponent = result.for_arithmetic(a), result.for_arithmetic(b)
    number = constant_number(exponent)
    if number == -0.5:
        return apply("rsqrt", base)
    if number == -2:
        return apply("reciprocal", multiply(base, base))
    return apply("power", base, exponent)


@lowers("sigmoid")
def _sigmoid(result: Result, x: Value) -> Value:
    """Eager's formula, which gives 0 where the true result is denormal."""
    x = result.for_arithmetic(x)
    return apply("reciprocal", add(apply("exp", apply("negative", x)), x.like(1)))


@lowers("relu")
def _relu(result: Result, x: Value) -> Value:
    return where(compare("lt", x, x.like(0)), x.like(0), x)


@lowers("sign")
def _sign(result: Result, x: Value) -> Value:
    """Unlike NumPy's, it is 0 for NaN."""
    negative = where(compare("lt", x, x.like(0)), x.like(-1), x.like(0))
    return where(compare("gt", x, x.like(0)), x.like(1), negative)


@lowers("clamp clamp.Tensor")
def _clamp(result: Result, x: Value, low: "Operand | None", high: "Operand | None") -> Value:
    x = result.convert(x)
    for formula, bound in ("maximum", low), ("minimum", high):
        if bound is not None:
            x = apply(formula, x, result.convert(bound))
    return x


@lowers("where.self")
def _where(result: Result, condition: Value, a: Value, b: Value) -> Value:
    return where(result.convert(condition, BOOL), result.convert(a), result.convert(b))


def fill_may_overflow(result: torch.Tensor, x: Any, mask: Any, fill: Any) -> str | None:
    """Eager takes the number out of the tensor, and raises unless it fits."""
    is_narrow = result.dtype == torch.float16 or not (
        result.is_floating_point() or result.dtype == torch.bool
    )
    if is_narrow and torch.is_tensor(fill) and torch.promote_types(fill.dtype, result.dtype) != result.dtype:
        return f"its value may lie outside {result.dtype}"
    return None


@lowers("masked_fill.Scalar masked_fill.Tensor", unless=fill_may_overflow)
def _masked_fill(result: Result, x: Value, mask: Value, fill: Operand) -> Value:
    return where(mask, result.convert(fill), x)


def _common_dtype(*operands: Operand) -> DType:
    """What a comparison is made in, which its bool result does not tell."""

    def stand_in(operand: Operand) -> Any:
        if isinstance(operand, RuntimeFloat):
            return 0.0
        if isinstance(operand, Value):
            return torch.empty((1,) * operand.rank, dtype=_TORCH_DTYPES[operand.dtype], device="meta")
        return operand if isinstance(operand, int | float) else 0

    return NUMPY_DTYPES[torch.result_type(*map(stand_in, operands))]


def _comparison(predicate: str) -> None:
    @lowers(f"{predicate}.Tensor {predicate}.Scalar")
    def build(result: Result, a: Operand, b: Operand) -> Value:
        dtype = _common_dtype(a, b)
        return compare(predicate, result.convert(a, dtype), result.convert(b, dtype))


def _test(name: str) -> None:
    lowers(name)(lambda result, x: apply(name, x))


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _comparison(_name)
for _name in ("isnan", "isinf", "signbit"):
    _test(_name)
for _name in ("logical_and", "logical_or", "logical_xor", "logical_not"):
    _formula(_name, _name)
