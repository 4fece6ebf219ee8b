"""Functions: a traced program, a host function, or a kernel that it calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, cast

from fuser.dialects.algebra import Fact, Size, Symbol
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.declaration import Callee, Spelling, spell
from fuser.dialects.lazy import lazy
from fuser.dialects.library_ops import Library
from fuser.dialects.requirement import Location, Requirement
from fuser.dialects.schedule_ops import Launch, Loops, Sweep
from fuser.dialects.source_ops import Argument, Scalar, Strided
from fuser.dialects.tensor import Tensor, topological
from fuser.dialects.update_ops import Store


@dataclass(eq=False)
class Function:
    """The meaning of a `func.func`.

    An `index` argument is `Fact("integer", position, 0)`. `definitions` gives the value of each symbol in
    terms of the arguments. `attributes` are those of the op, without their `iterdomain.` prefix; among them,
    `unsigned_results` lists the results that hold unsigned integers. `written` lists the arguments that the
    function changes: its last results are not returned, but are what those arguments must hold afterwards.
    """

    name: str
    arguments: list[Argument | Fact]
    results: list[Tensor]
    requirements: list[Requirement] = field(default_factory=list)
    definitions: dict[Symbol, Size] = field(default_factory=dict)
    views: list[Strided] = field(default_factory=list)
    loops: dict[Tensor, Loops] = field(default_factory=dict)
    stores: list[Store] = field(default_factory=list)
    sweep: Sweep | None = None
    launch: Launch | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    location: Location | None = None
    undecided: list[Location | None] = field(default_factory=list)
    """Where the text that this was read from has a symbolic axis."""

    def tensors(self) -> list[Tensor]:
        """The live ops, operands first. The results must not change once this has been asked."""
        return self._tensors

    @lazy
    def _tensors(self) -> list[Tensor]:
        return topological(self.results)

    def calls(self) -> list[Call]:
        return [tensor for tensor in self.tensors() if isinstance(tensor, Call)]

    def kernels(self) -> list[Function]:
        """The kernels that compute, in launch order: the members of a horizontal kernel stand in for it."""
        computing = (call.kernel for call in self.calls() if not call.kernel.library_step)
        return [member for kernel in computing for member in kernel.kernels() or [kernel]]

    @property
    def library_step(self) -> Library | None:
        """Of a kernel that only stands for one. No pass after `--fuse` changes it."""
        is_step = self.attributes.get("kernel") and self.results and isinstance(self.results[0], Library)
        return cast(Library, self.results[0]) if is_step else None

    @property
    def written(self) -> dict[int, Tensor]:
        """For the position of each argument that it changes, the result that is stored there."""
        positions = self.attributes.get("written", ())
        return dict(zip(positions, self.results[len(self.results) - len(positions) :]))

    @property
    def returned(self) -> list[Tensor]:
        return self.results[: len(self.results) - len(self.attributes.get("written", ()))]

    def store_of(self, number: int) -> Store | None:
        return next((store for store in self.stores if store.result == number), None)

    @property
    def overwrites(self) -> bool:
        """Of a kernel: whether it, or a member of it, stores into an argument."""
        return any(kernel.stores for kernel in (self, *self.kernels()))

    @property
    def has_fixed_frame(self) -> bool:
        """Of a kernel: whether it scans, scatters or is a library step, and so shares no launch or loop."""
        return any(tensor.fixes_frame for tensor in self.tensors())

    def is_unchanged(self, number: int) -> bool:
        """Whether a result goes into an argument, and is that argument."""
        positions = [None] * len(self.returned) + list(self.written)
        return (position := positions[number]) is not None and self.results[number] is self.parameter(
            position
        )

    def parameter(self, position: int) -> Argument | Strided:
        """A tensor argument as the ops know it: through its view, if it has one."""
        argument = self.arguments[position]
        assert isinstance(argument, Argument)
        return next((view for view in self.views if view.argument is argument), argument)

    def noting(self, *notes: str) -> Function:
        """With more for `explain()` to say. No pass reads a note."""
        return replace(self, attributes={**self.attributes, "notes": (*self.notes, *notes)})

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.attributes.get("notes", ()))

    @lazy
    def first_symbolic(self) -> list[Location | None]:
        """The place of a size that concretization has not seen, if there is one."""
        tensors = [tensor for tensor in self.tensors() if not isinstance(tensor, Strided)]
        used = {*self.results, *(operand for tensor in tensors for operand in tensor.operands)}
        unknown = (t for t in tensors if t in used and any(isinstance(leaf, Fact) for leaf in t.unknowns))
        return [*self.undecided, *(tensor.location for tensor in unknown)][:1]

    def rewritten(
        self,
        rewrite: Callable[[Tensor, Tensor], Tensor] = lambda _, tensor: tensor,
    ) -> Function:
        """As `mapped`, and merges the ops that come out equal."""
        new: dict[Tensor, Tensor] = {}
        equals: dict[tuple[Any, ...], Tensor] = {}
        merged: dict[Tensor, Tensor] = {}
        for old in self.tensors():
            result = rewrite(old, old.updated(new.__getitem__))
            for fresh in topological([result], merged.__contains__):
                if fresh not in merged:
                    is_rewired = any(merged[operand] is not operand for operand in fresh.operands)
                    tensor = fresh.updated(merged.__getitem__) if is_rewired else fresh
                    tensor = merged[fresh] = equals.setdefault(tensor.identity(), tensor)
                    merged[tensor] = tensor
            new[old] = merged[result]
        return self.with_tensors(new)

    def mapped(self, change: Callable[[Tensor, Tensor], Tensor]) -> Function:
        """Replaces each op with `change(op, that op on new operands)`. If none changes, it is itself."""
        new: dict[Tensor, Tensor] = {}
        for tensor in self.tensors():
            new[tensor] = change(tensor, tensor.updated(new.__getitem__))
        return self if all(old is tensor for old, tensor in new.items()) else self.with_tensors(new)

    def with_kernels(self, change: Callable[[Function], Function]) -> Function:
        """Replaces each kernel but the library steps, in launch order. A shared one changes once."""
        return self.with_callees(lambda kernel: kernel if kernel.library_step else change(kernel))

    def with_callees(self, change: Callable[[Function], Function]) -> Function:
        change = cache(change)

        def call_anew(_: Tensor, tensor: Tensor) -> Tensor:
            if isinstance(tensor, Call) and (kernel := change(tensor.kernel)) is not tensor.kernel:
                return replace(tensor, kernel=kernel)
            return tensor

        return self.mapped(call_anew)

    def with_computing_kernels(self, change: Callable[[Function], Function]) -> Function:
        """Replaces each of `kernels()`. The function itself comes back if none changes."""
        return self.with_kernels(lambda k: k.with_computing_kernels(change) if k.calls() else change(k))

    def with_tensors(self, new: dict[Tensor, Tensor], size: Callable[[Size], Size] | None = None) -> Function:
        """The function with its results, and the tensors that have loops, replaced.

        The loops of inlined tensors go, as they follow from a graph that has now changed.
        """
        loops = (
            loops.moved_to(
                new.get(old) or old.updated(lambda operand: new.get(operand, operand)),
                size or (lambda size: size),
            )
            for old, loops in self.loops.items()
            if not loops.is_inlined
        )
        return replace(
            self,
            results=[new[result] for result in self.results],
            loops={moved.tensor: moved for moved in loops},
        )


@dataclass(eq=False, repr=False)
class Call(Tensor):
    """`func.call` of a kernel. It has no elements of its own: an `Output` stands for each result."""

    kernel: Function
    inputs: tuple[Tensor | Size, ...]

    def infer(self) -> tuple[Shape, str]:
        return (), "i1"

    def outputs(self) -> list[Output]:
        return [Output(self, number, location=self.location) for number in range(len(self.kernel.results))]


@dataclass(eq=False, repr=False)
class Output(Tensor):
    """One result of a call. A symbol has one name throughout a module, so the kernel's shapes hold here."""

    call: Call
    number: int

    def infer(self) -> tuple[Shape, str]:
        result = self.call.kernel.results[self.number]
        return result.shape, result.dtype

    def spelling(self) -> Spelling:
        callee = Callee(self.call.kernel.name)
        inputs = (Scalar(x) if isinstance(x, Argument) and x.scalar else x for x in self.call.inputs)
        return spell("func.call", *inputs, results=self.call.outputs(), callee=callee)
