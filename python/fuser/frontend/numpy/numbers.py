"""Stand-ins for Python's own numbers, which are weak: they take the dtype of the array they meet."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from fuser.dialects.algebra import Expr, Fact, Size, maximum, minimum, product, terms_of
from fuser.errors import FuserError, TracedValueError
from fuser.frontend import RECORDING, elementwise
from fuser.frontend.builder import BOOL, FLOAT64, INT64, DType, Value
from fuser.frontend.numpy.recording import builder, fail, leak_error, retrace_if_knowable
from fuser.frontend.numpy.traced import ARITHMETIC, COMPARISONS, UNARY, Traced
from fuser.frontend.primitives import cast

INT64_RANGE = range(-(2**63), 2**63)
_MAX_SYMBOLIC_POWER = 8
_EXACT_BITS = 53
_MAX_SHIFT = 62  # The constants in a size have 64 bits, though its value may have more.
_DIVISIONS = ("truediv", "floordiv", "mod")
_INTEGER_OPERATORS = ("add", "sub", "mul", "floordiv", "mod", "and", "or")
_FLOAT_OPERATORS = (*COMPARISONS, *_DIVISIONS, "add", "sub", "mul", "pow")


class TracedNumber(Traced):
    """Arithmetic is recorded where it can be. Anything else makes the Program specific to the value."""

    def plain(self) -> Any:
        """The number itself, on which the Program then depends."""
        raise NotImplementedError

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.plain(), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")
        return getattr(self.plain(), name)

    def __repr__(self) -> str:
        return repr(self.plain()) if RECORDING.get() else f"<traced {self.__class__.__name__}>"

    def __copy__(self) -> TracedNumber:
        return self

    def __deepcopy__(self, memo: Any) -> TracedNumber:
        return self


class TracedInt(TracedNumber):
    """An `int` that is a run-time size. Comparing it records a guard, and gives a plain bool."""

    def __init__(self, size: Expr) -> None:
        self._size = size
        self._builder = builder()

    @property
    def integer(self) -> Expr:
        if self._builder is not builder():
            raise leak_error()
        return self._size

    @property
    def value(self) -> Value:
        """As an int64, which unlike Python's integers would wrap."""
        if not isinstance(self.integer, Fact) and not self.is_within(63):
            self._retrace()
        return self._builder.size_value(self.integer)

    def is_within(self, bits: int) -> bool:
        """Whether its magnitude is below 2 ** bits. An array that has a longer axis cannot exist."""
        size = self.integer
        if isinstance(size, Fact) and size.kind == "extent" and bits >= _EXACT_BITS:
            return True
        return _is_within(size, bits)

    def as_float(self, dtype: DType = FLOAT64) -> Value:
        """Rounded as Python's `float` rounds it, and then to `dtype`."""
        size, builder = self.integer, self._builder
        if self.is_within(_EXACT_BITS):
            return cast(builder.size_value(size), dtype)
        # Rounding needs only the leading 55 bits or more, and whether any other is set. An int64 has room
        # for 61 of them, so each Program serves a range of 7 powers of two.
        shift = max(builder.example(size).bit_length() - 55, 0) // 7 * 7
        if shift > _MAX_SHIFT:
            self._retrace()
        leading, rest = builder.divmod(size, 2**shift)
        if not _is_within(leading, 61) or (shift and _is_within(leading, 54)):
            self._retrace()
        doubled = cast(builder.size_value(2 * leading + minimum(rest, 1)), FLOAT64)
        return cast(elementwise.multiply(doubled, doubled.like(2.0 ** (shift - 1))), dtype)

    @property
    def is_positive(self) -> bool:
        return self._builder.decide(self.integer, "gt", 0)

    def _retrace(self) -> NoReturn:
        retrace_if_knowable([self._builder.size_value(self.integer)])
        raise _unknown(self)

    def __hash__(self) -> int:
        """A cache is about to keep this, and perhaps what is computed from it, beyond the trace."""
        self._retrace()

    def plain(self) -> int:
        if self._builder.example(self.integer) not in INT64_RANGE:  # No guard could spell it.
            self._retrace()
        return self._builder.specialize(self.integer)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    def __index__(self) -> int:
        return self.plain()

    def __bool__(self) -> bool:
        return self._builder.decide(self.integer, "ne", 0)


