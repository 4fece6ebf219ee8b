"""Spells each reduction with plain ones: a variance and an `argmax` take two passes over a row."""

from __future__ import annotations

import sys
from dataclasses import replace

from fuser.dialects.algebra import Size, product
from fuser.dialects.compute_ops import Elementwise, Reduce, Reduction, Shortcut, Welford, neutral
from fuser.dialects.folding import fold
from fuser.dialects.source_ops import Constant, Iota, SizeValue
from fuser.dialects.tensor import Tensor, is_float
from fuser.dialects.view_ops import Broadcast, Reshape
from fuser.transforms.fusion.chunks import Chunks

_LARGEST = {"f32": (2 - 2.0**-23) * 2.0**127, "f64": sys.float_info.max}


def decompose(reduction: Reduction, chunks: Chunks | None) -> Tensor:
    source, dtype = reduction.source, reduction.dtype
    if source.dtype in ("f16", "bf16"):
        wide = decompose(replace(reduction, source=apply("arith.extf", source, to="f32")), chunks)
        return wide if wide.dtype == dtype else apply("arith.truncf", wide, to=dtype)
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


def apply(op: str, *inputs: Tensor, to: str | None = None, predicate: str | None = None) -> Tensor:
    """An elementwise op, on inputs of one shape or of rank 0."""
    shape = max((tensor.shape for tensor in inputs), key=len)
    return Elementwise(op, tuple(t if t.rank else fold(Broadcast(t, shape)) for t in inputs), to, predicate)


def _reduce(source: Tensor, axes: tuple[int, ...], kind: str, unsigned: bool = False) -> Tensor:
    reduce = Reduce(source, axes, kind, unsigned)
    combining_op, start = reduce.combiner()
    extents = {source.shape[axis] for axis in axes}
    if 0 in extents:
        return fold(Broadcast(start, reduce.shape))
    if extents <= {1}:
        return apply(combining_op, fold(Reshape(source, reduce.shape)), start)
    return reduce


def _spread(reduced: Tensor, axes: tuple[int, ...], source: Tensor) -> Tensor:
    """Repeats a reduction's result over the tensor that it reduced."""
    kept = tuple(1 if axis in axes else extent for axis, extent in enumerate(source.shape))
    return fold(Broadcast(fold(Reshape(reduced, kept)), source.shape))


def _along(vector: Tensor, axis: int, like: Tensor) -> Tensor:
    return _spread(vector, tuple(other for other in range(like.rank) if other != axis), like)


def as_number(size: Size, dtype: str) -> Tensor:
    if isinstance(size, int):
        return Constant.of(size, dtype)
    return SizeValue(size) if dtype == "i64" else apply("arith.sitofp", SizeValue(size), to=dtype)


def _welford(welford: Welford, chunks: Chunks | None) -> Tensor:
    source, axes, dtype = welford.source, welford.axes, welford.dtype
    count = product(source.shape[axis] for axis in axes)
    if welford.part == "count":
        return fold(Broadcast(as_number(count, "i64"), welford.shape))
    mean = apply("arith.divf", decompose(Reduce(source, axes, "sum"), chunks), as_number(count, dtype))
    if welford.part == "mean":
        return mean
    if chunks is None:
        return _reduce(_square(apply("arith.subf", source, _spread(mean, axes, source))), axes, "sum")
    return squares_in_chunks(source, mean, chunks)


def squares_in_chunks(source: Tensor, centre: Tensor, chunks: Chunks) -> Tensor:
    """The sum of (x - centre)^2.

    A chunk of n elements with mean m adds sum((x - m)^2) + d * (n * d + 2 * sum(x - m)), with d = m - centre.
    The last sum is not zero, as m is rounded, and it matters where the mean dwarfs the deviations.
    """
    zero = Constant.of(0, source.dtype)
    values = chunks.of(source, zero)
    present = chunks.of(Broadcast(Constant.of(True), source.shape), Constant.of(False))
    sums = _reduce(values, chunks.inner, "sum")
    counts = _chunk_counts(source, chunks, sums)
    gaps = apply("arith.subf", values, _spread(apply("arith.divf", sums, counts), chunks.inner, values))
    gaps = apply("arith.select", present, gaps, zero)
    within, residue = (chunks.kept(_reduce(terms, chunks.inner, "sum")) for terms in (_square(gaps), gaps))
    means = apply("arith.divf", chunks.kept(sums), counts)
    shifts = apply("arith.subf", means, _spread(centre, chunks.outer, means))
    slopes = apply("arith.addf", apply("arith.mulf", counts, shifts), apply("arith.addf", residue, residue))
    return _reduce(apply("arith.addf", within, apply("arith.mulf", shifts, slopes)), chunks.outer, "sum")


