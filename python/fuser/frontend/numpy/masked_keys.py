"""Indexing with a traced mask, and indexing of or by what one selects."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.errors import FuserIndexError, FuserValueError, UnsupportedError
from fuser.frontend import movement
from fuser.frontend.builder import BOOL, Value
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_value, convert
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.selection import Selection
from fuser.frontend.numpy.traced import TracedData

Key = tuple[Any, ...]


def has_traced_mask(key: Any) -> bool:
    return any(map(_is_traced_mask, _items(key)))


def read(array: Any, key: Any) -> Any:
    if has_traced_mask(key):
        return _masked_part(*_unnested(array, key))[3]
    if isinstance(array, Selection):
        return Selection(array.whole[key], _axis_after(array, _items(key)), array.mask)
    return _look_up(array, _items(key))


def write(array: Any, key: Any, elements: Any) -> None:
    if has_traced_mask(key):
        _assign(*_unnested(array, key), elements)
    elif isinstance(array, Selection):
        array.whole[key] = read(array, key).beside(elements)
    else:
        next(part for part in (*_items(key), elements) if isinstance(part, Selection)).refuse(
            "this assignment"
        )


def _items(key: Any) -> Key:
    return key if type(key) is tuple else (key,)


def _is_traced_mask(item: Any) -> bool:
    return isinstance(item, TracedData) and item.dtype == BOOL


def _is_integer(item: Any) -> bool:
    return isinstance(item, int | np.integer) and not isinstance(item, bool)


def _is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice) or _is_integer(item)


def _locate(rank: int, items: Key, number: int, width: int) -> tuple[Key, int, int]:
    """For a mask of `width` axes in a key: a key that takes those whole, and their place in its result.

    Last comes the place that NumPy gives the mask's one axis: the front, if it is apart from an integer.
    """
    before, after = items[:number], items[number + 1 :]
    for item in *before, *after:
        if not _is_basic(item):
            message = "index: with a mask and another array, the result's shape would depend on the data"
            raise fail(UnsupportedError, message)
    used = width + sum(item is not None and item is not Ellipsis for item in (*before, *after))
    if used > rank:
        raise fail(
            FuserIndexError, f"index: too many indices: the array has {rank} axes, but {used} were indexed"
        )
    place = sum(rank - used if item is Ellipsis else not _is_integer(item) for item in before)
    advanced = [at for at, item in enumerate(items) if at == number or _is_integer(item)]
    ellipsis = () if any(item is Ellipsis for item in items) else (Ellipsis,)
    key = *before, *[slice(None)] * width, *after, *ellipsis
    return key, place, place if advanced[-1] - advanced[0] < len(advanced) else 0


def _masked_part(array: Any, key: Any) -> tuple[Key, Value, int, Selection]:
    """A key without the mask, what that takes, where the mask's axes lie in it, and the selection."""
    items = _items(key)
    number = next(at for at, item in enumerate(items) if _is_traced_mask(item))
    mask = as_value(items[number])
    whole_key, place, axis = _locate(array.ndim, items, number, mask.rank)
    part = as_value(array[whole_key])
    for at, (extent, wanted) in enumerate(zip(part.shape[place:], mask.shape)):
        message = f"index: axis {at} of the mask has size {{rhs}}, but the array's has {{lhs}}"
        part.builder.require(extent, "eq", wanted, message, "index")
    flat = movement.reshape(part, [*part.shape[:place], mask.size, *part.shape[place + mask.rank :]])
    return whole_key, part, place, Selection(np.moveaxis(as_array(flat), place, axis).copy(), axis, mask)


def _unnested(array: Any, key: Any) -> tuple[Any, Any]:
    """`s[s > 0]`, where `s` is a selection, is a selection from the whole array by both masks."""
    if not isinstance(array, Selection):
        return array, key
    if not isinstance(key, Selection) or (key.ndim, array.axis) != (1, 0):
        array.refuse("this mask on what another selects")
    array.require_mask(key.mask)
    return array.whole, key.chosen & key.whole


def _assign(array: Any, key: Any, elements: Any) -> None:
    whole_key, part, place, old = _masked_part(array, key)
    new = convert("assignment", old.beside(elements), part.dtype)
    try:
        fitted = np.broadcast_to(as_array(movement.squeeze(new, range(new.rank - old.ndim))), old.whole.shape)
    except FuserValueError:
        raise fail(
            FuserValueError, "assignment: the value does not broadcast to what the mask selects"
        ) from None
    updated = np.moveaxis(np.where(old.chosen, fitted, old.whole), old.axis, place)
    array[whole_key] = as_array(movement.reshape(as_value(updated), part.shape))


def _axis_after(selection: Selection, items: Key) -> int:
    """Where a key puts the selected axis, which it must take whole."""
    try:
        return int(_marked(selection)[_probe(items)].shape.index(2))
    except (ValueError, IndexError):
        selection.refuse("taking a part of what a mask selects")


def _look_up(table: Any, items: Key) -> Selection:
    """`table[indices[mask]]`. Indices that the mask leaves out may be anything, so 0 takes their place."""
    first = next(item for item in items if isinstance(item, Selection))
    arrays = {at: first.beside(item) for at, item in enumerate(items) if not _is_basic(item)}
    arrays |= {at: np.where(first.chosen, arrays[at], 0) for at in arrays if isinstance(items[at], Selection)}
    whole = table[tuple(arrays.get(at, item) for at, item in enumerate(items))]
    return Selection(whole, np.zeros((1,) * table.ndim)[_probe(items)].shape.index(2), first.mask)


def _marked(selection: Selection) -> Any:
    return np.zeros(movement.with_axis([1] * selection.ndim, selection.axis, 2), int)


def _probe(items: Key) -> Key:
    """A key of the same structure, with which NumPy shows where an axis goes: only that has the extent 2."""

    def like(item: Any) -> Any:
        if isinstance(item, Selection):
            return _marked(item)
        if isinstance(item, slice):
            return item if item == slice(None) else slice(1)
        if _is_basic(item):
            return 0 if _is_integer(item) else item
        return np.zeros((1,) * as_value(item).rank, bool if as_value(item).dtype == BOOL else int)

    return tuple(map(like, items))
