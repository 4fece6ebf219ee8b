"""Reads the arguments of NumPy functions: operands with NumPy's promotion, sizes, and axes."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuser.dialects.algebra import Size
from fuser.errors import (
    FuserAxisError,
    FuserError,
    FuserIndexError,
    FuserOverflowError,
    FuserTypeError,
    FuserValueError,
    UnsupportedError,
)
from fuser.frontend import movement
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import DType, Value, kind_of
from fuser.frontend.numpy.numbers import TracedInt, TracedNumber, is_computed_int
from fuser.frontend.numpy.recording import builder, fail
from fuser.frontend.numpy.traced import Traced, TracedArray, TracedScalar, view_of
from fuser.frontend.primitives import cast
from fuser.runtime.arrays import describe
from fuser.runtime.dtypes import supported_dtype

_OUR_ERRORS: dict[type[Exception], type[FuserError]] = {
    UnsupportedError: UnsupportedError,
    OverflowError: FuserOverflowError,
    TypeError: FuserTypeError,
    ValueError: FuserValueError,
    IndexError: FuserIndexError,
}


@contextmanager
def asking_numpy(name: str) -> Iterator[None]:
    """Gives the errors that NumPy raises inside the op's name and the user's line."""
    try:
        yield
    except tuple(_OUR_ERRORS) as error:
        if "location" in vars(error):
            raise
        ours = next(ours for theirs, ours in _OUR_ERRORS.items() if isinstance(error, theirs))
        raise fail(ours, f"{name}: {error}") from None


def is_weak(operand: Any) -> bool:
    """Whether it is a Python int or float, which adapts to the dtype of other operands."""
    return operand.__class__ is int or operand.__class__ is float


def has_traced(operand: Any) -> bool:
    return any(map(has_traced, operand)) if isinstance(operand, list | tuple) else isinstance(operand, Traced)


def as_dtype(name: str, dtype: Any) -> DType:
    with asking_numpy(name):
        return supported_dtype(np.dtype(dtype))


def as_value(operand: Any) -> Value:
    """What `np.asarray` would make of it."""
    if isinstance(operand, Traced):
        return operand.value
    if isinstance(operand, Value):
        return operand
    if has_traced(operand):
        parts = promote("array", [as_value(part) for part in operand])
        return movement.concatenate([movement.expand_dims(part, [0]) for part in parts], 0)
    with asking_numpy("a constant"):
        describe(operand)  # Refuses masked arrays and matrices, which `asarray` would strip of their meaning.
        array = np.asarray(operand)
        supported_dtype(array.dtype)
    return broadcast_to(builder().constant(_without_repeats(array), array.dtype), array.shape)


def captured(array: NDArray[Any]) -> TracedArray:
    """A plain array as a traced one."""
    return view_of(array, as_value(array))


def _without_repeats(array: NDArray[Any]) -> NDArray[Any]:
    """The least that broadcasts back to `array`, so that `np.ones(shape)` costs a kernel no loads."""
    if array.size <= 1:
        return array
    bits = array.view(f"u{array.itemsize}")
    first = bits.flat[0]
    if first == bits.flat[-1] and (bits == first).all():
        return array[(0,) * array.ndim + (...,)]
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def as_operand(operand: Any) -> Any:
    """A `Value`, or the operand itself if it is weak."""
    return operand if is_weak(operand) else as_value(operand)


def convert(name: str, operand: Any, dtype: DType) -> Value:
    """An operand as `dtype`. A Python int must fit it; anything else is cast."""
    if not is_weak(operand):
        return cast(as_value(operand), dtype)
    if operand.__class__ is int and dtype.kind in "iu" and not is_computed_int(operand):
        size = as_size(name, operand)
        limits = np.iinfo(dtype)
        message = f"{name}: the Python integer {{lhs}} is out of bounds for {dtype}"
        if isinstance(size, int) or dtype.itemsize < 8:
            builder().require(size, "le", limits.max, message, "overflow")
        if isinstance(size, int) or dtype != np.int64:
            builder().require(size, "ge", limits.min, message, "overflow")
    if isinstance(operand, TracedInt) and kind_of(dtype) == "f":
        return operand.as_float(dtype)
    if isinstance(operand, TracedNumber):
        return cast(operand.value, dtype)
    with asking_numpy(name):
        return builder().constant(operand if dtype.kind in "iu" else float(operand), dtype)


def stand_in(operand: Any) -> Any:
    """Something small that NumPy promotes as it would the result of `as_operand`."""
    return np.zeros(1, operand.dtype) if isinstance(operand, Value) else operand.__class__(0)


def promote(name: str, operands: Sequence[Any]) -> list[Value]:
    """The operands in their common dtype."""
    operands = [as_operand(operand) for operand in operands]
    with asking_numpy(name):
        dtype = supported_dtype(np.result_type(*map(stand_in, operands)))
    return [convert(name, operand, dtype) for operand in operands]


def check_cast(name: str, source: DType, target: DType, casting: Any) -> None:
    with asking_numpy(name):
        if not np.can_cast(source, target, casting):
            raise TypeError(f"cannot cast from {source} to {target} according to the rule '{casting}'")


def as_size(name: str, number: Any) -> Size:
    """An integer that may stay a run-time value."""
    if isinstance(number, TracedInt | TracedScalar) and number.integer is not None:
        return number.integer
    return as_int(name, number)


def as_int(name: str, number: Any) -> int:
    """An integer that shapes the program, and so is specialized."""
    if type(number) is int:
        return number
    with asking_numpy(name):
        return operator.index(number)


def is_sequence(operand: Any) -> bool:
    return isinstance(operand, list | tuple | range) or (isinstance(operand, np.ndarray) and operand.ndim > 0)


def as_items(operand: Any) -> list[Any]:
    """The items of an argument that may be one item or a sequence of them."""
    return list(operand) if is_sequence(operand) else [operand]


def as_shape(name: str, shape: Any) -> list[Size]:
    sizes = [as_size(name, extent) for extent in as_items(shape)]
    for size in sizes:
        builder().require(size, "ge", 0, f"{name}: an extent is negative, {{lhs}}")
    return sizes


def as_axis(name: str, axis: Any, rank: int) -> int:
    number = as_int(name, axis)
    if not -rank <= number < rank:
        raise fail(FuserAxisError, f"{name}: axis {number} is out of bounds for an array of dimension {rank}")
    return number % rank


def as_axes(name: str, axes: Any, rank: int) -> list[int]:
    """Distinct axes; None means all."""
    numbers = list(range(rank)) if axes is None else [as_axis(name, axis, rank) for axis in as_items(axes)]
    if len(set(numbers)) < len(numbers):
        raise fail(FuserValueError, f"{name}: an axis is repeated in {numbers}")
    return numbers


def along(name: str, operand: Any, axis: Any) -> tuple[Value, int]:
    """The operand and its axis, for functions that flatten it when the axis is None."""
    x = as_value(operand)
    if axis is None or x.rank == 0:
        x = movement.reshape(x, [x.size])
    return x, 0 if axis is None else as_axis(name, axis, x.rank)
