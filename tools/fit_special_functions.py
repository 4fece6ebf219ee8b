"""Fits the polynomials of the special functions, and prints `frontend/special_coefficients.py`.

python -m fuser.tools.fit_special_functions > python/fuser/frontend/special_coefficients.py
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp

from fuser.tools.fit_polynomials import Fit, fit_coefficients


@dataclass(frozen=True)
class Piecewise:
    """P approximates `target`, to a relative error, by a polynomial on each (lowest t, highest t, terms)."""

    name: str
    meaning: str
    target: Callable[[Any], Any]
    pieces: tuple[tuple[float, float, int], ...]


def _normal_tail(t: Any) -> Any:
    a = 4 * t / (1 - t)
    return mp.ncdf(-a) * mp.exp(a * a / 2) * (a + 0.75)


def _erfinv_ratio(w: Any) -> Any:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def _stirling_remainder(t: Any) -> Any:
    x = 1 / mp.sqrt(t)
    return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x


FUNCTIONS = (
    Piecewise(
        "NORMAL_TAIL",
        "ndtr(-a) = exp(-a^2 / 2) P(a / (a + 4)) / (a + 0.75), until it underflows",
        _normal_tail,
        ((0, 0.90625, 24),),
    ),
    Piecewise("ERFINV_BODY", "erfinv(x) = x P(w) with w = -log(1 - x^2)", _erfinv_ratio, ((0, 6.25, 24),)),
    Piecewise(
        "ERFINV_TAIL",
        "erfinv(x) = x P(sqrt(w))",
        lambda root: _erfinv_ratio(root * root),
        ((2.5, 4, 20), (4, 6.0625, 18)),
    ),
    Piecewise(
        "GAMMALN",
        "gammaln(x) = (x - 1) (x - 2) P(x)",
        lambda x: mp.loggamma(x) / ((x - 1) * (x - 2)),
        ((0.75, 1.5, 22), (1.5, 3, 22), (3, 6, 22), (6, 12, 22)),
    ),
    Piecewise(
        "STIRLING",
        "gammaln(x) = (x - 1/2) log x - x + log(2 pi) / 2 + P(1 / x^2) / x",
        _stirling_remainder,
        ((0, 1 / 128, 5),),
    ),
)


def _piece(function: Piecewise, low: float, high: float, terms: int) -> str:
    centre, radius = (low + high) / 2, (high - low) / 2

    def target(offset: Any) -> Any:
        return function.target(centre + offset)

    fit = Fit(
        function.name, function.meaning, target, lambda t: 1 / target(t), {64: (terms, -radius, radius)}
    )
    coefficients, error = fit_coefficients(fit, 64)
    lines = "".join(f"        {coefficient!r},\n" for coefficient in coefficients)
    return f"    ({float(low)}, {float(high)}): (  # Relative error {error:.1e}.\n{lines}    ),"


def main() -> None:
    mp.mp.dps = 50
    print('"""For each interval, a polynomial in the distance from its centre, lowest power first.\n')
    print('Written by `fuser.tools.fit_special_functions`.\n"""')
    for function in FUNCTIONS:
        pieces = "\n".join(_piece(function, *piece) for piece in function.pieces)
        print(f"\n# {function.meaning}\n{function.name} = {{\n{pieces}\n}}")


if __name__ == "__main__":
    main()