def exponentials_in_chunks(
    source: Tensor, centre: Tensor, chunks: Chunks, shortcut: Shortcut | None
) -> Tensor:
    """The sum of exp(x - centre). A chunk whose maximum is m adds sum(exp(x - m)) * exp(m - centre)."""
    dtype = source.dtype
    values = chunks.of(source, neutral("max", dtype, False))
    peaks = _reduce(values, chunks.inner, "max")

    def finite(tensor: Tensor) -> Tensor:
        """A chunk that is masked out with -inf must add 0, where inf - inf would give NaN."""
        raised = apply("arith.maximumf", tensor, Constant.of(-_LARGEST[dtype], dtype))
        return apply("arith.minimumf", raised, Constant.of(_LARGEST[dtype], dtype))

    gaps = apply("arith.subf", values, _spread(finite(peaks), chunks.inner, values))
    # Whatever else used the row's exponentials, these are only summed.
    own_shortcut = Shortcut.SUMMED_WITH_ONE if shortcut is Shortcut.NOT_POSITIVE else shortcut
    terms = Elementwise("math.exp", (gaps,), shortcut=own_shortcut)
    sums = chunks.kept(_reduce(terms, chunks.inner, "sum"))
    shifts = apply("arith.subf", finite(chunks.kept(peaks)), _spread(centre, chunks.outer, sums))
    return _reduce(apply("arith.mulf", sums, apply("math.exp", shifts)), chunks.outer, "sum")


def _square(tensor: Tensor) -> Tensor:
    return apply("arith.mulf", tensor, tensor)


def _chunk_counts(source: Tensor, chunks: Chunks, like: Tensor) -> Tensor:
    length = as_number(chunks.length, "i64")
    starts = apply("arith.muli", Iota(like.shape[chunks.axis]), length)
    left = apply("arith.subi", as_number(source.shape[chunks.axis], "i64"), starts)
    others = product(source.shape[axis - 1] for axis in chunks.inner[1:])
    counts = apply("arith.muli", apply("arith.minsi", left, length), as_number(others, "i64"))
    return _along(apply("arith.sitofp", counts, to=source.dtype), chunks.axis, like)


def ordinals(like: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Each element's position among these axes, in row-major order."""
    positions: Tensor = fold(Broadcast(as_number(0, "i64"), like.shape))
    for axis in axes:
        scaled = apply("arith.muli", positions, as_number(like.shape[axis], "i64"))
        here = _along(Iota(like.shape[axis]), axis, like)
        positions = here if axis == axes[0] else apply("arith.addi", scaled, here)
    return positions


def _position_of_extreme(reduce: Reduce, chunks: Chunks | None) -> Tensor:
    """The least position at which an element equals the extreme. If there is a NaN, that is the extreme."""
    source, kind, unsigned = reduce.source, reduce.kind.removeprefix("arg"), reduce.unsigned
    nowhere = neutral("min", "i64", False)
    positions = ordinals(source, reduce.axes)

    def search(values: Tensor, positions: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        best = _reduce(values, axes, kind, unsigned)
        spread = _spread(best, axes, values)
        if is_float(values.dtype):
            equal = apply("arith.cmpf", values, spread, predicate="oeq")
            found = apply("arith.ori", equal, apply("arith.cmpf", values, values, predicate="uno"))
        else:
            found = apply("arith.cmpi", values, spread, predicate="eq")
        return best, _reduce(apply("arith.select", found, positions, nowhere), axes, "min")

    if chunks is None:
        return search(source, positions, reduce.axes)[1]
    values = chunks.of(source, neutral(kind, source.dtype, unsigned))
    best, where = search(values, chunks.of(positions, nowhere), chunks.inner)
    return search(chunks.kept(best), chunks.kept(where), chunks.outer)[1]
