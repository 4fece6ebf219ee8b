"""Kernels in the making, and how two of them become one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from fuser.dialects.algebra import (
    Atom,
    Role,
    Size,
    Substitution,
    Variable,
    example,
    maximum,
    product,
    slope,
    variables,
)
from fuser.dialects.algebra.indices import Index, Shape
from fuser.dialects.tally_ops import Tally
from fuser.dialects.tensor import Tensor, Use
from fuser.transforms.analysis.demands import Demands, Wanted
from fuser.transforms.analysis.frame import frame_variables
from fuser.transforms.analysis.walk import Walk
from fuser.transforms.fusion.overwrites import Timing

MAX_KERNEL_OPS = 1000
"""LLVM's time grows faster than a block's length, and a kernel this long is not bound by memory anyway."""
SIZE_RATIO = 16
"""Results further apart in size than this gain little from sharing a kernel, and slow its loop."""
SMALL = 1 << 15
"""Elements that one block or thread gets through in about the time of a launch."""


@dataclass(eq=False)
class Written:
    """A tensor that a kernel writes, with the axis of the kernel's frame that each of its axes follows."""

    tensor: Tensor
    axes: tuple[int, ...]


@dataclass(eq=False)
class Segment:
    """A kernel in the making. It loops over `frame`, the least box that holds each of its results."""

    bit: int
    frame: Shape
    written: list[Written]
    demands: Demands = field(default_factory=Demands)
    rows: frozenset[Size] | None = None
    """The coordinates that pick a row of its reductions, if it has any."""
    walk: Walk | None = None
    """Set once it has an op that fixes its frame. It then merges with no other."""
    has_tiles: bool = False
    reads: set[Tensor] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    ops: int = 0
    scheduled: Tensor | None = None
    """The tensor that its schedule is written for. If there is one, it merges with no other."""
    later: int = 0
    """The bits of the segments that must run after it."""
    producers: list[Segment] = field(default_factory=list)
    merged_into: Segment | None = None
    scope: Size | None = None
    """The counter of the innermost loop that it runs in."""
    timing: Timing = field(default_factory=Timing)
    host_op: Tensor | None = None
    """If it stands for an op that the host carries out, and is no kernel."""

    @property
    def turns(self) -> set[tuple[Size, Size]]:
        """The coordinate that its tallies fold, and their count, if it has any."""
        at = frame_variables(self.frame)
        return {
            (at[w.axes[w.tensor.axis]], w.tensor.count) for w in self.written if isinstance(w.tensor, Tally)
        }

    def current(self) -> Segment:
        segment = self
        while segment.merged_into:
            segment = segment.merged_into
        return segment

    def follow(self, producer: Segment) -> None:
        self.producers.append(producer)
        producer.precede(self.bit | self.later)

    def precede(self, later: int) -> None:
        pending = [self]
        while pending:
            segment = pending.pop().current()
            if later & ~segment.later:
                segment.later |= later
                pending += segment.producers


def merge(a: Segment, b: Segment, shared: Tensor) -> bool:
    """Makes one segment of two that both want `shared`, if they line up and neither feeds the other."""
    if a.scheduled or b.scheduled or a.walk or b.walk or a.later & b.bit or b.later & a.bit:
        return False
    if a.ops + b.ops > MAX_KERNEL_OPS or a.scope != b.scope or a.timing.clashes_with(b.timing):
        return False
    if _weight(a) < _weight(b):
        a, b = b, a
    axes = _align(a, b, shared)
    if axes is None:
        return False
    frame = list(a.frame)
    for axis, onto in axes.items():
        frame[onto] = maximum(frame[onto], b.frame[axis])
    rename_a = _renaming(a.frame, dict(enumerate(range(len(frame)))), tuple(frame))
    rename_b = _renaming(b.frame, axes, tuple(frame))
    rows = {
        frozenset(map(rename, s.rows)) for s, rename in ((a, rename_a), (b, rename_b)) if s.rows is not None
    }
    sizes = [example(product(shape)) for shape in (frame, a.frame, b.frame)]
    if rows or shared.reduces:
        fits = len(rows) <= 1 and all(a.frame[onto] == b.frame[axis] for axis, onto in axes.items())
        for segment in a, b:
            if segment.rows is not None and segment.frame != tuple(frame):
                fits = fits and sizes[0] <= max(SMALL, example(shared.size) * 2)
    else:
        fits = sizes[0] <= 1.5 * sizes[1] and sizes[1] <= SIZE_RATIO * sizes[2]
    turns = {(rename(at), count) for s, rename in ((a, rename_a), (b, rename_b)) for at, count in s.turns}
    if turns:
        fits = fits and len(turns) == 1 and all(at in own for at, _ in turns for own in rows)
    if fits:
        _absorb(a, b, tuple(frame), axes, rename_a, rename_b)
        a.rows = rows.pop() if rows else None
    return fits


