"""Short NumPy functions as people write them, with no thought for what a compiler accepts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_NEIGHBOURS = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)]


@dataclass(frozen=True)
class Everyday:
    """`arguments` takes a generator, and the side of a square with about as many elements as an array."""

    function: Callable[..., Any]
    arguments: Callable[[np.random.Generator, int], tuple[Any, ...]]


EVERYDAY: dict[str, Everyday] = {}


def _taking(arguments: Callable[[np.random.Generator, int], tuple[Any, ...]]) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        EVERYDAY[function.__name__] = Everyday(function, arguments)
        return function

    return register


def _squares(count: int, dtype: type = np.float64) -> Callable[[np.random.Generator, int], tuple[Any, ...]]:
    return lambda random, side: tuple(random.random((side, side)).astype(dtype) for _ in range(count))


@_taking(_squares(1, np.float32))
def sum_down_columns(x: Any) -> Any:
    return np.cumsum(x, axis=0)


@_taking(_squares(1, np.float32))
def sum_along_rows(x: Any) -> Any:
    return np.cumsum(x, axis=1)


@_taking(_squares(1, np.float32))
def max_pool(image: Any) -> Any:
    return sliding_window_view(image, (3, 3)).max(axis=(2, 3))


@_taking(_squares(1, np.float32))
def box_filter(image: Any) -> Any:
    return sliding_window_view(image, (5, 5)).mean(axis=(2, 3))


@_taking(lambda random, n: (random.random((n, n // 3, 3), np.float32), random.random((3, 3), np.float32)))
def colour_transform(image: Any, matrix: Any) -> Any:
    return image @ matrix.T


@_taking(lambda random, n: (random.random((n, n), np.float32), random.random(n, np.float32)))
def matrix_vector(matrix: Any, vector: Any) -> Any:
    return matrix @ vector


@_taking(lambda random, n: _squares(2, np.float32)(random, n // 2))
def matrix_product(a: Any, b: Any) -> Any:
    return a @ b


@_taking(_squares(1))
def histogram(samples: Any) -> Any:
    return np.histogram(samples, 100, (0, 1))[0]


@_taking(lambda random, n: (random.integers(0, 1000, n * n), random.random(n * n)))
def add_at(cells: Any, charges: Any) -> Any:
    density = np.zeros(1000)
    np.add.at(density, cells, charges)
    return density


@_taking(_squares(2))
def reaction_diffusion(a: Any, b: Any) -> Any:
    def spread(field: Any) -> Any:
        return sum(np.roll(field, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * field

    reacted = a * b**2
    return a + 0.2 * spread(a) - reacted + 0.04 * (1 - a), b + 0.1 * spread(b) + reacted - 0.1 * b


@_taking(lambda random, n: (random.integers(0, 2, (n, n), np.uint8),))
def game_of_life(cells: Any) -> Any:
    crowd = sum(np.roll(cells, shift, (0, 1)) for shift in _NEIGHBOURS)
    return ((crowd == 3) | (crowd - cells == 3)).astype(np.uint8)


@_taking(_squares(1))
def median_filter(image: Any) -> Any:
    return np.median([np.roll(image, shift, (0, 1)) for shift in _NEIGHBOURS], axis=0)


@_taking(lambda random, n: (random.random(n * n), np.linspace(0, 1, 40), random.random(40)))
def interpolate(points: Any, knots: Any, heights: Any) -> Any:
    return np.interp(points, knots, heights)


@_taking(lambda random, n: (random.random((n * n // 9, 3, 3)), random.random((n * n // 9, 3))))
def rotate_each(rotations: Any, vectors: Any) -> Any:
    return np.einsum("pab,pb->pa", rotations, vectors)


@_taking(lambda random, n: (np.where(random.random((n, n)) < 0.1, np.nan, random.random((n, n))),))
def standardize_with_gaps(table: Any) -> Any:
    return (table - np.nanmean(table, axis=0)) / np.nanstd(table, axis=0)


@_taking(lambda random, n: (np.exp(1j * random.random((n, n))), random.random((n, n))))
def split_step(wave: Any, potential: Any) -> Any:
    kicked = wave * np.exp(-0.1j * potential)
    return np.fft.ifft2(np.fft.fft2(kicked) * np.exp(-0.1j * potential.T))


@_taking(_squares(1))
def soften(x: Any) -> Any:
    softened = x.copy()
    is_large = softened > 0.5
    softened[is_large] = np.log1p(softened[is_large])
    return softened
