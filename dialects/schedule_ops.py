"""Ops that say how a kernel runs, without changing what it computes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from fuser.dialects.algebra import Size, compare
from fuser.dialects.algebra.indices import Index, Shape
from fuser.dialects.axis_ops import Axis, Merge, Root, Split
from fuser.dialects.compute_ops import Reduction
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.requirement import Location
from fuser.dialects.tensor import Tensor, View
from fuser.errors import FuserValueError

BINDINGS = ("block", "thread", "thread_y", "vector", "serial", "unroll")
_REPEATABLE = ("serial", "unroll")


@declare("stage", {"source": "tensor"}, {"result": "tensor"}, {"memory": "string", "reason": "string"})
@dataclass(eq=False, repr=False)
class Stage(View):
    """Computes the source once and keeps it in memory, instead of inlining it into its users.

    In `shared` memory (a scratch buffer on a CPU), each block keeps the tile that it reads, halo included. In
    `global` memory the whole tensor is kept, and its users go into later kernels.

        %kept = "iterdomain.stage"(%t) {memory = "shared", reason = "read at two offsets"}
            : (tensor<2x8xf32>) -> tensor<2x8xf32>
    """

    memory: str
    reason: str

    def infer(self) -> tuple[Shape, str]:
        self.check(self.memory in ("shared", "global"), f"memory '{self.memory}' is not shared or global")
        return self.source.shape, self.source.dtype

    def source_index(self, index: Index) -> Index:
        return index

    @classmethod
    def read(cls, source: Tensor, *, memory: str, reason: str) -> Stage:
        return cls(source, memory, reason)

    def spelling(self) -> Spelling:
        return spell("stage", self.source, memory=self.memory, reason=self.reason)


def looped_over(tensor: Tensor) -> Tensor:
    """The tensor whose axes a schedule for `tensor` starts from."""
    return tensor.source if isinstance(tensor, Reduction) else tensor


@declare("loops", {"tensor": "tensor", "axes...": "id"}, {}, {"bindings": "strings", "replayed": "flag"})
@dataclass(frozen=True)
class Loops:
    """The loops that compute a tensor, outermost first, and what each is bound to.

    The axes come from the tensor's own (for a reduction, its operand's) by splits and merges, and cover them
    exactly. `block`, `thread`, `thread_y` and `vector` may each be used once, `serial` and `unroll` freely.
    All but `block` and `serial` need a static extent. A CPU shares blocks among its threads, and runs the
    thread bindings as plain loops.

    Only a kernel's reference tensor binds `block`. The loops of a staged tensor or a reduction run over the
    tile that one block needs. `replayed` marks loops that follow from the reference's, on an inlined tensor.

        "iterdomain.loops"(%y, %rows, %outer, %inner) {bindings = ["block", "thread", "vector"]}
            : (tensor<2x512xf32>, !id, !id, !id) -> ()
    """

    tensor: Tensor
    axes: tuple[Axis, ...]
    bindings: tuple[str, ...]
    replayed: bool = False
    location: Location | None = None

    @classmethod
    def read(cls, tensor: Tensor, *axes: Axis, bindings: tuple[str, ...], replayed: bool) -> Loops:
        if len(axes) != len(bindings):
            raise FuserValueError(f"loops: got {len(bindings)} bindings for {len(axes)} axes")
        for binding, uses in Counter(bindings).items():
            if binding not in BINDINGS:
                raise FuserValueError(f"loops: '{binding}' is not one of {', '.join(BINDINGS)}")
            if uses > 1 and binding not in _REPEATABLE:
                raise FuserValueError(f"loops: '{binding}' is bound twice; merge the axes instead")
        loops = cls(tensor, axes, bindings, replayed)
        loops._check_cover()
        return loops.moved_to(tensor)

    def _check_cover(self) -> None:
        shape = looped_over(self.tensor).shape
        uses = Counter(self.axes)
        pending = list(uses)
        splits: set[tuple[Axis, Size]] = set()
        while pending:
            axis = pending.pop()
            if not isinstance(axis, Root | Split | Merge):
                name = type(axis).__name__.lower()
                raise FuserValueError(f"loops: only split and merge may shape loops, not {name}")
            if isinstance(axis, Split):
                if (axis.axis, axis.factor) in splits:
                    continue
                splits.add((axis.axis, axis.factor))
            pending += (source for source in axis.sources if source not in uses)
            uses.update(axis.sources)
        roots = sorted((axis for axis in uses if isinstance(axis, Root)), key=lambda root: root.position)
        halves = sum(isinstance(axis, Split) for axis in uses)
        if max(uses.values(), default=1) > 1 or len({root.position for root in roots}) < len(roots):
            raise FuserValueError("loops: an axis is used twice, so blocks or threads would race")
        if halves != 2 * len(splits) or [root.position for root in roots] != list(range(len(shape))):
            raise FuserValueError("loops: the axes do not cover the tensor")
        for root, extent in zip(roots, shape):
            if compare("eq", root.extent, extent) is False:
                raise FuserValueError(f"loops: axis {root.position} has extent {root.extent}, not {extent}")

    def moved_to(self, tensor: Tensor, size: Callable[[Size], Size] = lambda size: size) -> Loops:
        axes = tuple(axis.rebased(looped_over(tensor), size) for axis in self.axes)
        return replace(self, tensor=tensor, axes=axes)

    def spelling(self) -> Spelling:
        return spell(
            "loops", self.tensor, *self.axes, results=(), bindings=self.bindings, replayed=self.replayed
        )


@declare("launch", {"sizes...": "index"}, {}, {"code": "string", "threads": "integer", "checks": "strings"})
@dataclass(frozen=True)
class Launch:
    """Stands for the body of a kernel that was lowered to the function `code`, and fills its results.

    The operands are the number of blocks, the bytes of shared or scratch memory, an estimate of the work, and
    then the sizes that the code takes. Its parameters are the kernel's tensor and scalar arguments, the
    results, a status word if there are `checks` (the messages of its index errors), and those sizes.

        "iterdomain.launch"(%blocks, %c0, %work, %n) {code = "f_0", threads = 128, checks = []}
            : (index, index, index, index) -> ()
    """

    code: str
    threads: int
    checks: tuple[str, ...]
    blocks: Size
    scratch_bytes: Size
    work: Size
    sizes: tuple[Size, ...]

    @classmethod
    def read(cls, *sizes: Size, code: str, threads: int, checks: tuple[str, ...]) -> Launch:
        if len(sizes) < 3:
            raise FuserValueError("launch: needs the number of blocks, the scratch bytes and the work")
        return cls(code, threads, checks, sizes[0], sizes[1], sizes[2], sizes[3:])

    def spelling(self) -> Spelling:
        sizes = self.blocks, self.scratch_bytes, self.work, *self.sizes
        return spell("launch", *sizes, results=(), code=self.code, threads=self.threads, checks=self.checks)
