"""Measures the error of the special functions. Run it to print their table in docs/numerics.md."""

import sys

import mpmath
import numpy as np
import scipy.special

import fuser

EXACT = {
    "expit": lambda x: 1 / (1 + mpmath.exp(-x)),
    "log_expit": lambda x: -mpmath.log1p(mpmath.exp(-x)),
    "logit": lambda x: mpmath.log(x / (1 - x)),
    "ndtr": mpmath.ncdf,
    "erfinv": mpmath.erfinv,
    "gammaln": lambda x: mpmath.loggamma(x).real,
}


def arguments(name, dtype, count):
    """Inside the function's domain, and dense at its ends and at its zeros."""
    random, info, share = np.random.default_rng(0), np.finfo(dtype), count // 4
    unit, small = random.random(2 * share), np.exp2(random.uniform(-info.nmant, -1, share))
    tiny = np.exp2(random.uniform(info.minexp - info.nmant, 0, share))
    signs = random.choice([-1, 1], share)
    parts = {
        "logit": [unit, tiny, 1 - small, 0.5 + signs * small],
        "erfinv": [unit, tiny, signs * (1 - small)],
        "gammaln": [unit * 3, unit * 40 - 20, tiny, 1 / (tiny + 2.0**-100), 1.5 + signs / 2 + small],
        "ndtr": [unit * 8 - 4, unit * 48 - 39, signs * tiny],
    }.get(name, [unit * 20 - 10, unit * 1500 - 750, signs * tiny])
    x = np.concatenate(parts).astype(dtype)
    return x[x != np.rint(x)] if name in ("logit", "erfinv") else x[(x > 0) | (x != np.rint(x))]


def worst_errors(target, dtype, count):
    """In ulp. Below 0, gammaln is a difference, and its error is in ulp of the larger term, or of 1."""
    points = {name: arguments(name, dtype, count) for name in EXACT}
    results = fuser.jit(lambda xs: {k: getattr(scipy.special, k)(x) for k, x in xs.items()}, target=target)(
        points
    )
    info, worst = np.finfo(dtype), {}
    with mpmath.workdps(40):
        for name, function in EXACT.items():
            errors = []
            for x, got in zip(points[name].tolist(), results[name].tolist()):
                exact = function(mpmath.mpf(x))
                size = max(abs(exact), float(info.smallest_normal))
                size = max(size, 1, function(1 - x)) if name == "gammaln" and x < 0 else size
                errors.append(
                    float(abs(got - exact) / mpmath.ldexp(1, mpmath.frexp(size)[1] - 1 - info.nmant))
                )
            worst[name] = np.max(errors)
    return worst


if __name__ == "__main__":
    columns = [worst_errors(sys.argv[1], dtype, int(sys.argv[2])) for dtype in (np.float32, np.float64)]
    for name in EXACT:
        print(f"| `{name}` | {' | '.join(f'{column[name]:.2f}' for column in columns)} |")
