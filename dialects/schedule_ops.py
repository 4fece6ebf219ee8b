"""Ops that say how a kernel runs, without changing what it computes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fuser.dialects.algebra import Size, Symbol, compare
from fuser.dialects.algebra.indices import Index, Shape
from fuser.dialects.axis_ops import Align, Axis, Merge, Resize, Root, Split
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.requirement import Location
from fuser.dialects.tensor import Tensor, View
from fuser.errors import FuserValueError

BINDINGS = ("block", "thread", "thread_y", "vector", "serial", "unroll")
_REPEATABLE = ("serial", "unroll")
INLINED = -1

Bound = tuple[Axis, str]
"""A loop: an axis and its binding."""


@declare(
    "stage",
    {"source": "tensor"},
    {"result": "tensor"},
    {"memory": "string", "reason": "string", "row_tail": "flag"},
)
@dataclass(eq=False, repr=False)
class Stage(View):
    """Computes each element of the source once and keeps it, instead of inlining it into each use.

    - `any` leaves the choice between the next two to `--propagate-schedule`.
    - In `registers`, each thread keeps what it needs, from one iteration of its innermost loop to the next.
    - In `shared` memory (a scratch buffer on a CPU), each block keeps the tile that it reads, halo included.
    - In `global` memory the whole tensor is kept, and its users go into later kernels.

    `row_tail` marks the part of a long row that does not stay in registers between passes over it. The
    `reason` is for people.

        %kept = "iterdomain.stage"(%t) {memory = "any", reason = "read at two offsets"}
            : (tensor<2x8xf32>) -> tensor<2x8xf32>
    """

    memory: str
    row_tail: bool = False
    reason: str = field(default="", kw_only=True)

    MEMORIES = ("any", "registers", "shared", "global")

    def infer(self) -> tuple[Shape, str]:
        self.check(
            self.memory in self.MEMORIES, f"memory '{self.memory}' is not one of {', '.join(self.MEMORIES)}"
        )
        return self.source.shape, self.source.dtype

    def source_index(self, index: Index) -> Index:
        return index

    @property
    def needs_tile(self) -> bool:
        return self.memory != "registers"

    def identity(self) -> tuple[Any, ...]:
        """Two tiles of one tensor may cover distant parts of it, and are never taken for one."""
        return super().identity() if self.memory == "global" else (self,)

    @classmethod
    def read(cls, source: Tensor, *, memory: str, reason: str, row_tail: bool) -> Stage:
        return cls(source, memory, row_tail, reason=reason)

    def spelling(self) -> Spelling:
        return spell("stage", self.source, memory=self.memory, reason=self.reason, row_tail=self.row_tail)


def describe(tensor: Tensor) -> str:
    """For a note: the op, its shape and the user's line."""
    while isinstance(tensor, Stage):
        tensor = tensor.source
    shape = "x".join(str(n) if isinstance(n, int) else "?" for n in tensor.shape) or "scalar"
    return f"{tensor.name} [{shape}]" + (f" at {tensor.location}" if tensor.location else "")


def is_copy_of_input(tensor: Tensor) -> bool:
    """Whether it is a stage that only brings an input nearer, and is not there to free registers."""
    if not isinstance(tensor, Stage) or tensor.row_tail:
        return False
    source = tensor.source
    while isinstance(source, View) and not source.needs_tile and not source.in_memory:
        source = source.source
    return source.in_memory


def is_staged_in(tensor: Tensor, *memories: str) -> bool:
    return isinstance(tensor, Stage) and tensor.memory in memories


