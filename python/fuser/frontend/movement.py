"""Data movement on values. Axes are non-negative ints; any other number may be a run-time size.

Slices, concatenations and broadcasts are preferred to gathers, since their kernels move whole vectors.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from fuser.dialects.algebra import Expr, Size, maximum, minimum, nested_atoms, product
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.gather_ops import Gather
from fuser.dialects.resize_ops import Concat, Pad, Slice
from fuser.dialects.source_ops import Iota
from fuser.dialects.update_ops import Update
from fuser.dialects.view_ops import Permute, Reshape, Window
from fuser.frontend import elementwise
from fuser.frontend.broadcasting import broadcast_to, broadcast_together
from fuser.frontend.builder import INT64, Builder, Value
from fuser.frontend.clamping import clamp_slice, from_either_end
from fuser.frontend.primitives import cast

# Each clamped slice of a slice nests its extent deeper, and the algebra recurses on depth. Real programs stay
# far below this; past it, the extent is specialized.
_MAX_EXTENT_ATOMS = 48
# In a batch of small matrices, slices are loaded as whole vectors.
_LONGEST_SLICED_DIAGONAL = 4


def with_axis(items: Sequence[Any], axis: int, *replacements: Any) -> tuple[Any, ...]:
    """`items` with the one at `axis` replaced."""
    return *items[:axis], *replacements, *items[axis + 1 :]


def iota(builder: Builder, extent: Size) -> Value:
    return builder.emit(INT64, Iota, extent)


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    """One extent may be a literal -1."""
    if shape.count(-1) == 1:
        known = product(extent for extent in shape if extent != -1)
        x.builder.require(known, "gt", 0, "reshape: -1 is ambiguous when the other extents multiply to {lhs}")
    return x if x.shape == tuple(shape) else x.derive(Reshape, tuple(shape))


def expand_dims(x: Value, axes: Sequence[int]) -> Value:
    """Adds axes of extent 1, at these places in the result."""
    old = iter(x.shape)
    return reshape(x, [1 if axis in axes else next(old) for axis in range(x.rank + len(axes))])


def squeeze(x: Value, axes: Sequence[int]) -> Value:
    for axis in axes:
        x.builder.require(x.shape[axis], "eq", 1, f"squeeze: axis {axis} has size {{lhs}}, not 1")
    return reshape(x, [extent for axis, extent in enumerate(x.shape) if axis not in axes])


def permute(x: Value, order: Sequence[int]) -> Value:
    return x if list(order) == list(range(x.rank)) else x.derive(Permute, tuple(order))


def swap_axes(x: Value, a: int, b: int) -> Value:
    return permute(x, [{a: b, b: a}.get(axis, axis) for axis in range(x.rank)])


def window(x: Value, spans: Mapping[int, tuple[Size, int, Size]]) -> Value:
    """Takes a (start, step, count) from some axes, with no clamping: it must lie inside `x`."""
    whole = [(0, 1, extent) for extent in x.shape]
    wanted = [spans.get(axis, span) for axis, span in enumerate(whole)]
    return x if wanted == whole else x.derive(Slice, *zip(*wanted))


def narrow(x: Value, axis: int, start: Size, count: Size) -> Value:
    return window(x, {axis: (start, 1, count)})


def slice_span(
    x: Value, axis: int, start: Size | None, stop: Size | None, step: int
) -> tuple[Size, int, Size]:
    """What `window` needs for `start:stop:step` on an axis, clamped as Python does."""
    first, count = map(x.builder.settled, clamp_slice(x.shape[axis], start, stop, step))
    if isinstance(count, Expr) and len(list(nested_atoms(count))) > _MAX_EXTENT_ATOMS:
        first, count = x.builder.specialize(first), x.builder.specialize(count)
    return (0, 1, 0) if count == 0 else (first, 1 if count == 1 else step, count)


def element_span(x: Value, axis: int, position: Size) -> tuple[Size, int, Size]:
    """What `window` needs for one position of an axis, which may count from the end."""
    extent = x.shape[axis]
    message = f"index {{lhs}} is out of bounds for axis {axis} with size {{rhs}}"
    x.builder.require(position, "lt", extent, message, "index")
    x.builder.require(-position, "le", extent, message.replace("{lhs}", "-{lhs}"), "index")
    if x.builder.counter_in(position) and x.builder.in_all_iterations(position, "lt", 0) is None:
        return position % extent, 1, 1  # Unlike a choice, it shows that it stays in range.
    return x.builder.settled(from_either_end(position, extent)), 1, 1


def slice_axis(x: Value, axis: int, start: Size | None, stop: Size | None, step: int = 1) -> Value:
    return window(x, {axis: slice_span(x, axis, start, stop, step)})


def select(x: Value, axis: int, position: Size) -> Value:
    """One position of an axis, with that axis dropped."""
    return squeeze(window(x, {axis: element_span(x, axis, position)}), [axis])


def flip(x: Value, axes: Sequence[int]) -> Value:
    return window(x, {axis: slice_span(x, axis, None, None, -1) for axis in axes})


def sliding_windows(x: Value, axis: int, width: Size) -> Value:
    """Each run of `width` positions of an axis, along a new last one."""
    return x.derive(Window, (*with_axis(x.shape, axis, x.shape[axis] - width + 1), width), axis)


def concatenate(pieces: Sequence[Value], axis: int) -> Value:
    """The pieces have one dtype."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    return first.builder.emit(first.dtype, Concat, tuple(piece.tensor for piece in pieces), axis)


