"""Folds an op that moves data into its operands, where that leaves less to do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fuser.dialects.algebra import greatest
from fuser.dialects.algebra.indices import in_range, unproven
from fuser.dialects.loop_ops import Carried
from fuser.dialects.nested_writes import joined_write, without_unit_reshape
from fuser.dialects.resize_ops import Concat, Pad, Slice, conform
from fuser.dialects.scan_ops import Scan
from fuser.dialects.scatter_ops import Scatter
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tensor import Tensor, View
from fuser.dialects.update_ops import Update
from fuser.dialects.view_ops import Broadcast, Permute, Reshape

MAX_FLATTENED_PIECES = 32
"""Flattening x = concat(x, x) without a limit would double the program at each level."""


def fold(tensor: Tensor) -> Tensor:
    if 0 in tensor.shape and not isinstance(tensor, Carried):
        return Undefined(tensor.shape, tensor.dtype, location=tensor.location)
    while True:
        rewrites = (rewrite(tensor) for kind, rewrite in _REWRITES if isinstance(tensor, kind))
        simpler = next(filter(None, rewrites), None)
        if simpler is None:
            return tensor
        simpler.location = simpler.location or tensor.location
        tensor = simpler


def _drop_identity(view: View) -> Tensor | None:
    if isinstance(view, Slice):
        same = all(map(view.keeps, range(view.rank)))
    elif isinstance(view, Permute):
        same = list(view.order) == sorted(view.order)
    else:
        same = view.shape == view.source.shape
    return view.source if same else None


def _move_splat(view: View) -> Tensor | None:
    source = view.source
    return (
        Broadcast(source.source, view.shape)
        if isinstance(source, Broadcast) and not source.source.rank
        else None
    )


def _join_repeats(view: Reshape | Broadcast) -> Tensor | None:
    source = view.source
    return replace(view, source=source.source) if isinstance(source, type(view)) else None


def _join_permutes(permute: Permute) -> Tensor | None:
    inner = permute.source
    if not isinstance(inner, Permute):
        return None
    return Permute(inner.source, tuple(inner.order[axis] for axis in permute.order))


def _join_slices(outer: Slice) -> Tensor | None:
    """Both are already clamped, so position j of the outer is inner.start + (start + j*step)*inner.step."""
    inner = outer.source
    if not isinstance(inner, Slice):
        return None
    steps = tuple(1 if n == 1 else a * b for a, b, n in zip(inner.steps, outer.steps, outer.shape))
    return Slice(inner.source, inner.source_index(outer.starts), steps, outer.extents)


def _reslice(piece: Slice, source: Tensor, starts: tuple[Any, ...]) -> Tensor | None:
    """The same slice taken from `source` at `starts`, if it lies wholly inside."""
    ends = [start + (n - 1) * step for start, n, step in zip(starts, piece.extents, piece.steps)]
    moved = [
        axis
        for axis in range(piece.rank)
        if (starts[axis], source.shape[axis]) != (piece.starts[axis], piece.source.shape[axis])
    ]
    corners = [corner[axis] for axis in moved for corner in (starts, ends)]
    if unproven(in_range(corners, [source.shape[axis] for axis in moved for _ in range(2)])):
        return None
    return Slice(source, starts, piece.steps, piece.extents)


def _slice_inside_operand(piece: Slice) -> Tensor | None:
    whole = piece.source
    if isinstance(whole, Pad):
        return _reslice(piece, whole.source, whole.source_index(piece.starts))
    if isinstance(whole, Concat):
        slices = (
            _reslice(piece, part, whole.piece_index(n, piece.starts)) for n, part in enumerate(whole.pieces)
        )
        return next(filter(None, slices), None)
    return None


def _fold_pad(pad: Pad) -> Tensor | None:
    if 0 in pad.source.shape:
        return Broadcast(pad.fill, pad.shape)
    if all(greatest(width) <= 0 for widths in pad.widths for width in widths):
        return Slice(pad.source, tuple(-left for left, _ in pad.widths), (1,) * pad.rank, pad.shape)
    return None


def _fold_concat(concat: Concat) -> Tensor | None:
    pieces = [piece for piece in concat.pieces if piece.shape[concat.axis] != 0]
    if len(pieces) == 1:
        return conform(pieces[0], concat.shape)
    nested = [p.pieces if isinstance(p, Concat) and p.axis == concat.axis else (p,) for p in pieces]
    if sum(map(len, nested)) <= MAX_FLATTENED_PIECES:
        pieces = [piece for group in nested for piece in group]
    return None if tuple(pieces) == concat.pieces else Concat(tuple(pieces), concat.axis)


def _fold_update(update: Update) -> Tensor | None:
    if 0 in update.value.shape:
        return update.target
    return update.value if update.value.shape == update.shape else None


def _join_writes(update: Update) -> Tensor | None:
    inner = without_unit_reshape(update.value)
    if not isinstance(inner, Update | Scatter):
        return None
    window = fold(update.window_of(update.target))
    is_put_back = without_unit_reshape(inner.target).identity() == window.identity()
    return joined_write(update, inner) if is_put_back else None


def _fold_scatter(scatter: Scatter) -> Tensor | None:
    return scatter.target if 0 in scatter.value.shape else None


def _fold_scan(scan: Scan) -> Tensor | None:
    return scan.source if scan.shape[scan.axis] == 1 else None


_REWRITES: list[tuple[Any, Callable[[Any], Tensor | None]]] = [
    (Slice | Reshape | Permute | Broadcast, _drop_identity),
    (Slice | Reshape | Permute, _move_splat),
    (Reshape | Broadcast, _join_repeats),
    (Permute, _join_permutes),
    (Slice, _join_slices),
    (Slice, _slice_inside_operand),
    (Pad, _fold_pad),
    (Concat, _fold_concat),
    (Update, _fold_update),
    (Update, _join_writes),
    (Scatter, _fold_scatter),
    (Scan, _fold_scan),
]