@declare(
    "loops",
    {"tensor": "tensor", "axes...": "id"},
    {},
    {"bindings": "strings", "compute_at": "optional integer"},
)
@dataclass(frozen=True)
class Loops:
    """The loops that compute a tensor, outermost first, and what each is bound to.

    The axes come from the tensor's own (for a reduction, its operand's) by splits and merges, and cover them
    exactly. `block`, `thread`, `thread_y` and `vector` may each be used once, `serial` and `unroll` freely.
    All but `block` and `serial` need a static extent. A CPU shares blocks among its threads, and runs the
    thread bindings as serial loops.

    A schedule is written for one tensor, with no `compute_at`. The others get theirs from the passes:

    - With `compute_at = n`, a stage or a reduction is computed inside the block and the first n serial loops
      around its users. Its own loops run over the tile that one iteration of those needs.
    - With `compute_at = -1`, the innermost position, a tensor is inlined. Its loops are its user's, on axes
      that are resized to match.

    Two users that share a tile inside a loop run in that one loop. A reduction carries its accumulators
    through the loops in which tiles are filled.

        "iterdomain.loops"(%y, %rows, %outer, %inner) {bindings = ["block", "thread", "vector"]}
            : (tensor<2x512xf32>, !id, !id, !id) -> ()
    """

    tensor: Tensor
    axes: tuple[Axis, ...]
    bindings: tuple[str, ...]
    compute_at: int | None = None
    location: Location | None = None

    @classmethod
    def of(cls, tensor: Tensor, bound: Sequence[Bound], compute_at: int | None = None) -> Loops:
        """The axes may be those of any tensor of the same rank."""
        axes, bindings = tuple(axis for axis, _ in bound), tuple(binding for _, binding in bound)
        return cls(tensor, axes, bindings, compute_at).moved_to(tensor)

    @property
    def bound(self) -> list[Bound]:
        return list(zip(self.axes, self.bindings))

    @property
    def is_inlined(self) -> bool:
        return self.compute_at == INLINED

    @property
    def divides_among_blocks(self) -> bool:
        """Whether they are for the whole tensor, and so for a kernel: not for a tile, and not derived."""
        return self.compute_at is None and (not self.tensor.needs_tile or "block" in self.bindings)

    def extent_of(self, binding: str) -> Size:
        return next((axis.extent for axis, name in self.bound if name == binding), 1)

    @classmethod
    def read(cls, tensor: Tensor, *axes: Axis, bindings: tuple[str, ...], compute_at: int | None) -> Loops:
        if len(axes) != len(bindings):
            raise FuserValueError(f"loops: got {len(bindings)} bindings for {len(axes)} axes")
        for binding, uses in Counter(bindings).items():
            if binding not in BINDINGS:
                raise FuserValueError(f"loops: '{binding}' is not one of {', '.join(BINDINGS)}")
            if uses > 1 and binding not in _REPEATABLE:
                raise FuserValueError(f"loops: '{binding}' is bound twice; merge the axes instead")
        if compute_at is not None and compute_at < INLINED:
            raise FuserValueError(f"loops: compute_at is a number of loops, or -1, not {compute_at}")
        if compute_at == INLINED and tensor.needs_tile:
            raise FuserValueError(f"loops: {tensor.name} needs a tile, and cannot be inlined")
        loops = cls(tensor, axes, bindings, compute_at)
        loops._check_cover()
        return loops.moved_to(tensor)

    def _check_cover(self) -> None:
        shape = self.tensor.looped_over.shape
        uses = Counter(self.axes)
        pending = list(uses)
        splits: set[tuple[Axis, Size]] = set()
        while pending:
            axis = pending.pop()
            if not isinstance(axis, Root | Split | Merge | Align) and not (
                self.is_inlined and isinstance(axis, Resize)
            ):
                name = type(axis).__name__.lower()
                raise FuserValueError(f"loops: only split, merge and align may shape loops, not {name}")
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
        axes = tuple(axis.rebased(tensor.looped_over, size) for axis in self.axes)
        return replace(self, tensor=tensor, axes=axes)

    def spelling(self) -> Spelling:
        return spell(
            "loops", self.tensor, *self.axes, results=(), bindings=self.bindings, compute_at=self.compute_at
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


@declare("sweep", {"counter": "index", "count": "index"}, {})
@dataclass(frozen=True)
class Sweep:
    """Has each block of a kernel run all iterations of the loop that calls it, so that one launch does.

    The kernel must be the loop's whole body, and no point may touch what another point writes.

        "iterdomain.sweep"(%j, %steps) : (index, index) -> ()
    """

    counter: Symbol
    count: Size

    @classmethod
    def read(cls, counter: Size, count: Size) -> Sweep:
        if not isinstance(counter, Symbol):
            raise FuserValueError("sweep: the counter must be named by an iterdomain.size")
        return cls(counter, count)

    def spelling(self) -> Spelling:
        return spell("sweep", self.counter, self.count, results=())