def pad(x: Value, widths: Sequence[tuple[Size, Size]], fill: Value) -> Value:
    """`fill` has rank 0 and the dtype of `x`. Negative widths crop."""
    if len(widths) == x.rank and all(pair == (0, 0) for pair in widths):
        return x
    return x.derive(Pad, fill.tensor, tuple(widths))


def extend(x: Value, axis: int, left: Size, right: Size, mode: str) -> Value:
    """Pads an axis with its own elements: "edge", "reflect", "symmetric" or "wrap". No width is negative."""
    builder, n = x.builder, x.shape[axis]
    if (left, right) == (0, 0):
        return x
    if builder.decide(n, "eq", 0):
        builder.require(left + right, "eq", 0, f"pad: cannot extend the empty axis {axis} in mode '{mode}'")
        return x
    skip = int(mode == "reflect")  # Reflection does not repeat the edge.
    if mode == "edge" or (skip and builder.decide(n, "eq", 1)):
        before = broadcast_to(narrow(x, axis, 0, 1), with_axis(x.shape, axis, left))
        after = broadcast_to(narrow(x, axis, n - 1, 1), with_axis(x.shape, axis, right))
    elif not (builder.decide(left, "le", n - skip) and builder.decide(right, "le", n - skip)):
        mirror = [] if mode == "wrap" else [window(x, {axis: (n - 1 - skip, -1, n - 2 * skip)})]
        return _cycle(concatenate([x, *mirror], axis), axis, -left, left + n + right)
    elif mode == "wrap":
        before, after = narrow(x, axis, n - left, left), narrow(x, axis, 0, right)
    else:
        before = window(x, {axis: (left - 1 + skip, -1, left)})
        after = window(x, {axis: (n - 1 - skip, -1, right)})
    return concatenate([piece for piece in (before, x, after) if piece.shape[axis] != 0], axis)


def _cycle(period: Value, axis: int, start: Size, count: Size) -> Value:
    """`count` positions from `start` of an axis that repeats without end."""
    builder = period.builder
    positions = elementwise.add(iota(builder, count), builder.size_value(start))
    wrapped = elementwise.apply("remainder", positions, builder.size_value(period.shape[axis]))
    return take(period, {axis: wrapped}, axis, clamp=True)


def roll(x: Value, axis: int | None, shift: Size) -> Value:
    """With no axis, it rolls the flattened elements."""
    if axis is None:
        return reshape(roll(reshape(x, [x.size]), 0, shift), x.shape)
    n = x.shape[axis]
    if x.builder.decide(n, "eq", 0):
        return x
    # A literal shift that fits stays a literal, which spares the kernel a run-time offset.
    if isinstance(shift, int) and x.builder.decide(abs(shift), "le", n):
        moved = shift if shift >= 0 else n + shift
    else:
        moved = shift % n
    if moved in (0, n):
        return x
    return concatenate([narrow(x, axis, n - moved, moved), narrow(x, axis, 0, n - moved)], axis)


