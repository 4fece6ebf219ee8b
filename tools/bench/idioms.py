"""Everyday NumPy functions, beside NumPy itself and a copy."""

from functools import partial

import numpy as np

from fuser.jit import jit
from fuser.tools.bench.contenders import WrongResultError, bytes_of
from fuser.tools.bench.copying import copies
from fuser.tools.bench.report import Cell, Report, progress
from fuser.tools.bench.settings import Settings
from fuser.tools.bench.timing import Timing, fastest, interleave, seconds_per_call
from fuser.tools.everyday import EVERYDAY

OVER_NUMPY, OVER_COPY = "numpy / fuser", "fuser / copy"
CACHED_SIDE, LARGE_SIDE = 512, 4096
AT_COPY_SPEED = ("sum_down_columns", "sum_along_rows", "max_pool", "box_filter", "colour_transform")
LEAST_GAINS = {"matrix_vector": 1, "matrix_product": 1 / 1.05, "histogram": 2, "add_at": 2}
CLOSE_RACES = ("matrix_vector", "matrix_product")
MORE_ROUNDS = 8
"""For a close race: one call of BLAS may take twice as long as the next."""


def everyday(settings: Settings) -> Report:
    """Everyday functions on arrays that fit in cache."""
    report = Report(f"Everyday functions, on about {CACHED_SIDE} x {CACHED_SIDE} elements")
    names = [name for name in EVERYDAY if name not in AT_COPY_SPEED and name not in LEAST_GAINS]
    for name in progress("everyday", names):
        report.rows[name] = _race(name, CACHED_SIDE, settings)
    report.judge_column(OVER_NUMPY, min, "at least", 1)
    return report


def primitives(settings: Settings) -> Report:
    """Scans, windows, products and scatters on large arrays."""
    report = Report(f"Scans, windows, products and scatters, on about {LARGE_SIDE} x {LARGE_SIDE} elements")
    for name in progress("primitives", [*AT_COPY_SPEED, *LEAST_GAINS]):
        report.rows[name] = row = _race(name, LARGE_SIDE, settings)
        if isinstance(gain := row.get(OVER_NUMPY), float) and name in LEAST_GAINS:
            report.judge(f"{name}, {OVER_NUMPY}", gain, "at least", LEAST_GAINS[name])
    report.judge_column(OVER_COPY, max, "at most", 1.5)
    return report


def _race(name: str, side: int, settings: Settings) -> dict[str, Cell]:
    function = EVERYDAY[name].function
    arguments = EVERYDAY[name].arguments(np.random.default_rng(0), max(24, round(side * settings.scale**0.5)))
    ours, theirs = partial(jit(function), *arguments), partial(function, *arguments)
    first_call = Timing.of([seconds_per_call(ours)])
    results = ours()
    if not np.allclose(results, theirs(), rtol=1e-4, atol=1e-9, equal_nan=True):
        raise WrongResultError(f"{name}: fuser differs from NumPy")
    if name in AT_COPY_SPEED:  # NumPy takes seconds for some of these.
        with copies(bytes_of(arguments) + bytes_of(results)) as limits:
            times = interleave({"fuser": ours, **limits}, settings.rounds)
        own, copy = times.pop("fuser"), fastest(times)
        return {"first call": first_call, "fuser": own, "copy": copy, OVER_COPY: own / copy}
    rounds = settings.rounds * (MORE_ROUNDS if name in CLOSE_RACES else 1)
    times = interleave({"fuser": ours, "numpy": theirs}, rounds)
    return {"first call": first_call, **times, OVER_NUMPY: times["numpy"] / times["fuser"]}
