"""Extends the dialect's reader with the rules for upstream ops, so one function may have both."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

from mlir import ir

from fuser.dialects.algebra import Size
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.attributes import read_type
from fuser.dialects.compute_ops import ELEMENTWISE_COSTS
from fuser.dialects.context import TEXT
from fuser.dialects.declaration import DECLARATIONS
from fuser.dialects.function import Function
from fuser.dialects.reader import MAX_OPS, Reader
from fuser.dialects.requirement import Location
from fuser.dialects.size_reader import SIZE_ARITHMETIC
from fuser.dialects.source_ops import Argument, Constant
from fuser.dialects.tensor import Tensor, topological
from fuser.errors import UnsupportedError
from fuser.transforms.importing.elements import (
    Meaning,
    after_checks,
    apply,
    as_data,
    checked,
    select,
    together,
)
from fuser.transforms.importing.linalg_rules import LINALG_RULES
from fuser.transforms.importing.resources import resource_constant, resource_name, resources_of
from fuser.transforms.importing.scalar_rules import SCALAR_RULES
from fuser.transforms.importing.site import Body, Site
from fuser.transforms.importing.sizes import conditions, size_at
from fuser.transforms.importing.tensor_rules import TENSOR_RULES

MAX_CALL_DEPTH = 32

RULES = SCALAR_RULES | TENSOR_RULES | LINALG_RULES
_OWN = {"arith.constant", "func.call", "func.return", "scf.for", "scf.while", "tensor.cast", "tensor.dim"}
"""What the dialect's reader takes, beside its own ops and the elementwise ones."""


def accepted_ops() -> dict[str, list[str]]:
    """By dialect."""
    names = sorted(name.partition(".") for name in {*RULES, *_OWN, *ELEMENTWISE_COSTS, "scf.if"})
    return {
        dialect: [name for _, _, name in group] for dialect, group in groupby(names, lambda name: name[0])
    }


def _refusal(op: ir.Operation) -> UnsupportedError:
    accepted, dialect = accepted_ops(), op.name.partition(".")[0]
    listed = [dialect] if dialect in accepted else ["tensor", "linalg"]
    lists = "; ".join(f"of {each}, it accepts {', '.join(accepted[each])}" for each in listed)
    others = ", ".join(each for each in accepted if each not in listed)
    return UnsupportedError(f"fuser does not import {op.name}: {lists}. It also accepts ops of {others}")


def _element_type(declared: ir.Type) -> ir.Type:
    return declared.element_type if isinstance(declared, ir.RankedTensorType) else declared


def _is_unsigned(declared: ir.Type) -> bool:
    element = _element_type(declared)
    return isinstance(element, ir.IntegerType) and element.is_unsigned and element.width > 1


