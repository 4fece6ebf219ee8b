"""Reads and verifies `func.func` ops. Whatever is wrong becomes a diagnostic at the op."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from mlir import ir

from fuser.dialects.algebra import Atom, Expr, Fact, Size, Symbol, ceildiv, compare, leaves
from fuser.dialects.attributes import from_attribute, has_kind, read_constant, read_type
from fuser.dialects.axis_ops import Axis, Resize
from fuser.dialects.compute_ops import ELEMENTWISE_COSTS, PREDICATES, SHORTCUT, Elementwise, Shortcut
from fuser.dialects.context import diagnostic, location_of
from fuser.dialects.declaration import DECLARATIONS, AttributeKind
from fuser.dialects.function import Call, Function
from fuser.dialects.loop_ops import Carried, Loop, in_every_iteration, new_counter
from fuser.dialects.requirement import Location, Requirement
from fuser.dialects.resize_ops import conform
from fuser.dialects.scatter_ops import Deposit
from fuser.dialects.schedule_ops import Launch, Loops, Sweep
from fuser.dialects.screening import MAX_NESTING
from fuser.dialects.size_reader import predicate_of, read_index_op
from fuser.dialects.source_ops import Argument, Definition, Strided, Undefined, layout_of
from fuser.dialects.tensor import Tensor
from fuser.dialects.update_ops import Store, Update
from fuser.dialects.upgrade import upgrade_attributes, upgrade_kernel
from fuser.dialects.view_ops import Broadcast
from fuser.errors import FuserError, FuserValueError, IRError, UnsupportedError

MAX_OPS = 1_000_000
MAX_AXIS_STEPS = 256
"""The ops behind one axis, with repeats. Merging the highest rank and splitting it again takes 190."""

_WHILE_FORM = (
    "scf.while: the state must start with an unused index that counts from 0, and end with a tensor<i1>, "
    "which the first region only extracts and tests"
)

FUNCTION_ATTRIBUTES: dict[str, AttributeKind] = {
    "kernel": "flag",
    "schedule": "string",
    "machine": "string",
    "notes": "strings",
    "frame_axes": "integers",
    "unsigned_arguments": "integers",
    "unsigned_results": "integers",
    "written": "integers",
}


def _is_code(op: ir.Operation) -> bool:
    return op.name in ("gpu.module", "builtin.module")


def code_units(module: ir.Operation) -> list[ir.Operation]:
    """What lowering has put beside the functions."""
    return [op.operation for op in module.regions[0].blocks[0].operations if _is_code(op.operation)]


def refuse_code(module: ir.Operation) -> None:
    for op in code_units(module):
        raise diagnostic(f"unexpected {op.name}: this IR is already lowered", location_of(op.location))


def read_module(module: ir.Operation, reader: type[Reader] | None = None) -> list[Function]:
    """The module's public functions. Its kernels are reached through their calls."""
    ops, reader = {}, reader or Reader
    for op in (child.operation for child in module.regions[0].blocks[0].operations):
        if op.name == "func.func":
            ops[from_attribute(op.attributes["sym_name"])] = op
        elif not _is_code(op):
            raise diagnostic(
                f"unexpected {op.name}: a module holds only func.func ops", location_of(op.location)
            )
    return [_read_with_kernels(name, ops, reader) for name, op in ops.items() if reader.is_entry(op)]


def _read_with_kernels(public: str, ops: dict[str, ir.Operation], reader: type[Reader]) -> Function:
    functions: dict[str, Function | None] = {}
    numbers: dict[Symbol, int] = {}  # A function and its kernels know a symbol by one name.

    def read(name: str) -> Function:
        if name not in functions:
            if sum(function is None for function in functions.values()) > 2:
                raise UnsupportedError("func.call: calls nest too deeply")
            functions[name] = None
            functions[name] = reader(read, numbers).function(ops[name])
        function = functions[name]
        if function is None:
            raise UnsupportedError(f"func.call: @{name} calls itself")
        return function

    return read(public)


def verify_module(module: ir.Operation) -> None:
    """Applies the rules that IRDL cannot state. A module with nothing of ours is MLIR's business alone."""
    if uses_dialect(module):
        read_module(module)


