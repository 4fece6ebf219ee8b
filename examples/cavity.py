"""The lid-driven cavity: flow in a square box whose lid slides, at a Reynolds number of 100.

The solver is plain NumPy, with its loops and its writes to arguments. Give a file's name to draw the flow.
"""

import sys
import time

import numpy as np

import fuser

POINTS, VISCOSITY = 65, 0.01
SPACING = 1 / (POINTS - 1)
TIME_STEP = 0.2 * SPACING**2 / VISCOSITY
# Ghia, Ghia and Shin, J. Comput. Phys. 48 (1982), table I: the strongest backflow on the centre line.
REFERENCE = -0.2109


def around(field):
    return field[1:-1, 2:] + field[1:-1, :-2] + field[2:, 1:-1] + field[:-2, 1:-1]


def slopes(field):
    """Along x and along y, in the interior."""
    return (field[1:-1, 2:] - field[1:-1, :-2]) / (2 * SPACING), (field[2:, 1:-1] - field[:-2, 1:-1]) / (
        2 * SPACING
    )


def advance(stream, vorticity, steps):
    """In the form of a stream function and a vorticity. Rows are y, and the lid is the last."""
    for _ in range(steps):
        for _ in range(20):
            stream[1:-1, 1:-1] = (around(stream) + SPACING**2 * vorticity[1:-1, 1:-1]) / 4
        vorticity[0, :] = -2 * stream[1, :] / SPACING**2
        vorticity[:, 0] = -2 * stream[:, 1] / SPACING**2
        vorticity[:, -1] = -2 * stream[:, -2] / SPACING**2
        vorticity[-1, :] = -2 * stream[-2, :] / SPACING**2 - 2 / SPACING
        (stream_x, stream_y), (vorticity_x, vorticity_y) = slopes(stream), slopes(vorticity)
        diffusion = VISCOSITY * (around(vorticity) - 4 * vorticity[1:-1, 1:-1]) / SPACING**2
        vorticity[1:-1, 1:-1] += TIME_STEP * (diffusion - stream_y * vorticity_x + stream_x * vorticity_y)


def timed(function, steps):
    fields = np.zeros((POINTS, POINTS)), np.zeros((POINTS, POINTS))
    started = time.perf_counter()
    function(*fields, steps)
    return fields[0], time.perf_counter() - started


def draw(stream, path):
    from matplotlib.figure import Figure

    inside = np.linspace(0, 1, POINTS)[1:-1]
    against_v, u = slopes(stream)
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes = figure.subplots(subplot_kw={"aspect": 1, "title": "Lid-driven cavity, Re = 100"})
    figure.colorbar(axes.contourf(inside, inside, np.hypot(u, against_v), 20), label="speed / the lid's")
    axes.streamplot(inside, inside, u, -against_v, color="white", linewidth=0.6, arrowsize=0.6)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    jitted, steps = fuser.jit(advance), 4000
    first_call = timed(jitted, steps)[1]
    (stream, ours), (expected, numpys) = timed(jitted, steps), timed(advance, steps)
    assert np.array_equal(stream, expected)
    backflow = slopes(stream)[1][:, POINTS // 2 - 1].min()
    assert abs(backflow - REFERENCE) < 0.005
    print(f"{steps:,} steps: NumPy {numpys:.2f} s, fuser {ours:.2f} s ({first_call:.2f} s with compiling)")
    print(f"The strongest backflow on the centre line is {backflow:.4f}; the reference is {REFERENCE}.")
    if sys.argv[1:]:
        draw(stream, sys.argv[1])
