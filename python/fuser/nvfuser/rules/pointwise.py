"""Elementwise ops. Scalars alone give a scalar."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from fuser.dialects.algebra import Size, maximum, minimum
from fuser.errors import UnsupportedError
from fuser.frontend import primitives
from fuser.frontend.broadcasting import broadcast_together
from fuser.frontend.builder import Builder
from fuser.nvfuser import formulas
from fuser.nvfuser.dtypes import DataType, Kind
from fuser.nvfuser.graph import As, Rule, TensorView, Typed, Val, ops
from fuser.nvfuser.recording import Scalar, check, common_dtype, composite, op

Promotion = Callable[[DataType], tuple[DataType, DataType]]
"""From the operands' common type: that which is computed in, and that of the result."""


def joint(dtype: DataType, operands: Sequence[Val]) -> list[Typed]:
    """The result of an elementwise op. Operands of lower rank get leading broadcast axes."""
    tensors = [operand for operand in operands if isinstance(operand, TensorView)]
    rank = max((tensor.ndim for tensor in tensors), default=0)
    columns = zip(*((True,) * (rank - tensor.ndim) + tensor.repeats for tensor in tensors))
    return [Typed(dtype, [all(column) for column in columns] if tensors else None)]


def _arithmetic(common: DataType) -> tuple[DataType, DataType]:
    return DataType.Int if common == DataType.Bool else common.widened, common.widened


def _floating(common: DataType) -> tuple[DataType, DataType]:
    dtype = DataType.Float if common.kind < Kind.FLOAT else common.widened
    return dtype, dtype


def _keeping(common: DataType) -> tuple[DataType, DataType]:
    return _arithmetic(common)[0], common.part


def _activation(common: DataType) -> tuple[DataType, DataType]:
    return _floating(common)[0], common


def _testing(common: DataType) -> tuple[DataType, DataType]:
    return common.widened, DataType.Bool


def _logical(common: DataType) -> tuple[DataType, DataType]:
    return DataType.Bool, DataType.Bool


def _bitwise(common: DataType) -> tuple[DataType, DataType]:
    check(common.kind <= Kind.INTEGER, f"needs bools or integers, not {common}")
    return common, common


def _integral(common: DataType) -> tuple[DataType, DataType]:
    check(common.kind == Kind.INTEGER, f"needs integers, not {common}")
    return common, common


def _complex_part(common: DataType) -> tuple[DataType, DataType]:
    check(common.kind == Kind.COMPLEX, f"needs a complex operand, not {common}")
    return common, common.part


