"""Ops that move data. Each is an index map, plus a condition for being in range."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from fuser.dialects.algebra import (
    Fact,
    Size,
    choose,
    compare,
    divides,
    leaves,
    maximum,
    minimum,
    product,
    total,
)
from fuser.dialects.algebra.indices import Index, Shape, delinearize, dense_strides, offset, reshape_groups
from fuser.dialects.axis_ops import Axis, Make, Merge, Resize, Root, Split, Stride, axes_of, merge, split
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.requirement import Requirement
from fuser.dialects.source_ops import Scalar, Undefined
from fuser.dialects.tensor import Tensor, View
from fuser.errors import FuserValueError


def _check_origins(name: str, source: Tensor, origins: Sequence[Axis], allowed: str) -> None:
    if len(origins) != source.rank:
        raise FuserValueError(f"{name}: got {len(origins)} axes for a tensor of rank {source.rank}")
    for position, (origin, extent) in enumerate(zip(origins, source.shape)):
        if not isinstance(origin, Root | Make):
            raise FuserValueError(f"{name}: axis {position} must be the operand's own axis, {allowed}")
        if compare("eq", origin.extent, extent) is False:
            raise FuserValueError(
                f"{name}: axis {position} starts from an extent of {origin.extent}, "
                f"but the operand's is {extent}"
            )


@declare("pad", {"source": "tensor", "fill": "any", "axes...": "id"}, {"result": "tensor"})
@dataclass(eq=False, repr=False)
class Pad(Tensor):
    """The source on resized axes, with `fill` wherever a position lies outside it. Negative widths crop.

    %p = "iterdomain.pad"(%x, %zero, %rows, %wide) : (tensor<2x8xf32>, f32, !id, !id) -> tensor<2x11xf32>
    """

    source: Tensor
    fill: Tensor
    widths: tuple[tuple[Size, Size], ...]

    def infer(self) -> tuple[Shape, str]:
        source, fill = self.source, self.fill
        self.check(len(self.widths) == source.rank, f"got {len(self.widths)} widths for rank {source.rank}")
        self.check(fill.rank == 0 and fill.dtype == source.dtype, f"the fill must be one {source.dtype}")
        return tuple(n + left + right for n, (left, right) in zip(source.shape, self.widths)), source.dtype

    def rules(self) -> Iterator[Requirement]:
        for axis, (extent, old) in enumerate(zip(self.shape, self.source.shape)):
            if extent != old:
                message = f"axis {axis} of extent {{lhs}} cannot lose {{rhs}}: its extent would be negative"
                yield self.rule(old, "ge", old - extent, message)

    def source_index(self, index: Index) -> Index:
        return tuple(at - left for at, (left, _) in zip(index, self.widths))

    @classmethod
    def read(cls, source: Tensor, fill: Tensor, *axes: Axis) -> Pad:
        origins = [axis.axis if isinstance(axis, Resize) else axis for axis in axes]
        _check_origins("pad", source, origins, "or one resize of it")
        return cls(source, fill, tuple((a.left, a.right) if isinstance(a, Resize) else (0, 0) for a in axes))

    def spelling(self) -> Spelling:
        axes = (a if w == (0, 0) else Resize(a, *w) for a, w in zip(axes_of(self.source), self.widths))
        return spell("pad", self.source, Scalar(self.fill), *axes)


@declare("slice", {"source": "tensor", "axes...": "id"}, {"result": "tensor"})
@dataclass(eq=False, repr=False)
class Slice(View):
    """The source on axes that were shrunk by `resize` and thinned or reversed by `stride`.

    It must stay inside the source. Front ends clamp bounds as NumPy does, with arithmetic on indices.

        %s = "iterdomain.slice"(%x, %rows, %narrow) : (tensor<2x8xf32>, !id, !id) -> tensor<2x3xf32>
    """

    starts: tuple[Size, ...]
    steps: tuple[int, ...]
    extents: Shape

    def infer(self) -> tuple[Shape, str]:
        ranks = {len(self.starts), len(self.steps), len(self.extents)}
        self.check(ranks == {self.source.rank}, f"needs bounds for each of {self.source.rank} axes")
        self.check(0 not in self.steps, "a step must not be zero")
        return self.extents, self.source.dtype

    def _span(self, axis: int) -> tuple[Size, Size]:
        """The lowest position taken, and one past the highest."""
        start, step = self.starts[axis], self.steps[axis]
        last = start + (self.extents[axis] - 1) * step
        return (start, last + 1) if step > 0 else (last, start + 1)

    def keeps(self, axis: int) -> bool:
        return (self.starts[axis], self.steps[axis], self.extents[axis]) == (0, 1, self.source.shape[axis])

    def rules(self) -> Iterator[Requirement]:
        for axis, (extent, old) in enumerate(zip(self.extents, self.source.shape)):
            if self.keeps(axis) or extent == 0:
                continue
            taken = minimum(maximum(extent, 0), 1)  # An empty slice may lie anywhere.
            low, high = self._span(axis)
            yield self.rule(extent, "ge", 0, f"axis {axis} would have a negative extent, {{lhs}}")
            yield self.rule(low * taken, "ge", 0, f"axis {axis} would start at {{lhs}}; use pad to grow")
            yield self.rule(high * taken, "le", old, f"axis {axis} would end at {{lhs}}, past its {{rhs}}")

    def source_index(self, index: Index) -> Index:
        return tuple(start + at * step for at, start, step in zip(index, self.starts, self.steps))

    @classmethod
    def read(cls, source: Tensor, *axes: Axis) -> Slice:
        origins, starts, steps = [], [], []
        for axis in axes:
            start: Size = 0
            step = 1
            while isinstance(axis, Resize | Stride):
                if isinstance(axis, Resize):
                    start -= axis.left
                else:
                    start = start * axis.step + (axis.axis.extent - 1 if axis.step < 0 else 0)
                    step *= axis.step
                axis = axis.axis
            origins.append(axis)
            starts.append(start)
            steps.append(step)
        _check_origins("slice", source, origins, "or resizes and strides of it")
        return cls(source, tuple(starts), tuple(steps), tuple(axis.extent for axis in axes))

    def spelling(self) -> Spelling:
        axes = axes_of(self.source)
        for position, (axis, step) in enumerate(zip(axes, self.steps)):
            # Spanning whole steps keeps the extent exact when it is zero, at the price of an overhang that
            # the stride then skips.
            span = self.extents[position] * abs(step)
            low = self.starts[position] - (span - 1 if step < 0 else 0)
            if (low, span) != (0, axis.extent):
                axis = Resize(axis, -low, low + span - axis.extent)
            axes[position] = axis if step == 1 else Stride(axis, step)
        return spell("slice", self.source, *axes)


@declare("concat", {"operands...": "tensor"}, {"result": "tensor"}, {"axis": "integer"})
@dataclass(eq=False, repr=False)
class Concat(Tensor):
    """Joins tensors along an axis. Each operand is a `pad` that resizes one piece to the joint axis.

    The pieces must lie end to end, in order. The pads' fills are never read.

        %c = "iterdomain.concat"(%a, %b) {axis = 1} : (tensor<2x8xf32>, tensor<2x8xf32>) -> tensor<2x8xf32>
    """

    pieces: tuple[Tensor, ...]
    axis: int

    @cached_property
    def offsets(self) -> list[Size]:
        """Where each piece starts, and where the last one ends."""
        return list(accumulate((piece.shape[self.axis] for piece in self.pieces), initial=0))

    def infer(self) -> tuple[Shape, str]:
        self.check(self.pieces, "needs at least one operand")
        first = self.pieces[0]
        self.check_axes([self.axis], first.rank)
        for piece in self.pieces:
            self.check(piece.rank == first.rank, f"cannot join ranks {first.rank} and {piece.rank}")
            self.check(piece.dtype == first.dtype, f"cannot join {first.dtype} and {piece.dtype}")
        return self.piece_shape(total(piece.shape[self.axis] for piece in self.pieces)), first.dtype

    def piece_shape(self, extent: Size) -> Shape:
        shape = common_shape(self.pieces)
        return (*shape[: self.axis], extent, *shape[self.axis + 1 :])

    def rules(self) -> Iterator[Requirement]:
        for number, piece in enumerate(self.pieces):
            for axis, (extent, wanted) in enumerate(zip(piece.shape, self.shape)):
                if axis != self.axis and extent != wanted:
                    message = (
                        f"to concatenate along axis {self.axis}, the other axes must match, but on axis "
                        f"{axis} operand {number} has extent {{lhs}} and another has {{rhs}}"
                    )
                    yield self.rule(extent, "eq", wanted, message)

    def piece_index(self, number: int, index: Index) -> Index:
        return (*index[: self.axis], index[self.axis] - self.offsets[number], *index[self.axis + 1 :])

    @classmethod
    def read(cls, *operands: Tensor, axis: int) -> Concat:
        pads = [operand for operand in operands if isinstance(operand, Pad)]
        if len(pads) != len(operands):
            raise FuserValueError("concat: each operand must be a pad that resizes a piece to the joint axis")
        concat = cls(tuple(pad.source for pad in pads), axis)
        for number, pad in enumerate(pads):
            wanted = concat._widths(number)
            for position, (got, widths) in enumerate(zip(pad.widths, wanted)):
                concat.check(
                    got == widths or (position != axis and got == (0, 0)),
                    f"operand {number} must be resized by {widths} on axis {position}, not by {got}",
                )
        return concat

    def _widths(self, number: int) -> tuple[tuple[Size, Size], ...]:
        # Resizing the other axes too gives every operand one type, when only some have a static extent.
        widths: list[tuple[Size, Size]] = [(0, n - m) for n, m in zip(self.shape, self.pieces[number].shape)]
        widths[self.axis] = self.offsets[number], self.offsets[-1] - self.offsets[number + 1]
        return tuple(widths)

    def spelling(self) -> Spelling:
        fill = Undefined((), self.dtype, location=self.location)
        pads = [Pad(p, fill, self._widths(n), location=self.location) for n, p in enumerate(self.pieces)]
        return spell("concat", *pads, axis=self.axis)


def common_shape(tensors: Sequence[Tensor]) -> Shape:
    """The shape of tensors that must agree, with a static extent wherever one of them has it."""
    columns = zip(*(tensor.shape for tensor in tensors))
    return tuple(next((n for n in column if isinstance(n, int)), column[0]) for column in columns)


@declare("reshape", {"source": "tensor", "axes...": "id"}, {"result": "tensor"})
@dataclass(eq=False, repr=False)
class Reshape(View):
    """The same elements in row-major order, on new axes.

    The axes come from `make` while sizes are unknown. Concretization derives them from the source's axes by
    merges and splits.

        %r = "iterdomain.reshape"(%x, %outer, %inner) : (tensor<12xf32>, !id, !id) -> tensor<3x4xf32>
    """

    extents: Shape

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
    elif isinstance(axis, Resize | Stride):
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
class Broadcast(View):
    """Repeats the source as NumPy does: its axes line up with the last ones, and those of extent 1 stretch.

    %b = "iterdomain.broadcast"(%bias, %rows, %cols) : (tensor<8xf32>, !id, !id) -> tensor<2x8xf32>
    """

    extents: Shape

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

    @classmethod
    def read(cls, source: Tensor, *axes: Axis) -> Broadcast:
        return cls(source, tuple(axis.extent for axis in axes))

    def spelling(self) -> Spelling:
        return spell("broadcast", self.source, *map(Make, self.extents))


@declare(
    "gather",
    {"table": "tensor", "indices...": "tensor"},
    {"result": "tensor"},
    {"table_axes": "integers", "index_axes": "integers", "clamp": "flag"},
)
@dataclass(eq=False, repr=False)
class Gather(Tensor):
    """Reads a table at positions given by `i64` tensors, which all have one shape.

    `index_axes` are the result axes that the index tensors span. For each axis of the table, `table_axes`
    gives the result axis that it follows, or -1 if the next index tensor supplies it. A negative index counts
    from the end. One that is out of range is an error, or with `clamp` takes the nearest end.

        %rows = "iterdomain.gather"(%table, %ids) {table_axes = [-1, 1], index_axes = [0]}
            : (tensor<50x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
    """

    table: Tensor
    indices: tuple[Tensor, ...]
    table_axes: tuple[int, ...]
    index_axes: tuple[int, ...]
    clamp: bool = False

    @property
    def looked_up(self) -> list[int]:
        """The table's axis for each index tensor."""
        return [axis for axis, follows in enumerate(self.table_axes) if follows == -1]

    def infer(self) -> tuple[Shape, str]:
        rank = self.table.rank
        self.check(len(self.table_axes) == rank, f"got {len(self.table_axes)} table axes for rank {rank}")
        count = len(self.looked_up)
        self.check(count == len(self.indices) > 0, f"got {len(self.indices)} index tensors for {count} axes")
        for indices in self.indices:
            self.check(indices.dtype == "i64", f"indices must be i64, not {indices.dtype}")
            self.check(indices.rank == len(self.index_axes), f"index_axes must name {indices.rank} axes")
        extents = {axis: n for axis, n in zip(self.table_axes, self.table.shape) if axis != -1}
        extents.update(zip(self.index_axes, common_shape(self.indices)))
        self.check_axes([axis for axis in self.table_axes if axis != -1], len(extents))
        self.check_axes(self.index_axes, len(extents))
        return tuple(extents[axis] for axis in range(len(extents))), self.table.dtype

    def rules(self) -> Iterator[Requirement]:
        spans = [(self.table.shape, self.table_axes), *((i.shape, self.index_axes) for i in self.indices)]
        for shape, axes in spans:
            for extent, axis in zip(shape, axes):
                if axis != -1 and extent != self.shape[axis]:
                    message = f"operands disagree about axis {axis}: {{lhs}} and {{rhs}}"
                    yield self.rule(extent, "eq", self.shape[axis], message, "index")
        for axis in self.looked_up:
            message = f"cannot take from axis {axis} of the table, which has size {{lhs}}"
            yield self.rule(self.table.shape[axis], "ge", minimum(self.size, 1), message, "index")

    @classmethod
    def read(
        cls,
        table: Tensor,
        *indices: Tensor,
        table_axes: tuple[int, ...],
        index_axes: tuple[int, ...],
        clamp: bool,
    ) -> Gather:
        return cls(table, indices, table_axes, index_axes, clamp)

    def spelling(self) -> Spelling:
        attributes = {"table_axes": self.table_axes, "index_axes": self.index_axes, "clamp": self.clamp}
        return Spelling("iterdomain.gather", (self.table, *self.indices), attributes)


def conform(tensor: Tensor, shape: Shape) -> Tensor:
    """`tensor` under another spelling of its shape, which a rule or a guard makes equal."""
    if tensor.shape == shape:
        return tensor
    return Slice(tensor, (0,) * len(shape), (1,) * len(shape), shape, location=tensor.location)


def narrow(tensor: Tensor, axis: int, start: Size, extent: Size) -> Tensor:
    """`extent` positions of one axis, from `start`."""
    starts = tuple(start if other == axis else 0 for other in range(tensor.rank))
    extents = (*tensor.shape[:axis], extent, *tensor.shape[axis + 1 :])
    return Slice(tensor, starts, (1,) * tensor.rank, extents, location=tensor.location)
