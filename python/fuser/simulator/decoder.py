"""Turns a module's statements into routines. Everything is decoded on loading, whether it will run or not."""

import functools
import graphlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fuser.simulator import limits
from fuser.simulator.binding import bind
from fuser.simulator.control_flow import rank_blocks, trace_registers
from fuser.simulator.costs import cost_of
from fuser.simulator.executor import execute
from fuser.simulator.faults import Fault, SimulationError, quote_line
from fuser.simulator.parser import Brace, Declaration, Definition, Instruction, Label, Statement, parse
from fuser.simulator.regions import WIDEST_ACCESS, Variable
from fuser.simulator.routine import Block, Routine, Slot, Step
from fuser.simulator.symbols import Layout, Register, Scopes, measure
from fuser.simulator.threads import Threads
from fuser.simulator.values import PRED, U32, Array, DType

_DEEPEST_CALLS = 64


@dataclass(frozen=True)
class Entry:
    """A kernel. `variables` and `register_bytes` include those of the functions that it calls.

    `parameter_spans` are the offset and size of each parameter within `parameters`.
    """

    routine: Routine
    line: int
    directives: dict[str, tuple[int, ...]]
    parameters: Variable
    parameter_spans: tuple[tuple[int, int], ...]
    variables: tuple[Variable, ...]
    register_bytes: int

    def static_bytes(self, space: str) -> int:
        total = 0
        for variable in self.variables:
            if variable.space == space:
                total += -total % variable.alignment + (variable.size or 0) if variable.size else 0
        return total


@dataclass(frozen=True)
class DecodedModule:
    source: str
    target: str
    variables: tuple[Variable, ...]
    entries: dict[str, Entry]


@functools.lru_cache(maxsize=64)
def decode(source: str) -> DecodedModule:
    syntax = parse(source)
    layout = Layout()
    outermost = {}
    for declaration in syntax.variables:
        with _located(source, declaration.line):
            if declaration.space not in ("global", "const", "shared") or declaration.name in outermost:
                raise Fault(f"{declaration.name} cannot be declared here")
            outermost[declaration.name] = layout.declare(declaration)

    decoders: dict[str, _FunctionDecoder] = {}
    definitions = {definition.name: definition for definition in syntax.definitions}
    routines: dict[str, Routine] = {}
    for definition in syntax.definitions:
        decoder = _FunctionDecoder(definition, definitions, routines, layout, outermost)
        try:
            if definition.name in decoders:
                raise Fault("it is defined twice")
            routines[definition.name] = decoder.decode()
        except Fault as fault:
            raise SimulationError(f"{definition.name}, {quote_line(source, decoder.line)}: {fault}") from None
        decoders[definition.name] = decoder

    entries = {}
    for name, reached in _reachable_functions(decoders).items():
        decoder = decoders[name]
        if decoder.parameters is not None:
            variables = {variable for each in reached for variable in decoders[each].scopes.used}
            entries[name] = entry = Entry(
                routine=routines[name],
                line=definitions[name].line,
                directives=definitions[name].directives,
                parameters=decoder.parameters,
                parameter_spans=tuple(decoder.parameter_spans),
                variables=tuple(sorted(variables, key=lambda variable: variable.address)),
                register_bytes=sum(routines[each].register_bytes for each in reached),
            )
            with _located(source, entry.line):
                _check_resources(entry, syntax.version)
    return DecodedModule(source, syntax.target, tuple(layout.variables), entries)


@contextmanager
def _located(source: str, line: int) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise SimulationError(f"{quote_line(source, line)}: {fault}") from None


