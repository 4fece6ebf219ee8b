"""Running totals along an axis."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from fuser.dialects.algebra.indices import Index, Predicate, Prover, Shape
from fuser.dialects.compute_ops import COMBINING_KINDS, combining_op, exactly_neutral
from fuser.dialects.declaration import Spelling, declare
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import Tensor, Use, is_float


@declare(
    "scan",
    {"source": "tensor"},
    {"result": "tensor"},
    {"axis": "integer", "kind": "string", "unsigned": "flag", "span": "optional integer"},
)
@dataclass(eq=False, repr=False)
class Scan(Tensor):
    """Combines each element with all those before it along `axis`, in one of `reduce`'s plain kinds.

    With a `span` it starts afresh every so many positions. A scan needs no tile: its kernel walks the axis in
    order and carries the total, so producers and elementwise consumers are inlined.

        %running = "iterdomain.scan"(%x) {axis = 1, kind = "sum"} : (tensor<2x8xf32>) -> tensor<2x8xf32>
    """

    source: Tensor
    axis: int
    kind: str
    unsigned: bool = False
    span: int | None = None

    def infer(self) -> tuple[Shape, str]:
        kinds = COMBINING_KINDS[is_float(self.source.dtype)]
        self.check(self.kind in kinds, f"kind '{self.kind}' is not one of {', '.join(kinds)}")
        self.check_axes([self.axis], self.source.rank)
        self.check(self.span is None or self.span > 1, f"the span must be at least 2, not {self.span}")
        return self.source.shape, self.source.dtype

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        yield Use(self.source, index, predicate)

    @property
    def fixes_frame(self) -> bool:
        return True

    @property
    def ordered_axes(self) -> tuple[int, ...]:
        return (self.axis,)

    @property
    def restarts_after(self) -> int | None:
        return self.span

    def combiner(self) -> tuple[str, Constant]:
        fields = self.kind, self.dtype, self.unsigned
        return combining_op(*fields), exactly_neutral(*fields)

    @property
    def computes(self) -> bool:
        return True

    @property
    def cost(self) -> int:
        return 8

    @classmethod
    def read(cls, source: Tensor, *, axis: int, kind: str, unsigned: bool, span: int | None) -> Scan:
        return cls(source, axis, kind, unsigned, span)

    def spelling(self) -> Spelling:
        attributes = {"axis": self.axis, "kind": self.kind, "unsigned": self.unsigned, "span": self.span}
        return Spelling("iterdomain.scan", (self.source,), attributes)
