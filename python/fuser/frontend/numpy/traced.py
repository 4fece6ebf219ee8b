"""The stand-ins for NumPy's arrays and scalars, and NumPy's dispatch to it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from fuser.errors import FuserError, FuserTypeError, FuserValueError, TracedValueError, UnsupportedError
from fuser.frontend import RECORDING, views
from fuser.frontend.builder import DType, Value
from fuser.frontend.numpy.memory import CapturedMemory, MaybeShared, Memory
from fuser.frontend.numpy.recording import (
    current,
    fail,
    leak_error,
    library_function,
    retrace_if_knowable,
    retrace_if_made,
    written_by,
)
from fuser.frontend.numpy.registry import RULES, Gives
from fuser.signature import flatten

if TYPE_CHECKING:
    from fuser.dialects.algebra import Size

ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "divmod": np.divmod,
    "pow": np.power,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "matmul": np.matmul,
}
COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}

# Methods that are the NumPy function of the same name.
_METHODS = """all any argmax argmin argpartition argsort cumprod cumsum diagonal dot max mean min prod put
ravel repeat round searchsorted squeeze std sum swapaxes take trace var"""


class Traced:
    """Stands in for an array or a number while a function is traced.

    `isinstance` sees the type that it stands for, so that the function takes the branches it would in NumPy.
    """

    @property
    def value(self) -> Value:
        raise NotImplementedError

    @property
    def _parts(self) -> tuple[Value, ...]:
        """The values that it is made of. A stand-in with several, such as `x[mask]`, has no one `value`."""
        return (self.value,)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return call(np.ufunc, (ufunc, method, inputs, options), {})

    def __array_function__(
        self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        return call(function, args, kwargs)

    def __fuser_function__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return call(function, args, kwargs)

    def __reduce__(self) -> NoReturn:
        raise fail(UnsupportedError, "a traced value cannot be pickled")


def call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Traces one call of a NumPy function."""
    retrace_if_made(written_by(function, args, kwargs), _values_among(args, kwargs))
    if isinstance(out := kwargs.get("out"), TracedArray):
        result = call(function, args, {name: value for name, value in kwargs.items() if name != "out"})
        return call(np.ndarray.__setitem__, (function.__name__, out, result), {})
    if recording := RECORDING.get():
        recording.loops.note_work()
    try:
        rule = RULES.get(function)
        if rule is None:
            raise fail(UnsupportedError, f"{function.__module__}.{function.__name__} is not supported")
        result = rule(args, kwargs)
    except UnsupportedError:
        # NumPy would have done this by itself, had the sizes and numbers been plain ones.
        retrace_if_knowable(_values_among(args, kwargs))
        raise
    return _wrap(result, rule.gives, rule.first_argument(args, kwargs))


def _values_among(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Value]:
    yield from (
        part for leaf in flatten((args, kwargs))[0] if isinstance(leaf, Traced) for part in leaf._parts
    )


def _wrap(result: Any, gives: Gives, source: Any) -> Any:
    if type(result) in (tuple, list):
        return type(result)(_wrap(part, gives, source) for part in result)
    if not isinstance(result, Value):
        return result
    if gives == "read-only view":
        return view_of(source, result).read_only(FuserValueError, "the assignment's destination is read-only")
    if result.rank == 0 and (gives == "computed" or (gives == "view" and isinstance(source, np.generic))):
        return TracedScalar(result)
    return view_of(source, result) if gives == "view" else TracedArray(result)


def view_of(source: Any, value: Value, may_be_copy: bool = False) -> TracedArray:
    """An array that shares its memory with `source`, if that has any. `value` is made from `source`'s."""
    if isinstance(source, TracedArray):
        return source.view_as(value, may_be_copy)
    return TracedArray(value, CapturedMemory(value, source) if isinstance(source, np.ndarray) else None)


