"""`x[key]`, `x[key] = y`, `np.take` and `np.take_along_axis`."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fuser.dialects.algebra import Size
from fuser.errors import FuserIndexError, FuserTypeError, FuserValueError, UnsupportedError
from fuser.frontend import elementwise, movement, scatters, views
from fuser.frontend.broadcasting import broadcast_to, broadcast_together
from fuser.frontend.builder import BOOL, INT64, Value
from fuser.frontend.numpy.numbers import TracedFloat, is_computed_int
from fuser.frontend.numpy.operands import along, as_int, as_size, as_value, convert, has_traced
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements, refuse_options
from fuser.frontend.numpy.traced import TracedArray, TracedData, TracedScalar, view_of
from fuser.frontend.primitives import cast, where


@dataclass
class _Selection:
    """A key, as a window, then a reshape that adds and drops axes, then a lookup on the reshaped axes."""

    spans: dict[int, tuple[Size, int, Size]] = field(default_factory=dict)
    shape: list[Size] = field(default_factory=list)
    lookups: dict[int, Value] = field(default_factory=dict)
    place: int = 0

    def broadcast_lookups(self) -> dict[int, Value]:
        try:
            return dict(zip(self.lookups, broadcast_together("index", list(self.lookups.values()))))
        except FuserValueError as error:
            raise fail(FuserIndexError, vars(error)["reason"]) from None


def _is_integer(item: Any) -> bool:
    if isinstance(item, TracedData):
        return item.integer is not None
    return isinstance(item, int | np.integer) and not isinstance(item, bool | TracedFloat)


def _is_basic(item: Any) -> bool:
    """Whether it leaves the result a view. A computed integer does, though it is looked up like an array."""
    is_computed = isinstance(item, TracedScalar) and item.dtype.kind in "iu"
    return item is None or item is Ellipsis or isinstance(item, slice) or _is_integer(item) or is_computed


def _as_index_array(item: Any) -> Any:
    """A `Value` if it is traced, and otherwise a NumPy array."""
    if isinstance(item, TracedFloat) and isinstance(item, bool):
        item = bool(item)
    if has_traced(item):
        return as_value(item)
    array = np.asarray(item)
    return array.astype(np.int64) if array.size == 0 and not isinstance(item, np.ndarray) else array


def _items(key: Any) -> list[Any]:
    given = (
        TracedScalar(x.value) if is_computed_int(x) else x for x in (key if type(key) is tuple else (key,))
    )
    items = [item if _is_basic(item) else _as_index_array(item) for item in given]
    for item in items:
        if isinstance(item, Value | np.ndarray) and item.dtype.kind not in "biu":
            raise fail(
                FuserIndexError, f"index: only integers and bools can index an array, not {item.dtype}"
            )
    return items


def _is_mask(item: Any) -> bool:
    return isinstance(item, Value | np.ndarray) and item.dtype == BOOL


def _axes_used(item: Any) -> int:
    if not _is_mask(item):
        return int(item is not None and item is not Ellipsis)
    if isinstance(item, Value) or item.ndim == 0:
        message = "index: with a mask, the result's shape would depend on the data; use np.where"
        raise fail(UnsupportedError, message)
    return int(item.ndim)


def _require_mask_fits(x: Value, axis: int, mask: Any) -> None:
    for number, extent in enumerate(mask.shape, axis):
        message = f"index: axis {number} has size {{lhs}}, but the mask has {{rhs}}"
        x.builder.require(x.shape[number], "eq", extent, message, "index")


def _positions(x: Value, axis: int, indices: Any) -> Value:
    """Indices into an axis. Constant ones are checked now, which names the user's line."""
    if isinstance(indices, np.ndarray) and indices.size and x.builder.check_indices:
        for extreme in indices.min(), indices.max():
            movement.element_span(x, axis, int(extreme))
    return as_value(indices)


def _select(x: Value, items: list[Any]) -> _Selection:
    used = sum(map(_axes_used, items))
    ellipses = sum(item is Ellipsis for item in items)
    if ellipses > 1:
        raise fail(FuserIndexError, "index: an index can only have a single ellipsis")
    if used > x.rank:
        raise fail(
            FuserIndexError, f"index: too many indices: the array has {x.rank} axes, but {used} were indexed"
        )
    selection = _Selection()
    advanced: dict[int, int] = {}  # For each integer or array in the key, where its axes would go.
    axis = 0
    for number, item in enumerate(items if ellipses else [*items, Ellipsis]):
        if item is None:
            selection.shape.append(1)
        elif item is Ellipsis:
            selection.shape += x.shape[axis : axis + x.rank - used]
            axis += x.rank - used
        elif isinstance(item, slice):
            selection.spans[axis] = _span(x, axis, item)
            selection.shape.append(selection.spans[axis][2])
        elif _is_integer(item):
            advanced[number] = len(selection.shape)
            selection.spans[axis] = movement.element_span(x, axis, as_size("index", item))
        else:
            advanced[number] = len(selection.shape)
            if _is_mask(item):
                _require_mask_fits(x, axis, item)
            for looked_up, indices in enumerate(item.nonzero() if _is_mask(item) else [item], axis):
                selection.lookups[len(selection.shape)] = _positions(x, looked_up, indices)
                selection.shape.append(x.shape[looked_up])
        axis += _axes_used(item)
    # The indices' axes stay in place if nothing comes between the indices, and otherwise go first.
    if advanced and max(advanced) - min(advanced) < len(advanced):
        selection.place = advanced[min(advanced)]
    return selection


