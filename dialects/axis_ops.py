"""Ops on axes. An axis is an SSA value of type `!iterdomain.id`, and has an extent."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from fuser.dialects.algebra import Fact, Size, ceildiv, greatest, leaves
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.lazy import lazy
from fuser.dialects.tensor import Tensor
from fuser.errors import FuserValueError

KINDS = ("iteration", "broadcast", "symbolic")


class Axis:
    @lazy
    def extent(self) -> Size:
        raise NotImplementedError

    @property
    def sources(self) -> tuple[Axis, ...]:
        return tuple(value for value in vars(self).values() if isinstance(value, Axis))

    def spelling(self) -> Spelling:
        raise NotImplementedError

    def rebased(self, tensor: Tensor, size: Callable[[Size], Size]) -> Axis:
        """The same splits and merges, applied to the axes of another tensor."""
        raise NotImplementedError


def axes_of(tensor: Tensor) -> list[Axis]:
    return [Root(tensor, position) for position in range(tensor.rank)]


@declare("axes", {"tensor": "tensor"}, {"axes...": "id"})
@dataclass(frozen=True)
class Root(Axis):
    """The axes of a tensor, outermost first.

    %rows, %cols = "iterdomain.axes"(%x) : (tensor<?x8xf32>) -> (!id, !id)
    """

    tensor: Tensor
    position: int

    @lazy
    def extent(self) -> Size:
        return self.tensor.shape[self.position]

    read = staticmethod(axes_of)

    def spelling(self) -> Spelling:
        return spell("axes", self.tensor, results=axes_of(self.tensor))

    def rebased(self, tensor: Tensor, size: Callable[[Size], Size]) -> Axis:
        return Root(tensor, self.position)


@declare("make", {"extent": "index"}, {"axis": "id"})
@dataclass(frozen=True)
class Make(Axis):
    """A new axis of the given extent. One axis of a `reshape` may have extent -1, for "the rest".

    %axis = "iterdomain.make"(%n) : (index) -> !id
    """

    length: Size

    @lazy
    def extent(self) -> Size:
        return self.length

    @classmethod
    def read(cls, extent: Size) -> Make:
        return cls(extent)

    def spelling(self) -> Spelling:
        return spell("make", self.length)


@declare("extent", {"axis": "id"}, {"extent": "index"})
class Extent:
    """The number of positions along an axis.

    %n = "iterdomain.extent"(%axis) : (!id) -> index
    """

    @staticmethod
    def read(axis: Axis) -> Size:
        return axis.extent


@declare("resize", {"axis": "id", "left": "index", "right": "index"}, {"resized": "id"}, {"kind": "string"})
@dataclass(frozen=True)
class Resize(Axis):
    """An axis of extent `n + left + right`, whose position `j` is the old position `j - left`.

    Either width may be negative. The kind is `broadcast` for an extent of 1, `iteration` for any other, and
    `symbolic` until concretization knows which.

        %wide = "iterdomain.resize"(%cols, %c2, %c1) {kind = "iteration"} : (!id, index, index) -> !id
    """

    axis: Axis
    left: Size
    right: Size
    undecided: bool = field(default=False, compare=False)

    @lazy
    def extent(self) -> Size:
        return self.axis.extent + self.left + self.right

    @property
    def kind(self) -> str:
        if any(isinstance(leaf, Fact) for leaf in leaves(self.extent)):
            return "symbolic"
        return "broadcast" if self.extent == 1 else "iteration"

    @classmethod
    def read(cls, axis: Axis, left: Size, right: Size, *, kind: str) -> Resize:
        resize = cls(axis, left, right, undecided=kind == "symbolic")
        if kind not in KINDS:
            raise FuserValueError(f"resize: kind '{kind}' is not one of {', '.join(KINDS)}")
        if greatest(resize.extent) < 0:
            raise FuserValueError(
                f"resize: widths {left} and {right} take an extent of {axis.extent} to {resize.extent}"
            )
        if "symbolic" not in (kind, resize.kind) and kind != resize.kind:
            raise FuserValueError(
                f"resize: an axis of extent {resize.extent} is '{resize.kind}', not '{kind}'"
            )
        return resize

    def spelling(self) -> Spelling:
        return spell("resize", self.axis, self.left, self.right, kind=self.kind)

    def rebased(self, tensor: Tensor, size: Callable[[Size], Size]) -> Axis:
        return Resize(self.axis.rebased(tensor, size), size(self.left), size(self.right))


@declare("stride", {"axis": "id"}, {"strided": "id"}, {"step": "integer"})
@dataclass(frozen=True)
class Stride(Axis):
    """Every `step`-th position of an axis: from the first if `step` is positive, from the last if negative.

    %reversed = "iterdomain.stride"(%cols) {step = -1} : (!id) -> !id
    """

    axis: Axis
    step: int

    @lazy
    def extent(self) -> Size:
        return ceildiv(self.axis.extent, abs(self.step))

    @classmethod
    def read(cls, axis: Axis, *, step: int) -> Stride:
        if step == 0:
            raise FuserValueError("stride: the step must not be zero")
        return cls(axis, step)

    def spelling(self) -> Spelling:
        return spell("stride", self.axis, step=self.step)


@declare("split", {"axis": "id", "factor": "index"}, {"outer": "id", "inner": "id"})
@dataclass(frozen=True)
class Split(Axis):
    """Two axes of extents `ceil(n / factor)` and `factor`; the old position is `outer * factor + inner`.

    In a schedule the factor need not divide the extent: positions past the end are skipped.

        %outer, %inner = "iterdomain.split"(%cols, %c4) : (!id, index) -> (!id, !id)
    """

    axis: Axis
    factor: Size
    inner: bool

    @lazy
    def extent(self) -> Size:
        return self.factor if self.inner else ceildiv(self.axis.extent, self.factor)

    @classmethod
    def read(cls, axis: Axis, factor: Size) -> tuple[Split, Split]:
        if greatest(factor) < 1:
            raise FuserValueError(f"split: the factor must be positive, not {factor}")
        return split(axis, factor)

    def spelling(self) -> Spelling:
        return spell("split", self.axis, self.factor, results=split(self.axis, self.factor))

    def rebased(self, tensor: Tensor, size: Callable[[Size], Size]) -> Axis:
        return replace(self, axis=self.axis.rebased(tensor, size), factor=size(self.factor))


def split(axis: Axis, factor: Size) -> tuple[Split, Split]:
    return Split(axis, factor, inner=False), Split(axis, factor, inner=True)


@declare("merge", {"outer": "id", "inner": "id"}, {"merged": "id"})
@dataclass(frozen=True)
class Merge(Axis):
    """One axis that runs through every pair of positions, the inner one fastest.

    %flat = "iterdomain.merge"(%rows, %cols) : (!id, !id) -> !id
    """

    outer: Axis
    inner: Axis

    @lazy
    def extent(self) -> Size:
        return self.outer.extent * self.inner.extent

    @classmethod
    def read(cls, outer: Axis, inner: Axis) -> Merge:
        return cls(outer, inner)

    def spelling(self) -> Spelling:
        return spell("merge", self.outer, self.inner)

    def rebased(self, tensor: Tensor, size: Callable[[Size], Size]) -> Axis:
        return Merge(self.outer.rebased(tensor, size), self.inner.rebased(tensor, size))


@declare("align", {"axis": "id"}, {"aligned": "id"}, {"lanes": "integer"})
@dataclass(frozen=True)
class Align(Axis):
    """In a kernel's reference loops: an axis resized by `lanes - 1`, so that each row can start early.

    A row starts as many positions early as it lies past a multiple of `lanes` in the kernel's first result.
    In rows of 100 and with 16 lanes, row 1 runs from position -4. Vectors then fill whole cache lines.

        %early = "iterdomain.align"(%cols) {lanes = 16} : (!id) -> !id
    """

    axis: Axis
    lanes: int

    @lazy
    def extent(self) -> Size:
        return self.axis.extent + self.lanes - 1

    @classmethod
    def read(cls, axis: Axis, *, lanes: int) -> Align:
        if lanes < 1:
            raise FuserValueError(f"align: the number of lanes must be positive, not {lanes}")
        return cls(axis, lanes)

    def spelling(self) -> Spelling:
        return spell("align", self.axis, lanes=self.lanes)

    def rebased(self, tensor: Tensor, size: Callable[[Size], Size]) -> Axis:
        return Align(self.axis.rebased(tensor, size), self.lanes)


def ancestry(*axes: Axis) -> list[Axis]:
    """These axes and all that they derive from, once each."""
    found = dict.fromkeys(axes)
    pending = list(found)
    for axis in pending:
        fresh = [source for source in axis.sources if source not in found]
        found.update(dict.fromkeys(fresh))
        pending += fresh
    return pending


def substituted(axis: Axis, old: Axis, new: Axis) -> Axis:
    """The axis, derived from `new` wherever it was from `old`."""
    if axis == old:
        return new
    if isinstance(axis, Merge):
        return Merge(substituted(axis.outer, old, new), substituted(axis.inner, old, new))
    return replace(axis, axis=substituted(axis.axis, old, new)) if isinstance(axis, Split) else axis


def merge(axes: Sequence[Axis]) -> Axis:
    merged = axes[0]
    for axis in axes[1:]:
        merged = Merge(merged, axis)
    return merged
