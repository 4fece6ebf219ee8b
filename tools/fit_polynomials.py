"""Fits the polynomials of the maths routines, and prints `transforms/maths/coefficients.py`.

    python -m fuser.tools.fit_polynomials > transforms/maths/coefficients.py

Each fit minimizes the largest relative error of the routine's *result*. Coefficients are rounded one at a
time, lowest first, and the rest are fitted again, so that they make up for the rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np
from numpy.typing import NDArray

_GRID_POINTS = 400
_LAWSON_STEPS = 150


@dataclass(frozen=True)
class Fit:
    """P approximates `target`; an error e in P(t) is a relative error `e * weight(t)` in the result."""

    name: str
    meaning: str
    target: Callable[[Any], Any]
    weight: Callable[[Any], Any]
    shapes: dict[int, tuple[int, float, float]]  # Float width: (terms, lowest t, highest t).


def _emphasis_on_crest(square: Any) -> Any:
    """Pins the sine at pi / 2, so that cos 0 comes out as exactly 1."""
    return 1 + 8 * mp.exp(-((100 * (mp.sqrt(square) - mp.pi / 2)) ** 2))


def _emphasis_on_tail(a: Any) -> Any:
    """Below 0.9 only the cheaper routine uses it. Far out, 1 - erf(a) should round as the true value does."""
    return 1 / 64 if a < 0.89 else 1 + 1 / (1 / 64 + 1e3 * mp.erfc(a))


def _erfc_argument(t: Any) -> Any:
    return 2 / t - 2


# The intervals are a little wider than in exact arithmetic, because range reduction rounds.
FITS = (
    Fit(
        "EXP",
        "exp(r) = 1 + r P(r) for |r| <= ln(2) / 2",
        lambda r: mp.expm1(r) / r,
        lambda r: r / mp.exp(r),
        {32: (5, -0.3467, 0.3467), 64: (11, -0.3467, 0.3467)},
    ),
    Fit(
        "EXP2",
        "exp2(r) = 1 + r P(r) for |r| <= 1/2",
        lambda r: (2**r - 1) / r,
        lambda r: r / 2**r,
        {32: (6, -0.5, 0.5), 64: (11, -0.5, 0.5)},
    ),
    Fit(
        "EXPM1",
        "expm1(r) = r + r^2 P(r) for |r| <= ln(2) / 2",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.expm1(r),
        {32: (5, -0.3467, 0.3467), 64: (11, -0.3467, 0.3467)},
    ),
    Fit(
        "LOG1P",
        "log1p(r) = r + r^2 P(r) for sqrt(1/2) <= 1 + r <= sqrt(2)",
        lambda r: (mp.log1p(r) - r) / r**2,
        lambda r: r**2 / mp.log1p(r),
        {32: (8, -0.2929, 0.4143), 64: (20, -0.2929, 0.4143)},
    ),
    Fit(
        "SIN",
        "sin(r) = r + r^3 P(r^2) for |r| <= pi / 2",
        lambda s: (mp.sin(mp.sqrt(s)) / mp.sqrt(s) - 1) / s,
        lambda s: s * mp.sqrt(s) / mp.sin(mp.sqrt(s)) * _emphasis_on_crest(s),
        {32: (4, 0, 1.62**2), 64: (8, 0, 1.571**2)},
    ),
    Fit(
        "TAN",
        "tan(r) = r + r^3 P(r^2) for |r| <= pi / 4",
        lambda s: (mp.tan(mp.sqrt(s)) / mp.sqrt(s) - 1) / s,
        lambda s: s * mp.sqrt(s) / mp.tan(mp.sqrt(s)),
        {32: (7, 0, 0.83**2), 64: (14, 0, 0.7855**2)},
    ),
    Fit(
        "ERF",
        "erf(a) = -expm1(-(a + a P(a))) from 0 to where it rounds to 1",
        lambda a: -mp.log(mp.erfc(a)) / a - 1,
        lambda a: a * mp.erfc(a) / mp.erf(a),
        {64: (23, 0, 6)},
    ),
    Fit(
        "ERFC",
        "erfc(a) = t exp(P(t) - a^2) with t = 2 / (2 + a), to float32's precision and range",
        lambda t: mp.log(mp.erfc(_erfc_argument(t)) / t) + _erfc_argument(t) ** 2,
        lambda t: 1,
        {64: (11, 2 / 12.5, 1)},
    ),
    Fit(
        "TANH_NEAR_ZERO",
        "tanh(x) = x + x^3 P(x^2) for |x| <= 0.6",
        lambda s: (mp.tanh(mp.sqrt(s)) / mp.sqrt(s) - 1) / s,
        lambda s: s * mp.sqrt(s) / mp.tanh(mp.sqrt(s)),
        {32: (4, 0, 0.6**2)},
    ),
    Fit(
        "ERF_NEAR_ZERO",
        "erf(x) = x + x P(x^2) for |x| <= 0.9",
        lambda s: mp.erf(mp.sqrt(s)) / mp.sqrt(s) - 1,
        lambda s: mp.sqrt(s) / mp.erf(mp.sqrt(s)),
        {32: (6, 0, 0.9**2)},
    ),
    Fit(
        "ERF_TAIL",
        "erf(a) = 1 - exp2(a P(a)) from 0.9 to 4, and to 16 bits of 1 - erf(a) from 0",
        lambda a: mp.log(mp.erfc(a), 2) / a,
        lambda a: a * mp.ln2 * mp.erfc(a) * _emphasis_on_tail(a),
        {32: (6, 0, 4)},
    ),
    Fit(
        "SHORT_EXP2",
        "exp2(r) = 1 + r P(r) for |r| <= 1/2, where it is added to something larger",
        lambda r: (2**r - 1) / r,
        lambda r: r / 2**r,
        {32: (5, -0.5, 0.5)},
    ),
    Fit(
        "COARSE_EXP2",
        "exp2(r) = 1 + r P(r) for |r| <= 1/2, to 17 bits",
        lambda r: (2**r - 1) / r,
        lambda r: r / 2**r,
        {32: (4, -0.5, 0.5)},
    ),
    Fit(
        "COARSE_LOG1P",
        "log1p(r) = r + r^2 P(r) for sqrt(1/2) <= 1 + r <= sqrt(2), to 16 bits",
        lambda r: (mp.log1p(r) - r) / r**2,
        lambda r: r**2 / mp.log1p(r),
        {32: (5, -0.2929, 0.4143)},
    ),
    Fit(
        "COARSE_SIN",
        "sin(r) = r + r^3 P(r^2) for |r| <= pi / 2, to 16 bits",
        lambda s: (mp.sin(mp.sqrt(s)) / mp.sqrt(s) - 1) / s,
        lambda s: s * mp.sqrt(s) / mp.sin(mp.sqrt(s)),
        {32: (3, 0, 1.62**2)},
    ),
)


def _minimax(basis: NDArray[np.float64], residual: NDArray[np.float64]) -> NDArray[np.float64]:
    """The x that minimizes max |basis x - residual|, by Lawson's reweighted least squares."""
    orthogonal, triangular = np.linalg.qr(basis)
    emphasis = np.ones(len(residual))
    for _ in range(_LAWSON_STEPS):
        root = np.sqrt(emphasis / emphasis.sum())
        solution = np.linalg.lstsq(orthogonal * root[:, None], residual * root)[0]
        # The floor keeps every point in play, and the weights from collapsing onto an exact fit.
        emphasis = (root**2 + 1e-12) * np.abs(orthogonal @ solution - residual)
    return np.linalg.solve(triangular, solution).astype(np.float64)


