"""What every tensor-valued op has in common, and walks over graphs of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self, TypeAlias

from fuser.dialects.algebra import Expr, Size, leaves, product, variables
from fuser.dialects.algebra.indices import Index, Predicate, Prover, Shape, in_range
from fuser.dialects.declaration import Spelling
from fuser.dialects.lazy import lazy
from fuser.dialects.requirement import Location, Requirement, error_at
from fuser.errors import FuserAxisError, FuserValueError, UnsupportedError

ELEMENT_BYTES = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}
"""The element types, by their MLIR names. Signedness belongs to ops, as in `arith`."""

HALVES = ("f16", "bf16")

MAX_RANK = 64

Rewire: TypeAlias = "Callable[[Tensor], Tensor]"
Resolve: TypeAlias = "Callable[[Size], Size]"


def is_float(dtype: str) -> bool:
    return not dtype.startswith("i")


@dataclass(eq=False, repr=False)
class Tensor:
    """The result of an op. Creating one verifies it; it is never changed afterwards.

    Passes know an op only by what it answers here:

    - Its shape: `infer`, `rules` for sizes that are not known yet, and `concretized` once they are.
    - How it indexes its operands: `uses`, with `only_moves`, `shifts` and `nests_indices`.
    - Where its elements are: `in_memory`, `needs_tile`, and for a reduction `reduced_axes`.
    - What it asks of its kernel's loops: `fixes_frame`, `ordered_axes` and `restarts_after`.
    - If the host carries it out, what memory it needs: `stored_operands`, `taken_over` and `home`.
    - What it costs: `computes` and `cost`.
    """

    location: Location | None = field(default=None, kw_only=True)
    copy: int = field(default=0, kw_only=True)
    """Tells the clones made by `--recompute` apart; zero on an original."""

    def __post_init__(self) -> None:
        self.shape: Shape
        self.dtype: str
        self.shape, self.dtype = self.infer()
        if self.rank > MAX_RANK:
            message = f"{self.name}: rank {self.rank} is over the limit of {MAX_RANK}"
            raise error_at(UnsupportedError, message, self.location)
        for rule in self.rules():
            if rule.holds() is False:
                raise rule.failure()

    def infer(self) -> tuple[Shape, str]:
        """Verifies the fields, and gives the result's shape and element type."""
        raise NotImplementedError

    def spelling(self) -> Spelling:
        raise NotImplementedError

    def rules(self) -> Iterator[Requirement]:
        return iter(())

    def rule(self, lhs: Size, predicate: str, rhs: Size, message: str, error: str = "value") -> Requirement:
        return Requirement(lhs, predicate, rhs, f"{self.name}: {message}", error, self.location)

    def check(self, holds: object, message: str) -> None:
        if not holds:
            raise error_at(FuserValueError, f"{self.name}: {message}", self.location)

    def check_axes(self, axes: Sequence[int], rank: int) -> None:
        for axis in axes:
            if not 0 <= axis < rank:
                message = f"{self.name}: axis {axis} is out of range for rank {rank}"
                raise error_at(FuserAxisError, message, self.location)
        self.check(len(set(axes)) == len(axes), f"an axis is repeated in {list(axes)}")

    def concretized(self, shape: Shape, operand: Rewire, size: Resolve) -> Tensor:
        """The op on concrete operands and sizes. `shape` is its own, with each 0 and 1 spelled as such."""
        return self.updated(operand, size)

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        """The operands' elements that make this one, wherever `predicate` holds."""
        if self.operands and not self.in_memory:
            raise error_at(UnsupportedError, f"{self.name} does not say what it reads", self.location)
        return iter(())

    @property
    def only_moves(self) -> bool:
        """Whether each element is a copy of an operand's, so that repeating the op costs nothing."""
        return False

    @property
    def shifts(self) -> tuple[Size, ...]:
        """If it resizes axes, the distances by which it moves positions."""
        return ()

    @property
    def nests_indices(self) -> bool:
        """Whether an index grows on its way through, by a division or a lookup."""
        return False

    @property
    def looks_up(self) -> bool:
        """Whether the position that it reads is itself data."""
        return False

    @property
    def checks_indices(self) -> bool:
        """Whether a kernel that has it may report an index that is out of range."""
        return False

    @property
    def in_memory(self) -> bool:
        """Whether it is in memory, or a scalar parameter, with no kernel of its own."""
        return False

    @property
    def stored_operands(self) -> tuple[Tensor, ...]:
        """Of an op that the host carries out between kernels: what must be in memory for it."""
        return ()

    @property
    def taken_over(self) -> tuple[Tensor, ...]:
        """The operands whose memory it overwrites."""
        return ()

    @property
    def home(self) -> Tensor:
        """The first tensor to have had its memory, which decides the layout."""
        return self

    @property
    def needs_tile(self) -> bool:
        """Whether a block computes a tile of it ahead of its users, from its one operand."""
        return False

    @property
    def fixes_frame(self) -> bool:
        """Whether a kernel that has it must loop over just its elements, once each, and keep no tiles."""
        return False

    @property
    def ordered_axes(self) -> tuple[int, ...]:
        """If it fixes the frame: the axes that one block must go through, in row-major order."""
        return ()

    @property
    def restarts_after(self) -> int | None:
        """If the order matters only within runs of so many positions."""
        return None

    @property
    def reduces(self) -> bool:
        return False

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        """The axes of `looped_over` whose elements it combines."""
        return ()

    @property
    def kept_axes(self) -> list[int]:
        """The axis of `looped_over` for each of its own."""
        return [axis for axis in range(self.looped_over.rank) if axis not in self.reduced_axes]

    @property
    def looped_over(self) -> Tensor:
        """The tensor whose axes the loops that compute this one run over."""
        return self.operands[0] if self.reduces else self

    def combiner(self) -> tuple[str, Tensor]:
        """If it joins elements: the upstream op that joins two, and the constant that it starts from."""
        raise NotImplementedError

    @property
    def computes(self) -> bool:
        """Whether it does arithmetic on each element where that is used."""
        return False

    @property
    def cost(self) -> int:
        """About how many instructions an element takes."""
        return 1

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @lazy
    def size(self) -> Size:
        return product(self.shape)

    @property
    def itemsize(self) -> int:
        return ELEMENT_BYTES[self.dtype]

    @property
    def nbytes(self) -> Size:
        return self.size * self.itemsize

    @lazy
    def operands(self) -> tuple[Tensor, ...]:
        values = (getattr(self, name) for name in _field_names(self))
        parts = (part for value in values for part in (value if isinstance(value, tuple) else (value,)))
        return tuple(part for part in parts if isinstance(part, Tensor))

    @lazy
    def unknowns(self) -> frozenset[Any]:
        """The facts and symbols that the op mentions."""
        return leaves(*sizes_of(self))

    def identity(self) -> tuple[Any, ...]:
        """Equal for ops that compute the same thing from the same operands."""
        return type(self), *(getattr(self, name) for name in _field_names(self))

    def updated(self, operand: Rewire, size: Resolve | None = None) -> Self:
        """The same op over other operands, and perhaps other sizes."""
        old = {name: getattr(self, name) for name in _field_names(self)}
        new = {name: _updated(value, operand, size) for name, value in old.items()}
        return self if new == old else replace(self, **new)

    def __repr__(self) -> str:
        return f"<{self.name} {list(self.shape)} {self.dtype}>"


