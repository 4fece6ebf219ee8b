"""Losses that check their operands' values, which PyTorch's decompositions of them do not."""

from typing import Any

from fuser.errors import FuserRuntimeError
from fuser.frontend import movement, reductions
from fuser.frontend.builder import Value
from fuser.frontend.checks import checked
from fuser.frontend.elementwise import apply, multiply, subtract
from fuser.frontend.primitives import compare
from fuser.torch_backend.ops.table import Result, lowers

_NO_REDUCTION, _MEAN, _SUM = range(3)
_LEAST_LOGARITHM = -100


def _is_probability(x: Value) -> Value:
    return apply("logical_and", compare("ge", x, x.like(0)), compare("le", x, x.like(1)))


def _unless_alike(result: Any, x: Any, target: Any, weight: Any, reduction: int) -> str | None:
    is_alike = (target.dtype, target.shape) == (x.dtype, x.shape) and x.is_floating_point()
    return (
        None
        if is_alike and (weight is None or weight.dtype == x.dtype)
        else "its operands do not fit together"
    )


@lowers("binary_cross_entropy", _unless_alike)
def _binary_cross_entropy(
    result: Result, x: Value, target: Value, weight: Value | None, reduction: int
) -> Value:
    x, target = reductions.widened(x), reductions.widened(target)
    hit, miss = (
        apply("maximum", logarithm, x.like(_LEAST_LOGARITHM))
        for logarithm in (apply("log", x), apply("log1p", apply("negative", x)))
    )
    losses = subtract(multiply(subtract(target, x.like(1)), miss), multiply(target, hit))
    message = "binary_cross_entropy: all elements of the input and the target should be between 0 and 1"
    is_valid = apply("logical_and", _is_probability(x), _is_probability(target))
    losses = checked(losses, is_valid, FuserRuntimeError, message)
    if weight is not None:
        losses = multiply(losses, reductions.widened(weight))
    if reduction == _NO_REDUCTION:
        return losses
    flat = movement.reshape(losses, [losses.size])
    return reductions.mean(flat, [0]) if reduction == _MEAN else reductions.reduce(flat, "sum", [0])