class TracedFloat(TracedNumber):
    """A run-time `float`, or the `bool` that comparing one gives, or an `int` that a loop computes.

    It is `from_sizes` if no float argument went into it. It is positive if it has `factors` and they all are.
    """

    def __init__(self, value: Value, from_sizes: bool = False, factors: Sequence[Any] = ()) -> None:
        self._value = value
        self.from_sizes = from_sizes
        self.factors = factors

    @property
    def value(self) -> Value:
        if self._value.builder is not builder():
            raise leak_error()
        return self._value

    def plain(self) -> Any:
        retrace_if_knowable([self.value])
        raise _unknown(self)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return {"b": bool, "i": int, "f": float}[self._value.kind]

    def __bool__(self) -> bool:
        return bool(self.plain())

    def __hash__(self) -> int:
        return hash(self.plain())

    @cached_property
    def is_positive(self) -> bool:
        return bool(self.factors) and all(map(_is_positive, self.factors))


def _unknown(number: TracedNumber) -> FuserError:
    message = f"Python needs the value of a {number.__class__.__name__} that changes in a loop"
    return fail(
        TracedValueError, f"{message}, which is not known while compiling; use NumPy's functions on it"
    )


def is_computed_int(number: Any) -> bool:
    return isinstance(number, TracedFloat) and number.__class__ is int


def is_host_int(number: Any) -> bool:
    """An int, a bool or a run-time size, but not one that a kernel computes."""
    return isinstance(number, int) and not isinstance(number, TracedFloat)


def python_int(size: Size) -> int | TracedInt:
    """A size as the traced function sees it."""
    return TracedInt(size) if isinstance(size, Expr) else size


def _is_within(size: Size, bits: int) -> bool:
    largest = 2**bits - 1
    return builder().decide(size, "le", largest) and builder().decide(size, "ge", -largest)


def _plain(number: Any) -> Any:
    return number.plain() if isinstance(number, TracedNumber) else number


def _on_sizes(name: str, a: Size, b: Size) -> Any:
    """An operator on integers, or None if sizes cannot express it."""
    if name in COMPARISONS:
        return builder().decide(a, name, b)
    if name == "divmod":
        return tuple(map(python_int, builder().divmod(a, b)))
    size = _size_arithmetic(name, a, b)
    if size is None or any(factor not in INT64_RANGE for _, factor in terms_of(size)):
        return None
    return python_int(size)


def _size_arithmetic(name: str, a: Size, b: Size) -> Size | None:
    if name in ("add", "sub", "mul"):
        size: Size = getattr(operator, name)(a, b)
        return size
    if name in ("floordiv", "mod"):
        return builder().divmod(a, b)[name == "mod"]
    if name == "pow" and isinstance(b, int) and 0 <= b <= _MAX_SYMBOLIC_POWER:
        return product([a] * b)
    if name in ("lshift", "rshift") and isinstance(b, int) and 0 <= b < 63:
        return a * (1 << b) if name == "lshift" else a // (1 << b)
    return None


def _on_floats(name: str, a: Any, b: Any) -> TracedFloat | None:
    """An operator whose operands Python converts to floats, or None if this is not one."""
    has_float = float in (a.__class__, b.__class__)
    if not (name == "truediv" or (has_float and name in _FLOAT_OPERATORS)):
        return None
    if name in _DIVISIONS and not isinstance(b, TracedFloat) and b == 0:
        return None  # Python raises.
    # Python compares with an int, and divides two, without rounding them first.
    if (name in COMPARISONS or not has_float) and not (_is_exact(a) and _is_exact(b)):
        return None
    from_sizes = all(n.from_sizes for n in (a, b) if isinstance(n, TracedFloat))
    # IEEE's answer to 1 / 0.0 or (-1.0) ** 0.5 is not Python's, and a size was a plain int on the first call.
    is_root_or_reciprocal = name == "pow" and not (type(b) is int and b >= 0)
    critical = a if is_root_or_reciprocal else b if name in _DIVISIONS and isinstance(b, TracedFloat) else 1
    if from_sizes and not _is_positive(critical):
        return None
    value = elementwise.apply((ARITHMETIC | COMPARISONS)[name].__name__, _as_float(a), _as_float(b))
    factors = {"add": (a, b), "mul": (a, b), "truediv": (a, b), "pow": (a,)}.get(name, ())
    return TracedFloat(value, from_sizes, factors)


