"""Builds `func.func` ops from functions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mlir import ir

from fuser.dialects.algebra import Atom, Choice, Expr, Extreme, Fact, Quotient, Remainder, Size, Symbol, least
from fuser.dialects.attributes import integer, scalar_attribute, tensor_type, to_attribute
from fuser.dialects.axis_ops import Axis, Root
from fuser.dialects.compute_ops import PREDICATES, Elementwise, Welford
from fuser.dialects.declaration import Spelling, spell
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.loop_ops import Carried, Final, Loop, Nesting, is_counter
from fuser.dialects.requirement import Location
from fuser.dialects.resize_ops import conform
from fuser.dialects.source_ops import Argument, Constant, Definition, Scalar, SizeValue, Undefined
from fuser.dialects.tensor import Tensor


def write_module(module: ir.Operation, functions: Iterable[Function]) -> None:
    """Appends these functions, and the kernels that they call."""
    body = module.regions[0].blocks[0]
    written: set[Function] = set()

    def write(function: Function, private: bool) -> None:
        written.add(function)
        Writer(function, body, private).write_body()
        for call in function.calls():
            if call.kernel not in written:
                write(call.kernel, private=True)

    for function in functions:
        write(function, private=False)


def name_kernels_apart(functions: list[Function]) -> None:
    """The first kernel of `f` is `f_0`, which may also be the name of another of the user's functions."""
    owners = {function.name: function for function in functions}
    pending = list(functions)
    for function in pending:
        for kernel in (call.kernel for call in function.calls()):
            while owners.setdefault(kernel.name, kernel) is not kernel:
                kernel.name += "_"
            pending.append(kernel)


def mlir_location(location: Location | None) -> ir.Location:
    if location is None:
        return ir.Location.unknown()
    return ir.Location.file(location.file.encode(errors="replace").decode(), location.line, location.column)


