"""What the NumPy functions that become library steps have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from fuser.dialects.algebra import Size, product
from fuser.frontend import movement
from fuser.frontend.builder import DType, Value
from fuser.frontend.library import library_step
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.complex_arrays import from_pairs, is_complex, joined, parts_of, strongly, to_pairs
from fuser.frontend.numpy.operands import as_value, asking_numpy
from fuser.frontend.numpy.recording import builder
from fuser.frontend.numpy.registry import TAKES_COMPLEX, implements

_Function = TypeVar("_Function", bound=Callable[..., Any])


def implements_in_library(*functions: Any) -> Callable[[_Function], _Function]:
    TAKES_COMPLEX.update(functions)
    return implements(*functions)


def traced(operand: Any) -> Any:
    """A traced array, real or complex."""
    if is_complex(operand):
        return joined(*map(as_array, parts_of(operand, strongly(operand))))
    return as_array(operand)


def shape_of(array: Any) -> tuple[Size, ...]:
    return as_value(array.real).shape


def probe(function: Callable[..., Any], *arrays: Any, **options: Any) -> Any:
    """NumPy's answer for one element of each array, which checks the options and has the result's types."""
    with asking_numpy(function.__name__), np.errstate(all="ignore"):
        return function(*(np.ones((1,) * array.ndim, array.dtype) for array in arrays), **options)


def is_empty(*arrays: Any) -> bool:
    return any(builder().decide(product(shape_of(array)), "eq", 0) for array in arrays)


def on_nothing(function: Callable[..., Any], *arrays: Any, **options: Any) -> Any:
    """The answer where an array is empty, which does not depend on any element."""
    zeros = [np.zeros(tuple(map(builder().specialize, shape_of(array))), array.dtype) for array in arrays]
    with asking_numpy(function.__name__):
        results = function(*zeros, **options)
    return type(results)(*map(_constant, results)) if isinstance(results, tuple) else _constant(results)


def _constant(result: Any) -> Any:
    return traced(result) if np.ndim(result) else traced(result)[()]


def call_library(name: str, arrays: Sequence[Any], like: Any, *shapes: Sequence[Size], **options: Any) -> Any:
    """The results are nested and typed `like` a probe's, and have the `shapes`."""
    inputs = [to_pairs(array) if is_complex(array) else array.value for array in arrays]
    dtypes = [array.dtype for array in arrays]
    if not isinstance(like, tuple):
        stored = library_step(
            name, inputs, _stored_shape(shapes[0], like.dtype), [*dtypes, like.dtype], **options
        )
        return _as_result(stored, like.dtype)
    stored_shapes = [_stored_shape(shape, each.dtype) for shape, each in zip(shapes, like)]
    length = sum(map(product, stored_shapes))
    flat = library_step(name, inputs, [length], [*dtypes, like[0].real.dtype], **options)
    results: list[Any] = []
    start: Size = 0
    for shape, each in zip(stored_shapes, like):
        stored = movement.reshape(movement.narrow(flat, 0, start, product(shape)), shape)
        results.append(_as_result(stored, each.dtype))
        start += product(shape)
    return type(like)(*results)


def _stored_shape(shape: Sequence[Size], dtype: DType) -> list[Size]:
    return [*shape, 2] if dtype.kind == "c" else [*shape]


def _as_result(stored: Value, dtype: DType) -> Any:
    array = from_pairs(as_array(stored)).copy() if dtype.kind == "c" else as_array(stored)
    return array if array.ndim else array[()]