def _on_computed_ints(name: str, a: Any, b: Any) -> TracedFloat | None:
    """They are int64, and wrap. Bools stay bools under `&` and `|`."""
    is_logical = name in ("and", "or") and a.__class__ is b.__class__ is bool
    if not (is_logical or is_computed_int(a) or is_computed_int(b)):
        return None
    dtype = BOOL if is_logical else INT64
    values = (
        cast(n.value, dtype) if isinstance(n, TracedNumber) else builder().constant(n, dtype) for n in (a, b)
    )
    return TracedFloat(elementwise.apply((ARITHMETIC | COMPARISONS)[name].__name__, *values))


def _as_float(number: Any) -> Value:
    if isinstance(number, TracedInt):
        return number.as_float()
    if isinstance(number, TracedFloat):
        return cast(number.value, FLOAT64)
    return builder().constant(float(number), FLOAT64)


def _is_exact(number: Any) -> bool:
    """Whether a float holds it exactly."""
    if isinstance(number, TracedInt):
        return number.is_within(_EXACT_BITS)
    return type(number) is not int or number.bit_length() <= _EXACT_BITS


def _is_positive(number: Any) -> bool:
    return number.is_positive if isinstance(number, TracedInt | TracedFloat) else bool(number > 0)


def _operate(name: str, a: Any, b: Any) -> Any:
    operands = a, b
    if any(isinstance(operand, np.ndarray | np.generic) for operand in operands):
        return (ARITHMETIC | COMPARISONS)[name](a, b)
    result = None
    if all(is_host_int(n) for n in operands):
        sizes = [n.integer if isinstance(n, TracedInt) else int(n) for n in operands]
        if all(isinstance(size, Expr) or size in INT64_RANGE for size in sizes):
            result = _on_sizes(name, *sizes)
    elif all(isinstance(n, int) for n in operands) and (name in COMPARISONS or name in _INTEGER_OPERATORS):
        result = _on_computed_ints(name, a, b)
    if result is None and all(isinstance(n, int | float) for n in operands):
        result = _on_floats(name, a, b)
    if result is not None:
        return result
    if not all(isinstance(n, int | float | complex) for n in operands) and name in COMPARISONS:
        return NotImplemented  # `n == None` needs no guard.
    return (divmod if name == "divmod" else getattr(operator, f"__{name}__"))(_plain(a), _plain(b))


def _binary(name: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    return lambda self, other: _operate(name, other, self) if reflected else _operate(name, self, other)


def _unary(name: str) -> Callable[[TracedNumber], Any]:
    def operate(self: TracedNumber) -> Any:
        if isinstance(self, TracedInt):
            n = self.integer
            return python_int({"neg": -n, "pos": n, "abs": maximum(n, -n), "invert": -n - 1}[name])
        if isinstance(self, TracedFloat) and self.value.dtype != BOOL and name != "invert":
            return TracedFloat(elementwise.apply(UNARY[name].__name__, self.value), self.from_sizes)
        return getattr(operator, name)(self.plain())

    return operate


def _on_plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args: function(self.plain(), *args)


for _name in ARITHMETIC | COMPARISONS:
    setattr(TracedNumber, f"__{_name}__", _binary(_name))
for _name in ARITHMETIC:
    setattr(TracedNumber, f"__r{_name}__", _binary(_name, reflected=True))
for _name in UNARY:
    setattr(TracedNumber, f"__{_name}__", _unary(_name))
for _function in (int, float, complex, str, format, round, math.floor, math.ceil, math.trunc):
    setattr(TracedNumber, f"__{_function.__name__}__", _on_plain(_function))