def _reachable_functions(decoders: dict[str, "_FunctionDecoder"]) -> dict[str, set[str]]:
    reachable: dict[str, set[str]] = {}
    depths: dict[str, int] = {}
    try:
        for name in graphlib.TopologicalSorter(
            {n: each.callees for n, each in decoders.items()}
        ).static_order():
            callees = decoders[name].callees
            reachable[name] = {name}.union(*(reachable[callee] for callee in callees))
            depths[name] = 1 + max((depths[callee] for callee in callees), default=0)
            if depths[name] > _DEEPEST_CALLS:
                raise SimulationError(f"{name}: the simulator runs calls only {_DEEPEST_CALLS} deep")
    except graphlib.CycleError as cycle:
        raise SimulationError(f"{cycle.args[1][0]}: the simulator does not run recursive functions") from None
    return reachable


def _check_resources(entry: Entry, version: tuple[int, int]) -> None:
    for what, used, most in (
        ("parameters", entry.parameters.size or 0, limits.most_parameter_bytes(version)),
        ("static shared memory", entry.static_bytes("shared"), limits.MOST_STATIC_SHARED_BYTES),
        ("local memory", entry.static_bytes("local"), limits.MOST_LOCAL_BYTES),
    ):
        if used > most:
            raise Fault(f"kernel {entry.routine.name} has {used} bytes of {what}, and the limit is {most}")


