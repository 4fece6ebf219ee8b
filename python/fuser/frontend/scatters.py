"""Writing at positions that are data, for any front end. The axes are those of the matching lookup."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from fuser.dialects.algebra import Size
from fuser.dialects.gather_ops import Gather
from fuser.dialects.scatter_ops import Scatter
from fuser.frontend import elementwise, movement
from fuser.frontend.broadcasting import broadcast_to, broadcast_together
from fuser.frontend.builder import INT64, Value
from fuser.frontend.primitives import cast, compare, stored, where


def positions_within(indices: Value, extent: Size, failure: str | None = None) -> Value:
    """Indices as positions from the start. They are checked as a gather's are, but never clamped."""
    builder, indices = indices.builder, cast(indices, INT64)
    if not builder.check_indices:
        from_the_end = elementwise.add(indices, builder.size_value(extent))
        return where(compare("lt", indices, indices.like(0)), from_the_end, indices)
    axes = tuple(range(indices.rank))
    return movement.iota(builder, extent).derive(Gather, (indices.tensor,), (-1,), axes, False, failure)


def put(target: Value, positions: Mapping[int, Value], place: int, value: Value, kind: str = "set") -> Value:
    """The reverse of `movement.take`. The value broadcasts, and a position out of range is skipped."""
    indices = broadcast_together("scatter", [positions[axis] for axis in sorted(positions)])
    rank = indices[0].rank
    others = iter([*range(place), *range(place + rank, target.rank - len(positions) + rank)])
    target_axes = [-1 if axis in positions else next(others) for axis in range(target.rank)]
    kept = [extent for axis, extent in enumerate(target.shape) if axis not in positions]
    shape = [*kept[:place], *indices[0].shape, *kept[place:]]
    value = broadcast_to(movement.squeeze(value, range(value.rank - len(shape))), shape)
    return _scatter(target, indices, target_axes, range(place, place + rank), value, kind)


def put_along_axis(target: Value, positions: Value, axis: int, value: Value, kind: str = "set") -> Value:
    """The reverse of `movement.take_along_axis`. The positions broadcast to the target's other axes."""
    shape, axes = movement.with_axis(target.shape, axis, positions.shape[axis]), tuple(range(target.rank))
    positions, value = broadcast_to(positions, shape), broadcast_to(value, shape)
    return _scatter(target, [positions], movement.with_axis(axes, axis, -1), axes, value, kind)


def sum_in_sorted_pieces(count: Size, owners: Value, positions: Value, rows: Value) -> Value:
    """Adds `rows[p, i]` to row `positions[p, i]` of `count` zeros, with the pieces p side by side.

    Each position is its element's owner, or negative, and the `owners` never fall in row-major order. So
    only the first owner of a piece can be shared with an earlier piece. Its total waits in a spare row.
    """
    pieces, width = owners.shape[0], rows.shape[-1]
    builder, firsts = rows.builder, movement.narrow(owners, 1, 0, 1)
    spare = movement.expand_dims(movement.iota(builder, pieces), [1])
    places = where(
        compare("eq", positions, firsts), spare, elementwise.add(positions, builder.size_value(pieces))
    )
    places = where(compare("lt", positions, positions.like(0)), positions, places)
    places = stored(places, "a scatter works out its positions one by one")
    zeros = broadcast_to(rows.like(0), [pieces + count, width])
    scatter = Scatter(
        rows.tensor,
        (places.tensor,),
        (-1, 2),
        (0, 1),
        "sum",
        False,
        False,
        zeros.tensor,
        apart=True,
        location=rows.tensor.location,
    )
    totals = Value(builder, scatter, rows.dtype)
    waiting = movement.narrow(totals, 0, 0, pieces)
    return put(
        movement.narrow(totals, 0, pieces, count), {0: movement.squeeze(firsts, [1])}, 0, waiting, "sum"
    )


def tally(shape: Sequence[Size], positions: Sequence[Value], weights: Value) -> Value:
    """The total weight that goes to each element of a new array."""
    return put(broadcast_to(weights.like(0), shape), dict(enumerate(positions)), 0, weights, "sum")


def _scatter(
    target: Value,
    indices: Sequence[Value],
    target_axes: Sequence[int],
    index_axes: Sequence[int],
    value: Value,
    kind: str,
) -> Value:
    routing = tuple(index.tensor for index in indices), tuple(target_axes), tuple(index_axes)
    unsigned = target.kind in "bu" and kind in ("max", "min")
    return value.derive(Scatter, *routing, kind, unsigned, False, target.tensor)