def repeat(x: Value, axis: int, count: Size) -> Value:
    """Each element of an axis `count` times in a row."""
    n = x.shape[axis]
    stretched = broadcast_to(expand_dims(x, [axis + 1]), with_axis(x.shape, axis, n, count))
    return reshape(stretched, with_axis(x.shape, axis, n * count))


def tile(x: Value, counts: Sequence[Size]) -> Value:
    """Each axis whole, as often as its count says. The counts line up with the last axes, or add some."""
    x = expand_dims(x, range(len(counts) - x.rank))
    for axis, count in enumerate(counts, x.rank - len(counts)):
        if count != 1:
            n = x.shape[axis]
            stretched = broadcast_to(expand_dims(x, [axis]), with_axis(x.shape, axis, count, n))
            x = reshape(stretched, with_axis(x.shape, axis, count * n))
    return x


def take(table: Value, indices: Mapping[int, Value], place: int, *, clamp: bool = False) -> Value:
    """Looks up some axes of a table, with integer indices that broadcast together.

    The result has the table's other axes, and the axes of the indices starting at `place`.
    """
    looked_up = sorted(indices)
    positions = broadcast_together("take", [cast(indices[axis], INT64) for axis in looked_up])
    rank = positions[0].rank
    others = iter([*range(place), *range(place + rank, table.rank - len(looked_up) + rank)])
    table_axes = tuple(-1 if axis in indices else next(others) for axis in range(table.rank))
    return _gather(table, positions, table_axes, tuple(range(place, place + rank)), clamp)


def take_wrapped(vector: Value, positions: Value) -> Value:
    """Looks up a vector that repeats without end. The result only broadcasts to the shape of `positions`."""
    if vector.size == 1:
        return vector
    wrapped = elementwise.apply("remainder", positions, vector.builder.size_value(vector.size))
    return take(vector, {0: wrapped}, 0, clamp=True)


def take_along_axis(table: Value, indices: Value, axis: int) -> Value:
    """Looks up one axis, with an index for each element. The ranks are equal; the other axes broadcast."""
    joint: Shape = tuple(map(table.builder.joint_extent, table.shape, indices.shape))
    table = broadcast_to(table, with_axis(joint, axis, table.shape[axis]))
    indices = broadcast_to(cast(indices, INT64), with_axis(joint, axis, indices.shape[axis]))
    axes = tuple(range(table.rank))
    return _gather(table, [indices], with_axis(axes, axis, -1), axes, clamp=False)


def diagonal(x: Value, first: int, second: int, offset: Size = 0) -> Value:
    """The elements at (i, i + offset) on two axes, which give way to a new last one."""
    builder, starts = x.builder, {first: maximum(-offset, 0), second: maximum(offset, 0)}
    count = maximum(minimum(*(x.shape[axis] - start for axis, start in starts.items())), 0)
    if not isinstance(count, int) or not 0 < count <= _LONGEST_SLICED_DIAGONAL:
        steps = iota(builder, count)
        positions = {axis: elementwise.add(steps, builder.size_value(at)) for axis, at in starts.items()}
        return take(x, positions, x.rank - 2, clamp=True)
    shape = [*(extent for axis, extent in enumerate(x.shape) if axis not in starts), 1]
    elements = (window(x, {axis: (at + i, 1, 1) for axis, at in starts.items()}) for i in range(count))
    return concatenate([reshape(element, shape) for element in elements], x.rank - 2)


def _gather(
    table: Value, indices: Sequence[Value], table_axes: Sequence[int], index_axes: Sequence[int], clamp: bool
) -> Value:
    tensors = tuple(index.tensor for index in indices)
    return table.derive(Gather, tensors, table_axes, index_axes, clamp or not table.builder.check_indices)


def replace_window(x: Value, spans: Mapping[int, tuple[Size, int, Size]], new: Value) -> Value:
    """`x` with `new` in place of `window(x, spans)`."""
    starts, steps = [], []
    for axis, extent in enumerate(x.shape):
        start, step, count = spans.get(axis, (0, 1, extent))
        if step < 0:
            new, start, step = flip(new, [axis]), start + (count - 1) * step, -step
        starts.append(start)
        steps.append(step)
    return new if new.shape == x.shape else x.derive(Update, new.tensor, tuple(starts), tuple(steps))
