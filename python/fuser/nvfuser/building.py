"""Replays a fusion on the builder, for one call."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextvars import copy_context
from functools import partial
from typing import Any

from fuser.dialects.algebra import Size
from fuser.dialects.function import Function
from fuser.dialects.requirement import Location
from fuser.frontend import RECORDING, movement
from fuser.frontend.builder import FLOAT64, Value
from fuser.frontend.numpy.made import MadeArrays
from fuser.frontend.numpy.recording import Recording
from fuser.nvfuser.dtypes import DataType, Kind
from fuser.nvfuser.formulas import Pair, convert
from fuser.nvfuser.graph import As, AsSize, Node, TensorView, Val, mapped
from fuser.nvfuser.interface import Interface, memory_order

NAME = "nvfuser_fusion"


def build(interface: Interface, arguments: Sequence[Any]) -> Function:
    """`arguments` are those that `Interface.arguments` gave."""
    return copy_context().run(_Replay(interface).function, arguments)


class _Replay:
    def __init__(self, interface: Interface) -> None:
        self._interface = interface
        self._location: Location | None = None
        self._recording = Recording(NAME, True, None, MadeArrays())
        self._builder = self._recording.builder
        self._builder.locate = lambda: self._location
        self._values: dict[Val, Value | Pair] = {}
        self._sizes: dict[Val, Size] = {}

    def function(self, arguments: Sequence[Any]) -> Function:
        RECORDING.set(self._recording)  # Some formulas are written in NumPy.
        interface, builder, given = self._interface, self._builder, deque(arguments)
        positions = {}
        for val in (*interface.fusion.arguments, *interface.seeds):
            positions[val] = len(arguments) - len(given)
            self._location = interface.fusion.locations.get(val)
            self._values[val] = self._argument(val, given)
        for val in interface.host_sizes:
            self._sizes[val] = builder.integer_argument(given.popleft())
        for placeholder in given:
            builder.array_argument(DataType.Bool.in_kernels, placeholder.shape)
        for node in interface.nodes:
            self._location = node.location
            self._run(node)
        results = [self._in_memory(val, memory_order(val)) for val in interface.computed]
        written = {positions[target]: self._in_memory(val, None) for target, val in interface.written.items()}
        return builder.finish(results, written)

    def _argument(self, val: Val, given: deque[Any]) -> Value | Pair:
        builder, dtype, example = self._builder, val.dtype(), given.popleft()
        if isinstance(val, TensorView) and hasattr(example, "shape"):
            declared = self._interface.fusion.declarations[val].shape
            dynamic = [axis for axis, extent in enumerate(declared) if extent == -1]
            x = builder.array_argument(dtype.in_kernels, tuple(example.shape), dynamic)
            return (
                Pair(*(movement.select(x, val.ndim, n) for n in (0, 1))) if dtype.kind == Kind.COMPLEX else x
            )
        if val.is_size:
            self._sizes[val] = builder.integer_argument(example)
            return convert(builder.size_value(self._sizes[val]), dtype)
        if dtype.kind == Kind.COMPLEX:
            given.popleft()
            return convert(Pair(builder.scalar_argument(FLOAT64), builder.scalar_argument(FLOAT64)), dtype)
        return convert(builder.scalar_argument(FLOAT64 if dtype.is_narrow else dtype.in_kernels), dtype)

    def _run(self, node: Node) -> None:
        rule, first = node.rule, node.results[0]
        if first.number is not None:
            return
        operands = mapped(self._operand, rule.operands)
        if not rule.by_parts:
            built = rule.build(*operands)
        elif first.dtype().kind == Kind.COMPLEX:
            built = Pair(*(rule.build(*mapped(partial(_part, n), operands)) for n in (0, 1)))
        else:
            built = rule.build(*mapped(partial(_part, 0), operands))
        for val, value in zip(node.results, built if len(node.results) > 1 else [built]):
            self._values[val] = convert(value, val.dtype())

    def _operand(self, operand: Val | As | AsSize) -> Any:
        if isinstance(operand, AsSize):
            return self._size(operand.val)
        return (
            convert(self._value(operand.val), operand.dtype)
            if isinstance(operand, As)
            else self._value(operand)
        )

    def _value(self, val: Val) -> Value | Pair:
        number, dtype = val.number, val.dtype()
        if number is None:
            return self._values[val]
        constant = partial(
            self._builder.constant, dtype=(dtype.widened if dtype.is_float8 else dtype).in_kernels
        )
        if dtype.kind == Kind.COMPLEX:
            return Pair(constant(number.real), constant(number.imag))
        return convert(constant(number), dtype)

    def _size(self, val: Val) -> Size:
        """Only when it is asked for, since an integer that is just data needs no guards."""
        if val.number is not None:
            return int(val.number.real)
        if val not in self._sizes:
            assert val.node and val.node.rule.on_sizes
            operands = [
                _part(0, self._values[x]) if x.is_tensor() else self._size(x) for x in val.node.operands
            ]
            self._sizes[val] = val.node.rule.on_sizes(self._builder, *operands)
        return self._sizes[val]

    def _in_memory(self, val: TensorView, order: Sequence[int] | None) -> Value:
        """With its axes in memory order, and the parts of a complex element last."""
        value = self._values[val]
        parts = [
            movement.permute(x, order or range(val.ndim))
            for x in (value if isinstance(value, Pair) else [value])
        ]
        if len(parts) == 1:
            return parts[0]
        return movement.concatenate([movement.expand_dims(part, [val.ndim]) for part in parts], val.ndim)


def _part(number: int, operand: Any) -> Any:
    return operand[number] if isinstance(operand, Pair) else operand