class _FunctionDecoder:
    """`line` follows the statement being decoded, for the sake of errors."""

    def __init__(
        self,
        definition: Definition,
        definitions: dict[str, Definition],
        routines: dict[str, Routine],
        layout: Layout,
        outermost: dict[str, Variable],
    ) -> None:
        self._definition = definition
        self._definitions = definitions
        self._routines = routines
        self._layout = layout
        self.line = definition.line
        self.scopes = Scopes(layout, outermost)
        self.callees: set[str] = set()
        self.parameters: Variable | None = None
        self.parameter_spans: list[tuple[int, int]] = []
        self._block = Block(definition.line)
        self._labels: dict[str, Block] = {}
        self._tables: dict[str, tuple[str, ...]] = {}

    def decode(self) -> Routine:
        definition, scopes, entry = self._definition, self.scopes, self._block
        if definition.is_kernel:
            self._lay_out_parameters()
        parameters = [] if definition.is_kernel else definition.parameters
        parameter_slots = [scopes.declare_parameter(each).slot for each in parameters]
        result_slots = [scopes.declare_parameter(each).slot for each in definition.results]
        self._collect_labels()
        for statement in definition.body:
            self.line = statement.line
            self._decode(statement)
        carried, most_alive = trace_registers(rank_blocks(entry), result_slots)
        return Routine(
            name=definition.name,
            is_kernel=definition.is_kernel,
            entry=entry,
            initial=scopes.initial,
            specials=scopes.specials,
            parameters=parameter_slots,
            results=result_slots,
            register_bytes=sum(scopes.initial[slot].itemsize for slot in carried) + 8 * most_alive,
        )

    def _lay_out_parameters(self) -> None:
        end = 0
        for declaration in self._definition.parameters:
            size, alignment = measure(declaration)
            if declaration.space != "param" or size is None:
                raise Fault(f"{declaration.name} is not a .param")
            self.parameter_spans.append((end + -end % alignment, size))
            end = sum(self.parameter_spans[-1])
        self.parameters = self._layout.place("the kernel's parameters", "param", end, WIDEST_ACCESS)
        for declaration, (offset, _) in zip(self._definition.parameters, self.parameter_spans):
            self.scopes.bind(
                declaration.name, self.parameters._replace(address=self.parameters.address + offset)
            )

    def _collect_labels(self) -> None:
        for label in self._definition.body:
            if isinstance(label, Label):
                self.line = label.line
                if label.name in self._labels or label.name in self._tables:
                    raise Fault(f"the label {label.name} is defined twice")
                if label.targets:
                    self._tables[label.name] = label.targets
                else:
                    self._labels[label.name] = Block(label.line)

    def _decode(self, statement: Statement) -> None:
        if isinstance(statement, Instruction):
            block = self._block
            if statement.guard:
                self._decode_guarded(statement, statement.guard)
            else:
                self._decode_instruction(statement)
            cost = cost_of(statement.opcode, statement.shape)
            block.instructions += 1
            block.issue_slots += cost.issue_slots
            block.special_functions += cost.special_functions
        elif isinstance(statement, Declaration):
            self.scopes.declare(statement)
        elif isinstance(statement, Brace):
            (self.scopes.open if statement.opens else self.scopes.close)()
        elif not statement.targets:
            self._continue_in(self._labels[statement.name])

    def _continue_in(self, block: Block) -> None:
        self._block.successors = [block]
        self._block = block

    def _decode_guarded(self, instruction: Instruction, guard: str) -> None:
        """A guarded instruction is a branch around it, so that there is only one kind of divergence."""
        fork, skip = self._block, Block(self.line)
        fork.selector = self._selector(guard.removeprefix("!"), PRED)
        if instruction.opcode in ("bra", "bra.uni"):
            taken = self._target(instruction)
        else:
            taken = self._block = Block(self.line, follows_on=True)
            skip.follows_on = True
            self._decode_instruction(instruction)
            self._block.successors = [skip]
        fork.successors = [taken, skip] if guard.startswith("!") else [skip, taken]
        self._block = skip

    def _decode_instruction(self, instruction: Instruction) -> None:
        block, opcode = self._block, instruction.opcode.removesuffix(".uni")
        if opcode == "bra":
            block.successors = [self._target(instruction)]
        elif opcode == "brx.idx":
            if instruction.shape != (1, 1) or instruction.atoms[1] not in self._tables:
                raise Fault("`brx.idx` takes a register and a table of branch targets")
            block.line = self.line
            block.selector = self._selector(instruction.atoms[0], U32)
            block.successors = [self._label(name) for name in self._tables[instruction.atoms[1]]]
        elif opcode == "ret" or (opcode == "exit" and self._definition.is_kernel):
            if instruction.atoms:
                raise Fault(f"`{opcode}` takes no operands")
        else:
            step = self._call(instruction) if opcode == "call" else bind(instruction, self.scopes)
            if opcode.startswith(("mov.", "bar")):
                step.kind = "move" if opcode.startswith("mov.") else "barrier"
            block.steps.append(step)
            return
        self._block = Block(self.line)

    def _selector(self, name: str, dtype: DType) -> Slot:
        register = self.scopes.find(name)
        if not isinstance(register, Register) or register.dtype != dtype:
            raise Fault(f"`{name}` is not a declared {'predicate' if dtype == PRED else '32-bit register'}")
        return register.slot

    def _label(self, name: str) -> Block:
        if name not in self._labels:
            raise Fault(f"there is no label {name}")
        return self._labels[name]

    def _target(self, branch: Instruction) -> Block:
        if branch.shape != (1,):
            raise Fault("`bra` takes one label")
        return self._label(branch.atoms[0])

    def _call(self, instruction: Instruction) -> Step:
        atoms = instruction.atoms
        position = next((place for place, atom in enumerate(atoms) if atom in self._definitions), None)
        if position is None or self._definitions[atoms[position]].is_kernel:
            raise Fault("the function that this calls is not defined in the module")
        callee, routines = self._definitions[atoms[position]], self._routines
        results = self._call_operands(atoms[:position], callee.results)
        arguments = self._call_operands(atoms[position + 1 :], callee.parameters)
        self.callees.add(callee.name)

        def run(threads: Threads, *values: Array) -> Any:
            returned = execute(routines[callee.name], threads, values)
            return returned[0] if len(returned) == 1 else returned

        sources = tuple((each.slot, each.dtype) for each in arguments)
        return Step(self.line, run, tuple(each.slot for each in results), sources, sees_threads=True)

    def _call_operands(self, names: tuple[str, ...], declared: list[Declaration]) -> list[Register]:
        symbols = [self.scopes.find(name) for name in names]
        registers = [each for each in symbols if isinstance(each, Register) and each.is_parameter]
        sizes = [each.dtype.itemsize for each in registers]
        if len(registers) != len(names) or sizes != [measure(each)[0] for each in declared]:
            raise Fault("the call does not match the function's parameters")
        return registers
