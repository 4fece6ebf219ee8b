"""Partial reductions that a kernel gathers on the side, while it loops over their source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from fuser.dialects.algebra import Role, Size, ceildiv, variable, variables
from fuser.dialects.algebra.indices import Index, Predicate, Prover, Shape, within
from fuser.dialects.compute_ops import COMBINING_KINDS, combining_op, neutral
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.requirement import Requirement
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import Tensor, Use, is_float


@declare(
    "tally",
    {"source": "tensor", "count": "index"},
    {"result": "tensor"},
    {"axis": "integer", "kind": "string", "unsigned": "flag"},
)
@dataclass(eq=False, repr=False)
class Tally(Tensor):
    """Folds `axis` to `count` positions, by one of `reduce`'s plain kinds.

    Position p combines p, p + count, p + 2 * count and so on, in that order. Each run of `count` positions is
    a *turn*, and there must be more than one.

    A tally is always a result of its kernel, which loops over the source's elements as if it wrote those. So
    it shares a pass with pointwise results and with reductions along other axes. The kernel's first serial
    loop must be the turns: the outer part of that axis, split by `count`.

        %parts = "iterdomain.tally"(%x, %c4) {axis = 0, kind = "sum"}
            : (tensor<64x8xf32>, index) -> tensor<4x8xf32>
    """

    source: Tensor
    count: Size
    axis: int
    kind: str
    unsigned: bool = False

    def infer(self) -> tuple[Shape, str]:
        shape, dtype = self.source.shape, self.source.dtype
        kinds = COMBINING_KINDS[is_float(dtype)]
        self.check(self.kind in kinds, f"kind '{self.kind}' is not one of {', '.join(kinds)}")
        self.check_axes([self.axis], self.source.rank)
        return (*shape[: self.axis], self.count, *shape[self.axis + 1 :]), dtype

    def rules(self) -> Iterator[Requirement]:
        yield self.rule(self.count, "ge", 2, "the count must be at least 2, not {lhs}")
        extent = self.source.shape[self.axis]
        yield self.rule(self.count, "lt", extent, "the count {lhs} must be less than the extent {rhs}")

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        extent, axis = self.source.shape[self.axis], self.axis
        turn = variable(
            Role.ROW, ceildiv(extent, self.count), -1, len(variables(*index))
        )  # Not in the index.
        position = turn * self.count + index[axis]
        if (inside := prover.restrict(predicate, [extent - 1 - position])) is not None:
            yield Use(self.source, (*index[:axis], within(position, extent), *index[axis + 1 :]), inside)

    @property
    def looped_over(self) -> Tensor:
        return self.source

    def combiner(self) -> tuple[str, Constant]:
        fields = self.kind, self.dtype, self.unsigned
        return combining_op(*fields), neutral(*fields)

    @classmethod
    def read(cls, source: Tensor, count: Size, *, axis: int, kind: str, unsigned: bool) -> Tally:
        return cls(source, count, axis, kind, unsigned)

    def spelling(self) -> Spelling:
        return spell("tally", self.source, self.count, axis=self.axis, kind=self.kind, unsigned=self.unsigned)
