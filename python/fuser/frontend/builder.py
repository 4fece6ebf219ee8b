"""Collects a function's arguments, ops and guards, for any front end.

    builder = Builder("shifted")
    x = builder.array_argument(np.dtype("float32"), (4, 8), dynamic_axes={0})
    y = elementwise.apply("add", movement.slice_axis(x, 1, 1, None), x.like(1))
    artifact = compile_function(builder.finish([y]), [ArrayFacts((4, 8))], "cpu")

A size is an int or an `Expr` over the arguments. `==` on sizes is structural; `decide` is the real question.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from fuser.dialects.algebra import (
    NEGATIONS,
    Atom,
    Choice,
    Expr,
    Extreme,
    Fact,
    Size,
    Substitution,
    choose,
    compare,
    in_order,
    leaves,
)
from fuser.dialects.algebra.indices import Shape, dense_strides
from fuser.dialects.function import Function
from fuser.dialects.loop_ops import in_every_iteration, new_counter, open_counters
from fuser.dialects.requirement import Location, Requirement, assumption, error_at, located
from fuser.dialects.source_ops import Argument, Constant, SizeValue, element_type
from fuser.dialects.tensor import Tensor, topological
from fuser.errors import FuserError, UnsupportedError
from fuser.runtime.dtypes import DTYPES

DType: TypeAlias = np.dtype[Any]

BOOL, INT64, FLOAT32, FLOAT64 = (DTYPES[name] for name in ("bool", "int64", "float32", "float64"))
FLOAT8_DTYPES = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
"""The PyTorch back end holds these in bytes, which it only moves and casts."""
ELEMENT_TYPES = {dtype: element_type(dtype) for dtype in DTYPES.values()} | dict.fromkeys(FLOAT8_DTYPES, "i8")
_MAX_NAME_LENGTH = 64


def kind_of(dtype: DType) -> str:
    """NumPy's "b", "i", "u" or "f", with bfloat16 counted among the floats."""
    return dtype.kind if dtype.kind in "biu" else "f"


def is_half(dtype: DType) -> bool:
    return dtype.itemsize == 2 and kind_of(dtype) == "f"


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """A tensor with a NumPy dtype, which unlike the tensor's own type says whether integers are signed."""

    builder: Builder
    tensor: Tensor
    dtype: DType

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def rank(self) -> int:
        return len(self.tensor.shape)

    @property
    def size(self) -> Size:
        return self.tensor.size

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)

    @property
    def example_shape(self) -> tuple[int, ...]:
        return tuple(map(self.builder.example, self.shape))

    def like(self, number: float) -> Value:
        """A rank-0 constant of the same dtype."""
        return self.builder.constant(number, self.dtype)

    def derive(self, op: type[Tensor], *fields: Any) -> Value:
        """An op on this value that keeps its dtype."""
        return self.builder.emit(self.dtype, op, self.tensor, *fields)


