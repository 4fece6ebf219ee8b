"""`np.fft`, as library steps. Each transform becomes one of the four that take any number of axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuser.dialects.algebra import Size, maximum
from fuser.errors import FuserValueError
from fuser.frontend.numpy.library_calls import (
    call_library,
    implements_in_library,
    is_empty,
    probe,
    shape_of,
    traced,
)
from fuser.frontend.numpy.numbers import python_int
from fuser.frontend.numpy.operands import as_axes, as_size
from fuser.frontend.numpy.recording import builder, fail


def _transform(
    kind: str, a: Any, lengths: Sequence[Any] | None, axes: Sequence[Any] | None, norm: Any
) -> Any:
    """`kind` is "fft", "ifft", "rfft" or "irfft". The real ones keep half of the last axis's spectrum."""
    x = traced(a)
    numbers = as_axes(kind, range(-len(lengths), 0) if axes is None and lengths else axes, x.ndim)
    lengths = [None] * len(numbers) if lengths is None else lengths
    if len(lengths) != len(numbers) or not numbers:
        raise fail(FuserValueError, f"{kind}: got {len(lengths)} lengths for {len(numbers)} axes")
    like = probe(getattr(np.fft, kind), x, n=2, norm=norm)
    shape = list(shape_of(x))
    for axis, length in zip(numbers, lengths):
        is_halved = kind.endswith("rfft") and axis == numbers[-1]
        is_spectrum = is_halved and kind == "irfft"
        points = (
            (2 * shape[axis] - 2 if is_spectrum else shape[axis]) if length is None else as_size(kind, length)
        )
        builder().require(points, "gt", 0, f"{kind}: the number of points must be positive, not {{lhs}}")
        x = _resized(x, axis, points // 2 + 1 if is_spectrum else points)
        shape[axis] = points // 2 + 1 if is_halved and not is_spectrum else points
    if is_empty(x):
        return traced(np.zeros(list(map(builder().specialize, shape)), like.dtype))
    computed = like.real.dtype if kind == "rfft" else np.result_type(like.dtype, np.complex64)
    return call_library(f"fft.{kind}n", [x.astype(computed)], like, shape, axes=numbers, norm=norm)


def _resized(x: Any, axis: int, length: Size) -> Any:
    """Cut short, or padded with zeros."""
    if length == shape_of(x)[axis]:
        return x
    missing = python_int(maximum(length - shape_of(x)[axis], 0))
    padded = np.pad(x, [(0, missing if own == axis else 0) for own in range(x.ndim)])
    return padded[(slice(None),) * axis + (slice(python_int(length)),)]


def _register(kind: str) -> None:
    @implements_in_library(getattr(np.fft, kind))
    def along_one(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
        return _transform(kind, a, [n], [axis], norm)

    @implements_in_library(getattr(np.fft, f"{kind}2"))
    def along_two(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
        return _transform(kind, a, s, axes, norm)

    @implements_in_library(getattr(np.fft, f"{kind}n"))
    def along_all(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
        return _transform(kind, a, s, axes, norm)


for _kind in "fft", "ifft", "rfft", "irfft":
    _register(_kind)

_OPPOSITE_NORMS = {None: "forward", "backward": "forward", "forward": "backward"}


@implements_in_library(np.fft.hfft)
def _hfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return _transform("irfft", np.conjugate(traced(a)), [n], [axis], _OPPOSITE_NORMS.get(norm, norm))


@implements_in_library(np.fft.ihfft)
def _ihfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return np.conjugate(_transform("rfft", a, [n], [axis], _OPPOSITE_NORMS.get(norm, norm)))


def _shifting(function: Any, sign: int) -> None:
    @implements_in_library(function)
    def build(x: Any, axes: Any = None) -> Any:
        array = traced(x)
        numbers = as_axes(function.__name__, axes, array.ndim)
        return np.roll(array, [python_int(sign * (shape_of(array)[axis] // 2)) for axis in numbers], numbers)


_shifting(np.fft.fftshift, 1)
_shifting(np.fft.ifftshift, -1)