def _is_tensor(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def _is_index(value: ir.Value) -> bool:
    return isinstance(value.type, ir.IndexType)


class UpstreamReader(Reader):
    """It is the `Importer` that the rules call back."""

    @staticmethod
    def is_entry(op: ir.Operation) -> bool:
        """A private function is inlined wherever it is called."""
        is_private = str(op.attributes.get("sym_visibility")) == '"private"'
        return Reader.is_entry(op) and not is_private

    def function(self, op: ir.Operation) -> Function:
        self.loops: Shape = ()
        self.condition: Tensor | None = None
        self._module = op.parent
        self._is_in_body = False
        self._checks: list[Tensor] = []
        self._call_depth = self._inlined_ops = 0
        return super().function(op)

    def require(self, lhs: Size, predicate: str, rhs: Size, message: str) -> None:
        self._require(lhs, predicate, rhs, message)

    def type_of(self, value: ir.Value) -> tuple[tuple[int | None, ...] | None, str]:
        return self._type(value)

    def assume(self, holds: Tensor, message: str) -> None:
        """The host checks what follows from sizes, and a kernel checks the rest."""
        if self.condition is not None:
            holds = select(self.condition, holds, Constant.of(True))
        truth = self._as_size(holds)
        if isinstance(truth, Tensor):
            self._checks.append(self._located(checked(holds, message)))
            return
        for lhs, predicate, rhs in conditions(truth):
            self._require(lhs, predicate, rhs, message)

    def read_body(self, op: ir.Operation, arguments: Sequence[Meaning], loops: Shape) -> Body:
        with self._setting(loops=loops, _is_in_body=True, _checks=[]):
            return Body(list(map(as_data, self._read_block(op.regions[0], arguments))), self._checks)

    @contextmanager
    def _setting(self, **values: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        yield
        vars(self).update(before)

    def _read_block(self, region: ir.Region, arguments: Sequence[Any]) -> list[Any]:
        """What it yields or returns."""
        if len(region.blocks) != 1:
            raise UnsupportedError(f"{region.owner.name}: a body of one block is needed")
        *ops, last = region.blocks[0].operations
        self._meanings.update(zip(region.blocks[0].arguments, arguments))
        with self._setting(_location=self._location):
            self._read_ops(ops)
        return [self._meanings[operand] for operand in last.operands]

    def _type(self, value: ir.Value) -> tuple[tuple[int | None, ...] | None, str]:
        declared = value.type
        if declared not in self._types:
            element = _element_type(declared)
            if isinstance(element, ir.IndexType | ir.IntegerType):
                element = ir.IntegerType.get_signless(getattr(element, "width", 64), declared.context)
            if _is_tensor(value):
                element = ir.RankedTensorType.get(declared.shape, element, declared.encoding, value.location)
            self._types[declared] = read_type(element)
        return self._types[declared]

    def _read_signature(self, op: ir.Operation, block: ir.Block) -> None:
        super()._read_signature(op, block)
        arguments = self._function.arguments
        for position, (value, argument) in enumerate(zip(block.arguments, arguments)):
            if isinstance(argument, Argument) and _is_unsigned(value.type):
                self._meanings[value] = arguments[position] = replace(argument, unsigned=True)
        results = op.attributes["function_type"].value.results
        if unsigned := tuple(number for number, declared in enumerate(results) if _is_unsigned(declared)):
            self._function.attributes["unsigned_results"] = unsigned

    def _typed(self, op: ir.Operation, value: ir.Value, tensor: Tensor) -> Tensor:
        if self._is_in_body and not _is_tensor(value):
            self._type(value)  # Refuses an element type that we lack.
            return tensor
        return super()._typed(op, value, tensor)

    def _meaning_of(self, op: ir.Operation, operands: list[Any]) -> Any:
        is_nested = self._is_in_body or self.condition is not None
        if is_nested and op.name != "arith.constant" and any(map(_is_tensor, op.results)):
            raise UnsupportedError(f"{op.name}: within a body or an scf.if, only ops on scalars are accepted")
        if op.name in DECLARATIONS or op.name in _OWN:
            return self._read_own(op, operands)
        meaning = self._read_imported(op, operands)
        meanings = list(meaning) if isinstance(meaning, list | tuple) else [meaning]
        meanings = [
            self._as_size(each) if _is_index(value) else each for value, each in zip(op.results, meanings)
        ]
        return [self._located(each) if isinstance(each, Tensor) else each for each in meanings]

    def _read_imported(self, op: ir.Operation, operands: list[Any]) -> Any:
        if op.name in RULES:
            return RULES[op.name](Site(self, op, operands))
        if op.name == "scf.if":
            return self._read_if(op, operands[0])
        if op.name not in ELEMENTWISE_COSTS:
            raise _refusal(op)
        if op.name in SIZE_ARITHMETIC and not any(isinstance(operand, Tensor) for operand in operands):
            return super()._meaning_of(op, operands)
        return self._read_elementwise(op, operands if _is_tensor(op.result) else together(operands))

    def _read_own(self, op: ir.Operation, operands: list[Any]) -> Any:
        match op.name:
            case "func.call" if "iterdomain.kernel" not in (callee := self._callee_op(op)).attributes:
                return self._inline(callee, operands)
            case "arith.constant" if name := resource_name(op.attributes["value"]):
                shape, dtype = tuple(op.result.type.shape), self._type(op.result)[1]
                return resource_constant(name, self._resources, shape, dtype)
            case "func.return" if all(map(_is_tensor, op.operands)):
                operands = [self._located(after_checks(each, self._checks)) for each in operands]
            case "scf.for" | "scf.while" if self._is_in_body or self.condition is not None:
                raise UnsupportedError(f"{op.name}: a loop is not accepted within a body or an scf.if")
        Site(self, op, operands).sizes([m for v, m in zip(op.operands, operands) if _is_index(v)], "an index")
        known_checks = len(self._checks)
        meaning = super()._meaning_of(op, operands)
        if len(self._checks) > known_checks:
            raise UnsupportedError(
                f"{op.name}: within a loop, assertions and slice offsets cannot depend on data"
            )
        return meaning

    def _read_if(self, op: ir.Operation, test: Tensor) -> list[Tensor]:
        """Both branches are computed, so their lookups must be safe where they are not taken."""
        branches = []
        for region, taken in zip(op.regions, (test, apply("arith.xori", test, Constant.of(True)))):
            condition = taken if self.condition is None else apply("arith.andi", self.condition, taken)
            with self._setting(condition=condition):
                branches.append(self._read_block(region, []) if len(region.blocks) else [])
        return [select(test, *pair) for pair in zip(*branches)]

    def _callee_op(self, call: ir.Operation) -> ir.Operation:
        return self._symbols[call.attributes["callee"].value].operation

    def _inline(self, callee: ir.Operation, operands: list[Any]) -> list[Any]:
        self._inlined_ops += sum(len(block.operations) for block in callee.regions[0].blocks)
        if self._call_depth == MAX_CALL_DEPTH or self._inlined_ops > MAX_OPS:
            raise UnsupportedError(
                f"func.call: calls are inlined, up to a depth of {MAX_CALL_DEPTH} and {MAX_OPS} ops in all"
            )
        with self._setting(_call_depth=self._call_depth + 1):
            return self._read_block(callee.regions[0], operands)

    @cached_property
    def _symbols(self) -> ir.SymbolTable:
        return ir.SymbolTable(self._module)

    @cached_property
    def _resources(self) -> dict[str, bytes]:
        return resources_of(self._module)

    def _as_size(self, meaning: Meaning) -> Meaning:
        """The size that a scalar holds, or else the scalar."""
        if not isinstance(meaning, Tensor) or meaning.size != 1:
            return meaning
        size, requirements = size_at(meaning, (0,) * meaning.rank) or (meaning, [])
        for rule in requirements:
            self._require(rule.lhs, rule.predicate, rule.rhs, rule.message)
        return size

    def _located(self, result: Tensor) -> Tensor:
        """Gives the line that is being read to each op that was made for it."""
        for tensor in topological([result], lambda tensor: tensor.location is not None):
            tensor.location = tensor.location or self._location or Location(TEXT, 1, 1)
        return result
