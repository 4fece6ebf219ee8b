"""Bags of embeddings, and the dense gradients of embedding tables."""

from __future__ import annotations

from typing import Any

import torch

from fuser.dialects.algebra import Size, ceildiv
from fuser.errors import FuserRuntimeError
from fuser.frontend import movement, reductions, scatters
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import INT64, Value
from fuser.frontend.checks import checked
from fuser.frontend.elementwise import apply, divide, multiply, subtract
from fuser.frontend.primitives import cast, compare, stored, where
from fuser.torch_backend.ops.scatters import checked_positions
from fuser.torch_backend.ops.table import Result, always, lowers
from fuser.torch_backend.ops.taps import placed, positions_along

_SUM, _MEAN, _MAX = range(3)
_SKIPPED = -1
_PIECE = 1024
"""Indices that a CPU thread pools in one go: many beside the few rows that it fetches ahead."""


def _column(x: Value) -> Value:
    return movement.expand_dims(x, [x.rank])


def _only_where(is_kept: Value, positions: Value) -> Value:
    return where(is_kept, positions, positions.like(_SKIPPED))


def _without_padding(positions: Value, indices: Value, padding: Size) -> Value:
    """A scatter to these positions skips the indices that are padding."""
    if indices.builder.decide(padding, "lt", 0):
        return positions
    return _only_where(compare("ne", indices, indices.builder.size_value(padding)), positions)


def _at(table: Value, positions: Value) -> Value:
    return movement.take(table, {0: positions}, 0, clamp=True)


def _rows(table: Value, positions: Value, weights: Value | None = None) -> Value:
    rows = reductions.widened(_at(table, positions))
    return rows if weights is None else multiply(rows, _column(reductions.widened(weights)))


def _summed_into(count: Size, positions: Value, rows: Value) -> Value:
    return scatters.put(broadcast_to(rows.like(0), [count, rows.shape[-1]]), {0: positions}, 0, rows, "sum")


def _per_member(totals: Value, counts: Value) -> Value:
    return divide(totals, _column(cast(apply("maximum", counts, counts.like(1)), totals.dtype)))


@lowers("embedding_dense_backward", scatters_sums=always)
def _embedding_gradient(
    result: Result, gradient: Value, indices: Value, count: Size, padding: Size, scales_by_frequency: bool
) -> Value:
    indices, rows = cast(indices, INT64), reductions.widened(gradient)
    if scales_by_frequency:
        rows = _per_member(rows, _at(scatters.tally([count], [indices], indices.like(1)), indices))
    return _summed_into(count, _without_padding(indices, indices, padding), rows)


def _bag_of_each(indices: Value, offsets: Value) -> Value:
    """The last bag that starts at or before each index: offsets of 0, 2, 2, 3 give 0, 0, 2, 3."""
    offsets = cast(offsets, INT64)
    starting = scatters.tally(indices.shape, [offsets], offsets.like(1))
    return subtract(reductions.scan(starting, "sum", 0), offsets.like(1))


def _bounds_of_bags(offsets: Value, total: Size, includes_end: bool) -> Value:
    """Where each bag starts, and where the last one ends."""
    offsets, end = cast(offsets, INT64), offsets.builder.size_value(total)
    bounds = offsets if includes_end else movement.pad(offsets, [(0, 1)], end)
    is_ordered = compare("le", bounds, movement.pad(bounds, [(-1, 1)], end))
    is_rooted = compare("eq", movement.narrow(bounds, 0, 0, 1), bounds.like(0))
    message = "embedding_bag: the offsets must start at 0, never fall, and not pass the number of indices"
    return checked(bounds, apply("logical_and", is_ordered, is_rooted), FuserRuntimeError, message)


def _unless_bags_fit(result: Any, table: Any, indices: Any, offsets: Any, *options: Any) -> str | None:
    *_, weights, _, _ = options
    is_weighted_alike = weights is None or (weights.dtype, weights.shape) == (table.dtype, indices.shape)
    if (table.dim(), indices.dim(), offsets.dim()) != (2, 1, 1) or not is_weighted_alike:
        return "its operands do not fit together"
    return "it has no elements" if result[0].numel() == 0 or indices.numel() == 0 else None


def _pools_by_adding(table: Any, indices: Any, offsets: Any, by_frequency: bool, mode: int, *_: Any) -> bool:
    return mode != _MAX


@lowers("_embedding_bag _embedding_bag_forward_only", _unless_bags_fit, _pools_by_adding)
def _embedding_bag(
    result: Result,
    table: Value,
    indices: Value,
    offsets: Value,
    scales_by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Value | None,
    includes_end: bool,
    padding: Size,
) -> tuple[Value, ...]:
    """It also gives what the gradient needs: each index's bag, each bag's size, and the winners."""
    indices = checked_positions("embedding_bag", indices, table.shape[0])
    bounds = _bounds_of_bags(offsets, indices.size, includes_end)
    starts, ends = (movement.narrow(bounds, 0, first, bounds.size - 1) for first in (0, 1))
    owners, sizes = _bag_of_each(indices, bounds), subtract(ends, starts)
    positions = _without_padding(owners, indices, padding)
    if positions is not owners:
        sizes = scatters.tally(sizes.shape, [positions], sizes.like(1))
    if mode == _MAX:
        nobody = _SKIPPED if result.is_on_gpu else 0
        bags, winners = _largest(_rows(table, indices), indices, positions, sizes, nobody)
        return bags, owners, sizes, winners
    if result.is_on_gpu or result.builder.decide(indices.size, "le", 2 * _PIECE):
        bags = _summed_into(sizes.size, positions, _rows(table, indices, weights))
    else:
        ready = stored(
            _in_pieces(indices, 0), "rows are fetched ahead only by indices that are checked already"
        )
        rows = _rows(table, ready, None if weights is None else _in_pieces(weights, 0))
        bags = scatters.sum_in_sorted_pieces(
            sizes.size, _in_pieces(owners, 0), _in_pieces(positions, _SKIPPED), rows
        )
    return _per_member(bags, sizes) if mode == _MEAN else bags, owners, sizes, sizes


