"""The simulations as JAX needs them written: with `fori_loop`, and giving all their arrays back."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax.lax import fori_loop

Fields = tuple[Any, ...]


def _alternating(step: Callable[[Any], Any], a: Any, b: Any, steps: int) -> Fields:
    inner = (slice(1, -1),) * a.ndim

    def body(_: Any, state: Fields) -> Fields:
        b = state[1].at[inner].set(step(state[0]))
        return state[0].at[inner].set(step(b)), b

    return tuple(fori_loop(0, steps, body, (a, b)))


def jacobi_1d(a: Any, b: Any, steps: int) -> Fields:
    return _alternating(lambda x: (x[:-2] + x[1:-1] + x[2:]) * 0.33333, a, b, steps)


def _around(x: Any) -> Any:
    return x[1:-1, 2:] + x[1:-1, :-2] + x[2:, 1:-1] + x[:-2, 1:-1]


def jacobi_2d(a: Any, b: Any, steps: int) -> Fields:
    return _alternating(lambda x: 0.2 * (x[1:-1, 1:-1] + _around(x)), a, b, steps)


def jacobi_3d(a: Any, b: Any, steps: int) -> Fields:
    def step(x: Any) -> Any:
        along = _around(x)[..., 1:-1]
        return 0.125 * (along + x[1:-1, 1:-1, 2:] + x[1:-1, 1:-1, :-2] + 2 * x[1:-1, 1:-1, 1:-1])

    return _alternating(step, a, b, steps)


def fdtd(ex: Any, ey: Any, hz: Any, source: Any) -> Fields:
    def body(step: Any, state: Fields) -> Fields:
        ex, ey, hz = state
        ey = ey.at[0].set(source[step]).at[1:].add(-0.5 * (hz[1:] - hz[:-1]))
        ex = ex.at[:, 1:].add(-0.5 * (hz[:, 1:] - hz[:, :-1]))
        return ex, ey, hz.at[:-1, :-1].add(-0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]))

    return *fori_loop(0, len(source), body, (ex, ey, hz)), source


def cavity(u: Any, v: Any, p: Any, steps: int, sweeps: int, dt: float, h: float, nu: float) -> Fields:
    def slopes(x: Any) -> Fields:
        return (x[1:-1, 2:] - x[1:-1, :-2]) / (2 * h), (x[2:, 1:-1] - x[:-2, 1:-1]) / (2 * h)

    def body(_: Any, state: Fields) -> Fields:
        u, v, p = state
        (ux, uy), (vx, vy) = slopes(u), slopes(v)
        source = (ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2

        def sweep(_: Any, p: Any) -> Any:
            p = p.at[1:-1, 1:-1].set((_around(p) - h**2 * source) / 4)
            p = p.at[:, -1].set(p[:, -2])
            p = p.at[0].set(p[1])
            return p.at[:, 0].set(p[:, 1]).at[-1].set(0)

        def advanced(x: Any, pressure_slope: Any, lid: float) -> Any:
            centre = x[1:-1, 1:-1]
            carried = u[1:-1, 1:-1] * (centre - x[1:-1, :-2]) + v[1:-1, 1:-1] * (centre - x[:-2, 1:-1])
            new = centre - dt / h * carried - dt * pressure_slope + nu * dt / h**2 * (_around(x) - 4 * centre)
            return jnp.pad(new, 1).at[-1].set(lid)

        p = fori_loop(0, sweeps, sweep, p)
        return advanced(u, slopes(p)[0], 1), advanced(v, slopes(p)[1], 0), p

    return tuple(fori_loop(0, steps, body, (u, v, p)))


def floyd_warshall(path: Any, pivots: int) -> Fields:
    return (fori_loop(0, pivots, lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), path),)


def tridiagonal(below: Any, diagonal: Any, above: Any, x: Any) -> Fields:
    n = x.shape[-1]

    def eliminate(j: Any, state: Fields) -> Fields:
        diagonal, x = state
        factor = below[:, j] / diagonal[:, j - 1]
        return diagonal.at[:, j].add(-factor * above[:, j - 1]), x.at[:, j].add(-factor * x[:, j - 1])

    def substitute(turn: Any, x: Any) -> Any:
        j = n - 2 - turn
        return x.at[:, j].set((x[:, j] - above[:, j] * x[:, j + 1]) / diagonal[:, j])

    diagonal, x = fori_loop(1, n, eliminate, (diagonal, x))
    return below, diagonal, above, fori_loop(0, n - 1, substitute, x.at[:, -1].divide(diagonal[:, -1]))


def recursive_filter(image: Any, rows: Any, smooth: Any) -> Fields:
    def along_rows(j: Any, y: Any) -> Any:
        return y.at[:, j].set(
            0.2 * image[:, j] + 0.1 * image[:, j - 1] + 0.9 * y[:, j - 1] - 0.2 * y[:, j - 2]
        )

    def down_columns(i: Any, y: Any) -> Any:
        return y.at[i].set(0.2 * rows[i] + 0.1 * rows[i - 1] + 0.9 * y[i - 1] - 0.2 * y[i - 2])

    rows = fori_loop(2, image.shape[1], along_rows, rows.at[:, :2].set(0.2 * image[:, :2]))
    return image, rows, fori_loop(2, image.shape[0], down_columns, smooth.at[:2].set(0.2 * rows[:2]))
