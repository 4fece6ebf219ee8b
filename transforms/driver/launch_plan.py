"""Reads a lowered module's host function into the plain data that the runtime evaluates."""

from __future__ import annotations

from fuser.dialects.algebra import Atom, Choice, Expr, Extreme, Fact, Quotient, Remainder, Size, Symbol
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.requirement import Requirement, assumption, located
from fuser.dialects.source_ops import Argument, Constant, Strided, layout_of, numpy_name
from fuser.dialects.tensor import Tensor, is_float
from fuser.dialects.view_ops import Reshape
from fuser.runtime import plan


def launch_plan(host: Function) -> plan.Plan:
    return _Planner(host).plan


class _Planner:
    def __init__(self, host: Function) -> None:
        self._host = host
        self._steps: list[plan.Compute | plan.Require] = []
        self._registers: dict[Size | plan.Compute, int] = {}
        self._buffers: list[plan.Buffer] = []
        self._outputs: dict[tuple[Call, int], int] = {}
        self._constants: dict[bytes, int] = {}
        calls = host.calls()
        # The ops' own rules go first, as their messages say most.
        for requirement in (
            *host.requirements,
            *self._assumptions(),
            *(r for c in calls for r in c.kernel.requirements),
        ):
            self._require(requirement)
        results = [self._result(number, result) for number, result in enumerate(host.results)]
        launches = tuple(map(self._launch, calls))
        self.plan = plan.Plan(
            arguments=tuple(map(_argument, host.arguments)),
            steps=tuple(self._steps),
            constants=tuple(self._constants),
            buffers=tuple(self._buffers),
            launches=launches,
            results=tuple(results),
            index_checks=tuple(
                check for call in calls if call.kernel.launch for check in call.kernel.launch.checks
            ),
        )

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
        bounds = [assumption(value, "ge", s.least, str(value)) for s, value in defined if s.least is not None]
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
        stored = _unreshaped(result)
        if isinstance(stored, Output):
            self._outputs[stored.call, stored.number] = buffer
        return buffer

    def _output(self, output: Output) -> plan.Parameter:
        if (output.call, output.number) not in self._outputs:
            self._outputs[output.call, output.number] = self._allocate(output)
        return plan.Parameter("buffer", self._outputs[output.call, output.number])

    def _parameter(self, operand: Tensor) -> plan.Parameter:
        operand = _unreshaped(operand)
        if isinstance(operand, Output):
            return self._output(operand)
        if isinstance(operand, Constant):
            return plan.Parameter("constant", self._constants.setdefault(operand.data, len(self._constants)))
        argument = operand.argument if isinstance(operand, Strided) else operand
        assert isinstance(argument, Argument)
        return plan.Parameter("argument", argument.position)

    def _launch(self, call: Call) -> plan.Launch:
        launch = call.kernel.launch
        assert launch is not None
        parameters = [self._parameter(operand) for operand in call.inputs if isinstance(operand, Tensor)]
        parameters += map(self._output, call.outputs())
        parameters += [plan.Parameter("status")] if launch.checks else []
        parameters += (plan.Parameter("register", self._register(size)) for size in launch.sizes)
        blocks, one, scratch, work = map(
            self._register, (launch.blocks, 1, launch.scratch_bytes, launch.work)
        )
        return plan.Launch(
            launch.code, (blocks, one, one), (launch.threads, 1, 1), scratch, work, tuple(parameters)
        )


def _unreshaped(tensor: Tensor) -> Tensor:
    while isinstance(tensor, Reshape):
        tensor = tensor.source
    return tensor


def _argument(argument: Argument | Fact) -> plan.Argument:
    if isinstance(argument, Fact):
        return plan.Argument("index", None)
    return plan.Argument(
        numpy_name(argument.dtype, argument.unsigned), None if argument.scalar else argument.rank
    )
