"""Spells a reduction over short sliding windows as a stencil, one axis at a time.

A 5 x 5 box filter becomes a sum of five shifted rows, and then of five shifts of that. This is 8 additions
and not 24, and it is elementwise work, so it fuses with whatever comes before and after.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial, reduce

from fuser.dialects.compute_ops import Elementwise
from fuser.dialects.resize_ops import Slice
from fuser.dialects.tensor import Tensor
from fuser.dialects.view_ops import Window
from fuser.frontend import elementwise, movement
from fuser.frontend.builder import Value

LONGEST_UNROLLED_WINDOW = 32
"""`--recompute` tracks no more indices of one tensor than this."""
_MOST_OPS_AFTER_WINDOW = 8


def combine_windows(x: Value, op: str, axes: Collection[int]) -> Value:
    """Reduces to an extent of 1, with the ufunc `op`, each of the axes that runs along a short window."""
    found = _as_windows(x.tensor, _MOST_OPS_AFTER_WINDOW) if x.rank - 1 in axes else None
    if found is None:
        return x
    windows, source = found.source, found.source.operands[0]
    assert isinstance(windows, Window)
    axis, width = windows.axis, found.shape[-1]
    if not isinstance(width, int) or not 0 < width <= LONGEST_UNROLLED_WINDOW:
        return x
    *spans, (first, spacing, _) = zip(found.starts, found.steps, found.extents)
    start, step, count = spans[axis]
    others = {other: span for other, span in enumerate(spans) if other != axis}
    rows = movement.window(Value(x.builder, source, x.dtype), others)
    rows = combine_windows(rows, op, set(axes) - {axis})
    offsets = (first + spacing * at for at in range(width))
    shifted = (movement.window(rows, {axis: (start + offset, step, count)}) for offset in offsets)
    return movement.expand_dims(reduce(partial(elementwise.apply, op), shifted), [x.rank - 1])


def _as_windows(tensor: Tensor, depth: int) -> Slice | None:
    """The tensor as a slice of a window, if it is one. Ops on each element move before the window."""
    if isinstance(tensor, Window):
        return Slice(tensor, (0,) * tensor.rank, (1,) * tensor.rank, tensor.shape)
    is_on_each = isinstance(tensor, Elementwise) and len(set(tensor.inputs)) == 1
    inner = (
        _as_windows(tensor.operands[0], depth - 1)
        if depth and (is_on_each or isinstance(tensor, Slice))
        else None
    )
    if inner is None:
        return None
    if isinstance(tensor, Slice):
        steps = tuple(a * b for a, b in zip(inner.steps, tensor.steps))
        return Slice(inner.source, inner.source_index(tensor.starts), steps, tensor.extents)
    assert isinstance(tensor, Elementwise) and isinstance(inner.source, Window)
    computed = replace(tensor, inputs=(inner.source.source,) * len(tensor.inputs))
    return replace(inner, source=replace(inner.source, source=computed))