def _truncated_quotient(builder: Builder, a: Size, b: Size) -> Size:
    builder.require(b, "ne", 0, "div: a size is divided by zero")
    sign_a, sign_b = (1 if builder.decide(n, "ge", 0) else -1 for n in (a, b))
    return sign_a * sign_b * ((sign_a * a) // (sign_b * b))


def _truncated_remainder(builder: Builder, a: Size, b: Size) -> Size:
    return a - b * _truncated_quotient(builder, a, b)


_ON_SIZES: dict[str, Callable[..., Size]] = {
    "add": lambda _, a, b: a + b,
    "sub": lambda _, a, b: a - b,
    "mul": lambda _, a, b: a * b,
    "neg": lambda _, a: -a,
    "abs": lambda _, a: maximum(a, -a),
    "maximum": lambda _, a, b: maximum(a, b),
    "minimum": lambda _, a, b: minimum(a, b),
    "div": _truncated_quotient,
    "mod": _truncated_remainder,
    "fmod": _truncated_remainder,
}


def _logical_right_shift(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    without_sign = (a >> 1) & torch.iinfo(a.dtype).max
    return torch.where(b == 0, a, without_sign >> (b - 1))


_REFERENCES: dict[str, Callable[..., torch.Tensor]] = {
    "div": lambda a, b: a / b if a.is_floating_point() or a.is_complex() else a.div(b, rounding_mode="trunc"),
    "ceildiv": lambda a, b: (a / b).ceil() if a.is_floating_point() else -(-a // b),
    "erfcinv": lambda x: -torch.special.ndtri(x.double() / 2) / math.sqrt(2),
    "frac": lambda x: x - x.trunc(),
    "logical_right_shift": _logical_right_shift,
    "mod": torch.fmod,
    "silu": lambda x: x * x.sigmoid(),
    "truediv": torch.true_divide,
}


def _declare(arity: int, promotion: Promotion, names: str) -> None:
    """Each name is nvFuser's, followed by `=` and the formula's if that is another."""

    def declare(name: str, formula: str) -> None:
        def rule(*operands: Val) -> Rule:
            computed, result = promotion(common_dtype(*operands))
            if computed.kind == Kind.COMPLEX and formula not in formulas.COMPLEX:
                raise UnsupportedError(f"{computed} is not supported")
            return Rule(
                [As(operand, computed) for operand in operands],
                joint(result, operands),
                partial(formulas.apply, formula),
                _REFERENCES.get(name) or getattr(torch, name),
                on_sizes=_ON_SIZES.get(name),
            )

        def unary(arg: Val) -> Rule:
            return rule(arg)

        def binary(lhs: Val, rhs: Val) -> Rule:
            return rule(lhs, rhs)

        op(unary if arity == 1 else binary, name)

    for entry in names.split():
        name, _, formula = entry.partition("=")
        declare(name, formula or name)


_declare(1, _floating, "cos cosh sin sinh tan tanh erf erfc erfcinv erfinv exp exp2 expm1 lgamma")
_declare(1, _floating, "acos=arccos acosh=arccosh asin=arcsin asinh=arcsinh atan=arctan atanh=arctanh")
_declare(1, _floating, "log log10 log1p log2 reciprocal rsqrt sigmoid sqrt")
_declare(1, _arithmetic, "neg=negative")
_declare(1, _keeping, "abs=absolute ceil floor frac relu round=rint sign trunc")
_declare(1, _activation, "silu")
_declare(1, _testing, "isfinite isinf isnan isneginf isposinf isreal signbit")
_declare(1, _logical, "logical_not")
_declare(1, _bitwise, "bitwise_not=invert")
_declare(1, _complex_part, "real imag")
_declare(2, _arithmetic, "add sub=subtract mul=multiply div pow=power mod=fmod fmod remainder ceildiv")
_declare(2, _arithmetic, "maximum minimum")
_declare(2, _floating, "truediv=divide atan2=arctan2 nextafter")
_declare(2, _testing, "eq=equal ne=not_equal lt=less le=less_equal gt=greater ge=greater_equal")
_declare(2, _logical, "logical_and logical_or")
_declare(2, _bitwise, "bitwise_and bitwise_or bitwise_xor")
_declare(
    2, _integral, "bitwise_left_shift=left_shift bitwise_right_shift=right_shift logical_right_shift gcd"
)


def _identity(x: Any) -> Any:
    return x


@op
def _cast(arg: Val, dtype: DataType) -> Rule:
    return Rule([As(arg, dtype)], joint(dtype, [arg]), _identity, _identity, on_sizes=lambda _, size: size)


@op
def _set(arg: Val) -> Rule:
    return Rule([arg], joint(arg.dtype(), [arg]), _identity, _identity, on_sizes=lambda _, size: size)


@op
def _segment_set(arg: Val) -> Rule:
    cut = partial(primitives.stored, reason="segment_set asks for a cut") if arg.is_tensor() else _identity
    return Rule([arg], joint(arg.dtype(), [arg]), cut, _identity, by_parts=True)


@op
def _where(condition: Val, x: Val, y: Val) -> Rule:
    check(
        condition.dtype() == DataType.Bool, f"the condition must be of DataType.Bool, not {condition.dtype()}"
    )
    dtype = common_dtype(x, y)
    operands = [condition, As(x, dtype), As(y, dtype)]
    return Rule(operands, joint(dtype, [condition, x, y]), primitives.where, torch.where, by_parts=True)


@op
def _complex(real: Val, imag: Val) -> Rule:
    part = common_dtype(real, imag)
    check(part.kind == Kind.FLOAT, f"the parts must be floats, not {part}")
    return Rule(
        [As(real, part.widened), As(imag, part.widened)],
        joint(part.as_complex, [real, imag]),
        lambda *parts: formulas.Pair(*broadcast_together("complex", parts)),
        torch.complex,
    )


def _promoted(*operands: Val) -> list[Val]:
    dtype = common_dtype(*operands).widened
    return [operand if operand.dtype() == dtype else ops.cast(operand, dtype) for operand in operands]


@composite
def _lerp(start: Val, end: Val, weight: Val) -> Any:
    """It measures from the nearer end, so that both ends are exact."""
    start, end, weight = _promoted(start, end, weight)
    gap = ops.sub(end, start)
    from_start = ops.add(start, ops.mul(weight, gap))
    from_end = ops.sub(end, ops.mul(gap, ops.sub(1, weight)))
    return ops.where(ops.lt(ops.abs(weight), 0.5), from_start, from_end)


@composite
def _clamp(arg: Val, min: Scalar | None = None, max: Scalar | None = None) -> Any:
    dtype = arg.dtype()
    for limit, bound in (ops.maximum, min), (ops.minimum, max):
        arg = arg if bound is None else limit(arg, ops.cast(bound, dtype.widened))
    return ops.cast(arg, dtype)


@composite
def _threshold(arg: Val, threshold: Scalar, value: Scalar) -> Any:
    return ops.where(ops.le(arg, threshold), ops.cast(value, arg.dtype()), arg)


@composite
def _addcmul(input1: Val, input2: Val, input3: Val, alpha: Scalar) -> Any:
    base, a, b, factor = _promoted(input1, input2, input3, alpha)
    return ops.add(base, ops.mul(ops.mul(factor, a), b))


@composite
def _add_alpha(lhs: Val, rhs: Val, alpha: Scalar) -> Any:
    a, b, factor = _promoted(lhs, rhs, alpha)
    return ops.add(a, ops.mul(b, factor))


@composite
def _sub_alpha(lhs: Val, rhs: Val, alpha: Scalar) -> Any:
    return ops.add_alpha(lhs, rhs, ops.neg(alpha))
