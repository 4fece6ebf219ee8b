"""The stand-ins for complex arrays and scalars. Each is a pair of real ones, as is all that kernels see."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self

import numpy as np

from fuser.errors import UnsupportedError
from fuser.frontend.builder import DType, Value
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_value, asking_numpy, convert, has_traced, is_weak
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.traced import ARITHMETIC, Traced, TracedArray, TracedData, TracedScalar, call
from fuser.runtime.dtypes import PART_DTYPES, supported_dtype

Pair = tuple[Any, Any]
"""The real and the imaginary part: traced, and of one shape and dtype."""


class TracedComplex(TracedData):
    def __init__(self, real: Any, imag: Any) -> None:
        super().__init__(real._value)
        self.pair = real, imag

    @property
    def value(self) -> NoReturn:
        raise fail(UnsupportedError, f"this use of {self.dtype} is not supported")

    @property
    def _parts(self) -> tuple[Value, ...]:
        return tuple(value for part in self.pair for value in part._parts)

    @property
    def dtype(self) -> DType:
        return np.result_type(self._value.dtype, np.complex64)

    def copy(self, order: str = "C") -> Self:
        return type(self)(*(part.copy() for part in self.pair))

    def conjugate(self) -> Any:
        return np.conjugate(self)

    conj = conjugate

    def __repr__(self) -> str:
        return f"<traced {self.dtype}{list(self._value.shape)}>"

    def __bool__(self) -> bool:
        return bool(np.not_equal(self, 0))

    def __complex__(self) -> complex:
        return complex(*map(float, self.pair))


class ComplexScalar(TracedComplex):
    __iter__ = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type


def _part(function: Callable[[Any], Any]) -> property:
    return property(function, lambda self, elements: operator.setitem(function(self), ..., elements))


class ComplexArray(TracedComplex):
    __hash__ = None  # type: ignore[assignment]

    real, imag = _part(np.real), _part(np.imag)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def __len__(self) -> int:
        return len(self.pair[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __setitem__(self, key: Any, elements: Any) -> None:
        call(operator.setitem, (self, key, elements), {})

    def fill(self, element: Any) -> None:
        self[...] = element


for _name, _ufunc in ARITHMETIC.items():
    setattr(ComplexArray, f"__i{_name}__", lambda self, other, ufunc=_ufunc: ufunc(self, other, out=self))


def joined(real: Any, imag: Any) -> Any:
    """The complex array or scalar that has these parts. Lists of parts give a list."""
    if type(real) in (tuple, list):
        return type(real)(map(joined, real, imag))
    return (ComplexArray if isinstance(real, np.ndarray) else ComplexScalar)(real, imag)


def from_pairs(pairs: Any) -> ComplexArray:
    """A view of a real array whose last axis holds the two parts, as memory does."""
    return ComplexArray(pairs[..., 0], pairs[..., 1])


def to_pairs(operand: Any) -> Value:
    return as_value(np.stack(parts_of(operand, operand.dtype), axis=-1))


def is_complex(operand: Any) -> bool:
    """Whether it is a complex number, array or dtype, or holds one."""
    kind = type(operand)
    if kind in (tuple, list, dict):
        return any(map(is_complex, operand.values() if kind is dict else operand))
    if issubclass(kind, np.ndarray | np.dtype):
        return bool(getattr(operand, "dtype", operand).kind == "c")
    if kind is str:
        return operand in ("complex", "complex64", "complex128", "c8", "c16")
    return issubclass(operand if kind is type else kind, TracedComplex | complex | np.complexfloating)


def part_dtype(name: str, dtype: Any) -> DType:
    with asking_numpy(name):
        return PART_DTYPES.get(np.dtype(dtype)) or supported_dtype(np.dtype(dtype))


def promotes_as(operand: Any) -> Any:
    """What `np.result_type` takes in the operand's place."""
    if is_weak(operand) or type(operand) is complex:
        return operand.__class__(0)
    if isinstance(operand, TracedData):
        return operand.dtype
    if type(operand) in (tuple, list) and has_traced(operand):
        return np.result_type(*map(strongly, operand))
    return as_value(operand).dtype if isinstance(operand, Traced | Value) else np.asarray(operand).dtype


def strongly(operand: Any) -> DType:
    """The dtype that `np.asarray` would give it."""
    return np.result_type(promotes_as(operand))


def parts_of(operand: Any, dtype: Any, name: str = "astype") -> Pair:
    """The parts that the operand has once it is converted to a complex dtype."""
    wanted = part_dtype(name, dtype)
    if isinstance(operand, TracedComplex):
        real, imag = (part if part.dtype == wanted else part.astype(wanted) for part in operand.pair)
    elif type(operand) in (tuple, list) and has_traced(operand):
        real, imag = (np.stack(parts) for parts in zip(*(parts_of(item, dtype, name) for item in operand)))
    elif is_complex(operand):
        with asking_numpy(name):
            plain = np.asarray(operand, dtype)
        real, imag = as_array(plain.real), as_array(plain.imag)
    else:
        is_array = isinstance(operand, TracedArray | TracedScalar)
        real = operand.astype(wanted) if is_array else as_array(convert(name, operand, wanted))
        imag = np.zeros_like(real)
    return real, imag


def computed(part: Any) -> Any:
    """NumPy gives a computed result of rank 0 as a scalar."""
    return TracedScalar(part.value) if part.ndim == 0 else part
