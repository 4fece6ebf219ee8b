"""Time-stepping programs as scientists write them: Python loops that write to their arguments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float64]


def jacobi_1d(a: Field, b: Field, steps: int) -> None:
    for _ in range(steps):
        b[1:-1] = (a[:-2] + a[1:-1] + a[2:]) * 0.33333
        a[1:-1] = (b[:-2] + b[1:-1] + b[2:]) * 0.33333


def jacobi_2d(a: Field, b: Field, steps: int) -> None:
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.2 * (b[1:-1, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])


def jacobi_3d(a: Field, b: Field, steps: int) -> None:
    for _ in range(2 * steps):
        along = a[2:, 1:-1, 1:-1] + a[:-2, 1:-1, 1:-1] + a[1:-1, 2:, 1:-1] + a[1:-1, :-2, 1:-1]
        b[1:-1, 1:-1, 1:-1] = 0.125 * (
            along + a[1:-1, 1:-1, 2:] + a[1:-1, 1:-1, :-2] + 2 * a[1:-1, 1:-1, 1:-1]
        )
        a, b = b, a


def fdtd(ex: Field, ey: Field, hz: Field, source: Field) -> None:
    for step in range(source.shape[0]):
        ey[0, :] = source[step]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


def cavity(u: Field, v: Field, p: Field, steps: int, sweeps: int, dt: float, h: float, nu: float) -> None:
    """Incompressible flow of unit density in a square box whose lid slides."""
    for _ in range(steps):
        un, vn = u.copy(), v.copy()
        uc, vc = un[1:-1, 1:-1], vn[1:-1, 1:-1]
        ux, uy = (un[1:-1, 2:] - un[1:-1, :-2]) / (2 * h), (un[2:, 1:-1] - un[:-2, 1:-1]) / (2 * h)
        vx, vy = (vn[1:-1, 2:] - vn[1:-1, :-2]) / (2 * h), (vn[2:, 1:-1] - vn[:-2, 1:-1]) / (2 * h)
        source = (ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2
        for _ in range(sweeps):
            pn = p.copy()
            p[1:-1, 1:-1] = (pn[1:-1, 2:] + pn[1:-1, :-2] + pn[2:, 1:-1] + pn[:-2, 1:-1] - h**2 * source) / 4
            p[:, -1] = p[:, -2]
            p[0, :] = p[1, :]
            p[:, 0] = p[:, 1]
            p[-1, :] = 0
        u[1:-1, 1:-1] = (
            uc
            - dt / h * (uc * (uc - un[1:-1, :-2]) + vc * (uc - un[:-2, 1:-1]))
            - dt / (2 * h) * (p[1:-1, 2:] - p[1:-1, :-2])
            + nu * dt / h**2 * (un[1:-1, 2:] + un[1:-1, :-2] + un[2:, 1:-1] + un[:-2, 1:-1] - 4 * uc)
        )
        v[1:-1, 1:-1] = (
            vc
            - dt / h * (uc * (vc - vn[1:-1, :-2]) + vc * (vc - vn[:-2, 1:-1]))
            - dt / (2 * h) * (p[2:, 1:-1] - p[:-2, 1:-1])
            + nu * dt / h**2 * (vn[1:-1, 2:] + vn[1:-1, :-2] + vn[2:, 1:-1] + vn[:-2, 1:-1] - 4 * vc)
        )
        u[0, :] = 0
        u[:, 0] = 0
        u[:, -1] = 0
        u[-1, :] = 1
        v[0, :] = 0
        v[-1, :] = 0
        v[:, 0] = 0
        v[:, -1] = 0


def floyd_warshall(path: Field, pivots: int) -> None:
    """Shortest paths through the first so many nodes."""
    for k in range(pivots):
        path[:] = np.minimum(path, path[:, k : k + 1] + path[k : k + 1, :])


def tridiagonal(below: Field, diagonal: Field, above: Field, x: Field) -> None:
    """Thomas's algorithm on each row. `x` holds the right side, and then the solution."""
    n = x.shape[-1]
    for j in range(1, n):
        factor = below[:, j] / diagonal[:, j - 1]
        diagonal[:, j] -= factor * above[:, j - 1]
        x[:, j] -= factor * x[:, j - 1]
    x[:, -1] /= diagonal[:, -1]
    for j in range(n - 2, -1, -1):
        x[:, j] = (x[:, j] - above[:, j] * x[:, j + 1]) / diagonal[:, j]


def recursive_filter(image: Field, rows: Field, smooth: Field) -> None:
    """A causal filter of second order, along rows and then down columns."""
    rows[:, :2] = 0.2 * image[:, :2]
    for j in range(2, image.shape[1]):
        rows[:, j] = 0.2 * image[:, j] + 0.1 * image[:, j - 1] + 0.9 * rows[:, j - 1] - 0.2 * rows[:, j - 2]
    smooth[:2] = 0.2 * rows[:2]
    for i in range(2, image.shape[0]):
        smooth[i] = 0.2 * rows[i] + 0.1 * rows[i - 1] + 0.9 * smooth[i - 1] - 0.2 * smooth[i - 2]


@dataclass(frozen=True)
class Simulation:
    """`arguments` takes a generator, about how many elements a field is to have, and a number of steps."""

    function: Callable[..., None]
    arguments: Callable[[np.random.Generator, int, int], tuple[Any, ...]]


def _fields(random: np.random.Generator, count: int, elements: int, rank: int = 2) -> list[Field]:
    return [random.random((round(elements ** (1 / rank)),) * rank) for _ in range(count)]


def _cavity_arguments(random: np.random.Generator, elements: int, steps: int) -> tuple[Any, ...]:
    u, v, p = (0.01 * field for field in _fields(random, 3, elements))
    h = 2 / (len(u) - 1)
    return u, v, p, max(1, steps // 2), 10, h * h, h, 0.1


def _floyd_warshall_arguments(random: np.random.Generator, elements: int, steps: int) -> tuple[Any, ...]:
    (path,) = _fields(random, 1, elements)
    return path, min(len(path), 4 * steps)


def _tridiagonal_arguments(random: np.random.Generator, elements: int, steps: int) -> tuple[Any, ...]:
    below, diagonal, above, x = _fields(random, 4, elements)
    return -below, diagonal + 3, above, x


SIMULATIONS = {
    simulation.function.__name__: simulation
    for simulation in (
        Simulation(jacobi_1d, lambda random, n, steps: (*_fields(random, 2, n, rank=1), steps)),
        Simulation(jacobi_2d, lambda random, n, steps: (*_fields(random, 2, n), steps)),
        Simulation(jacobi_3d, lambda random, n, steps: (*_fields(random, 2, n, rank=3), steps)),
        Simulation(fdtd, lambda random, n, steps: (*_fields(random, 3, n), random.random(steps))),
        Simulation(cavity, _cavity_arguments),
        Simulation(floyd_warshall, _floyd_warshall_arguments),
        Simulation(tridiagonal, _tridiagonal_arguments),
        Simulation(recursive_filter, lambda random, n, steps: tuple(_fields(random, 3, n))),
    )
}
