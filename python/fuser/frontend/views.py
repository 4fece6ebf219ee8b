"""A view as the ops that lead to it from its base, which can be done again, or undone for a write."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any, TypeAlias

from fuser.dialects.algebra import Size
from fuser.dialects.compute_ops import Elementwise
from fuser.dialects.gather_ops import Gather
from fuser.dialects.resize_ops import Slice
from fuser.dialects.source_ops import numpy_name
from fuser.dialects.tensor import Tensor, View
from fuser.dialects.view_ops import Permute, Reshape
from fuser.errors import UnsupportedError
from fuser.frontend import elementwise, movement
from fuser.frontend.builder import INT64, Value
from fuser.frontend.primitives import bitcast, compare, where
from fuser.runtime.dtypes import DTYPES

Path: TypeAlias = tuple[Tensor, ...]
"""Ops, each of which has the one before as its first operand."""

_Spans: TypeAlias = list[tuple[Size, int, Size]]


def path_between(base: Tensor, view: Tensor) -> Path | None:
    path: list[Tensor] = []
    while view is not base:
        is_bitcast = isinstance(view, Elementwise) and view.op == "arith.bitcast"
        is_row = isinstance(view, Gather) and not view.index_axes
        if not (isinstance(view, View) or is_bitcast or is_row):
            return None
        path.insert(0, view)
        view = view.operands[0]
    return tuple(path)


def retraced(path: Path, base: Tensor) -> Path:
    """The same view of other elements."""
    steps = []
    for op in path:
        steps.append(base := _on(op, base))
    return tuple(steps)


def _on(op: Tensor, source: Tensor) -> Tensor:
    return op.updated(lambda operand: source if operand is op.operands[0] else operand)


def are_alike(a: Path, b: Path) -> bool:
    def fields(op: Tensor) -> tuple[Any, ...]:
        return type(op), *op.identity()[2:]

    return list(map(fields, a)) == list(map(fields, b)) and not any(op.computes for op in a)


def merges_axes(path: Path) -> bool:
    """Whether NumPy would copy, unless the strides happen to suit."""
    reshapes = (op for op in path if isinstance(op, Reshape))
    return any(
        sum(op.source.shape[axis] != 1 for axis in olds) > 1 for op in reshapes for olds, _ in op.groups
    )


def stays_row_major(path: Path) -> bool:
    """Whether a row-major base is still so at each place where axes are merged."""
    while path and not merges_axes(path[-1:]):
        path = path[:-1]
    return all(isinstance(op, Reshape) or _takes_whole_rows(op) for op in path)


def _takes_whole_rows(op: Tensor) -> bool:
    if not isinstance(op, Slice):
        return False
    axes = [axis for axis in range(op.rank) if op.shape[axis] != 1][:1]
    return all(op.steps[axis] == 1 and all(map(op.keeps, range(axis + 1, op.rank))) for axis in axes)


def written_through(base: Value, path: Path, new: Value) -> Value:
    """The base, once its view holds `new`. Only a reshape or a lookup makes that more than one window."""
    spans = _whole(new)
    for op in reversed(retraced(path, base.tensor)):
        source = Value(base.builder, op.operands[0], new.dtype)
        if isinstance(op, Slice):
            starts = op.source_index(tuple(start for start, _, _ in spans))
            spans = [
                (start, 1 if count == 1 else step * outer, count)
                for start, (_, step, count), outer in zip(starts, spans, op.steps)
            ]
        elif isinstance(op, Permute):
            inverse = [op.order.index(axis) for axis in range(op.rank)]
            new, spans = movement.permute(new, inverse), [spans[axis] for axis in inverse]
        elif isinstance(op, Reshape) and _only_adds_or_drops_units(op, spans):
            kept = (span for span, extent in zip(spans, op.shape) if extent != 1)
            spans = [(0, 1, 1) if extent == 1 else next(kept) for extent in source.shape]
            new = movement.reshape(new, [count for _, _, count in spans])
        elif isinstance(op, Elementwise):
            new = bitcast(new, DTYPES[numpy_name(source.tensor.dtype, unsigned=False)])
        else:
            new, spans = _through_whole(op, source, spans, new), _whole(source)
    return movement.replace_window(base, dict(enumerate(spans)), Value(base.builder, new.tensor, base.dtype))


def _whole(x: Value) -> _Spans:
    return [(0, 1, extent) for extent in x.shape]


def _only_adds_or_drops_units(op: Reshape, spans: _Spans) -> bool:
    """And the window is not empty on those axes."""
    counts = {count for (_, _, count), extent in zip(spans, op.shape) if extent == 1}
    return counts <= {1} and [n for n in op.shape if n != 1] == [n for n in op.source.shape if n != 1]


def _through_whole(op: Tensor, source: Value, spans: _Spans, new: Value) -> Value:
    """All of the op's source, once a window of the op holds `new`."""
    new = movement.replace_window(Value(new.builder, op, new.dtype), dict(enumerate(spans)), new)
    if isinstance(op, Reshape):
        return movement.reshape(new, source.shape)
    if not isinstance(op, Gather):
        raise new.builder.error(UnsupportedError, f"a view that is a {op.name} cannot be written through")
    matches = []
    for axis, position in zip(op.looked_up, op.indices):
        places = movement.iota(new.builder, source.shape[axis])
        # Looking the position up checks it, and counts a negative one from the end.
        is_chosen = compare("eq", places, movement.take(places, {0: Value(new.builder, position, INT64)}, 0))
        matches.append(movement.expand_dims(is_chosen, range(1, source.rank - axis)))
    chosen = reduce(partial(elementwise.apply, "logical_and"), matches)
    return where(chosen, movement.expand_dims(new, op.looked_up), source)