class TracedData(Traced):
    """What the stand-ins for an `ndarray` and for a NumPy scalar have in common."""

    integer: Size | None = None
    """The same number as a size, if it is a NumPy integer that was passed to the function."""

    def __init__(self, value: Value) -> None:
        self._value = value

    @property
    def value(self) -> Value:
        if self._value.builder is not current().builder:
            raise leak_error()
        return self._value

    def __repr__(self) -> str:
        recording = RECORDING.get()
        if recording is not None and recording.builder is self._value.builder:
            retrace_if_knowable([self._value])
        return f"<traced {self.dtype}{list(self._value.shape)}>"

    def __format__(self, specification: str) -> str:
        if specification:
            self._needs_elements(f"formatting with '{specification}'")
        return repr(self)

    @property
    def dtype(self) -> DType:
        return self._value.dtype

    @property
    def ndim(self) -> int:
        return self._value.rank

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    shape = property(np.shape)
    size = property(np.size)
    nbytes = property(lambda self: self.size * self.itemsize)
    real = property(np.real)
    imag = property(np.imag)
    T = property(np.transpose)
    mT = property(np.matrix_transpose)
    device = "cpu"

    @property
    def flat(self) -> Any:
        return call(np.flatiter, (self,), {})

    @flat.setter
    def flat(self, elements: Any) -> None:
        self.flat[:] = elements

    def __getitem__(self, key: Any) -> Any:
        return call(operator.getitem, (self, key), {})

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        return np

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return call(np.reshape, (self, shape[0] if len(shape) == 1 else shape), options)

    def transpose(self, *axes: Any) -> Any:
        return call(np.transpose, (self, axes[0] if len(axes) == 1 else axes or None), {})

    def astype(self, *args: Any, **options: Any) -> Any:
        return call(np.astype, (self, *args), options)

    def view(self, *args: Any, **options: Any) -> Any:
        return call(np.ndarray.view, (self, *args), options)

    def clip(self, min: Any = None, max: Any = None, *args: Any, **options: Any) -> Any:
        """Before NumPy 2.1 the function needs both limits, and only the method may leave one out."""
        return np.clip(self, min, max, *args, **options)

    def flatten(self, order: str = "C") -> Any:
        return call(np.ravel, (self, order), {}).copy()

    def conjugate(self) -> Any:
        return self if gives_itself(np.ndarray.conjugate, self.dtype) else self.copy()

    conj = conjugate

    def copy(self, order: str = "C") -> Self:
        return type(self)(self.value)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Self:
        return self.copy()

    def __bool__(self) -> bool:
        use = "`if`, `while`, `and`, `or`, max(), min() or bool()"
        self._needs_elements(
            use, "use np.where, np.maximum, np.minimum, & or |, and fuser.while_loop for a loop"
        )

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise fail(FuserTypeError, f"{self!r} cannot be used as an integer")
        return self.__int__()

    def __int__(self) -> int:
        if self.integer is None:
            self._needs_elements("int(), or use as a size or a slice bound,", "pass a Python int instead")
        return self.value.builder.specialize(self.integer)

    def __float__(self) -> float:
        self._needs_elements("float()")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        advice = (
            "pass like=x to np.asarray, np.array, np.zeros and such, so that their results are traced too"
        )
        self._needs_elements("conversion to a NumPy array", advice)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")
        retrace_if_knowable([self.value])
        raise fail(UnsupportedError, f"the array attribute '{name}' is not supported")

    def _needs_elements(self, use: str, advice: str = "return it from the function instead") -> NoReturn:
        retrace_if_knowable([self.value])
        if library := library_function():  # Advice on how to write that is of no use to its caller.
            use, advice = f"{library} is not supported: it", "call it outside the jitted function"
        message = f"{use} needs the values of {self!r}, which are not known while compiling; {advice}"
        raise fail(TracedValueError, message)


class TracedScalar(TracedData):
    """Stands in for a NumPy scalar."""

    __iter__ = None  # Or else `__getitem__` would make it iterable.

    def __init__(self, value: Value, integer: Size | None = None) -> None:
        super().__init__(value)
        self.integer = integer

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type

    def __hash__(self) -> int:
        self._needs_elements("hash()")

    def __round__(self, digits: Any = None) -> Any:
        return self._needs_elements("round()") if digits is None else call(np.round, (self, digits), {})


