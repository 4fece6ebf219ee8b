"""`--cheapen-arithmetic`: does no more work than the results can show."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fuser.dialects.compute_ops import Elementwise, Reduce
from fuser.dialects.folding import fold
from fuser.dialects.function import Function
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import HALVES, Tensor, View
from fuser.dialects.view_ops import Broadcast
from fuser.transforms.analysis.precision import is_softmax, shortcuts
from fuser.transforms.analysis.preconditions import expect_unfused

# A float32 has more than twice a half's digits, so rounding these twice is like rounding them once.
_NARROWED = ("arith.addf", "arith.subf", "arith.mulf", "arith.negf", "math.absf")


def cheapen_arithmetic(function: Function) -> Function:
    """Marks the maths functions and divisions whose last bits are lost in a rounding to 16 bits.

    It also marks each exponential that cannot overflow, such as `exp(x - max(x))`. `--expand-arithmetic`
    gives an op with an `iterdomain.shortcut` a cheaper routine. A softmax multiplies by its sum's reciprocal.

    Two rewrites keep every bit. A sum or product of halves that is computed in `f32` and rounded straight
    back becomes an op on halves, and the largest of some magnitudes is found by comparing them as integers.
    """
    expect_unfused("cheapen-arithmetic", function)
    if not any(t.dtype in HALVES or t.name == "math.exp" or _magnitudes_in(t) for t in function.tensors()):
        return function
    chosen = shortcuts(function)

    def cheapen(old: Tensor, tensor: Tensor) -> Tensor:
        if isinstance(tensor, Reduce) and (magnitudes := _magnitudes_in(tensor)):
            return _largest_by_bits(tensor, magnitudes)
        if not isinstance(tensor, Elementwise):
            return tensor
        if is_softmax(old) and isinstance(divisor := tensor.inputs[1], Broadcast):
            return _times_reciprocal(tensor, divisor)
        if old in chosen:
            return replace(tensor, shortcut=chosen[old])
        return _on_halves(tensor) or tensor

    return function.rewritten(cheapen)


def _times_reciprocal(quotient: Elementwise, spread: Broadcast) -> Tensor:
    one = replace(Constant.of(1, quotient.dtype), location=quotient.location)
    ones = fold(Broadcast(one, spread.source.shape, location=quotient.location))
    reciprocal = replace(quotient, inputs=(ones, spread.source))
    return replace(quotient, op="arith.mulf", inputs=(quotient.inputs[0], replace(spread, source=reciprocal)))


def _magnitudes_in(tensor: Tensor) -> Tensor | None:
    """If this is `max(abs(x))`, then `abs(x)` in its narrowest type. Few machines compare 64-bit lanes."""
    if not isinstance(tensor, Reduce) or tensor.kind != "max" or tensor.dtype not in ("f32", *HALVES):
        return None
    source = tensor.source
    magnitudes = source.operands[0] if source.name == "arith.extf" else source
    if not isinstance(magnitudes, Elementwise) or magnitudes.op != "math.absf":
        return None
    (signed,) = magnitudes.inputs
    return replace(magnitudes, inputs=signed.operands) if signed.name == "arith.extf" else magnitudes


def _largest_by_bits(reduce: Reduce, magnitudes: Tensor) -> Tensor:
    """Without a sign, floats are in the order of their bits, and NaN is above infinity."""

    def cast(op: str, tensor: Tensor, dtype: str) -> Tensor:
        return Elementwise(op, (tensor,), dtype, location=reduce.location)

    bits = cast("arith.bitcast", magnitudes, f"i{8 * magnitudes.itemsize}")
    largest = cast("arith.bitcast", replace(reduce, source=bits), magnitudes.dtype)
    return largest if largest.dtype == reduce.dtype else cast("arith.extf", largest, reduce.dtype)


def _on_halves(rounding: Elementwise) -> Tensor | None:
    wide = rounding.inputs[0]
    if rounding.op != "arith.truncf" or rounding.dtype not in HALVES or wide.dtype != "f32":
        return None
    if not isinstance(wide, Elementwise) or wide.op not in _NARROWED:
        return None
    operands = [half for operand in wide.inputs if (half := _as_half(operand, rounding.dtype))]
    return replace(wide, inputs=tuple(operands)) if len(operands) == len(wide.inputs) else None


def _as_half(wide: Tensor, dtype: str) -> Tensor | None:
    """The same elements in that type, if they are known to fit."""
    views = []
    while isinstance(wide, View):
        views.append(wide)
        wide = wide.source
    if wide.name == "arith.extf" and wide.operands[0].dtype == dtype:
        half = wide.operands[0]
    elif isinstance(wide, Constant) and not wide.rank:
        with np.errstate(over="ignore"):
            half = replace(Constant.of(wide.array, dtype), location=wide.location)
        if float(half.array) != float(wide.array):
            return None
    else:
        return None
    for view in reversed(views):
        half = replace(view, source=half)
    return half