def _in_pieces(vector: Value, fill: int) -> Value:
    count = ceildiv(vector.size, _PIECE)
    return movement.reshape(placed(vector, 0, 0, count * _PIECE, fill), [count, _PIECE])


def _largest(rows: Value, indices: Value, bags: Value, sizes: Value, nobody: int) -> tuple[Value, Value]:
    """The largest of each column of each bag, and its index. The first of equal elements wins.

    Eager replaces the best so far by any that is greater, so a NaN wins if and only if it comes first.
    """
    shape, turns = [sizes.size, rows.shape[1]], movement.iota(rows.builder, indices.size)
    never = rows.builder.size_value(indices.size)

    def combined(start: Value, shape: list[Size], elements: Value, kind: str) -> Value:
        return scatters.put(broadcast_to(start, shape), {0: bags}, 0, elements, kind)

    is_first = _column(compare("eq", turns, _at(combined(never, shape[:1], turns, "min"), bags)))
    lowest, highest = rows.like(-torch.inf), rows.like(torch.inf)
    keys = where(apply("isnan", rows), where(is_first, highest, lowest), rows)
    is_top = compare("eq", keys, _at(combined(lowest, shape, keys, "max"), bags))
    winners = combined(never, shape, where(is_top, _column(turns), never), "min")
    best = movement.take(rows, {0: winners, 1: positions_along(winners, 1)}, 0, clamp=True)
    is_filled = _column(compare("gt", sizes, sizes.like(0)))
    return where(is_filled, best, best.like(0)), where(is_filled, _at(indices, winners), indices.like(nobody))


def _owners(indices: Value, offsets: Value, saved: Value) -> Value:
    """Eager's forward pass does not always give each index's bag."""
    is_saved = indices.builder.decide(saved.size, "eq", indices.size)
    return cast(saved, INT64) if is_saved else _bag_of_each(indices, offsets)


def _is_in_a_bag(owners: Value, bags: Value) -> Value:
    """With `include_last_offset`, the last bag may end before the indices do."""
    return compare("lt", cast(owners, INT64), bags.builder.size_value(bags.shape[0]))


def _unless_plain(result: Any, gradient: Any, indices: Any, by_frequency: bool) -> str | None:
    if by_frequency:
        return "eager's kernels differ in how they scale a bag's gradient by frequency"
    return "it has no elements" if gradient.numel() == 0 or indices.numel() == 0 else None


@lowers(
    "_embedding_bag_dense_backward",
    lambda result, gradient, indices, *others: _unless_plain(result, gradient, indices, others[4]),
    always,
)
def _dense_bag_gradient(
    result: Result,
    gradient: Value,
    indices: Value,
    owners: Value,
    sizes: Value,
    winners: Value,
    count: Size,
    scales_by_frequency: bool,
    mode: int,
    weights: Value | None,
    padding: Size,
) -> Value:
    gradient, indices = reductions.widened(gradient), cast(indices, INT64)
    if mode != _SUM:
        sizes = movement.narrow(cast(sizes, INT64), 0, 0, gradient.shape[0])
    if mode == _MAX:
        positions = _only_where(_column(compare("gt", sizes, sizes.like(0))), cast(winners, INT64))
        zeros = broadcast_to(gradient.like(0), [count, gradient.shape[1]])
        return scatters.put_along_axis(zeros, positions, 0, gradient, "sum")
    if mode == _MEAN:
        gradient = stored(_per_member(gradient, sizes), "each member of a bag would divide again")
    rows = _rows(gradient, owners, weights)
    positions = _only_where(_is_in_a_bag(owners, gradient), indices)
    return _summed_into(count, _without_padding(positions, indices, padding), rows)


@lowers(
    "_embedding_bag_backward",
    lambda result, gradient, indices, *others: _unless_plain(result, gradient, indices, others[5]),
    always,
)
def _bag_gradient(
    result: Result, gradient: Value, indices: Value, offsets: Value, owners: Value, *others: Any
) -> Value:
    sizes, winners, count, by_frequency, mode, _sparse, weights, padding = others
    owners = _owners(indices, offsets, owners)
    return _dense_bag_gradient(
        result, gradient, indices, owners, sizes, winners, count, by_frequency, mode, weights, padding
    )


@lowers(
    "_embedding_bag_per_sample_weights_backward",
    lambda result, gradient, table, indices, *others: _unless_plain(result, gradient, indices, False),
)
def _bag_weights_gradient(
    result: Result,
    gradient: Value,
    table: Value,
    indices: Value,
    offsets: Value,
    owners: Value,
    mode: int,
    padding: Size,
) -> Value:
    owners = _owners(indices, offsets, owners)
    factors = _at(gradient, owners), _at(table, indices)
    totals = reductions.reduce(multiply(*map(reductions.widened, factors)), "sum", [1])
    is_looked_up = compare("ne", cast(indices, INT64), result.builder.size_value(padding))
    return where(apply("logical_and", is_looked_up, _is_in_a_bag(owners, gradient)), totals, totals.like(0))