class TracedArray(TracedData):
    """Stands in for an `ndarray`.

    It is a `path` from its memory's value. A write replaces that value, and each view follows its path anew.
    """

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, value: Value, memory: Memory | None = None, path: views.Path = ()) -> None:
        super().__init__(value)
        self.memory, self.path = memory or Memory(value), path
        self._base = self.memory.contents.value
        self._write_error: tuple[type[FuserError], str] | None = None

    @property
    def value(self) -> Value:
        base = self.memory.read()
        if base is not self._base:
            self._base, self.path = base, views.retraced(self.path, base.tensor)
            self._value = Value(base.builder, self.path[-1] if self.path else base.tensor, self.dtype)
        return super().value

    def view_as(self, value: Value, may_be_copy: bool = False) -> TracedArray:
        """`value` is made from this array's."""
        memory, steps = self.memory, views.path_between(self.value.tensor, value.tensor)
        if steps and views.merges_axes(steps):
            may_be_copy |= not (memory.is_row_major and views.stays_row_major((*self.path, *steps)))
            memory.is_reshaped |= not may_be_copy
        if steps is None or may_be_copy:
            view = TracedArray(value, MaybeShared(value, memory))
        else:
            view = TracedArray(value, memory, (*self.path, *steps))
        view._write_error = self._write_error
        return view

    def read_only(self, error: type[FuserError], message: str) -> Self:
        """Makes a write to this view, or to a view of it, raise."""
        self._write_error = error, message
        return self

    @property
    def is_writable(self) -> bool:
        return self._write_error is None

    def overwrite(self, value: Value) -> None:
        """`value` has this array's shape and dtype."""
        if self._write_error:
            raise fail(*self._write_error)
        self.memory.write(views.written_through(self.memory.read(), self.path, value))

    def copy(self, order: str = "C") -> Self:
        return type(self)(self.value, Memory(self.value, is_row_major=order == "C"))

    def __copy__(self) -> Self:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Self:
        return self.copy("K")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def __len__(self) -> int:
        if self.ndim == 0:
            raise fail(FuserTypeError, "len() of an array of rank 0")
        return self.value.builder.specialize(self.value.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __setitem__(self, key: Any, elements: Any) -> None:
        call(operator.setitem, (self, key, elements), {})

    def __pow__(self, exponent: Any) -> Any:
        # NumPy's operator squares, and that gives bool another dtype than `np.power` does.
        squares = self.dtype == bool and exponent.__class__ is int and exponent == 2
        return np.square(self) if squares else np.power(self, exponent)

    def fill(self, element: Any) -> None:
        self[...] = element

    def sort(self, axis: Any = -1, kind: Any = None, **options: Any) -> None:
        self[...] = np.sort(self, operator.index(axis), kind, **options)

    def partition(self, kth: Any, axis: Any = -1, **options: Any) -> None:
        self[...] = np.partition(self, kth, operator.index(axis), **options)


def gives_itself(method: Callable[[Any], Any], dtype: DType) -> bool:
    """Whether NumPy skips the copy where a method has nothing to do. That varies with dtype and version."""
    array = np.zeros(1, dtype)
    return method(array) is array


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **options: function(self, *args, **options)


def _reflected(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self, other: ufunc(other, self)


def _in_place(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self, other: ufunc(self, other, out=self)


for _name, _function in (ARITHMETIC | COMPARISONS | UNARY).items():
    setattr(TracedData, f"__{_name}__", _method(_function))
for _name, _function in ARITHMETIC.items():
    setattr(TracedData, f"__r{_name}__", _reflected(_function))
    setattr(TracedArray, f"__i{_name}__", _in_place(_function))
for _name in _METHODS.split():
    setattr(TracedData, _name, _method(getattr(np, _name)))
