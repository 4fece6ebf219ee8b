"""Floating-point arithmetic.

An approximate instruction gives the nearest float to the true value, which is within the error that PTX
allows it, but need not be the bits that a GPU gives.
"""

import functools
from typing import Any

import numpy as np

from fuser.simulator import rounding
from fuser.simulator.instructions.opcode import Builder, Kernel, Opcode, Operation, elementwise
from fuser.simulator.values import BF16, F16, F32, F64, FLOATS, PRED, U64, Array, unsigned

FLOAT_TYPES = (*FLOATS, "f16x2", "bf16x2", "f32x2")
_SMALLEST_NORMAL = {F16: 2.0**-14, BF16: 2.0**-126, F32: 2.0**-126, F64: 2.0**-1022}


def _bits(value: Array) -> Array:
    return value.view(unsigned(value.itemsize))


def _sign_bit(value: Array) -> int:
    return 1 << 8 * value.itemsize - 1


def _is_tiny(value: Array) -> Any:
    return abs(value) < _SMALLEST_NORMAL[value.dtype]


def flush(value: Array) -> Array:
    """Turns subnormals into zeros of the same sign."""
    tiny = _is_tiny(value)
    if not tiny.any():
        return value
    return np.where(tiny, _bits(value) & _sign_bit(value), _bits(value)).view(value.dtype)


def clamp(opcode: Opcode, run: Kernel) -> Kernel:
    """Applies `.sat`, which keeps a result within [0, 1], or `.relu`."""

    def saturated(*operands: Array) -> Array:
        value = run(*operands)
        return np.where(value > 0, np.minimum(value, np.ones(1, value.dtype)), np.zeros(1, value.dtype))

    def rectified(*operands: Array) -> Array:
        value = run(*operands)
        return np.where(value <= 0, np.zeros(1, value.dtype), value)

    return {"sat": saturated, "relu": rectified, None: run}[opcode.take("sat", "relu")]


def _finish(opcode: Opcode, arity: int, run: Kernel, types: tuple[str, ...] = FLOAT_TYPES) -> Operation:
    """Applies the type and the modifiers that all arithmetic shares."""
    type_name = opcode.require(types)
    flushed = (lambda *operands: flush(run(*map(flush, operands)))) if opcode.take("ftz") else run
    operation = elementwise(type_name, arity, clamp(opcode, flushed))
    if type_name == "f32" and opcode.name in ("add", "sub", "fma") and (half := opcode.take("f16", "bf16")):
        # Mixed precision: every source but the last is a half.
        sources = (FLOATS[half],) * (arity - 1) + (F32,)
        return Operation((F32,), sources, lambda *values: operation.run(*(v.astype(F32) for v in values)))
    return operation


def _rounded(nearest: Kernel, directed: Kernel, arity: int) -> Builder:
    def build(opcode: Opcode) -> Operation:
        mode = opcode.take(*rounding.MODES) or "rn"
        return _finish(opcode, arity, nearest if mode == "rn" else functools.partial(directed, mode=mode))

    return build


def _fused(opcode: Opcode) -> Operation:
    mode = opcode.require(rounding.MODES)
    return _finish(opcode, 3, functools.partial(rounding.fused_multiply_add, mode=mode))


def _approximate_quotient(a: Array, b: Array) -> Any:
    """`div.approx` multiplies by a reciprocal, which is zero for the very largest divisors."""
    return np.where(abs(b) > 2.0**126, a * np.copysign(np.zeros(1, F32), b), a / b)


def _divide(opcode: Opcode) -> Operation:
    if accuracy := opcode.take("approx", "full"):
        return _finish(opcode, 2, np.divide if accuracy == "full" else _approximate_quotient, ("f32",))
    return _rounded(np.divide, rounding.divide, 2)(opcode)


def _approximate(function: Kernel, types: tuple[str, ...]) -> Builder:
    def upper_word(value: Array) -> Any:
        return (value.view(U64) >> 32 << 32).view(F64)

    def coarse(a: Array) -> Any:
        return np.where(np.isnan(a), a, upper_word(function(upper_word(a))))

    def build(opcode: Opcode) -> Operation:
        opcode.require(("approx",))
        if {"ftz", "f64"} <= set(opcode.modifiers):  # These read and write only 20 bits of mantissa.
            return _finish(opcode, 1, coarse, types)
        return _finish(opcode, 1, lambda a: rounding.narrow(function(a.astype(F64)), a.dtype, "rn"), types)

    return build


def _rounded_or_approximate(nearest: Kernel, directed: Kernel) -> Builder:
    exact, approximate = _rounded(nearest, directed, 1), _approximate(nearest, ("f32", "f64"))
    return lambda opcode: (approximate if "approx" in opcode.modifiers else exact)(opcode)


def _extremum(opcode: Opcode) -> Operation:
    """-0 is less than +0, and a NaN loses unless `.NaN` is given."""
    smallest, propagates = opcode.name == "min", opcode.take("NaN")

    def choose(a: Array, b: Array) -> Array:
        tied = (_bits(a) | _bits(b) if smallest else _bits(a) & _bits(b)).view(a.dtype)
        a_wins = (a < b if smallest else a > b) | np.isnan(a if propagates else b)
        return np.where(a == b, tied, np.where(a_wins, a, b))

    arity = 3 if len(opcode.shape) == 4 else 2
    return _finish(opcode, arity, lambda *operands: functools.reduce(choose, operands))


def _copy_sign(opcode: Opcode) -> Operation:
    return elementwise(opcode.require(("f32", "f64")), 2, lambda sign, size: np.copysign(size, sign))


_CLASSES: dict[str, Kernel] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: ~np.isnan(a),
    "notanumber": np.isnan,
    "normal": lambda a: np.isfinite(a) & (~_is_tiny(a) | (a == 0)),
    "subnormal": lambda a: _is_tiny(a) & (a != 0),
}


def _classify(opcode: Opcode) -> Operation:
    return Operation((PRED,), (FLOATS[opcode.require(("f32", "f64"))],), _CLASSES[opcode.require(_CLASSES)])


_UP_TO_SINGLE = ("f16", "f16x2", "bf16", "bf16x2", "f32")

BUILDERS: dict[str, Builder] = {
    "add": _rounded(np.add, rounding.add, 2),
    "sub": _rounded(np.subtract, lambda a, b, mode: rounding.add(a, -b, mode), 2),
    "mul": _rounded(np.multiply, rounding.multiply, 2),
    "fma": _fused,
    "mad": _fused,
    "div": _divide,
    "rcp": _rounded_or_approximate(np.reciprocal, lambda a, mode: rounding.divide(np.ones_like(a), a, mode)),
    "sqrt": _rounded_or_approximate(np.sqrt, rounding.square_root),
    "rsqrt": _approximate(lambda a: 1 / np.sqrt(a), ("f32", "f64")),
    "sin": _approximate(np.sin, ("f32",)),
    "cos": _approximate(np.cos, ("f32",)),
    "lg2": _approximate(np.log2, ("f32",)),
    "ex2": _approximate(np.exp2, _UP_TO_SINGLE),
    "tanh": _approximate(np.tanh, _UP_TO_SINGLE),
    "abs": lambda opcode: _finish(opcode, 1, np.abs),
    "neg": lambda opcode: _finish(opcode, 1, np.negative),
    "min": _extremum,
    "max": _extremum,
    "copysign": _copy_sign,
    "testp": _classify,
}
