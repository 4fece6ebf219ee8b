"""`--decompose-reductions`: leaves only plain reductions that can fill the machine."""

from __future__ import annotations

from dataclasses import dataclass, replace

from fuser.dialects.algebra import Size, ceildiv, choose, example, product
from fuser.dialects.combiners import combiner, identity
from fuser.dialects.compute_ops import Elementwise, Reduce, Reduction, Welford
from fuser.dialects.function import Function
from fuser.dialects.movement_ops import Broadcast, Pad, Reshape
from fuser.dialects.requirement import Requirement, assumption
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.source_ops import Constant, Iota, SizeValue
from fuser.dialects.tensor import Tensor, is_float, topological
from fuser.transforms.driver.registry import expect_concrete, expect_unfused, function_pass
from fuser.transforms.machine.target import Target, target_named
from fuser.transforms.passes.simplify import fold


@function_pass("decompose-reductions")
def decompose_reductions(function: Function, *, target: str = "cpu") -> Function:
    """Rewrites `welford`, `argmax` and `argmin` as two plain passes over a row, which stays on chip between.

    When there are too few rows to fill the machine, it also splits the reduced axis into chunks of a fixed
    length. One kernel reduces each chunk and a second combines them in order, so the result does not depend
    on the number of threads.
    """
    expect_unfused("decompose-reductions", function)
    expect_concrete("decompose-reductions", function)
    if not any(isinstance(tensor, Reduction) for tensor in function.tensors()):
        return function
    guards: list[Requirement] = []
    scheduled = {tensor.location for tensor in function.loops if isinstance(tensor, Reduction)}

    def rewrite(tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Reduction):
            return tensor
        splits = tensor.location not in scheduled
        chunks = _choose_chunks(tensor, target_named(target), guards) if splits else None
        result = _decompose(tensor, chunks)
        for new in topological([result], lambda known: known is tensor.source):
            new.location = new.location or tensor.location
        return result

    decomposed = function.rewritten(rewrite)
    return replace(decomposed, requirements=[*function.requirements, *dict.fromkeys(guards)])


@dataclass(frozen=True)
class _Chunks:
    """Cuts one reduced axis into pieces. `inner` are the axes within a chunk, and `outer` those across."""

    axis: int
    length: int
    inner: tuple[int, ...]
    outer: tuple[int, ...]

    def of(self, tensor: Tensor, fill: Tensor) -> Tensor:
        shape, axis = tensor.shape, self.axis
        count = ceildiv(shape[axis], self.length)
        widths = tuple((0, count * self.length - n if a == axis else 0) for a, n in enumerate(shape))
        return Reshape(
            fold(Pad(tensor, fill, widths)), (*shape[:axis], count, self.length, *shape[axis + 1 :])
        )

    @staticmethod
    def kept(partial: Tensor) -> Tensor:
        return Stage(
            partial, "global", "too few rows to fill the machine, so chunks of them are reduced first"
        )


