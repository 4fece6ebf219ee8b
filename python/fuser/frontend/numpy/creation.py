"""Functions that make arrays. Those without an array operand come by `like=`, or through `makers.py`."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np

from fuser.dialects.algebra import ceildiv, maximum
from fuser.errors import FuserTypeError, FuserValueError
from fuser.frontend import elementwise, movement
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import FLOAT64, DType, Value
from fuser.frontend.numpy.numbers import python_int
from fuser.frontend.numpy.operands import (
    as_dtype,
    as_int,
    as_shape,
    as_size,
    as_value,
    asking_numpy,
    convert,
    has_traced,
)
from fuser.frontend.numpy.recording import builder, fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.traced import TracedArray, TracedScalar, view_of
from fuser.frontend.primitives import cast, compare, where
from fuser.runtime.dtypes import DTYPES


@implements(np.full, gives="array")
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Value:
    fill = as_value(fill_value) if dtype is None else convert("full", fill_value, as_dtype("full", dtype))
    return broadcast_to(fill, as_shape("full", shape))


@implements(np.full_like, gives="array")
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Value:
    x = as_value(a)
    wanted = [python_int(extent) for extent in x.shape] if shape is None else shape
    return _full(wanted, fill_value, x.dtype if dtype is None else dtype)


def _filled(number: int) -> Callable[..., Value]:
    return lambda shape, dtype=None, order="C": _full(shape, number, FLOAT64 if dtype is None else dtype)


def _filled_like(number: int) -> Callable[..., Value]:
    return lambda a, dtype=None, *, shape=None: _full_like(a, number, dtype, shape=shape)


implements(np.zeros, np.empty, np.ndarray, gives="array")(_filled(0))
implements(np.ones, gives="array")(_filled(1))
implements(np.zeros_like, np.empty_like, gives="array")(_filled_like(0))
implements(np.ones_like, gives="array")(_filled_like(1))


@implements(np.copy, gives="array")
def _copy(a: Any, order: str = "K") -> Value:
    return as_value(a)


@implements(np.imag)
def _imag(val: Any) -> Any:
    zeros = _full_like(val, 0)
    if isinstance(val, np.generic):
        return TracedScalar(zeros)
    return TracedArray(zeros).read_only(FuserValueError, "imag: the assignment's destination is read-only")


def _elements_as(name: str, a: Any, dtype: DType) -> Value:
    """NumPy converts each item of a list by itself, and refuses a Python number that does not fit."""
    if isinstance(a, list | tuple) and has_traced(a):
        return movement.concatenate(
            [movement.expand_dims(_elements_as(name, item, dtype), [0]) for item in a], 0
        )
    if dtype.kind in "iu" and a.__class__ is float:
        with asking_numpy(name):
            return convert(name, int(a), dtype)
    if isinstance(a, list | tuple):
        with asking_numpy(name):
            a = np.array(a, dtype)
    return convert(name, a, dtype)


@implements(np.array, gives="array")
def _array(a: Any, dtype: Any = None, *, copy: Any = True, order: str | None = None, ndmin: Any = 0) -> Any:
    x = as_value(a) if dtype is None else _elements_as("array", a, as_dtype("array", dtype))
    result = movement.expand_dims(x, range(as_int("array", ndmin) - x.rank))
    if isinstance(copy, Enum):  # NumPy's own spelling, which SciPy uses. It has no truth value.
        copy = copy.name == "ALWAYS"
    if copy or not isinstance(a, np.ndarray) or x.dtype != a.dtype:
        return result
    if order not in (None, "K") or not isinstance(a, TracedArray):
        # Whether NumPy would copy depends on strides. As a view, a write to either spoils the other.
        return view_of(a, result, may_be_copy=True)
    return a if result is x else a[(None,) * (result.rank - x.rank)]


@implements(np.asarray, np.asanyarray, gives="array")
def _asarray(a: Any, dtype: Any = None, order: str | None = None, *, copy: bool | None = None) -> Any:
    return _array(a, dtype, copy=copy, order=order)


@implements(np.ascontiguousarray, gives="array")
def _ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return _array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray, gives="array")
def _asfortranarray(a: Any, dtype: Any = None) -> Any:
    return _array(a, dtype, copy=None, order="F", ndmin=1)


def _scalar_type(dtype: DType) -> Callable[..., Any]:
    """`np.float32(x)` is `np.asarray(x, np.float32)`, except that it gives a scalar for rank 0."""

    def make(a: Any) -> Any:
        array = _asarray(a, dtype)
        return array.value if isinstance(array, TracedArray) and array.ndim == 0 else array

    return make


for _dtype in DTYPES.values():
    implements(_dtype.type)(_scalar_type(_dtype))


@implements(np.arange)
def _arange(start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None) -> Value:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    # With a uint64 among the bounds, NumPy counts in floats.
    if not all(isinstance(bound, int | np.integer) and not isinstance(bound, np.uint64) for bound in bounds):
        return as_value(np.arange(*bounds, dtype=dtype))
    first, end, stride = as_size("arange", bounds[0]), as_size("arange", bounds[1]), as_int("arange", step)
    if stride == 0:
        raise fail(FuserValueError, "arange: the step must not be zero")
    count = ceildiv(maximum(end - first if stride > 0 else first - end, 0), abs(stride))
    positions = movement.iota(builder(), count)
    if stride != 1:
        positions = elementwise.multiply(positions, positions.like(stride))
    if first != 0:
        positions = elementwise.add(positions, builder().size_value(first))
    return positions if dtype is None else cast(positions, as_dtype("arange", dtype))


def _diagonal_test(name: str, predicate: str, rows: Any, columns: Any, k: Any) -> Value:
    """Compares each element's column with its row plus `k`."""
    row = movement.expand_dims(movement.iota(builder(), rows), [1])
    edge = elementwise.add(row, builder().size_value(as_size(name, k)))
    return compare(predicate, movement.iota(builder(), columns), edge)


def _triangle(name: str, predicate: str) -> Callable[..., Value]:
    def keep(m: Any, k: Any = 0) -> Value:
        x = as_value(m)
        if x.rank == 0:
            raise fail(FuserTypeError, f"{name}: needs an array of at least one dimension")
        return where(_diagonal_test(name, predicate, x.shape[-2:][0], x.shape[-1], k), x, x.like(0))

    return keep


def _pattern(name: str, predicate: str) -> Callable[..., Value]:
    def make(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Value:
        rows, columns = as_shape(name, [N, N if M is None else M])
        return cast(_diagonal_test(name, predicate, rows, columns, k), as_dtype(name, dtype))

    return make


implements(np.tril)(_triangle("tril", "le"))
implements(np.triu)(_triangle("triu", "ge"))
implements(np.tri)(_pattern("tri", "le"))
implements(np.eye)(_pattern("eye", "eq"))


@implements(np.identity)
def _identity(n: Any, dtype: Any = None) -> Value:
    return _pattern("identity", "eq")(n, dtype=dtype)