def _span(x: Value, axis: int, item: slice) -> tuple[Size, int, Size]:
    step = 1 if item.step is None else as_int("slice", item.step)
    if step == 0:
        raise fail(FuserValueError, "slice: the step cannot be zero")
    start, stop = (
        None if bound is None else _within_reach(as_size("slice", bound)) for bound in (item.start, item.stop)
    )
    return movement.slice_span(x, axis, start, stop, step)


def _within_reach(bound: Size) -> Size:
    """No axis is this long, and arithmetic on a bound like `sys.maxsize` must not leave 64 bits."""
    return max(-(2**60), min(bound, 2**60)) if isinstance(bound, int) else bound


@implements(operator.getitem)
def _getitem(array: TracedData, key: Any) -> Any:
    items = _items(key)
    x = _selected(array.value, items)
    if x.rank == 0 and not any(item is Ellipsis for item in items):
        return x
    return view_of(array, x) if all(map(_is_basic, items)) else TracedArray(x)


def _selected(x: Value, items: list[Any]) -> Value:
    selection = _select(x, items)
    x = movement.reshape(movement.window(x, selection.spans), selection.shape)
    if selection.lookups:
        x = movement.take(x, selection.broadcast_lookups(), selection.place)
    return x


def scatter_into(array: TracedArray, key: Any, new: Value, kind: str) -> None:
    """Sets or combines each element that the key picks, as often as it is picked."""
    x = array.value
    selection = _select(x, _items(key))
    view = array.view_as(movement.reshape(movement.window(x, selection.spans), selection.shape))
    target, lookups = view.value, selection.broadcast_lookups()
    positions = {axis: scatters.positions_within(own, target.shape[axis]) for axis, own in lookups.items()}
    view.overwrite(scatters.put(target, positions, selection.place, new, kind))


def picks_once(key: Any) -> bool:
    """Whether the key has no index arrays, which might pick an element twice."""
    return all(map(_is_basic, _items(key)))


@implements(operator.setitem)
def _setitem(array: TracedArray, key: Any, elements: Any) -> None:
    x, items = array.value, _items(key)
    new = convert("assignment", elements, x.dtype)
    if len(items) == 1 and _is_mask(items[0]) and new.size == 1:
        mask = as_value(items[0])
        if mask.rank > x.rank:
            raise fail(FuserIndexError, f"index: the mask has {mask.rank} axes, but the array has {x.rank}")
        _require_mask_fits(x, 0, mask)
        mask = movement.reshape(mask, x.shape[: mask.rank] + (1,) * (x.rank - mask.rank))
        return array.overwrite(where(mask, movement.reshape(new, []), x))
    if not all(_is_basic(item) or (item.shape == () and not _is_mask(item)) for item in items):
        return scatter_into(array, key, new, "set")
    view = array.view_as(_selected(x, items))
    shape = view.value.shape
    is_there = (
        isinstance(elements, TracedArray) and elements.memory is view.memory and elements.dtype == view.dtype
    )
    if is_there and view.is_writable and views.are_alike(elements.path, view.path):
        return None  # `x[key] += y` has already written through the view that it now stores.
    return view.overwrite(broadcast_to(movement.squeeze(new, range(new.rank - len(shape))), shape))


@implements(np.take)
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Value:
    refuse_options("take", out=out)
    x, number = along("take", a, axis)
    if mode == "raise" and _is_integer(indices):
        return movement.select(x, number, as_size("take", indices))
    array = _as_index_array(indices)
    if array.dtype.kind not in "biu":
        raise fail(FuserTypeError, f"take: indices must be integers, not {array.dtype}")
    if mode == "raise":
        return movement.take(x, {number: _positions(x, number, array)}, number)
    positions = cast(as_value(array), INT64)
    if mode == "wrap":
        positions = elementwise.apply("remainder", positions, x.builder.size_value(x.shape[number]))
    elif mode == "clip":
        positions = elementwise.apply("maximum", positions, positions.like(0))
    else:
        raise fail(FuserValueError, f"take: the mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    return movement.take(x, {number: positions}, number, clamp=True)


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Value:
    x, number = along("take_along_axis", arr, axis)
    positions = as_value(indices)
    if positions.kind not in "iu":
        raise fail(FuserIndexError, f"take_along_axis: indices must be integers, not {positions.dtype}")
    shapes = f"the array has shape {x.example_shape} and the indices {positions.example_shape}"
    if positions.rank != x.rank:
        raise fail(FuserValueError, f"take_along_axis: the ranks must be equal, but {shapes}")
    try:
        return movement.take_along_axis(x, positions, number)
    except FuserValueError:
        raise fail(FuserIndexError, f"take_along_axis: the other axes must broadcast, but {shapes}") from None
