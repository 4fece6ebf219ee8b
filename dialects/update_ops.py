"""Writes: an update replaces a window of a tensor, and a store has a kernel write that window itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fuser.dialects.algebra import Size, example
from fuser.dialects.algebra.indices import Index, Predicate, Prover, Shape, offset
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.requirement import Requirement
from fuser.dialects.resize_ops import Slice, conform
from fuser.dialects.source_ops import Argument, Strided, layout_of
from fuser.dialects.tensor import Resolve, Rewire, Tensor, Use
from fuser.errors import FuserValueError


def _spread(index: Index, starts: Index, steps: tuple[int, ...]) -> Index:
    return tuple(start + at * step for at, start, step in zip(index, starts, steps))


@dataclass(eq=False, repr=False)
class Overwrite(Tensor):
    """A target that a value changes. If that happens in place, it takes over the target's memory."""

    target: Tensor
    value: Tensor
    _home: Tensor = field(init=False, kw_only=True)

    @property
    def is_in_place(self) -> bool:
        return True

    def infer(self) -> tuple[Shape, str]:
        self._home = self.target.home if self.is_in_place else self
        return self.target.shape, self.target.dtype

    def store(self, destination: Argument | Strided, result: int) -> Store:
        """What has a kernel put that result, the value, into its argument for the target."""
        return Store(destination, (0,) * self.rank, (1,) * self.rank, result)

    @property
    def in_memory(self) -> bool:
        return self.is_in_place

    @property
    def home(self) -> Tensor:
        return self._home

    @property
    def taken_over(self) -> tuple[Tensor, ...]:
        return (self.target,) if self.is_in_place else ()

    @property
    def stored_operands(self) -> tuple[Tensor, ...]:
        return (self.target, self.value) if self.is_in_place else ()


@declare(
    "update",
    {"target": "tensor", "value": "tensor", "starts...": "index"},
    {"result": "tensor"},
    {"steps": "integers", "in_place": "flag"},
)
@dataclass(eq=False, repr=False)
class Update(Overwrite):
    """The target, with the value in place of a window that must lie inside it. Steps are positive.

    `--fuse` either inlines an update like any other op, or marks it `in_place` and leaves it to the host.
    Its result then takes over the target's memory, once all other users of the target have run.

        %next = "iterdomain.update"(%u, %row, %k, %c0) {steps = [1, 1]}
            : (tensor<8x4xf32>, tensor<1x4xf32>, index, index) -> tensor<8x4xf32>
    """

    starts: tuple[Size, ...]
    steps: tuple[int, ...]
    in_place: bool = False

    @classmethod
    def of_whole(cls, target: Tensor, value: Tensor) -> Update:
        """Overwrites all of the target, in place."""
        value = conform(value, target.shape)
        return cls(target, value, (0,) * target.rank, (1,) * target.rank, True, location=value.location)

    def infer(self) -> tuple[Shape, str]:
        target, value = self.target, self.value
        ranks = {value.rank, len(self.starts), len(self.steps)}
        self.check(ranks == {target.rank}, f"needs a value, starts and steps for each of {target.rank} axes")
        self.check(value.dtype == target.dtype, f"cannot put {value.dtype} into {target.dtype}")
        self.check(all(step > 0 for step in self.steps), f"the steps {list(self.steps)} must be positive")
        return super().infer()

    @property
    def is_in_place(self) -> bool:
        return self.in_place

    def store(self, destination: Argument | Strided, result: int) -> Store:
        return Store(destination, self.starts, self.steps, result)

    def rules(self) -> Iterator[Requirement]:
        return self.window_of(self.target).rules()

    def window_of(self, tensor: Tensor) -> Slice:
        return Slice(tensor, self.starts, self.steps, self.value.shape, location=self.location)

    def target_index(self, index: Index) -> Index:
        return _spread(index, self.starts, self.steps)

    @property
    def share(self) -> float:
        """How much of the target it replaces, in the example call."""
        return example(self.value.size) / max(1, example(self.size))

    def concretized(self, shape: Shape, operand: Rewire, size: Resolve) -> Tensor:
        starts = tuple(map(size, self.starts))
        return replace(self, target=operand(self.target), value=operand(self.value), starts=starts)

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        if self.in_place:
            return
        conditions: list[Size] = []
        at = []
        for position, start, step, count, extent in zip(
            index, self.starts, self.steps, self.value.shape, self.shape
        ):
            distance = position - start
            conditions += [distance] if start != 0 else []
            conditions += [(count - 1) * step - distance] if start + (count - 1) * step != extent - 1 else []
            conditions += [-(distance % step)] if step > 1 else []
            at.append(0 if count == 1 else distance // step)
        inside = prover.restrict(predicate, conditions)
        if inside is not None:
            yield Use(self.value, tuple(at), inside, tuple(c for c in inside if c not in predicate))
        if inside != predicate:
            yield Use(self.target, index, predicate)

    @property
    def only_moves(self) -> bool:
        return not self.in_place

    @property
    def shifts(self) -> tuple[Size, ...]:
        return self.starts

    @classmethod
    def read(
        cls, target: Tensor, value: Tensor, *starts: Size, steps: tuple[int, ...], in_place: bool
    ) -> Update:
        return cls(target, value, starts, steps, in_place)

    def spelling(self) -> Spelling:
        return spell(
            "update", self.target, self.value, *self.starts, steps=self.steps, in_place=self.in_place
        )


@declare(
    "store", {"destination": "tensor", "starts...": "index"}, {}, {"result": "integer", "steps": "integers"}
)
@dataclass(frozen=True)
class Store:
    """Has a kernel write one of its results into a window of an argument, and not into memory of its own.

    The caller's `update` of that argument with that result is then done. `--bufferize` adds a store where the
    kernel reads no element of the window but the one that it is about to write.

        "iterdomain.store"(%u, %k, %c0) {result = 0, steps = [1, 1]} : (tensor<8x4xf32>, index, index) -> ()
    """

    destination: Argument | Strided
    starts: tuple[Size, ...]
    steps: tuple[int, ...]
    result: int

    def index(self, index: Index) -> Index:
        """The destination's, for one of the result."""
        return _spread(index, self.starts, self.steps)

    def address(self, index: Index) -> Size:
        """Of the result's element, in bytes from the destination's first."""
        return offset(self.index(index), layout_of(self.destination)[0])

    @classmethod
    def read(cls, destination: Tensor, *starts: Size, result: int, steps: tuple[int, ...]) -> Store:
        if not isinstance(destination, Argument | Strided):
            raise FuserValueError("store: the destination must be an argument")
        if not len(starts) == len(steps) == destination.rank:
            raise FuserValueError(f"store: needs a start and a step for each of {destination.rank} axes")
        return cls(destination, starts, steps, result)

    def spelling(self) -> Spelling:
        return spell(
            "store", self.destination, *self.starts, results=(), result=self.result, steps=self.steps
        )
