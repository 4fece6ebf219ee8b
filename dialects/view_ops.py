"""Ops that show their source's elements on other axes. Each is just an index map."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from fuser.dialects.algebra import Fact, Size, choose, divides, leaves, product
from fuser.dialects.algebra.indices import (
    Index,
    Predicate,
    Prover,
    Shape,
    delinearize,
    dense_strides,
    offset,
    reshape_groups,
)
from fuser.dialects.axis_ops import Align, Axis, Make, Merge, Resize, Root, Split, Stride, merge, split
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.requirement import Requirement
from fuser.dialects.tensor import ShapedView, Tensor, Use, View
from fuser.errors import FuserValueError


@declare("reshape", {"source": "tensor", "axes...": "id"}, {"result": "tensor"})
@dataclass(eq=False, repr=False)
class Reshape(ShapedView):
    """The same elements in row-major order, on new axes.

    The axes come from `make` while sizes are unknown. Concretization derives them from the source's axes by
    merges and splits.

        %r = "iterdomain.reshape"(%x, %outer, %inner) : (tensor<12xf32>, !id, !id) -> tensor<3x4xf32>
    """

    def infer(self) -> tuple[Shape, str]:
        self.check(self.extents.count(-1) <= 1, "only one extent may be -1")
        if -1 in self.extents:
            known = product(extent for extent in self.extents if extent != -1)
            self.check(known != 0, f"-1 is ambiguous in {self.extents}")
            self.extents = tuple(self.source.size // known if n == -1 else n for n in self.extents)
        return self.extents, self.source.dtype

    def rules(self) -> Iterator[Requirement]:
        for axis, extent in enumerate(self.extents):
            yield self.rule(extent, "ge", 0, f"axis {axis} would have a negative extent, {{lhs}}")
        static = all(isinstance(extent, int) for extent in (*self.extents, *self.source.shape))
        shapes = f": {self.source.shape} into {self.extents}" if static else ""
        yield self.rule(
            self.source.size, "eq", self.size, f"cannot fit {{lhs}} elements into {{rhs}}{shapes}"
        )

    @property
    def nests_indices(self) -> bool:
        return True

    @cached_property
    def groups(self) -> list[tuple[list[int], list[int]]]:
        return reshape_groups(self.source.shape, self.shape)

    def source_index(self, index: Index) -> Index:
        result: list[Size] = [0] * self.source.rank
        for olds, news in self.groups:
            position = offset([index[a] for a in news], dense_strides([self.shape[a] for a in news]))
            for axis, at in zip(olds, delinearize(position, [self.source.shape[a] for a in olds])):
                result[axis] = at
        return tuple(result)

    @classmethod
    def read(cls, source: Tensor, *axes: Axis) -> Reshape:
        positions = [root.position for axis in axes for root in _roots_in_order(axis)]
        if positions != sorted(positions):
            raise FuserValueError("reshape: splits and merges must keep the axes in order; use permute")
        return cls(source, tuple(axis.extent for axis in axes))

    def spelling(self) -> Spelling:
        axes: list[Axis] = [Make(extent) for extent in self.shape]
        decided = self.size != 0 and not any(isinstance(leaf, Fact) for leaf in leaves(*self.shape))
        for olds, news in self.groups if decided else ():
            rest = merge([Root(self.source, axis) for axis in olds])
            if rest.extent != product(self.shape[axis] for axis in news):
                continue  # Equal only by a guard; splitting would give the extents another spelling.
            for axis in reversed(news[1:]):
                if not divides(self.shape[axis], rest.extent):
                    break
                rest, axes[axis] = split(rest, self.shape[axis])
            if rest.extent == self.shape[news[0]]:
                axes[news[0]] = rest
        return spell("reshape", self.source, *axes)


def _roots_in_order(axis: Axis) -> Iterator[Root]:
    """The tensor axes behind `axis`, counting a split axis where its outer part lies."""
    if isinstance(axis, Root):
        yield axis
    elif isinstance(axis, Resize | Stride | Align):
        raise FuserValueError("reshape: its axes come from make, split and merge, not from resize or stride")
    elif isinstance(axis, Merge) or (isinstance(axis, Split) and not axis.inner):
        for source in axis.sources:
            yield from _roots_in_order(source)


@declare("permute", {"source": "tensor"}, {"result": "tensor"}, {"order": "integers"})
@dataclass(eq=False, repr=False)
class Permute(View):
    """Reorders axes: axis `k` of the result is axis `order[k]` of the source.

    %t = "iterdomain.permute"(%x) {order = [1, 0]} : (tensor<2x8xf32>) -> tensor<8x2xf32>
    """

    order: tuple[int, ...]

    def infer(self) -> tuple[Shape, str]:
        rank = self.source.rank
        self.check(len(self.order) == rank, f"{list(self.order)} does not name each of {rank} axes")
        self.check_axes(self.order, rank)
        return tuple(self.source.shape[axis] for axis in self.order), self.source.dtype

    def source_index(self, index: Index) -> Index:
        return tuple(index[self.order.index(axis)] for axis in range(self.rank))

    @classmethod
    def read(cls, source: Tensor, *, order: tuple[int, ...]) -> Permute:
        return cls(source, order)

    def spelling(self) -> Spelling:
        return spell("permute", self.source, order=self.order)


@declare("broadcast", {"source": "tensor", "axes...": "id"}, {"result": "tensor"})
@dataclass(eq=False, repr=False)
class Broadcast(ShapedView):
    """Repeats the source as NumPy does: its axes line up with the last ones, and those of extent 1 stretch.

    %b = "iterdomain.broadcast"(%bias, %rows, %cols) : (tensor<8xf32>, !id, !id) -> tensor<2x8xf32>
    """

    def infer(self) -> tuple[Shape, str]:
        rank = len(self.extents)
        self.check(rank >= self.source.rank, f"cannot go from rank {self.source.rank} down to {rank}")
        return self.extents, self.source.dtype

    def rules(self) -> Iterator[Requirement]:
        olds = (1,) * (self.rank - self.source.rank) + self.source.shape
        for axis, (old, new) in enumerate(zip(olds, self.extents)):
            if old != new:
                message = f"on axis {axis}, an extent of {{lhs}} cannot be broadcast to {{rhs}}"
                yield self.rule(new, "ge", 0, f"axis {axis} would have a negative extent, {{lhs}}")
                yield self.rule(choose("eq", old, 1, new, old), "eq", new, message)

    def source_index(self, index: Index) -> Index:
        aligned = index[self.rank - self.source.rank :]
        return tuple(0 if extent == 1 else at for at, extent in zip(aligned, self.source.shape))

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        yield Use(self.source, self.source_index(index), predicate).hoistable(prover)

    @classmethod
    def read(cls, source: Tensor, *axes: Axis) -> Broadcast:
        return cls(source, tuple(axis.extent for axis in axes))

    def spelling(self) -> Spelling:
        return spell("broadcast", self.source, *map(Make, self.extents))


@declare(
    "window", {"source": "tensor", "starts": "id", "offsets": "id"}, {"result": "tensor"}, {"axis": "integer"}
)
@dataclass(eq=False, repr=False)
class Window(ShapedView):
    """Sliding windows along an axis: element (..., i, ..., k) is the source's (..., i + k, ...).

    The result has `starts` in place of the axis, and `offsets` as a new last one. Windows must stay inside
    the source.

        %w = "iterdomain.window"(%x, %six, %three) {axis = 1}
            : (tensor<2x8xf32>, !id, !id) -> tensor<2x6x3xf32>
    """

    axis: int

    def infer(self) -> tuple[Shape, str]:
        self.check_axes([self.axis], self.source.rank)
        return self.extents, self.source.dtype

    def rules(self) -> Iterator[Requirement]:
        count, width = self.extents[self.axis], self.extents[-1]
        yield self.rule(width, "ge", 0, "a window's length is negative, {lhs}")
        yield self.rule(count, "ge", 0, "the number of windows is negative, {lhs}")
        message = f"windows would reach to {{lhs}} on axis {self.axis}, past its {{rhs}}"
        yield self.rule(count + width - 1, "le", self.source.shape[self.axis], message)

    def source_index(self, index: Index) -> Index:
        return tuple(at + index[-1] if axis == self.axis else at for axis, at in enumerate(index[:-1]))

    @classmethod
    def read(cls, source: Tensor, starts: Axis, offsets: Axis, *, axis: int) -> Window:
        extents = (starts.extent if other == axis else n for other, n in enumerate(source.shape))
        return cls(source, (*extents, offsets.extent), axis)

    def spelling(self) -> Spelling:
        return spell("window", self.source, Make(self.shape[self.axis]), Make(self.shape[-1]), axis=self.axis)
