"""Stand-ins for Python's own numbers, which are weak: they take the dtype of the array they meet."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fuser.dialects.algebra import Expr, Fact, Size, maximum, product
from fuser.frontend import elementwise
from fuser.frontend.builder import BOOL, FLOAT64, Value
from fuser.frontend.numpy.recording import builder, current, leak_error, retrace_if_knowable
from fuser.frontend.numpy.traced import ARITHMETIC, COMPARISONS, UNARY, Traced
from fuser.frontend.primitives import cast

INT64_RANGE = range(-(2**63), 2**63)
_MAX_SYMBOLIC_POWER = 8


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
        size = self.integer
        # Python's integers do not wrap. Extents alone are too small to get that far.
        if not isinstance(size, Fact) and any(
            isinstance(leaf, Fact) and leaf.kind == "integer" for leaf in size.leaves
        ):
            message = "the Python integer {lhs} does not fit int64"
            self._builder.require(size, "ge", INT64_RANGE[0], message, "overflow")
            self._builder.require(size, "le", INT64_RANGE[-1], message, "overflow")
        return self._builder.size_value(size)

    def plain(self) -> int:
        return self._builder.specialize(self.integer)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    def __index__(self) -> int:
        current().indexes_constant = True
        return self.plain()

    def __bool__(self) -> bool:
        return self._builder.decide(self.integer, "ne", 0)

    def __repr__(self) -> str:
        return f"<traced int {self._size}>"


class TracedFloat(TracedNumber):
    """A run-time `float`, or the `bool` that comparing one gives."""

    def __init__(self, value: Value) -> None:
        self._value = value

    @property
    def value(self) -> Value:
        if self._value.builder is not builder():
            raise leak_error()
        return self._value

    def plain(self) -> Any:
        retrace_if_knowable([self.value])
        raise AssertionError("a traced float always depends on an argument")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return bool if self._value.dtype == BOOL else float

    def __bool__(self) -> bool:
        return bool(self.plain())

    def __repr__(self) -> str:
        return f"<traced {self.__class__.__name__}>"


def python_int(size: Size) -> int | TracedInt:
    """A size as the traced function sees it."""
    return TracedInt(size) if isinstance(size, Expr) else size


def _plain(number: Any) -> Any:
    return number.plain() if isinstance(number, TracedNumber) else number


def _on_sizes(name: str, a: Size, b: Size) -> Any:
    """An operator on integers, or None if sizes cannot express it."""
    if name in COMPARISONS:
        return builder().decide(a, name, b)
    if name in ("add", "sub", "mul"):
        return python_int(getattr(operator, name)(a, b))
    if name in ("floordiv", "mod", "divmod"):
        quotient, remainder = map(python_int, builder().divmod(a, b))
        return {"floordiv": quotient, "mod": remainder, "divmod": (quotient, remainder)}[name]
    if name == "pow" and isinstance(b, int) and 0 <= b <= _MAX_SYMBOLIC_POWER:
        return python_int(product([a] * b))
    if name in ("lshift", "rshift") and isinstance(b, int) and 0 <= b < 63:
        return python_int(a * 2**b if name == "lshift" else a // 2**b)
    return None


def _on_floats(name: str, a: Any, b: Any) -> TracedFloat | None:
    """An operator whose operands Python converts to floats, or None if this is not one."""
    has_float = float in (a.__class__, b.__class__)
    if name in ("truediv", "floordiv", "mod") and not isinstance(b, TracedFloat) and b == 0:
        return None  # Python raises.
    if name == "truediv" or (
        has_float and name in (*COMPARISONS, "add", "sub", "mul", "floordiv", "mod", "pow")
    ):
        x, y = (
            cast(number.value, FLOAT64)
            if isinstance(number, Traced)
            else builder().constant(float(number), FLOAT64)
            for number in (a, b)
        )
        return TracedFloat(elementwise.apply((ARITHMETIC | COMPARISONS)[name].__name__, x, y))
    return None


def _operate(name: str, a: Any, b: Any) -> Any:
    operands = a, b
    if any(isinstance(operand, np.ndarray | np.generic) for operand in operands):
        return (ARITHMETIC | COMPARISONS)[name](a, b)
    result = None
    if all(isinstance(n, int) and not isinstance(n, TracedFloat) for n in operands):
        sizes = [n.integer if isinstance(n, TracedInt) else int(n) for n in operands]
        if all(isinstance(size, Expr) or size in INT64_RANGE for size in sizes):
            result = _on_sizes(name, *sizes)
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
        if self.__class__ is float and name != "invert":  # type: ignore[comparison-overlap]
            return TracedFloat(elementwise.apply(UNARY[name].__name__, self.value))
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
for _function in (int, float, complex, hash, str, format, round, math.floor, math.ceil, math.trunc):
    setattr(TracedNumber, f"__{_function.__name__}__", _on_plain(_function))