def uses_dialect(module: ir.Operation) -> bool:
    found = False

    def look(op: ir.Operation) -> ir.WalkResult:
        nonlocal found
        found = op.name in DECLARATIONS or "iterdomain.kernel" in op.attributes
        return ir.WalkResult.INTERRUPT if found else ir.WalkResult.ADVANCE

    module.walk(look)
    return found


@contextmanager
def _reporting(location: Location | None) -> Iterator[None]:
    try:
        yield
    except IRError:
        raise
    except FuserError as error:
        raise diagnostic(getattr(error, "reason", str(error)), location) from None


class Reader:
    """Gives each SSA value its meaning: a tensor (rank 0 for a scalar), an axis, a size or a comparison."""

    def __init__(self, callee: Callable[[str], Function], numbers: dict[Symbol, int]) -> None:
        self._callee, self._numbers = callee, numbers
        self._meanings: dict[ir.Value, Any] = {}
        self._loop_count = 0
        self._steps: dict[int, int] = {}
        self._depths: dict[Size, int] = {}
        self._types: dict[ir.Type, tuple[tuple[int | None, ...] | None, str]] = {}

    @staticmethod
    def is_entry(op: ir.Operation) -> bool:
        return "iterdomain.kernel" not in op.attributes

    def function(self, op: ir.Operation) -> Function:
        self._location = location_of(op.location)
        self._function = Function(from_attribute(op.attributes["sym_name"]), [], [], location=self._location)
        with _reporting(self._location):
            if len(op.regions[0].blocks) != 1:
                raise UnsupportedError("func.func: a function must have a body of one block")
            block = op.regions[0].blocks[0]
            if len(block.operations) > MAX_OPS:
                raise UnsupportedError(f"func.func: the function is over the limit of {MAX_OPS} ops")
            self._read_signature(op, block)
        self._read_ops(block.operations)
        if "kernel" in self._function.attributes:
            upgrade_kernel(self._function)
        with _reporting(self._function.location):
            _check_destinations(self._function)
        return self._function

    def _read_ops(self, ops: Iterable[ir.OpView]) -> None:
        for child in ops:
            self._location = location_of(child.location)
            with _reporting(self._location):
                self._read_op(child.operation)

    def _read_loop(self, op: ir.Operation, operands: list[Any]) -> list[Any]:
        location, counter, function = self._location, new_counter(self._loop_count), self._function
        self._loop_count += 1
        body = op.regions[len(op.regions) - 1].blocks[0]
        position, *arguments = body.arguments
        *ops, last = body.operations
        if op.name == "scf.while":
            _check_while(op, operands)
            count, initial, first, step = None, operands[1:], 0, 1
        else:
            first, stop, step, *initial = operands
            if not isinstance(position.type, ir.IndexType) or not isinstance(step, int) or step < 1:
                raise UnsupportedError(
                    "scf.for: the bounds must be indices, and the step a positive constant"
                )
            count = ceildiv(stop - first, step)
        if not all(isinstance(entry, Tensor) for entry in initial):
            raise UnsupportedError(f"{op.name}: the state must be tensors and scalar elements")
        self._meanings[position] = first + step * counter
        known = len(function.requirements)
        is_named = bool(ops) and ops[0].operation.name == "iterdomain.size" and ops[0].operands[0] == position
        self._read_ops(ops[:is_named])
        name = self._meanings[ops[0].result] if is_named else counter
        state = tuple(Carried(entry, name, n, location=location) for n, entry in enumerate(initial))
        self._meanings.update(zip(arguments, state))
        self._read_ops(ops[is_named:])
        yields = [self._meanings[operand] for operand in last.operands]
        if count is None and yields.pop(0) != name + 1:
            raise UnsupportedError(_WHILE_FORM)
        inside = function.requirements[known:]
        function.requirements[known:] = (
            r for each in inside for r in in_every_iteration(each, {name: count})
        )
        self._location = location
        finals = Loop(name, count, state, tuple(yields), location=location).finals()
        return [None] * (count is None) + list(finals)

    def _read_signature(self, op: ir.Operation, block: ir.Block) -> None:
        attributes = self._function.attributes
        for name, kind in FUNCTION_ATTRIBUTES.items():
            if f"iterdomain.{name}" in op.attributes:
                attributes[name] = self._attribute(op, f"iterdomain.{name}", kind)
        unsigned = attributes.pop("unsigned_arguments", ())
        for position, value in enumerate(block.arguments):
            argument: Argument | Fact = Fact("integer", position, 0)
            if not isinstance(value.type, ir.IndexType):
                extents, dtype = self._type(value)
                shape = (
                    Fact("extent", position, axis) if n is None else n for axis, n in enumerate(extents or ())
                )
                is_unsigned = position in unsigned and dtype in ("i8", "i16", "i32", "i64")
                argument = Argument(
                    position, tuple(shape), dtype, extents is None, is_unsigned, location=self._location
                )
            self._function.arguments.append(argument)
            self._meanings[value] = argument

    def _type(self, value: ir.Value) -> tuple[tuple[int | None, ...] | None, str]:
        declared = value.type
        if declared not in self._types:
            self._types[declared] = read_type(declared)
        return self._types[declared]

    def _attribute(self, op: ir.Operation, name: str, kind: AttributeKind) -> Any:
        if kind.startswith("optional ") and name not in op.attributes:
            return None
        value = from_attribute(op.attributes[name]) if name in op.attributes else False
        if not has_kind(value, kind):
            raise FuserValueError(f"{op.name}: '{name}' must hold {kind}, not {value}")
        return value

    def _meaning_of(self, op: ir.Operation, operands: list[Any]) -> Any:
        if op.name in DECLARATIONS:
            return self._read_declared(op, operands)
        if op.name in ("scf.for", "scf.while"):
            return self._read_loop(op, operands)
        if any(isinstance(value.type, ir.IndexType) for value in (*op.results, *op.operands)[:2]) and (
            op.name.startswith("arith.") or op.name == "tensor.dim"
        ):
            return read_index_op(op, operands, self._require)
        return self._read_upstream(op, operands)

    def _read_op(self, op: ir.Operation) -> None:
        operands = [self._meanings[operand] for operand in op.operands]
        results, meaning = list(op.results), self._meaning_of(op, operands)
        meanings = list(meaning) if isinstance(meaning, list | tuple) else [meaning]
        if len(meanings) != len(results):
            raise FuserValueError(f"{op.name}: expected {len(meanings)} results, not {len(results)}")
        for value, meaning in zip(results, meanings):
            if isinstance(meaning, Axis | Expr):
                self._check_complexity(op, meaning, operands)
            self._meanings[value] = (
                self._typed(op, value, meaning) if isinstance(meaning, Tensor) else meaning
            )

    def _check_complexity(self, op: ir.Operation, meaning: Axis | Expr, operands: list[Any]) -> None:
        """Passes recurse over axes and sizes, so a pathological one is refused where it is made."""
        if isinstance(meaning, Axis):
            steps = self._steps[id(meaning)] = 1 + sum(self._steps.get(id(axis), 0) for axis in operands)
            if steps > MAX_AXIS_STEPS:
                raise UnsupportedError(f"{op.name}: the axis is over the limit of {MAX_AXIS_STEPS} steps")
        elif self._depth(meaning) > MAX_NESTING:
            raise UnsupportedError(f"{op.name}: the size nests more than {MAX_NESTING} deep")

    def _depth(self, size: Expr) -> int:
        if size not in self._depths:
            parts = size.parts if isinstance(size, Atom) else size.atoms
            inner = (self._depth(part) for part in parts if isinstance(part, Expr))
            self._depths[size] = 1 + max(inner, default=0)
        return self._depths[size]

    def _typed(self, op: ir.Operation, value: ir.Value, tensor: Tensor) -> Tensor:
        """Checks a result against its declared type, whose static extents may say more than was known."""
        declared, dtype = self._type(value)
        extents = declared or ()
        fits = all(n in (None, m) or isinstance(m, Expr) for n, m in zip(extents, tensor.shape))
        if dtype != tensor.dtype or len(extents) != tensor.rank or not fits:
            spelled = "".join(f"{n if isinstance(n, int) else '?'}x" for n in tensor.shape)
            raise FuserValueError(
                f"{op.name}: the result is tensor<{spelled}{tensor.dtype}>, not {value.type}"
            )
        if tensor.location is None:
            tensor.location = self._location
        if "iterdomain.copy" in op.attributes:
            tensor.copy = self._attribute(op, "iterdomain.copy", "integer")
        shape = tuple(m if n is None else n for n, m in zip(extents, tensor.shape))
        for extent, wanted in zip(tensor.shape, shape):
            if extent != wanted:
                self._require(
                    extent, "eq", wanted, f"{op.name}: an extent is {{lhs}}, but its type says {{rhs}}"
                )
        return conform(tensor, shape)

    def _require(self, lhs: Size, predicate: str, rhs: Size, message: str) -> None:
        requirement = Requirement(lhs, predicate, rhs, message, location=self._location)
        if requirement.holds() is False:
            raise requirement.failure()
        if requirement.holds() is None:
            self._function.requirements.append(requirement)

    def _read_declared(self, op: ir.Operation, operands: list[Any]) -> Any:
        declaration, function = DECLARATIONS[op.name], self._function
        constraints = list(declaration.operands.values())
        for constraint, operand in zip(constraints, operands):
            if constraint in ("any", "tensor") and not isinstance(operand, Tensor):
                raise FuserValueError(f"{op.name}: expected a tensor or a scalar element")
        attributes = {name: self._attribute(op, name, kind) for name, kind in declaration.attributes.items()}
        upgrade_attributes(op, attributes)
        meaning = declaration.meaning.read(*operands, **attributes)
        if isinstance(meaning, Resize) and meaning.undecided:
            function.undecided.append(self._location)
        elif isinstance(meaning, Strided):
            function.views.append(meaning)
        elif isinstance(meaning, Definition):
            return self._define(meaning.symbol, meaning.value)
        elif isinstance(meaning, Requirement):
            function.requirements.append(replace(meaning, location=self._location))
            return ()
        elif isinstance(meaning, Store):
            function.stores.append(meaning)
            return ()
        elif isinstance(meaning, Sweep):
            function.sweep = meaning
            return ()
        elif isinstance(meaning, Launch):
            function.launch = meaning
            return ()
        elif isinstance(meaning, Loops):
            if meaning.tensor in function.loops:
                raise FuserValueError("loops: this tensor already has loops")
            function.loops[meaning.tensor] = replace(meaning, location=self._location)
            return ()
        return meaning

    def _define(self, named: Symbol, value: Size) -> Symbol:
        number = self._numbers.setdefault(named, len(self._numbers))
        symbol = Symbol(number, named.name, named.least, named.example)
        if self._function.definitions.setdefault(symbol, value) != value:
            raise FuserValueError(f"size: '{symbol}' is defined twice")
        if symbol in leaves(value):
            raise FuserValueError(f"size: '{symbol}' is defined by itself")
        return symbol

    def _read_upstream(self, op: ir.Operation, operands: list[Any]) -> Any:
        name = op.name
        if name == "func.call":
            return self._read_call(op, operands)
        if name in ("tensor.empty", "tensor.splat", "arith.constant"):
            extents, dtype = self._type(op.result)
            sizes = iter(operands[name == "tensor.splat" :])
            shape = tuple(next(sizes) if n is None else n for n in extents or ())
            if name == "tensor.empty":
                return Undefined(shape, dtype)
            filler = operands[0] if operands else read_constant(op.attributes["value"], dtype)
            if isinstance(filler, Tensor):
                filler.location = filler.location or self._location
                return filler if filler.shape == shape else Broadcast(filler, shape)
        elif all(isinstance(operand, Tensor) for operand in operands):
            if name == "func.return" and all(self._type(value)[0] is not None for value in op.operands):
                self._function.results = operands
                return ()
            if name in ("tensor.from_elements", "tensor.extract") and len(operands) == 1:
                return operands[0]
            if name == "tensor.cast":
                return operands[0]
            if name in ELEMENTWISE_COSTS:
                return self._read_elementwise(op, operands)
        what = (
            "return anything but tensors" if name == "func.return" else f"compile {name} with these operands"
        )
        hint = "; run --import-upstream first" if name.startswith(("tensor.", "linalg.")) else ""
        raise UnsupportedError(f"fuser does not {what}{hint}")

    def _read_elementwise(self, op: ir.Operation, operands: list[Tensor]) -> Tensor:
        if op.name == "arith.select" and operands[0].rank < operands[1].rank:
            operands[0] = Broadcast(operands[0], operands[1].shape, location=self._location)
        if "roundingmode" in op.attributes and op.attributes["roundingmode"].value != 0:
            raise UnsupportedError(f"{op.name}: only rounding to nearest, ties to even, is supported")
        dtype = self._type(op.result)[1]
        predicate = predicate_of(op) if op.name in PREDICATES else None
        is_cast = len(operands) == 1 and op.name.startswith("arith.") and op.name != "arith.negf"
        return Elementwise(op.name, tuple(operands), dtype if is_cast else None, predicate, shortcut_of(op))

    def _read_call(self, op: ir.Operation, operands: list[Any]) -> Any:
        kernel = self._callee(op.attributes["callee"].value)
        if "kernel" not in kernel.attributes:
            raise UnsupportedError(f"func.call: @{kernel.name} is not a kernel; run --inline first")
        views = {view.argument: view for view in kernel.views}
        symbols = {value: symbol for symbol, value in kernel.definitions.items()}
        for position, (argument, operand) in enumerate(zip(kernel.arguments, operands)):
            if not _matches(views.get(argument, symbols.get(argument, argument)), operand):  # type: ignore[arg-type]
                raise FuserValueError(
                    f"func.call: operand {position} is not what @{kernel.name} was made for"
                )
        if not all(symbol in self._function.definitions for symbol in kernel.definitions):
            raise FuserValueError(f"func.call: @{kernel.name} names a size that its caller does not have")
        return Call(kernel, tuple(operands), location=self._location).outputs()


