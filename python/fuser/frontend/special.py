"""Adds the special functions of statistics to `elementwise`, under their names in `scipy.special`.

They are composed of the dialect's ops, so one formula serves every target. All but `expit` work in float64.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from fuser.frontend import elementwise, primitives
from fuser.frontend import special_coefficients as fits
from fuser.frontend.builder import FLOAT64, Value
from fuser.frontend.primitives import cast

Operand = Value | float
Pieces = Mapping[tuple[float, float], Sequence[float]]

NAMES = ["erf", "erfc", "expit"]
"""The ufuncs of `scipy.special` that `elementwise` knows. The rest are added as they are defined."""

_NORMAL_TAIL_IS_ZERO = 38.625
_STIRLING_FROM = 12


def _values(operands: Sequence[Operand]) -> list[Value]:
    model = next(operand for operand in operands if isinstance(operand, Value))
    return [operand if isinstance(operand, Value) else model.like(operand) for operand in operands]


def _apply(name: str, *operands: Operand) -> Value:
    return elementwise.apply(name, *_values(operands))


_add, _sub, _mul, _div, _less, _equal = (
    partial(_apply, name) for name in ("add", "subtract", "multiply", "divide", "less", "equal")
)
_abs, _neg, _log = (partial(_apply, name) for name in ("absolute", "negative", "log"))


def _fma(*operands: Operand) -> Value:
    return primitives.primitive("math.fma", *_values(operands))


def _where(condition: Value, *choices: Operand) -> Value:
    return primitives.where(condition, *_values(choices))


def _polynomial(t: Value, pieces: Pieces) -> Value:
    """The first and the last piece go on beyond their intervals."""
    result = None
    for (low, high), coefficients in pieces.items():
        offset, piece = _sub(t, (low + high) / 2), t.like(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            piece = _fma(piece, offset, coefficient)
        result = piece if result is None else _where(_less(t, low), result, piece)
    assert result is not None
    return result


def _special(name: str) -> Callable[[elementwise.Formula], None]:
    def define(formula: elementwise.Formula) -> None:
        NAMES.append(name)
        elementwise.define(name, "f", lambda *xs: cast(formula(*(cast(x, FLOAT64) for x in xs)), xs[0].dtype))

    return define


elementwise.define("expit", "f", partial(elementwise.apply, "sigmoid"))


@_special("log_expit")
def _log_expit(x: Value) -> Value:
    return _sub(_apply("minimum", x, 0), _apply("log1p", _apply("exp", _neg(_abs(x)))))


@_special("logit")
def _logit(x: Value) -> Value:
    # With p the smaller of x and 1 - x, |logit x| = log1p((1 - 2p) / p), which does not cancel near 1/2.
    p = _apply("minimum", _add(x, 0), _sub(1, x))
    would_overflow = _less(_abs(p), 2.0**-1000)
    excess_odds = _div(_fma(p, -2, 1), _where(would_overflow, _mul(p, 2.0**64), p))
    magnitude = _apply("log1p", excess_odds)
    magnitude = _where(would_overflow, _add(magnitude, 64 * math.log(2)), magnitude)
    return _where(_less(p, 0), math.nan, _apply("copysign", magnitude, _sub(x, 0.5)))


def _zero_times_anything(x: Value, y: Value, logarithm: str) -> Value:
    is_zero = _apply("logical_and", _equal(x, 0), _equal(y, y))
    return _where(is_zero, 0, _mul(x, _apply(logarithm, y)))


_special("xlogy")(partial(_zero_times_anything, logarithm="log"))
_special("xlog1py")(partial(_zero_times_anything, logarithm="log1p"))


@_special("entr")
def _entr(x: Value) -> Value:
    return _where(_less(x, 0), -math.inf, _where(_equal(x, 0), 0, _mul(_neg(x), _log(x))))


@_special("ndtr")
def _ndtr(x: Value) -> Value:
    a = _apply("minimum", _abs(x), _NORMAL_TAIL_IS_ZERO)
    ratio = _div(_polynomial(_div(a, _add(a, 4)), fits.NORMAL_TAIL), _add(a, 0.75))
    # In the tail, the rounding of the square alone would cost hundreds of ulp.
    half = _mul(a, -0.5)
    exponent = _mul(half, a)
    corrected = _fma(ratio, _fma(half, a, _neg(exponent)), ratio)
    tail = _mul(_apply("exp", exponent), corrected)
    return _where(_less(x, 0), tail, _where(_equal(x, 0), 0.5, _sub(1, tail)))


@_special("erfinv")
def _erfinv(x: Value) -> Value:
    w = _neg(_log(_fma(_neg(x), x, 1)))
    ((_, end_of_body),) = fits.ERFINV_BODY
    body, tail = _polynomial(w, fits.ERFINV_BODY), _polynomial(_apply("sqrt", w), fits.ERFINV_TAIL)
    return _mul(x, _where(_less(w, end_of_body), body, _where(_equal(w, math.inf), w, tail)))


@_special("gammaln")
def _gammaln(x: Value) -> Value:
    # Near 0 it is gammaln(x + 1) - log|x|. Further down it is log|pi / (x sin pi x)| - gammaln(-x).
    is_reflected = _less(x, -0.25)
    a = _where(is_reflected, _neg(x), x)
    is_shifted, log_a = _less(a, 0.75), _log(_abs(a))
    zeros = _mul(_sub(a, 1), _where(is_shifted, a, _sub(a, 2)))
    fitted = _polynomial(_where(is_shifted, _add(a, 1), a), fits.GAMMALN)
    small = _fma(zeros, fitted, _where(is_shifted, _neg(log_a), 0))
    inverse = _div(1, a)
    rest = _fma(inverse, _polynomial(_mul(inverse, inverse), fits.STIRLING), math.log(2 * math.pi) / 2 - 0.5)
    positive = _where(_less(a, _STIRLING_FROM), small, _fma(_sub(a, 0.5), _sub(log_a, 1), rest))
    sine = _apply("sin", _mul(_sub(a, _apply("rint", a)), math.pi))
    reflected = _sub(_log(_div(math.pi, _abs(_mul(a, sine)))), positive)
    negative = _where(_equal(sine, 0), math.inf, reflected)
    return _where(_apply("isinf", x), x, _where(is_reflected, negative, positive))
