"""Spreads scans and scatters over the machine, where walking them in order would leave most of it idle."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from fuser.dialects.algebra import Size, ceildiv, choose, example, product
from fuser.dialects.compute_ops import Reduce
from fuser.dialects.gather_ops import Gather
from fuser.dialects.requirement import Requirement, assumption
from fuser.dialects.resize_ops import Pad, Slice
from fuser.dialects.scan_ops import Scan
from fuser.dialects.scatter_ops import Scatter
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import Tensor, is_float
from fuser.dialects.view_ops import Broadcast, Reshape
from fuser.transforms.fusion.chunks import Chunks, choose_chunks
from fuser.transforms.fusion.decomposition import apply, decompose, ordinals
from fuser.transforms.machine.model import Machine

PRIVATE_COPIES = 8
"""Of a small target. It is fixed, so that the order of a sum does not depend on the number of threads."""
ELEMENTS_PER_PLACE = 4
"""Fewer, in each copy, would spend as long clearing and joining the copies as filling them."""
FEWEST_TO_SHARE = 1 << 15
FEWEST_FOR_ATOMICS = 8
"""Up to so many elements that may collide, one thread takes them in turn."""


def decompose_scan(scan: Scan, machine: Machine, guards: list[Requirement]) -> Tensor:
    """Few long rows are scanned in chunks, each on top of the scanned totals of the chunks before it."""
    source, axis = scan.source, scan.axis
    if source.shape[axis] == 1 or 0 in source.shape:
        return source
    if scan.dtype in ("f16", "bf16"):
        wide = decompose_scan(replace(scan, source=apply("arith.extf", source, to="f32")), machine, guards)
        return apply("arith.truncf", wide, to=scan.dtype)
    whole = Reduce(source, (axis,), scan.kind, scan.unsigned) if scan.span is None else None
    chunks = whole and choose_chunks(whole, machine, guards, machine.walked_columns, machine.walks_to_fill)
    if not whole or not chunks:
        return scan
    combiner, identity = scan.combiner()
    pieces = chunks.of(source, identity)
    totals = chunks.kept(decompose(replace(whole, source=pieces, axes=chunks.inner), None))
    one_later = tuple((1, -1) if own == axis else (0, 0) for own in range(scan.rank))
    before = chunks.kept(replace(scan, source=Pad(totals, identity, one_later)))
    return apply(combiner, chunks.spread(before, source), replace(scan, span=example(chunks.length)))


def decompose_scatter(scatter: Scatter, machine: Machine, guards: list[Requirement]) -> Tensor:
    if scatter.unordered or 0 in (*scatter.shape, *scatter.value.shape):
        return scatter

    def holds(condition: Size, subject: str) -> bool:
        if not isinstance(condition, int):
            guards.append(assumption(condition, "eq", example(condition), subject))
        return bool(example(condition))

    def in_parallel(scatter: Scatter) -> Tensor:
        many = choose("gt", _colliding(scatter), FEWEST_FOR_ATOMICS, 1, 0)
        is_atomic = machine.scatters_atomically and holds(many, "whether a scatter is long")
        return _atomically(scatter) if is_atomic else scatter

    can_be_shared = scatter.kind != "set" and not scatter.apart
    if can_be_shared and holds(_is_crowded(scatter), "whether a scatter crowds a small target"):
        return _joined(scatter, in_parallel(_into_private_copies(scatter)))
    return in_parallel(scatter)


def _colliding(scatter: Scatter) -> Size:
    return product(scatter.value.shape[axis] for axis in scatter.colliding_axes)


def _is_crowded(scatter: Scatter) -> Size:
    fewest = PRIVATE_COPIES * ELEMENTS_PER_PLACE * scatter.size
    return choose(
        "ge", scatter.value.size, fewest, choose("ge", scatter.value.size, FEWEST_TO_SHARE, 1, 0), 0
    )


def _into_private_copies(scatter: Scatter) -> Scatter:
    """Cuts the longest axis on which elements collide into pieces, each with a copy of the target."""
    value = scatter.value
    cut = max(scatter.colliding_axes, key=lambda axis: example(value.shape[axis]))
    length = ceildiv(value.shape[cut], PRIVATE_COPIES)

    def in_pieces(tensor: Tensor, axis: int, fill: Tensor) -> Tensor:
        return Chunks(axis, length, (), ()).of(tensor, fill, PRIVATE_COPIES)

    def moved(axes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(
            new for axis in axes for new in ((cut, cut + 1) if axis == cut else [axis + (axis > cut)])
        )

    identity, indices = scatter.combiner()[1], scatter.indices
    if cut in scatter.index_axes:
        indices = tuple(in_pieces(own, scatter.index_axes.index(cut), _skipped()) for own in indices)
    return replace(
        scatter,
        target=Broadcast(identity, (PRIVATE_COPIES, *scatter.shape)),
        value=in_pieces(value, cut, identity),
        indices=indices,
        target_axes=(cut, *moved(scatter.target_axes)),
        index_axes=moved(scatter.index_axes),
    )


def _joined(scatter: Scatter, copies: Tensor) -> Tensor:
    shape, rank = scatter.shape, scatter.rank
    starts = ((number,) + (0,) * rank for number in range(PRIVATE_COPIES))
    parts = (Reshape(Slice(copies, start, (1,) * (rank + 1), (1, *shape)), shape) for start in starts)
    return reduce(lambda total, part: apply(scatter.combiner()[0], total, part), parts, scatter.target)


def _atomically(scatter: Scatter) -> Tensor:
    """A product has no atomic op, and stays in order."""
    if scatter.kind == "set":
        return _by_the_last_writer(scatter)
    if scatter.kind == "prod" or scatter.is_atomic:
        return replace(scatter, unordered=scatter.is_atomic)
    if is_float(scatter.dtype):
        wide, widen, narrow = "f32", "arith.extf", "arith.truncf"
    else:
        is_unsigned = scatter.unsigned or scatter.dtype == "i1"
        wide, widen, narrow = "i32", "arith.extui" if is_unsigned else "arith.extsi", "arith.trunci"
    kind = {"sum": "or"}.get(scatter.kind, scatter.kind) if scatter.dtype == "i1" else scatter.kind
    target, value = (apply(widen, tensor, to=wide) for tensor in (scatter.target, scatter.value))
    return apply(
        narrow, replace(scatter, target=target, value=value, kind=kind, unordered=True), to=scatter.dtype
    )


def _by_the_last_writer(scatter: Scatter) -> Tensor:
    """Finds for each place the last of the elements that go there, and then writes only those."""
    spanned = scatter.index_axes
    if list(spanned) != sorted(spanned) or not set(scatter.colliding_axes) <= set(spanned):
        return scatter
    kept = [axis for axis, follows in enumerate(scatter.target_axes) if follows == -1 or follows in spanned]
    axes = tuple(
        -1 if (follows := scatter.target_axes[axis]) < 0 else spanned.index(follows) for axis in kept
    )
    every = tuple(range(len(spanned)))
    turns = ordinals(scatter.indices[0], every)
    nobody = Broadcast(_skipped(), tuple(scatter.shape[axis] for axis in kept))
    last = Scatter(turns, scatter.indices, axes, every, "max", False, True, nobody)
    wins = apply("arith.cmpi", Gather(last, scatter.indices, axes, every, clamp=True), turns, predicate="eq")
    first, *others = scatter.indices
    return replace(scatter, indices=(apply("arith.select", wins, first, _skipped()), *others), unordered=True)


def _skipped() -> Tensor:
    return Constant.of(-1, "i64")