def _choose_chunks(reduction: Reduction, target: Target, guards: list[Requirement]) -> _Chunks | None:
    shape = reduction.source.shape
    length = product(shape[axis] for axis in reduction.axes)
    if length in (0, 1) or reduction.size == 0:
        return None
    last = max(axis for axis, extent in enumerate(shape) if extent != 1)
    columns = 1 if last in reduction.axes else shape[last]
    # A block takes one row, or when the last axis is kept, a run of columns wide enough to stream.
    run, enough_blocks = (128, 256) if target.is_gpu else (4096, 16)
    blocks = reduction.size if columns == 1 else reduction.size // columns * ceildiv(columns, run)
    # Up to `whole`, a row fits on a multiprocessor or in a core's cache, and one kernel is quicker than two.
    whole, chunk = (72 << 10, 1 << 13) if target.is_gpu else (1 << 17, 1 << 15)
    width = 1 if columns == 1 else choose("lt", columns, run, columns, run)
    long_rows = choose("gt", length * width, whole, choose("ge", length, 512, 1, 0), 0)
    splits = choose("lt", blocks, enough_blocks, long_rows, 0)
    if not isinstance(splits, int):
        guards.append(assumption(splits, "eq", example(splits), "whether rows are few and long"))
    if not example(splits):
        return None
    wanted = max(256, chunk // (1 << example(width).bit_length() - 1))
    for axis in reversed(reduction.axes):
        if example(shape[axis]) >= wanted or axis == reduction.axes[0]:
            break
        wanted = -(-wanted // example(shape[axis]))
    inner = tuple(other + 1 for other in reduction.axes if other >= axis)
    return _Chunks(axis, wanted, inner, tuple(other for other in reduction.axes if other <= axis))


def _decompose(reduction: Reduction, chunks: _Chunks | None) -> Tensor:
    source, dtype = reduction.source, reduction.dtype
    if source.dtype in ("f16", "bf16"):
        wide = _decompose(replace(reduction, source=_apply("arith.extf", source, to="f32")), chunks)
        return wide if wide.dtype == dtype else _apply("arith.truncf", wide, to=dtype)
    if isinstance(reduction, Welford):
        return _welford(reduction, chunks)
    assert isinstance(reduction, Reduce)
    if reduction.kind.startswith("arg"):
        return _position_of_extreme(reduction, chunks)
    kind, unsigned = reduction.kind, reduction.unsigned
    if chunks is None:
        return _reduce(source, reduction.axes, kind, unsigned)
    partial = _reduce(chunks.of(source, identity(kind, dtype, unsigned)), chunks.inner, kind, unsigned)
    return _reduce(chunks.kept(partial), chunks.outer, kind, unsigned)


def _apply(op: str, *inputs: Tensor, to: str | None = None, predicate: str | None = None) -> Tensor:
    shape = max((tensor.shape for tensor in inputs), key=len)
    return Elementwise(op, tuple(t if t.rank else fold(Broadcast(t, shape)) for t in inputs), to, predicate)


def _reduce(source: Tensor, axes: tuple[int, ...], kind: str, unsigned: bool = False) -> Tensor:
    reduce = Reduce(source, axes, kind, unsigned)
    start = identity(kind, source.dtype, unsigned)
    extents = {source.shape[axis] for axis in axes}
    if 0 in extents:
        return fold(Broadcast(start, reduce.shape))
    if extents <= {1}:
        return _apply(combiner(kind, source.dtype, unsigned), fold(Reshape(source, reduce.shape)), start)
    return reduce


def _spread(reduced: Tensor, axes: tuple[int, ...], source: Tensor) -> Tensor:
    """Repeats a reduction's result over the tensor that it reduced."""
    kept = tuple(1 if axis in axes else extent for axis, extent in enumerate(source.shape))
    return fold(Broadcast(fold(Reshape(reduced, kept)), source.shape))


def _along(vector: Tensor, axis: int, like: Tensor) -> Tensor:
    return _spread(vector, tuple(other for other in range(like.rank) if other != axis), like)


def _number(size: Size, dtype: str) -> Tensor:
    if isinstance(size, int):
        return Constant.of(size, dtype)
    return SizeValue(size) if dtype == "i64" else _apply("arith.sitofp", SizeValue(size), to=dtype)


def _welford(welford: Welford, chunks: _Chunks | None) -> Tensor:
    source, axes, dtype = welford.source, welford.axes, welford.dtype
    count = product(source.shape[axis] for axis in axes)
    if welford.part == "count":
        return fold(Broadcast(_number(count, "i64"), welford.shape))
    mean = _apply("arith.divf", _decompose(Reduce(source, axes, "sum"), chunks), _number(count, dtype))
    if welford.part == "mean":
        return mean
    if chunks is None:
        return _reduce(_square(_apply("arith.subf", source, _spread(mean, axes, source))), axes, "sum")
    # Over chunks c of n_c elements: deviations = sum of (deviations_c + n_c * (mean_c - mean)^2).
    zero = Constant.of(0, dtype)
    values = chunks.of(source, zero)
    present = chunks.of(Broadcast(Constant.of(True), source.shape), Constant.of(False))
    sums = _reduce(values, chunks.inner, "sum")
    counts = _chunk_counts(source, chunks, sums)
    gaps = _apply("arith.subf", values, _spread(_apply("arith.divf", sums, counts), chunks.inner, values))
    within = _reduce(_square(_apply("arith.select", present, gaps, zero)), chunks.inner, "sum")
    means = _apply("arith.divf", chunks.kept(sums), counts)
    between = _apply(
        "arith.mulf", counts, _square(_apply("arith.subf", means, _spread(mean, chunks.outer, means)))
    )
    return _reduce(_apply("arith.addf", chunks.kept(within), between), chunks.outer, "sum")


def _square(tensor: Tensor) -> Tensor:
    return _apply("arith.mulf", tensor, tensor)


def _chunk_counts(source: Tensor, chunks: _Chunks, like: Tensor) -> Tensor:
    length = _number(chunks.length, "i64")
    starts = _apply("arith.muli", Iota(like.shape[chunks.axis]), length)
    left = _apply("arith.subi", _number(source.shape[chunks.axis], "i64"), starts)
    others = product(source.shape[axis - 1] for axis in chunks.inner[1:])
    counts = _apply("arith.muli", _apply("arith.minsi", left, length), _number(others, "i64"))
    return _along(_apply("arith.sitofp", counts, to=source.dtype), chunks.axis, like)


def _position_of_extreme(reduce: Reduce, chunks: _Chunks | None) -> Tensor:
    """The least position at which an element equals the extreme. If there is a NaN, that is the extreme."""
    source, kind, unsigned = reduce.source, reduce.kind.removeprefix("arg"), reduce.unsigned
    nowhere = identity("min", "i64", False)
    positions: Tensor = fold(Broadcast(_number(0, "i64"), source.shape))
    for axis in reduce.axes:
        scaled = _apply("arith.muli", positions, _number(source.shape[axis], "i64"))
        here = _along(Iota(source.shape[axis]), axis, source)
        positions = here if axis == reduce.axes[0] else _apply("arith.addi", scaled, here)

    def search(values: Tensor, positions: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        best = _reduce(values, axes, kind, unsigned)
        spread = _spread(best, axes, values)
        if is_float(values.dtype):
            equal = _apply("arith.cmpf", values, spread, predicate="oeq")
            found = _apply("arith.ori", equal, _apply("arith.cmpf", values, values, predicate="uno"))
        else:
            found = _apply("arith.cmpi", values, spread, predicate="eq")
        return best, _reduce(_apply("arith.select", found, positions, nowhere), axes, "min")

    if chunks is None:
        return search(source, positions, reduce.axes)[1]
    values = chunks.of(source, identity(kind, source.dtype, unsigned))
    best, where = search(values, chunks.of(positions, nowhere), chunks.inner)
    return search(chunks.kept(best), chunks.kept(where), chunks.outer)[1]
