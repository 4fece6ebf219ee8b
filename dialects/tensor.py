"""What every tensor-valued op has in common, and walks over graphs of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from fuser.dialects.algebra import Expr, Size, product
from fuser.dialects.algebra.indices import Index, Shape
from fuser.dialects.declaration import Spelling
from fuser.dialects.lazy import lazy
from fuser.dialects.requirement import Location, Requirement, error_at
from fuser.errors import FuserAxisError, FuserValueError, UnsupportedError

ELEMENT_BYTES = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}
"""The element types, by their MLIR names. Signedness belongs to ops, as in `arith`."""

MAX_RANK = 64


def is_float(dtype: str) -> bool:
    return not dtype.startswith("i")


@dataclass(eq=False, repr=False)
class Tensor:
    """The result of an op. Creating one verifies it; it is never changed afterwards.

    Rules about sizes that are not known yet are kept in `rules()`, for concretization to check and guard.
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

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @lazy
    def size(self) -> Size:
        return product(self.shape)

    @lazy
    def operands(self) -> tuple[Tensor, ...]:
        values = (getattr(self, name) for name in _field_names(self))
        parts = (part for value in values for part in (value if isinstance(value, tuple) else (value,)))
        return tuple(part for part in parts if isinstance(part, Tensor))

    def identity(self) -> tuple[Any, ...]:
        """Equal for ops that compute the same thing from the same operands."""
        return type(self), *(getattr(self, name) for name in _field_names(self))

    def updated(
        self, operand: Callable[[Tensor], Tensor], size: Callable[[Size], Size] | None = None
    ) -> Self:
        """The same op over other operands, and perhaps other sizes."""

        def visit(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(visit, value))
            if isinstance(value, Tensor):
                return operand(value)
            return size(value) if size and isinstance(value, Expr) else value

        old = {name: getattr(self, name) for name in _field_names(self)}
        new = {name: visit(value) for name, value in old.items()}
        return self if new == old else replace(self, **new)

    def __repr__(self) -> str:
        return f"<{self.name} {list(self.shape)} {self.dtype}>"


@dataclass(eq=False, repr=False)
class View(Tensor):
    """An op whose every element is some element of `source`."""

    source: Tensor

    def source_index(self, index: Index) -> Index:
        raise NotImplementedError


_FIELD_NAMES: dict[type, tuple[str, ...]] = {}


def _field_names(tensor: Tensor) -> tuple[str, ...]:
    if type(tensor) not in _FIELD_NAMES:
        _FIELD_NAMES[type(tensor)] = tuple(member.name for member in fields(tensor) if not member.kw_only)
    return _FIELD_NAMES[type(tensor)]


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