def _weight(segment: Segment) -> tuple[int, int]:
    return sum(extent != 1 for extent in segment.frame), example(product(segment.frame))


def _align(a: Segment, b: Segment, shared: Tensor) -> dict[int, int] | None:
    """For each axis of b's frame, the axis of a's that walks the shared tensor in the same direction."""
    ours, theirs = ({v: axis for axis, v in enumerate(frame_variables(s.frame)) if v != 0} for s in (a, b))
    strict = a.rows is not None or b.rows is not None or shared.reduces
    axes: dict[int, int] = {}
    for first, second in zip(_first(a.demands.wanted[shared]), _first(b.demands.wanted[shared])):
        x, y = _sole_variable(first, ours, strict), _sole_variable(second, theirs, strict)
        if x is not None and y is not None and ours[x] not in axes.values():
            axes.setdefault(theirs[y], ours[x])
    for axis in theirs.values():
        if axis not in axes:
            if len(a.frame) != len(b.frame) or axis in axes.values() or a.frame[axis] == 1:
                return None
            if strict and (a.frame != b.frame or (a.rows is None) != (b.rows is None)):
                return None
            axes[axis] = axis
    return axes


def _first(wanted: Wanted) -> Index:
    """An index under a reduction says nothing of the frame's axes along the row, so any other is better."""
    return min(wanted, key=lambda index: any(_runs_along_row(atom) for atom in variables(*index)))


def _runs_along_row(atom: Atom) -> bool:
    return isinstance(atom, Variable) and atom.role is Role.ROW


def _sole_variable(position: Size, among: Collection[Size], strict: bool) -> Atom | None:
    found = variables(position)
    if len(found) != 1 or (only := next(iter(found))) not in among:
        return None
    return only if not strict or slope(position, only) == 1 else None


def _renaming(old: Shape, axes: dict[int, int], new: Shape) -> Substitution:
    targets = frame_variables(new)
    names = {v: targets[axes[axis]] for axis, v in enumerate(frame_variables(old)) if v != 0}
    return Substitution(names.get)


def _absorb(
    a: Segment, b: Segment, frame: Shape, axes: dict[int, int], rename_a: Substitution, rename_b: Substitution
) -> None:
    pending = [(b.demands, rename_b)]
    if frame != a.frame:
        pending.append((a.demands, rename_a))
        a.frame, a.demands = frame, Demands()
    for demands, rename in pending:
        for tensor, wanted in demands.wanted.items():
            for index, predicate in wanted.items():
                a.demands.want(Use(tensor, tuple(map(rename, index)), tuple(map(rename, predicate))))
    for written in b.written:
        written.axes = tuple(axes.get(axis, -1) for axis in written.axes)
    b.merged_into = a
    a.written += b.written
    a.reads |= b.reads
    a.notes += b.notes
    a.ops += b.ops
    a.has_tiles |= b.has_tiles
    a.bit |= b.bit
    a.later |= b.later
    a.timing = a.timing.joined(b.timing)
    a.producers += b.producers
    for producer in a.producers:
        producer.precede(a.bit | a.later)
