"""What the rule for one upstream op is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from mlir import ir

from fuser.dialects.algebra import Size
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.resize_ops import conform
from fuser.dialects.tensor import Tensor
from fuser.errors import UnsupportedError
from fuser.transforms.importing.elements import Meaning


class Body(NamedTuple):
    """What a region yields, and the results of `checked` for its assertions on data."""

    yields: list[Tensor]
    checks: list[Tensor]


class Importer(Protocol):
    loops: Shape
    """The extents of the body that is being read; none outside a body."""
    condition: Tensor | None
    """Within an `scf.if`, where the branch is taken."""

    def require(self, lhs: Size, predicate: str, rhs: Size, message: str) -> None: ...

    def assume(self, holds: Tensor, message: str) -> None: ...

    def read_body(self, op: ir.Operation, arguments: Sequence[Meaning], loops: Shape) -> Body: ...

    def type_of(self, value: ir.Value) -> tuple[tuple[int | None, ...] | None, str]: ...


@dataclass(frozen=True)
class Site:
    importer: Importer
    op: ir.Operation
    operands: list[Any]

    @property
    def declared(self) -> tuple[int | None, ...]:
        """The extents in the result's type."""
        return self.importer.type_of(self.op.result)[0] or ()

    @property
    def dtype(self) -> str:
        return self.importer.type_of(self.op.result)[1]

    def refusal(self, message: str) -> UnsupportedError:
        return UnsupportedError(f"{self.op.name}: {message}")

    def require(self, lhs: Size, predicate: str, rhs: Size, message: str) -> None:
        self.importer.require(lhs, predicate, rhs, f"{self.op.name}: {message}")

    def conformed(self, tensor: Tensor, shape: Sequence[Size], subject: str) -> Tensor:
        """The tensor with this shape, which each call is checked to give it."""
        for axis, (extent, wanted) in enumerate(zip(tensor.shape, shape)):
            self.require(extent, "eq", wanted, f"axis {axis} of {subject} has extent {{lhs}}, not {{rhs}}")
        return conform(tensor, tuple(shape))

    def mixed(self, first: int, *names: str) -> list[list[Meaning]]:
        """Lists such as `static_sizes`, with the operands from `first` on for their dynamic entries."""
        dynamic, marker = iter(self.operands[first:]), ir.ShapedType.get_dynamic_size()
        return [[next(dynamic) if n == marker else n for n in self.op.attributes[name]] for name in names]

    def sizes(self, meanings: Sequence[Meaning], subject: str) -> Shape:
        sizes = tuple(meaning for meaning in meanings if not isinstance(meaning, Tensor))
        if len(sizes) != len(meanings):
            raise self.refusal(
                f"{subject} depends on data; it must follow from constants, shapes and index arguments"
            )
        return sizes

    def extents(self, meanings: Sequence[Meaning]) -> Shape:
        shape = self.sizes(meanings, "a size")
        for axis, extent in enumerate(shape):
            self.require(extent, "ge", 0, f"axis {axis} would have a negative extent, {{lhs}}")
        return shape
