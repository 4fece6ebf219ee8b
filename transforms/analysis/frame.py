"""A kernel's frame: the box of indices that it loops over, in which each result has a place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from fuser.dialects.algebra import Atom, Role, Size, Variable, maximum, variable
from fuser.dialects.algebra.indices import Index, Predicate, Shape, within
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.resize_ops import Pad
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tally_ops import Tally
from fuser.dialects.tensor import MAX_RANK, Tensor, Use
from fuser.dialects.view_ops import Reshape


def frame_variables(shape: Shape) -> Index:
    return tuple(variable(Role.AXIS, extent, axis) for axis, extent in enumerate(shape))


def is_frame_variable(atom: Atom) -> bool:
    return isinstance(atom, Variable) and atom.role is Role.AXIS


def frame_index(shape: Shape, axes: Sequence[int]) -> Index:
    at = frame_variables(shape)
    return tuple(0 if axis < 0 else at[axis] for axis in axes)


@dataclass(frozen=True)
class Frame:
    """For each result, `axes` gives the frame axis that each of its own follows, or -1 for extent 1.

    A tally's source stands in for it among the `results`, and `tallies` has it under the same number.
    """

    shape: Shape
    results: tuple[Tensor, ...]
    axes: tuple[tuple[int, ...], ...]
    tallies: Mapping[int, Tally]

    @staticmethod
    def of(kernel: Function) -> Frame:
        listed = list(kernel.attributes.get("frame_axes", ()))
        tallies = {
            number: result for number, result in enumerate(kernel.results) if isinstance(result, Tally)
        }
        results = [result.source if isinstance(result, Tally) else result for result in kernel.results]
        ranks = [result.rank for result in results]
        if len(listed) != sum(ranks) or not ranks or max(listed, default=0) >= MAX_RANK:
            raise diagnostic("iterdomain.frame_axes must place each axis of each result", kernel.location)
        axes = tuple(tuple(listed.pop(0) for _ in range(rank)) for rank in ranks)
        shape: list[Size] = [1] * max(ranks[0], 1 + max(max(own, default=-1) for own in axes))
        for result, own in zip(results, axes):
            moving = [axis for axis in own if axis >= 0]
            if len(set(moving)) < len(moving) or any(a < 0 and n != 1 for a, n in zip(own, result.shape)):
                raise diagnostic(
                    f"iterdomain.frame_axes cannot place a result at {list(own)}", kernel.location
                )
            for axis, extent in zip(own, result.shape):
                if axis >= 0:
                    shape[axis] = extent if shape[axis] == 1 else maximum(shape[axis], extent)
        return Frame(tuple(shape), tuple(results), axes, tallies)

    @property
    def turns(self) -> set[tuple[int, Size]]:
        """The axis that each tally folds, and to what count. A kernel can serve just one such pair."""
        return {(self.axes[number][tally.axis], tally.count) for number, tally in self.tallies.items()}

    def place(self, number: int, index: Index) -> tuple[Index, Predicate]:
        """The element of a result that is written at a point of the frame, and when there is one."""
        shape, axes = self.results[number].shape, self.axes[number]
        limits = {axis: extent for axis, extent in zip(axes, shape) if axis >= 0}
        short = [axis for axis, extent in enumerate(self.shape) if limits.get(axis, 1) != extent]
        at = (0 if a < 0 else within(index[a], limits[a]) if a in short else index[a] for a in axes)
        return tuple(at), tuple(limits.get(axis, 1) - 1 - index[axis] for axis in short)

    def roots(self, index: Index) -> Iterator[Use]:
        """What analyses start from: each result, as if it filled the frame."""
        for result, axes in zip(self.results, self.axes):
            yield Use(result, tuple(0 if axis < 0 else index[axis] for axis in axes), ())


def reference_tensor(frame: Frame) -> Tensor:
    """A tensor with the frame's shape to hang the kernel's loops on: the first result, if that will do."""
    first = frame.results[0]
    if first.shape != frame.shape:
        widths = tuple((0, wanted - extent) for wanted, extent in zip(frame.shape, first.shape))
        if first.rank == len(frame.shape):
            return Pad(first, Undefined((), first.dtype), widths, location=first.location)
        return Undefined(frame.shape, first.dtype, location=first.location)
    return (
        Reshape(first, first.shape, location=first.location) if first.needs_tile or first.in_memory else first
    )
