"""Spells each reduction with plain ones: a variance and an `argmax` take two passes over a row."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra import Size, product
from fuser.dialects.compute_ops import Elementwise, Reduce, Reduction, Welford, neutral
from fuser.dialects.folding import fold
from fuser.dialects.source_ops import Constant, Iota, SizeValue
from fuser.dialects.tensor import Tensor, is_float
from fuser.dialects.view_ops import Broadcast, Reshape
from fuser.transforms.fusion.chunks import Chunks


def decompose(reduction: Reduction, chunks: Chunks | None) -> Tensor:
    source, dtype = reduction.source, reduction.dtype
    if source.dtype in ("f16", "bf16"):
        wide = decompose(replace(reduction, source=_apply("arith.extf", source, to="f32")), chunks)
        return wide if wide.dtype == dtype else _apply("arith.truncf", wide, to=dtype)
    if isinstance(reduction, Welford):
        return _welford(reduction, chunks)
    assert isinstance(reduction, Reduce)
    if reduction.kind.startswith("arg"):
        return _position_of_extreme(reduction, chunks)
    kind, unsigned = reduction.kind, reduction.unsigned
    if chunks is None:
        return _reduce(source, reduction.axes, kind, unsigned)
    partial = _reduce(chunks.of(source, neutral(kind, dtype, unsigned)), chunks.inner, kind, unsigned)
    return _reduce(chunks.kept(partial), chunks.outer, kind, unsigned)


def _apply(op: str, *inputs: Tensor, to: str | None = None, predicate: str | None = None) -> Tensor:
    shape = max((tensor.shape for tensor in inputs), key=len)
    return Elementwise(op, tuple(t if t.rank else fold(Broadcast(t, shape)) for t in inputs), to, predicate)


def _reduce(source: Tensor, axes: tuple[int, ...], kind: str, unsigned: bool = False) -> Tensor:
    reduce = Reduce(source, axes, kind, unsigned)
    combining_op, start = reduce.combiner()
    extents = {source.shape[axis] for axis in axes}
    if 0 in extents:
        return fold(Broadcast(start, reduce.shape))
    if extents <= {1}:
        return _apply(combining_op, fold(Reshape(source, reduce.shape)), start)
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


def _welford(welford: Welford, chunks: Chunks | None) -> Tensor:
    source, axes, dtype = welford.source, welford.axes, welford.dtype
    count = product(source.shape[axis] for axis in axes)
    if welford.part == "count":
        return fold(Broadcast(_number(count, "i64"), welford.shape))
    mean = _apply("arith.divf", decompose(Reduce(source, axes, "sum"), chunks), _number(count, dtype))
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


def _chunk_counts(source: Tensor, chunks: Chunks, like: Tensor) -> Tensor:
    length = _number(chunks.length, "i64")
    starts = _apply("arith.muli", Iota(like.shape[chunks.axis]), length)
    left = _apply("arith.subi", _number(source.shape[chunks.axis], "i64"), starts)
    others = product(source.shape[axis - 1] for axis in chunks.inner[1:])
    counts = _apply("arith.muli", _apply("arith.minsi", left, length), _number(others, "i64"))
    return _along(_apply("arith.sitofp", counts, to=source.dtype), chunks.axis, like)


def _position_of_extreme(reduce: Reduce, chunks: Chunks | None) -> Tensor:
    """The least position at which an element equals the extreme. If there is a NaN, that is the extreme."""
    source, kind, unsigned = reduce.source, reduce.kind.removeprefix("arg"), reduce.unsigned
    nowhere = neutral("min", "i64", False)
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
    values = chunks.of(source, neutral(kind, source.dtype, unsigned))
    best, where = search(values, chunks.of(positions, nowhere), chunks.inner)
    return search(chunks.kept(best), chunks.kept(where), chunks.outer)[1]
