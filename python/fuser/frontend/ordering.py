"""Searching a sorted vector, and sorting a few values. Neither branches, so both work on whole vectors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial, reduce

from fuser.dialects.algebra import ceildiv
from fuser.frontend import elementwise, movement
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import INT64, Value
from fuser.frontend.primitives import cast, compare, where

SCANNED_ENTRIES = 16
"""A search first compares with this many entries in turn, which is quicker than the four lookups it saves."""


def count_before(table: Value, keys: Value, *, or_equal: bool) -> Value:
    """For each key, how many elements of a sorted vector of the same dtype go before it. NaN goes last."""
    builder, length = table.builder, table.size
    is_nan = elementwise.apply("isnan", keys)

    def goes_before(element: Value) -> Value:
        ordered = compare("le" if or_equal else "lt", element, keys)
        if or_equal or keys.kind != "f":
            return ordered
        before_nan = elementwise.apply("logical_and", is_nan, compare("eq", element, element))
        return elementwise.apply("logical_or", ordered, before_nan)

    def entry(position: Value) -> Value:
        return movement.take(table, {0: position}, 0, clamp=True)

    count = broadcast_to(builder.constant(0, INT64), keys.shape)
    if builder.decide(length, "eq", 0):
        return count
    is_scanned_whole = isinstance(length, int) and length <= SCANNED_ENTRIES
    for at in dict.fromkeys(length * part // SCANNED_ENTRIES for part in range(SCANNED_ENTRIES)):
        scanned = movement.reshape(movement.narrow(table, 0, at, 1), [])
        count = where(goes_before(scanned), builder.size_value(at + is_scanned_whole), count)
    if not is_scanned_whole:
        # The answer lies from `count` to `count + span`, and each step halves the span. A step too many does
        # nothing, so a run-time length needs a Program only for each factor of 4.
        span, steps = ceildiv(length, SCANNED_ENTRIES), 0
        while builder.decide(span, "gt", 2**steps):
            steps += 1 if isinstance(span, int) else 2
        for step in range(steps):
            middle = elementwise.add(count, builder.size_value(ceildiv(span, 2**step) // 2))
            count = where(goes_before(entry(middle)), middle, count)
        count = elementwise.add(count, cast(goes_before(entry(count)), INT64))
    return where(is_nan, builder.size_value(length), count) if or_equal and keys.kind == "f" else count


def sort_few(values: Sequence[Value]) -> list[Value]:
    """Sorts the values at each position. With a NaN among them the order is undefined.

    Comparisons that no used result depends on are dead code, so a median costs less than a whole sort.
    """
    ordered = list(values)
    for low, high in _comparators(range(len(ordered))):
        a, b = ordered[low], ordered[high]
        # Two comparisons, since each with its selection is then one instruction.
        ordered[low], ordered[high] = where(compare("lt", b, a), b, a), where(compare("gt", a, b), a, b)
    return ordered


def any_nan(values: Sequence[Value]) -> Value:
    return reduce(partial(elementwise.apply, "logical_or"), (elementwise.apply("isnan", x) for x in values))


def _comparators(places: range) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort, as if the places went on to a power of two and held infinities."""

    def sort(run: range) -> Iterator[tuple[int, int]]:
        if len(run) > 1:
            yield from sort(run[: len(run) // 2])
            yield from sort(run[len(run) // 2 :])
            yield from merge(run)

    def merge(run: range) -> Iterator[tuple[int, int]]:
        if len(run) == 2:
            yield run[0], run[1]
        else:
            yield from merge(run[::2])
            yield from merge(run[1::2])
            yield from zip(run[1::2], run[2::2])

    return (pair for pair in sort(range(1 << (len(places) - 1).bit_length())) if pair[1] in places)
