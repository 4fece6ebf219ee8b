"""Whole simulations, with their loops and their writes to arguments, beside NumPy, Numba and JAX."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fuser.jit import jit
from fuser.tools.bench.contenders import WrongResultError
from fuser.tools.bench.report import Cell, Report, geomean, progress
from fuser.tools.bench.settings import Settings
from fuser.tools.bench.timing import Run, Timing, fastest, interleave
from fuser.tools.simulations import SIMULATIONS, floyd_warshall, jacobi_2d

OVER_NUMPY, OVER_PEERS = "numpy / fuser", "best peer / fuser"
SIZES = {"in cache": (200 * 200, 40), "in memory": (2500 * 2500, 4)}
"""The elements of a field, and the steps: 320 KB and 50 MB."""

_BROADCASTING = (floyd_warshall,)
"""Numba's parallel mode does not broadcast, and raises on these. Their cells stay empty."""


def simulate(settings: Settings) -> Report:
    """Eight simulations, in cache and out of it. Numba compiles the same source, with and without threads."""
    report = Report("Time per call of a simulation")
    cases = {f"{name}, {place}": (name, *size) for place, size in SIZES.items() for name in SIMULATIONS}
    for case in progress("simulate", cases):
        name, elements, steps = cases[case]
        report.rows[case] = _race(name, max(64, round(elements * settings.scale)), steps, settings)
    report.judge_column(OVER_NUMPY, min, "at least", 3)
    report.judge_column(OVER_PEERS, geomean, "more than", 1)
    return report


def steps(settings: Settings) -> Report:
    """The first call of a stencil, for 10 and for 1,000 steps."""
    report = Report("First call of jacobi_2d on 64 x 64")
    jit(lambda x: x + 1)(np.ones(2))  # Loads the compiler.
    samples: dict[int, list[float]] = {10: [], 1000: []}
    for _ in range(settings.rounds):
        for count, seconds in samples.items():
            started = time.perf_counter()
            jit(jacobi_2d)(np.ones((64, 64)), np.ones((64, 64)), count)
            seconds.append(time.perf_counter() - started)
    few, many = map(Timing.of, samples.values())
    report.rows = {"10 steps": {"time": few}, "1,000 steps": {"time": many}}
    report.judge("1,000 steps / 10", many / few, "at most", 3)
    report.judge("seconds for 1,000 steps", many.median, "at most", 3)
    return report


def _race(name: str, elements: int, count: int, settings: Settings) -> dict[str, Cell]:
    """Each contender goes on from where its last call ended, on arrays of its own."""
    simulation = SIMULATIONS[name]

    def fresh() -> tuple[Any, ...]:
        return simulation.arguments(np.random.default_rng(0), elements, count)

    expected = fresh()
    simulation.function(*expected)
    runs: dict[str, Run] = {}
    for contender, function in _in_place(simulation.function, settings):
        arguments = fresh()
        runs[contender] = partial(function, *arguments)
        runs[contender]()
        _check(name, contender, arguments, expected)
    if "jax.jit" in settings.peers:
        runs["jax.jit"] = _jax(name, fresh())
        _check(name, "jax.jit", runs["jax.jit"](), expected)
    with np.errstate(all="ignore"):
        timings = interleave(runs, 3)
    ours = timings.pop("fuser")
    row: dict[str, Cell] = {"fuser": ours, **timings}
    row |= {OVER_NUMPY: timings["numpy"] / ours} if "numpy" in timings else {}
    return row | ({OVER_PEERS: fastest(timings) / ours} if timings else {})


def _in_place(function: Callable[..., None], settings: Settings) -> Iterator[tuple[str, Callable[..., None]]]:
    yield "fuser", jit(function)
    if "numpy" in settings.peers:
        yield "numpy", function
    if "numba" in settings.peers:
        import numba

        yield "numba", numba.njit(function)
        if function not in _BROADCASTING:
            yield "numba, threads", numba.njit(function, parallel=True)


def _jax(name: str, arguments: tuple[Any, ...]) -> Run:
    """It donates its arrays, and so may work in place."""
    import jax

    from fuser.tools.bench import jax_simulations

    count = sum(isinstance(argument, np.ndarray) for argument in arguments)
    step = jax.jit(
        lambda fields: getattr(jax_simulations, name)(*fields, *arguments[count:]), donate_argnums=0
    )
    with jax.enable_x64():
        fields = tuple(jax.device_put(array, jax.devices("cpu")[0]).copy() for array in arguments[:count])

    def run() -> Any:
        nonlocal fields
        with jax.enable_x64():
            fields = tuple([field.block_until_ready() for field in step(fields)])
        return fields

    return run


def _check(name: str, contender: str, fields: Any, expected: tuple[Any, ...]) -> None:
    for field, wanted in zip(fields, expected):
        if not np.allclose(np.array(field), wanted, rtol=1e-7, atol=1e-9 * np.abs(wanted).max()):
            raise WrongResultError(f"{name}: {contender} differs from NumPy")
