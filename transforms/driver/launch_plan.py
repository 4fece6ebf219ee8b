"""Reads a lowered module's host function into the plain data that the runtime evaluates."""

from __future__ import annotations

from typing import cast

from fuser.dialects.algebra import Atom, Choice, Expr, Extreme, Fact, Quotient, Remainder, Size, Symbol
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.library_ops import Library
from fuser.dialects.loop_ops import Loop, in_every_iteration, is_counter, most_in_any_iteration
from fuser.dialects.requirement import Requirement, assumption, located
from fuser.dialects.source_ops import Argument, Constant, Strided, layout_of, numpy_name
from fuser.dialects.tensor import Tensor, is_float
from fuser.dialects.update_ops import Overwrite
from fuser.runtime import plan
from fuser.transforms.analysis.dependences import Dependences, unreshaped
from fuser.transforms.analysis.strided_views import strided_view


def launch_plan(host: Function) -> tuple[plan.Plan, list[Call]]:
    """The plan, and the call that each of its launches is."""
    planner = _Planner(host)
    return planner.plan, planner.calls


class _Planner:
    def __init__(self, host: Function) -> None:
        self._host = host
        self._steps: list[plan.Compute | plan.Require] = []
        self._registers: dict[Size | plan.Compute, int] = {}
        self._buffers: list[plan.Buffer] = []
        self._outputs: dict[tuple[Call, int], int] = {}
        self._constants: dict[bytes, int] = {}
        self._launches: list[plan.Launch] = []
        self._control: list[plan.Action] = []
        self._swapped: dict[int, set[int]] = {}
        self.calls: list[Call] = []
        dependences = Dependences(host)
        # A bad index stops a CPU's call, which should by then have changed as few arguments as it can.
        checking = [call for call in host.calls() if call.kernel.launch and call.kernel.launch.checks]
        self._scopes = dependences.by_scope(first=checking if host.written else ())
        self._counts = dependences.nesting.counts
        self._targets = {t.value.identity(): t.target for t in host.tensors() if isinstance(t, Overwrite)}
        kernels = dict.fromkeys(call.kernel for call in host.calls())
        # The ops' own rules go first, as their messages say most.
        for requirement in (
            *host.requirements,
            *self._assumptions(),
            *(requirement for kernel in kernels for requirement in kernel.requirements),
        ):
            for each in in_every_iteration(requirement, self._counts):
                self._require(each)
        self._results = [self._result(number, result) for number, result in enumerate(host.returned)]
        self._plan_scope(None)
        self.plan = plan.Plan(
            arguments=tuple(map(_argument, host.arguments)),
            steps=tuple(self._steps),
            constants=tuple(self._constants),
            buffers=tuple(self._buffers),
            launches=tuple(self._launches),
            results=tuple(self._results),
            index_checks=tuple(
                check for kernel in kernels if kernel.launch for check in kernel.launch.checks
            ),
            written=tuple(host.written),
            control=tuple(self._control) if any(action.op == "end" for action in self._control) else (),
        )

    def _plan_scope(self, counter: Size | None) -> None:
        for step in self._scopes[counter]:
            if isinstance(step, Call):
                self._control.append(plan.Action("launch", (len(self.calls),)))
                self._launches.append(self._launch(step))
                self.calls.append(step)
            elif isinstance(step, Loop):
                self._plan_loop(step)

    def _plan_loop(self, loop: Loop) -> None:
        counter, body = self._register(loop.counter), self._scopes[loop.counter]
        if any(isinstance(step, Call) and step.kernel.sweep for step in body):
            self._plan_scope(loop.counter)
            return
        if loop.count is None:
            self._control.append(plan.Action("while", (counter, self._parameter(loop.state[-1]).position)))
        else:
            self._control.append(plan.Action("for", (counter, self._register(loop.count))))
        self._plan_scope(loop.counter)
        holders = [self._parameter(new) for new in loop.yields]
        for number, place in enumerate(map(self._parameter, loop.state)):
            if (holder := holders[number]) != place:
                self._swap(loop, place, holder)
                holders = [holder if each == place else each for each in holders]
        self._control.append(plan.Action("end", ()))

    def _swap(self, loop: Loop, a: plan.Parameter, b: plan.Parameter) -> None:
        """Either buffer may end up as a result, so both are described as that is."""
        if (a.source, b.source) != ("buffer", "buffer"):
            raise diagnostic(
                "a loop's state moves between buffers, and so cannot be an argument", loop.location
            )
        group = self._swapped.get(a.position, {a.position}) | self._swapped.get(b.position, {b.position})
        returned = {self._buffers[position] for position in group.intersection(self._results)}
        if len({buffer.dtype for buffer in returned}) > 1:
            raise diagnostic("a loop exchanges signed and unsigned results; copy one of them", loop.location)
        for position in group:
            self._swapped[position] = group
            if returned and position not in self._results:
                self._buffers[position] = min(returned, key=lambda buffer: buffer.shape)
        self._control.append(plan.Action("swap", (a.position, b.position)))

    def _assumptions(self) -> list[Requirement]:
        """What the arguments' types and views, and the symbols' bounds, say."""
        views = {view.argument: view for view in self._host.views}
        checks = []
        for argument in self._host.arguments:
            if not isinstance(argument, Argument) or argument.scalar:
                continue
            view, position = views.get(argument, argument), argument.position
            strides, alignment = layout_of(view)
            for axis, extent in enumerate(view.shape):
                checks.append(
                    assumption(
                        Fact("extent", position, axis), "eq", extent, f"axis {axis} of argument {position}"
                    )
                )
            if 0 in view.shape:
                continue
            for axis, (extent, stride) in enumerate(zip(view.shape, strides)):
                subject = f"the stride in bytes of axis {axis} of argument {position}"
                checks += (
                    [assumption(Fact("stride", position, axis), "eq", stride, subject)] if extent != 1 else []
                )
            subject = f"the address of argument {position} modulo {alignment}"
            checks.append(assumption(Fact("misalignment", position, 0) % alignment, "eq", 0, subject))
        defined = self._host.definitions.items()
        bounds = [
            assumption(value, "ge", s.least, str(value))
            for s, value in defined
            if s.least is not None and not is_counter(value)
        ]
        return [*bounds, *checks]

    def _require(self, requirement: Requirement) -> None:
        lhs, rhs = self._register(requirement.lhs), self._register(requirement.rhs)
        if lhs != rhs or requirement.predicate not in ("eq", "le", "ge"):
            message = located(
                requirement.message, requirement.location if ":" in requirement.message else None
            )
            self._steps.append(plan.Require(lhs, requirement.predicate, rhs, message, requirement.error))

    def _compute(self, op: str, *operands: int) -> int:
        step = plan.Compute(op, operands)
        if step not in self._registers:
            self._registers[step] = len(self._steps)
            self._steps.append(step)
        return self._registers[step]

    def _apply(self, op: str, *operands: Size) -> int:
        return self._compute(op, *map(self._register, operands))

    def _register(self, size: Size) -> int:
        if not isinstance(size, Expr):
            return self._compute("constant", size)
        if size not in self._registers:
            self._registers[size] = self._atom(size) if isinstance(size, Atom) else self._polynomial(size)
        return self._registers[size]

    def _polynomial(self, size: Expr) -> int:
        terms = []
        for atoms, c in size.terms:
            sizes: list[Size] = [*atoms] if c == 1 and atoms else [*atoms, c]
            term, *factors = map(self._register, sizes)
            for factor in factors:
                term = self._compute("mul", term, factor)
            terms.append(term)
        while len(terms) > 1:
            terms.append(self._compute("add", terms.pop(), terms.pop()))
        return terms[0]

    def _atom(self, atom: Atom) -> int:
        if isinstance(atom, Symbol):
            return self._register(self._host.definitions[atom])
        if isinstance(atom, Fact):
            axis = [atom.axis] if atom.kind in ("extent", "stride") else []
            return self._compute(atom.kind, atom.argument, *axis)
        if isinstance(atom, Quotient):
            return self._apply("floordiv", atom.dividend, atom.divisor)
        if isinstance(atom, Remainder):
            whole = self._compute(
                "mul", self._apply("floordiv", atom.dividend, atom.divisor), self._register(atom.divisor)
            )
            return self._compute("sub", self._register(atom.dividend), whole)
        if isinstance(atom, Extreme):
            return self._apply(atom.kind, atom.lhs, atom.rhs)
        assert isinstance(atom, Choice)
        holds = self._apply(atom.predicate, atom.lhs, atom.rhs)
        return self._compute("select", holds, self._register(atom.if_true), self._register(atom.if_false))

    def _allocate(self, tensor: Tensor, unsigned: bool = False) -> int:
        self._buffers.append(
            plan.Buffer(numpy_name(tensor.dtype, unsigned), tuple(map(self._register, tensor.shape)))
        )
        return len(self._buffers) - 1

    def _result(self, number: int, result: Tensor) -> int:
        unsigned = number in self._host.attributes.get("unsigned_results", ())
        buffer = self._allocate(result, unsigned and not is_float(result.dtype) and result.dtype != "i1")
        stored = _first_in_its_memory(result)
        if isinstance(stored, Output):
            self._outputs[stored.call, stored.number] = buffer
        return buffer

    def _output(self, output: Output) -> plan.Parameter:
        if (output.call, output.number) not in self._outputs:
            self._outputs[output.call, output.number] = self._allocate(output)
        return plan.Parameter("buffer", self._outputs[output.call, output.number])

    def _parameter(self, operand: Tensor) -> plan.Parameter:
        operand = _first_in_its_memory(self._targets.get(operand.identity(), operand))
        if isinstance(operand, Output):
            return self._output(operand)
        if isinstance(operand, Constant):
            return plan.Parameter("constant", self._constants.setdefault(operand.data, len(self._constants)))
        argument = operand.argument if isinstance(operand, Strided) else operand
        assert isinstance(argument, Argument)
        return plan.Parameter("argument", argument.position)

    def _launch(self, call: Call) -> plan.Launch:
        if step := call.kernel.library_step:
            return self._library_launch(call, step)
        launch = call.kernel.launch
        assert launch is not None
        parameters = [self._parameter(operand) for operand in call.inputs if isinstance(operand, Tensor)]
        parameters += map(self._parameter, call.outputs())
        parameters += [plan.Parameter("status")] if launch.checks else []
        parameters += (plan.Parameter("register", self._register(size)) for size in launch.sizes)
        scratch_bytes = most_in_any_iteration(launch.scratch_bytes, self._counts)
        blocks, one, scratch, work = map(self._register, (launch.blocks, 1, scratch_bytes, launch.work))
        return plan.Launch(
            launch.code, (blocks, one, one), (launch.threads, 1, 1), scratch, work, tuple(parameters)
        )

    def _library_launch(self, call: Call, step: Library) -> plan.Launch:
        if step.function not in plan.LIBRARY_FUNCTIONS:
            raise diagnostic(f"library: '{step.function}' is not a library step", step.location)
        places: list[tuple[Tensor, Shape, Size, Shape]] = []
        for operand in step.inputs:
            view = strided_view(operand)
            argument = view and (view.base.argument if isinstance(view.base, Strided) else view.base)
            if view is None or not isinstance(argument, Argument) or set(call.kernel.results) != {step}:
                raise diagnostic("library: needs a kernel to itself; run --fuse first", step.location)
            places.append(
                (cast(Tensor, call.inputs[argument.position]), operand.shape, view.offset, view.strides)
            )
        places += ((output, output.shape, 0, layout_of(output)[0]) for output in call.outputs())
        parameters: list[plan.Parameter] = []
        for memory, shape, offset, strides in places:
            sizes = (plan.Parameter("register", self._register(size)) for size in (offset, *shape, *strides))
            parameters += (self._parameter(memory), *sizes)
        dtypes = [*step.dtypes, *step.dtypes[-1:] * (len(call.kernel.results) - 1)]
        arrays = tuple((dtype, len(shape)) for dtype, (_, shape, _, _) in zip(dtypes, places))
        described = plan.LibraryStep(
            step.function, step.options, arrays, len(step.inputs), located("", step.location)
        )
        zero, one = self._register(0), self._register(1)
        return plan.Launch(
            step.function, (one, one, one), (1, 1, 1), zero, zero, tuple(parameters), described
        )


def _first_in_its_memory(tensor: Tensor) -> Tensor:
    while (earlier := unreshaped(tensor.home)) is not tensor:
        tensor = earlier
    return tensor


def _argument(argument: Argument | Fact) -> plan.Argument:
    if isinstance(argument, Fact):
        return plan.Argument("index", None)
    return plan.Argument(
        numpy_name(argument.dtype, argument.unsigned), None if argument.scalar else argument.rank
    )