class Writer:
    """Writes one function. Each value is written once, just before its first use."""

    def __init__(self, function: Function, module: ir.Block, private: bool = False) -> None:
        self.function = function
        nesting = Nesting(function.tensors())
        self._scopes: dict[Size | None, list[Tensor]] = {}
        for tensor in function.tensors():
            self._scopes.setdefault(nesting.scope(tensor), []).append(tensor)
        self._values: dict[Any, ir.Value] = {}
        self._types: dict[Any, ir.Type] = {}
        self._locations: dict[Location | None, ir.Location] = {}
        self._index, self._axis = ir.IndexType.get(), ir.Type.parse("!iterdomain.id")
        self.locate(function.location)
        inputs = [self._argument_type(argument) for argument in function.arguments]
        signature = ir.FunctionType.get(inputs, [self._type(result) for result in function.results])
        unsigned = tuple(a.position for a in function.arguments if isinstance(a, Argument) and a.unsigned)
        ours = {**function.attributes, "unsigned_arguments": unsigned}
        attributes = {f"iterdomain.{name}": to_attribute(value) for name, value in ours.items() if value}
        attributes |= {"sym_name": to_attribute(function.name), "function_type": ir.TypeAttr.get(signature)}
        if private:
            attributes["sym_visibility"] = to_attribute("private")
        op = ir.Operation.create(
            "func.func", attributes=attributes, regions=1, loc=self._location, ip=ir.InsertionPoint(module)
        )
        block = op.regions[0].blocks.append(*inputs, arg_locs=[self._location] * len(inputs))
        self._point = ir.InsertionPoint(block)
        for argument, value in zip(function.arguments, block.arguments):
            self._values[
                Scalar(argument) if isinstance(argument, Argument) and argument.scalar else argument
            ] = value

    def locate(self, location: Location | None) -> None:
        if location not in self._locations:
            self._locations[location] = mlir_location(location)
        self._location = self._locations[location]

    def write_body(self) -> None:
        self.write_guards()
        self._write_scope(None)
        for record in filter(None, (*self.function.stores, self.function.sweep)):
            self.write(record.spelling())
        for loops in self.function.loops.values():
            self.locate(loops.location or loops.tensor.location)
            self.write(loops.spelling())
        self.locate(self.function.location)
        if self.function.launch:
            self.write(self.function.launch.spelling())
        self.write(spell("func.return", *self.function.results, results=()))

    def _write_scope(self, counter: Size | None) -> None:
        for tensor in self._scopes.get(counter, ()):
            if isinstance(tensor, Loop):
                self._write_loop(tensor)
            elif tensor.operands and not isinstance(tensor, Call | Carried | Final):
                self.value(tensor)

    def _write_loop(self, loop: Loop) -> None:
        self.locate(loop.location)
        initial = [self.value(carried.initial) for carried in loop.state]
        types = [value.type for value in initial]
        if loop.count is None:  # The counter is then one more entry of the state.
            op = self._create("scf.while", [self._index, *types], [self.value(0), *initial], {}, regions=2)
            with self._region(op.regions[0], [self._index, *types]) as state:
                condition = self._create("tensor.extract", [ir.Type.parse("i1")], state[-1:], {}).result
                self._create("scf.condition", [], [condition, *state], {})
        else:
            limits = [self.value(limit) for limit in (0, loop.count, 1)]
            op = self._create("scf.for", types, [*limits, *initial], {}, regions=1)
        with self._region(op.regions[len(op.regions) - 1], [self._index, *types]) as (position, *state):
            counter = loop.counter
            self._values[self.function.definitions[counter] if isinstance(counter, Symbol) else counter] = (
                position
            )
            self.value(counter)
            self._values.update(zip(loop.state, state))
            self._write_scope(counter)
            advanced = [self.value(counter + 1)] if loop.count is None else []
            yields = [self._as_type(self.value(new), old) for new, old in zip(loop.yields, types)]
            self._create("scf.yield", [], [*advanced, *yields], {})
        self._values.update(zip(map(_key, loop.finals()), list(op.results)[loop.count is None :]))

    @contextmanager
    def _region(self, region: ir.Region, types: list[ir.Type]) -> Iterator[list[ir.Value]]:
        """Gives the arguments of a new block, and writes into it. What is written there stays unseen."""
        block = region.blocks.append(*types, arg_locs=[self._location] * len(types))
        outside = self._point, self._values
        self._point, self._values = ir.InsertionPoint(block), self._values.copy()
        yield list(block.arguments)
        self._point, self._values = outside

    def _as_type(self, value: ir.Value, wanted: ir.Type) -> ir.Value:
        return value if value.type == wanted else self._create("tensor.cast", [wanted], [value], {}).result

    def write_guards(self) -> None:
        for symbol, value in self.function.definitions.items():  # First and in order, as they are numbered.
            if not is_counter(value):
                self.value(symbol)
        for requirement in self.function.requirements:
            self.locate(requirement.location)
            self.write(requirement.spelling())
        self.locate(self.function.location)
        for view in self.function.views:
            self.value(view)

    def write(self, spelling: Spelling, tensor: Tensor | None = None) -> list[ir.Value]:
        operands = [self.value(operand) for operand in spelling.operands]
        attributes = {
            name: to_attribute(v)
            for name, v in spelling.attributes.items()
            if v is not False and v is not None
        }
        if tensor is not None:
            self.locate(tensor.location)
            if tensor.copy:
                attributes["iterdomain.copy"] = to_attribute(tensor.copy)
        assert spelling.results is not None
        op = self._create(spelling.name, [self._type(r) for r in spelling.results], operands, attributes)
        results = list(op.results)
        self._values.update(zip(map(_key, spelling.results), results))
        return results

    def value(self, meaning: Any) -> ir.Value:
        key = _key(meaning)
        if key not in self._values:
            if isinstance(meaning, Tensor | Axis):
                self._write_op(meaning)
            elif isinstance(meaning, Scalar):
                self._values[key] = self._scalar(meaning.tensor)
            else:
                self._values[key] = self._size(meaning)
        return self._values[key]

    def _write_op(self, meaning: Tensor | Axis) -> None:
        if isinstance(meaning, Tensor):
            self.locate(meaning.location)
        spelling = meaning.spelling()
        operands, results = spelling.operands, spelling.results or [meaning]
        if isinstance(meaning, Elementwise):  # Upstream wants operands of one type.
            operands = [conform(operand, meaning.shape) for operand in operands]
        self.write(
            Spelling(spelling.name, operands, spelling.attributes, results),
            meaning if isinstance(meaning, Tensor) else None,
        )

    def _create(
        self,
        name: str,
        types: Sequence[ir.Type],
        operands: Sequence[ir.Value],
        attributes: dict[str, Any],
        regions: int = 0,
    ) -> ir.Operation:
        return ir.Operation.create(
            name, types, operands, attributes, regions=regions, loc=self._location, ip=self._point
        )

    def _argument_type(self, argument: Argument | Fact) -> ir.Type:
        scalar = isinstance(argument, Argument) and argument.scalar
        return ir.Type.parse(argument.dtype) if scalar else self._type(argument)  # type: ignore[union-attr]

    def _type(self, meaning: Any) -> ir.Type:
        if not isinstance(meaning, Tensor):
            return self._axis if isinstance(meaning, Axis) else self._index
        key = meaning.shape, meaning.dtype
        if key not in self._types:
            self._types[key] = tensor_type(*key)
        return self._types[key]

    def _scalar(self, tensor: Tensor) -> ir.Value:
        types = [ir.Type.parse(tensor.dtype)]
        if isinstance(tensor, Undefined):
            return self.value(Scalar(Constant.of(0, tensor.dtype)))
        if isinstance(tensor, Constant):
            return self._create("arith.constant", types, [], {"value": scalar_attribute(tensor)}).result
        if isinstance(tensor, SizeValue):
            return self._create("arith.index_cast", types, [self.value(tensor.value)], {}).result
        return self._create("tensor.extract", types, [self.value(tensor)], {}).result

    def _arith(self, name: str, *operands: Size) -> ir.Value:
        return self._create(f"arith.{name}", [self._index], list(map(self.value, operands)), {}).result

    def _size(self, size: Size) -> ir.Value:
        if not isinstance(size, Expr):
            return self._create(
                "arith.constant", [self._index], [], {"value": integer(size, self._index)}
            ).result
        if isinstance(size, Atom):
            return self._atom(size)
        atoms, c = size.terms[-1]
        last: Size = abs(c)
        for atom in atoms:
            last = last * atom
        if len(size.terms) > 1:
            return self._arith("addi", size - last, last) if c > 0 else self._arith("subi", size + last, last)
        return self._arith("muli", size // atoms[-1], atoms[-1])

    def _atom(self, atom: Atom) -> ir.Value:
        if isinstance(atom, Symbol):
            return self.write(Definition(atom, self.function.definitions[atom]).spelling())[0]
        if isinstance(atom, Fact):
            return self._fact(atom)
        if isinstance(atom, Extreme):
            return self._arith(f"{atom.kind}si", atom.lhs, atom.rhs)
        if isinstance(atom, Quotient):
            return self._arith("floordivsi", atom.dividend, atom.divisor)
        if isinstance(atom, Remainder):
            a, b = atom.dividend, atom.divisor
            return self._arith("remui", a, b) if least(a) >= 0 else self.value(a - a // b * b)
        assert isinstance(atom, Choice), atom
        predicate = atom.predicate
        lhs, rhs, if_true, if_false = map(self.value, (atom.lhs, atom.rhs, atom.if_true, atom.if_false))
        code = PREDICATES["arith.cmpi"].index(predicate if predicate in ("eq", "ne") else f"s{predicate}")
        test = self._create(
            "arith.cmpi", [ir.Type.parse("i1")], [lhs, rhs], {"predicate": to_attribute(code)}
        )
        return self._create("arith.select", [self._index], [test.result, if_true, if_false], {}).result

    def _fact(self, fact: Fact) -> ir.Value:
        position = fact.argument
        argument = self.function.arguments[position]
        assert isinstance(argument, Argument)
        if fact.kind == "extent":
            self.write(spell("extent", Root(argument, fact.axis), results=[fact]))
        else:
            strides = [Fact("stride", position, axis) for axis in range(argument.rank)]
            self.write(spell("layout", argument, results=[Fact("misalignment", position, 0), *strides]))
        return self._values[fact]


def _key(meaning: Any) -> Any:
    """Values that one op defines together, and equal constants, are found by what they are."""
    if isinstance(meaning, Scalar) and isinstance(meaning.tensor, Constant):
        return Scalar, meaning.tensor.identity()
    return (meaning.identity(), meaning.copy) if isinstance(meaning, Welford | Output | Final) else meaning