def fit_coefficients(fit: Fit, width: int) -> tuple[list[float], float]:
    """The coefficients, lowest first, and the largest relative error that they leave."""
    terms, low, high = fit.shapes[width]
    angles = np.pi * (np.arange(_GRID_POINTS) + 0.5) / _GRID_POINTS
    grid = (low + high) / 2 + (high - low) / 2 * np.cos(angles)
    samples = [(t, fit.target(t), abs(fit.weight(t))) for t in map(mp.mpf, grid)]
    basis = np.vander(grid, terms, increasing=True) * np.array([[float(w)] for _, _, w in samples])
    coefficients = [mp.mpf(0)] * terms

    def residual() -> NDArray[np.float64]:
        return np.array([float((y - mp.polyval(coefficients[::-1], t)) * w) for t, y, w in samples])

    # Corrections are solved in float64 but residuals are exact, so each step also refines the last.
    for first in range(terms):
        for _ in range(3 if first == 0 else 1):
            for index, change in enumerate(_minimax(basis[:, first:], residual()), first):
                coefficients[index] += change
        coefficients[first] = mp.mpf(float(np.dtype(f"float{width}").type(float(coefficients[first]))))
    return [float(c) for c in coefficients], float(np.abs(residual()).max())


def main() -> None:
    mp.mp.dps = 50
    print('"""Polynomials by float width, lowest power first. Written by `fuser.tools.fit_polynomials`."""')
    for fit in FITS:
        print(f"\n# {fit.meaning}\n{fit.name} = {{")
        for width in fit.shapes:
            coefficients, error = fit_coefficients(fit, width)
            print(f"    {width}: (  # Relative error {error:.1e}.")
            for coefficient in coefficients:
                print(f"        {coefficient!r},")
            print("    ),")
        print("}")


if __name__ == "__main__":
    main()
