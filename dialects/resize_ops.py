"""Pad, slice and concat: each resizes axes. That is an index map, plus a condition for being in range."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from fuser.dialects.algebra import Size, compare, greatest, maximum, minimum, total
from fuser.dialects.algebra.indices import Index, Predicate, Prover, Shape, in_range
from fuser.dialects.axis_ops import Axis, Make, Resize, Root, Stride, axes_of
from fuser.dialects.compute_ops import Elementwise
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.requirement import Requirement
from fuser.dialects.source_ops import Scalar, Undefined
from fuser.dialects.tensor import Resolve, Rewire, Tensor, Use, View, common_shape
from fuser.dialects.view_ops import Permute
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
        if isinstance(origin, Root) and not _stands_for(origin, source, position):
            raise FuserValueError(
                f"{name}: axis {position} derives from axis {origin.position}; use permute to reorder axes"
            )


def _stands_for(origin: Root, source: Tensor, position: int) -> bool:
    """Whether an axis, which may be another tensor's, can be taken for the source's at this position."""
    tensor, followed = source, position
    while tensor is not origin.tensor and isinstance(tensor, Elementwise | Permute):
        followed = tensor.order[followed] if isinstance(tensor, Permute) else followed
        tensor = origin.tensor if origin.tensor in tensor.operands else tensor.operands[0]
    if tensor is origin.tensor:
        return followed == origin.position
    return position == origin.position or origin.tensor.shape != source.shape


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

    def concretized(self, shape: Shape, operand: Rewire, size: Resolve) -> Tensor:
        source = operand(self.source)
        lefts = [size(left) for left, _ in self.widths]
        widths = tuple((left, n - old - left) for left, n, old in zip(lefts, shape, source.shape))
        return replace(self, source=source, fill=operand(self.fill), widths=widths)

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        at = self.source_index(index)
        conditions = [
            condition
            for position, extent, widths in zip(at, self.source.shape, self.widths)
            for condition, width in zip(in_range([position], [extent]), widths)
            if greatest(width) > 0
        ]
        inside = prover.restrict(predicate, conditions)
        if inside is not None:
            yield Use(self.source, at, inside, tuple(c for c in inside if c not in predicate))
        if inside != predicate:
            yield Use(self.fill, (), ())

    @property
    def only_moves(self) -> bool:
        return True

    @property
    def shifts(self) -> tuple[Size, ...]:
        return tuple(left for left, _ in self.widths)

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

    def concretized(self, shape: Shape, operand: Rewire, size: Resolve) -> Tensor:
        return replace(self, source=operand(self.source), starts=tuple(map(size, self.starts)), extents=shape)

    @property
    def shifts(self) -> tuple[Size, ...]:
        return self.starts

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

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        position, offsets, count = index[self.axis], self.offsets, len(self.pieces)

        def reaches(number: int) -> bool | None:
            return prover.settle(predicate, position - offsets[number])

        # Bisection finds only pieces that are known to lie before the position, so it is safe to skip them.
        first = bisect_left(range(1, count), True, key=lambda number: not reaches(number))
        for number in range(first, count):
            before = [position - offsets[number]] if number > first else []
            after = [offsets[number + 1] - 1 - position] if number + 1 < count else []
            inside = prover.restrict(predicate, before + after)
            ends_here = not after or prover.settle(predicate, after[0])
            if inside is not None:
                selector = () if ends_here else tuple(after)
                yield Use(self.pieces[number], self.piece_index(number, index), inside, selector)
            if ends_here:
                break

    @property
    def only_moves(self) -> bool:
        return True

    @property
    def shifts(self) -> tuple[Size, ...]:
        return tuple(self.offsets[:-1])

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