class Builder:
    """Builds one function, for an example call.

    Every rule about sizes is checked on the example at once, so an error comes from the line that broke it.
    `locate` gives the user's current line. Without `check_indices`, gathers clamp.
    """

    def __init__(
        self, name: str, locate: Callable[[], Location | None] = lambda: None, *, check_indices: bool = True
    ) -> None:
        self.name = _symbol_name(name)
        self.locate = locate
        self.check_indices = check_indices
        self.on_varying: Callable[[Size, str], None] = lambda counter, subject: None
        """Is told of something that should not depend on a loop's counter, just before that is refused."""
        self._arguments: list[Argument | Fact] = []
        self._examples: dict[Any, int] = {}
        self._at_examples = Substitution(self._examples.get)
        self._requirements: dict[tuple[Size, str, Size], Requirement] = {}
        self._rules: dict[Tensor, list[Requirement]] = {}
        self._arrays: dict[tuple[Any, ...], Value] = {}
        self._joined: dict[Size, frozenset[Size]] = {}
        self._counters: set[Size] = set()
        self._open_loops: dict[Size, Size | None] = {}

    def array_argument(self, dtype: DType, shape: Sequence[int], dynamic_axes: Collection[int] = ()) -> Value:
        """The next argument: an array like the example, whose `dynamic_axes` may have any extent."""
        position = len(self._arguments)
        facts = {axis: Fact("extent", position, axis) for axis in dynamic_axes}
        self._examples.update((fact, shape[axis]) for axis, fact in facts.items())
        return self._argument(dtype, tuple(facts.get(axis, n) for axis, n in enumerate(shape)), scalar=False)

    def scalar_argument(self, dtype: DType) -> Value:
        """The next argument: a number that is only used as data, seen as a tensor of rank 0."""
        return self._argument(dtype, (), scalar=True)

    def integer_argument(self, example: int) -> Size:
        """The next argument: an integer that sizes may be computed from."""
        fact = Fact("integer", len(self._arguments), 0)
        self._arguments.append(fact)
        self._examples[fact] = example
        return fact

    def _argument(self, dtype: DType, shape: Shape, *, scalar: bool) -> Value:
        argument = Argument(len(self._arguments), shape, ELEMENT_TYPES[dtype], scalar, dtype.kind == "u")
        self._arguments.append(argument)
        return Value(self, argument, dtype)

    def constant(self, elements: Any, dtype: DType) -> Value:
        """A number or an array, converted to `dtype` and copied into the program, once for all its uses."""
        with np.errstate(all="ignore"):
            array = np.asarray(elements).astype(dtype, copy=False)
        value = self.emit(dtype, Constant, array.tobytes(), array.shape, ELEMENT_TYPES[dtype])
        return self._arrays.setdefault((dtype, value.tensor.identity()), value) if array.ndim else value

    def size_value(self, size: Size) -> Value:
        """A size as data: an int64 of rank 0."""
        return self.emit(INT64, SizeValue, size) if isinstance(size, Expr) else self.constant(size, INT64)

    def emit(self, dtype: DType, op: type[Tensor], *fields: Any) -> Value:
        """Creates an op at the user's line, and checks its rules on the example."""
        tensor = op(*fields, location=self.locate())
        if counter := self.counter_in(*tensor.shape):
            raise self._varying(counter, f"the shape of a {tensor.name}")
        if self._examples and (rules := [each for rule in tensor.rules() for each in self._throughout(rule)]):
            for rule in rules:
                self._check(rule)
            self._rules[tensor] = rules
        return Value(self, tensor, dtype)

    def error(self, kind: type[FuserError], message: str) -> FuserError:
        """An error that names the user's line."""
        return error_at(kind, message, self.locate())

    def example(self, size: Size) -> int:
        """The value of `size` in the example call. Whatever depends on the answer needs a guard."""
        value = self._at_examples(size)
        assert isinstance(value, int), size
        return value

    def decide(self, lhs: Size, predicate: str, rhs: Size) -> bool:
        """Compares sizes in the example, and guards that later calls come out the same way."""
        known = compare(predicate, lhs, rhs)
        if known is None and (counter := self.counter_in(lhs - rhs)):
            known = self.in_all_iterations(lhs, predicate, rhs)
            if known is None:
                raise self._varying(counter, "a comparison, or an integer that Python needs,")
        elif known is None:
            known = bool(compare(predicate, self.example(lhs), self.example(rhs)))
            self._assume(lhs, predicate if known else NEGATIONS[predicate], rhs)
        return known

    def specialize(self, size: Size) -> int:
        """The value of `size` in the example, with a guard that later calls have the same."""
        value = self.example(size)
        self.decide(size, "eq", value)
        return value

    def require(self, lhs: Size, predicate: str, rhs: Size, message: str, error: str = "value") -> None:
        """Refuses this and any later call that breaks the rule. The fields are those of a `Requirement`."""
        if not compare(predicate, lhs, rhs):
            for rule in self._throughout(Requirement(lhs, predicate, rhs, message, error, self.locate())):
                self._check(rule)
                self._record(rule)

    def assume_row_major(self, argument: Value) -> None:
        """Guards that an array argument has no gaps, and its last axis innermost."""
        assert isinstance(argument.tensor, Argument)
        position = argument.tensor.position
        for axis, dense in enumerate(dense_strides(argument.shape, argument.dtype.itemsize)):
            if self.decide(argument.size, "gt", 0) and self.decide(argument.shape[axis], "gt", 1):
                self._assume(Fact("stride", position, axis), "eq", dense)

    def open_loop(self, count: Size | None) -> Expr:
        """The counter of a new loop. Until it is closed, rules are checked for each of its iterations."""
        counter = new_counter(len(self._counters))
        self._counters.add(counter)
        self._open_loops[counter], self._examples[counter] = count, 0
        return counter

    def close_loop(self, counter: Size) -> None:
        del self._open_loops[counter]

    def counter_in(self, *sizes: Size) -> Size | None:
        """That of the latest loop in which any of the sizes changes."""
        counters = leaves(*sizes) & self._counters if self._counters else ()
        return in_order(counters)[-1] if counters else None

    def in_all_iterations(self, lhs: Size, predicate: str, rhs: Size) -> bool | None:
        """As `decide`, but None where the answer changes from one iteration to the next."""
        first = self.example(lhs), self.example(rhs)
        known = bool(compare(predicate, *first))
        outcome = predicate if known else NEGATIONS[predicate]
        if outcome == "ne":
            outcome = "lt" if first[0] < first[1] else "gt"
        rules = self._throughout(Requirement(lhs, outcome, rhs, ""))
        holds = all(self.decide(rule.lhs, rule.predicate, rule.rhs) for rule in rules)
        return known if holds else None

    def settled(self, size: Size) -> Size:
        """Without the choices that depend on a counter but come out the same in every iteration."""

        def settle(atom: Atom) -> Size | None:
            own = atom.rebuild(substitution) if self.counter_in(atom) else atom
            if isinstance(own, Choice) and self.counter_in(own.lhs - own.rhs):
                holds = self.in_all_iterations(own.lhs, own.predicate, own.rhs)
                if holds is not None:
                    return own.if_true if holds else own.if_false
            if isinstance(own, Extreme) and self.counter_in(own):
                a, b = own.lhs, own.rhs
                for larger, smaller in (a, b), (b, a):
                    if self.in_all_iterations(larger, "ge", smaller):
                        return larger if own.kind == "max" else smaller
            return own

        substitution = Substitution(settle)
        return substitution(size) if self.counter_in(size) else size

    def _throughout(self, rule: Requirement) -> list[Requirement]:
        counter = self.counter_in(rule.lhs, rule.rhs)
        if counter is None:
            return [rule]
        if not leaves(rule.lhs, rule.rhs) & self._counters <= self._open_loops.keys():
            raise self._varying(counter, "a size that is used after its loop")
        return in_every_iteration(rule, self._open_loops)

    def _varying(self, counter: Size, subject: str) -> FuserError:
        self.on_varying(counter, subject)
        return self.error(
            UnsupportedError, f"{subject} cannot change from one iteration of a loop to the next"
        )

    def divmod(self, a: Size, b: Size) -> tuple[Size, Size]:
        """Python's `divmod`. The algebra only divides by positive numbers, so the sign of `b` is guarded."""
        if self.decide(b, "gt", 0):
            return a // b, a % b
        if self.decide(b, "lt", 0):
            return -a // -b, -(-a % -b)
        raise ZeroDivisionError(located("integer division or modulo by zero", self.locate()))

    def joint_extent(self, a: Size, b: Size) -> Size:
        """The extent that two axes broadcast to, if they can."""
        if a == b or b == 1:
            return a
        if a == 1 or isinstance(b, int):
            return b
        if isinstance(a, int):
            return a
        # Without this memory, each step of `x = x + y` would nest the extent one choice deeper.
        ours, theirs = (self._joined.get(n, frozenset([n])) for n in (a, b))
        if theirs <= ours or ours <= theirs:
            return a if theirs <= ours else b
        joint = choose("eq", a, 1, b, a)
        if joint not in (a, b):
            self._joined[joint] = ours | theirs
        return joint

    def finish(
        self, results: Sequence[Value], written: Mapping[int, Value] = MappingProxyType({})
    ) -> Function:
        """The function that returns `results`, and leaves what is `written` in those arguments.

        Dead ops are left out, but their rules still hold.
        """
        tensors = [result.tensor for result in (*results, *written.values())]
        for counter in open_counters(tensors) if self._counters else ():
            raise self._varying(counter, "a value that is used after its loop, and is not in its state,")
        live = set(topological(tensors)) if self._rules else set()
        for tensor, rules in self._rules.items():
            for rule in rules if tensor not in live else ():
                if not rule.holds():
                    self._record(rule)
        unsigned = tuple(number for number, result in enumerate(results) if result.kind == "u")
        lists = {"unsigned_results": unsigned, "written": tuple(written)}
        return Function(
            self.name,
            list(self._arguments),
            tensors,
            list(self._requirements.values()),
            attributes={name: numbers for name, numbers in lists.items() if numbers},
        )

    def _check(self, rule: Requirement) -> None:
        if not compare(rule.predicate, self.example(rule.lhs), self.example(rule.rhs)):
            # The program may catch the error, and what it does next is only right where the rule is broken.
            self.decide(rule.lhs, rule.predicate, rule.rhs)
            raise rule.with_sizes(self.example).failure()

    def _assume(self, lhs: Size, predicate: str, rhs: Size) -> None:
        if (lhs, predicate, rhs) not in self._requirements:
            message = assumption(lhs, predicate, rhs, str(lhs)).message
            self._record(Requirement(lhs, predicate, rhs, message, location=self.locate()))

    def _record(self, rule: Requirement) -> None:
        self._requirements.setdefault((rule.lhs, rule.predicate, rule.rhs), rule)


def _symbol_name(name: str) -> str:
    """`name` as an identifier that MLIR, PTX and C all accept."""
    symbol = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:_MAX_NAME_LENGTH]
    return symbol if symbol[:1].isalpha() else f"f{symbol}"