@dataclass(eq=False, repr=False)
class View(Tensor):
    """An op whose every element is some element of `source`."""

    source: Tensor

    def source_index(self, index: Index) -> Index:
        raise NotImplementedError

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        yield Use(self.source, self.source_index(index), predicate)

    @property
    def only_moves(self) -> bool:
        return True


@dataclass(eq=False, repr=False)
class ShapedView(View):
    """A view that is told its shape."""

    extents: Shape

    def concretized(self, shape: Shape, operand: Rewire, size: Resolve) -> Tensor:
        return replace(self, source=operand(self.source), extents=shape)


class Use(NamedTuple):
    """An element that another needs. An op that only moves takes its first use whose `selector` holds."""

    tensor: Tensor
    at: Index
    predicate: Predicate
    selector: Predicate = ()

    def weakened(self, conditions: Iterable[Size], prover: Prover) -> Use:
        """The use under just these of its conditions, and whatever it takes to stay inside the tensor."""
        predicate = prover.restrict((), [*conditions, *in_range(self.at, self.tensor.shape)])
        # Where the bounds cannot be met, neither can the old predicate, and the element is never computed.
        return self._replace(predicate=(-1,) if predicate is None else predicate)

    def hoistable(self, prover: Prover) -> Use:
        """Drops conditions on loops that the element does not depend on, so that it can leave those loops."""
        own = variables(*self.at)
        relevant = [condition for condition in self.predicate if variables(condition) <= own]
        return self if len(relevant) == len(self.predicate) else self.weakened(relevant, prover)


_FIELD_NAMES: dict[type, tuple[str, ...]] = {}


def _field_names(tensor: Tensor) -> tuple[str, ...]:
    if type(tensor) not in _FIELD_NAMES:
        _FIELD_NAMES[type(tensor)] = tuple(member.name for member in fields(tensor) if not member.kw_only)
    return _FIELD_NAMES[type(tensor)]


# These two run for every op. A nested function that calls itself would leave a cycle to collect each time.
def _updated(value: Any, operand: Rewire, size: Resolve | None) -> Any:
    if isinstance(value, Tensor):
        return operand(value)
    if isinstance(value, tuple):
        return tuple([_updated(part, operand, size) for part in value])
    return size(value) if size and isinstance(value, Expr) else value


def _flatten(value: Any) -> list[Any]:
    return [part for item in value for part in _flatten(item)] if isinstance(value, tuple) else [value]


def sizes_of(tensor: Tensor) -> list[Expr]:
    """The run-time sizes in an op's shape and fields."""
    parts = (*tensor.shape, *(() if tensor.computes else _flatten(tensor.identity())))
    return [part for part in parts if isinstance(part, Expr)]


def common_shape(tensors: Sequence[Tensor]) -> Shape:
    """The shape of tensors that must agree, with a static extent wherever one of them has it."""
    columns = zip(*(tensor.shape for tensor in tensors))
    return tuple(next((n for n in column if isinstance(n, int)), column[0]) for column in columns)


def topological(roots: Iterable[Tensor], is_leaf: Callable[[Tensor], bool] = lambda _: False) -> list[Tensor]:
    """Everything that `roots` depend on, operands first."""
    order: list[Tensor] = []
    seen: set[Tensor] = set()
    stack: list[tuple[Tensor | None, Iterator[Tensor]]] = [(None, iter(roots))]
    while stack:
        tensor, operands = stack[-1]
        for operand in operands:
            if operand not in seen:
                seen.add(operand)
                stack.append((operand, iter(() if is_leaf(operand) else operand.operands)))
                break
        else:
            stack.pop()
            order += [tensor] if tensor is not None else []
    return order