def shortcut_of(op: ir.Operation) -> Shortcut | None:
    if SHORTCUT not in op.attributes:
        return None
    written = op.attributes[SHORTCUT]
    if not isinstance(written, ir.StringAttr) or written.value not in list(Shortcut):
        message = f"{op.name}: {SHORTCUT} is one of {', '.join(Shortcut)}, not {written}"
        raise diagnostic(message, location_of(op.location))
    return Shortcut(written.value)


def _check_while(op: ir.Operation, operands: list[Any]) -> None:
    test = op.regions[0].blocks[0]
    ops, state = [child.operation for child in test.operations], list(test.arguments)
    if not (
        [child.name for child in ops] == ["tensor.extract", "scf.condition"]
        and list(ops[0].operands) == state[-1:]
        and list(ops[1].operands) == [ops[0].result, *state]
        and operands[0] == 0
        and not list(op.results[0].uses)
    ):
        raise UnsupportedError(_WHILE_FORM)


def _check_destinations(function: Function) -> None:
    """Of the results that go into arguments."""
    written = function.attributes.get("written", ())
    if len(set(written)) < len(written) or len(written) > len(function.results):
        raise FuserValueError(
            f"iterdomain.written: {list(written)} needs distinct arguments, and a result each"
        )
    for position, result in function.written.items():
        argument = function.arguments[position] if position in range(len(function.arguments)) else None
        if not isinstance(argument, Argument) or argument.scalar:
            raise FuserValueError(f"iterdomain.written: argument {position} is not a tensor")
        differ = (compare("eq", *extents) is False for extents in zip(argument.shape, result.shape))
        if (argument.dtype, argument.rank) != (result.dtype, result.rank) or any(differ):
            raise FuserValueError(f"iterdomain.written: argument {position} cannot hold {result!r}")
    for store in function.stores:
        if store.result not in range(len(function.results)):
            raise FuserValueError(f"store: there is no result {store.result}")
        if isinstance(result := function.results[store.result], Deposit):
            result.scatter_into(store.destination)
        else:
            Update(store.destination, result, store.starts, store.steps)
    for deposit in (tensor for tensor in function.tensors() if isinstance(tensor, Deposit)):
        if function.results != [deposit] or not function.attributes.get("kernel"):
            raise FuserValueError("deposit: it must be the only result of a kernel")


def _matches(parameter: Any, operand: Any) -> bool:
    if not isinstance(parameter, Tensor) or not isinstance(operand, Tensor):
        return bool(parameter == operand)
    return parameter.shape == operand.shape and layout_of(parameter) == layout_of(operand)
