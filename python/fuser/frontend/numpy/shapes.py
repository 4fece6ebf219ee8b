"""Functions that rearrange the axes of one array."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.dialects.algebra import Size, product
from fuser.errors import FuserValueError, UnsupportedError
from fuser.frontend import broadcasting, movement
from fuser.frontend.builder import Value
from fuser.frontend.numpy.numbers import python_int
from fuser.frontend.numpy.operands import as_axes, as_axis, as_int, as_items, as_shape, as_size, as_value
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.traced import TracedArray, TracedScalar, view_of


@implements(np.shape)
def _shape(a: Any) -> tuple[Any, ...]:
    return tuple(map(python_int, as_value(a).shape))


@implements(np.ndim)
def _ndim(a: Any) -> int:
    return as_value(a).rank


@implements(np.size)
def _size(a: Any, axis: Any = None) -> Any:
    x = as_value(a)
    return python_int(product(x.shape[number] for number in as_axes("size", axis, x.rank)))


@implements(np.real, gives="view")
def _real(val: Any) -> Any:
    return val if isinstance(val, TracedArray) else as_value(val)


@implements(np.reshape, gives="view")
def _reshape_or_copy(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    reshaped = _reshape(a, shape, order)
    return TracedArray(reshaped) if copy and isinstance(a, np.ndarray) else reshaped


def _reshape(a: Any, shape: Any, order: str = "C") -> Value:
    x = as_value(a)
    sizes = [as_size("reshape", extent) for extent in as_items(shape)]
    extents: list[Size] = [-1 if x.builder.decide(size, "lt", 0) else size for size in sizes]
    if order not in ("C", "F"):
        raise fail(UnsupportedError, f"reshape: order '{order}' depends on memory layout; use 'C' or 'F'")
    try:
        if order == "F":
            return _transpose(movement.reshape(_transpose(x), extents[::-1]))
        return movement.reshape(x, extents)
    except FuserValueError:
        wanted = tuple(map(x.builder.example, sizes))
        message = (
            f"cannot reshape an array of size {x.builder.example(x.size)}, {x.example_shape}, into {wanted}"
        )
        raise fail(FuserValueError, f"reshape: {message}") from None


@implements(np.ravel, gives="view")
def _ravel(a: Any, order: str = "C") -> Value:
    return _reshape(a, -1, order)


@implements(np.transpose, gives="view")
def _transpose(a: Any, axes: Any = None) -> Value:
    x = as_value(a)
    order = as_axes("transpose", axes, x.rank)
    if len(order) != x.rank:
        raise fail(
            FuserValueError, f"transpose: the axes {order} do not match an array of dimension {x.rank}"
        )
    return movement.permute(x, order[::-1] if axes is None else order)


@implements(np.swapaxes, gives="view")
def _swapaxes(a: Any, axis1: Any, axis2: Any) -> Value:
    x = as_value(a)
    return movement.swap_axes(x, as_axis("swapaxes", axis1, x.rank), as_axis("swapaxes", axis2, x.rank))


@implements(np.matrix_transpose, np.linalg.matrix_transpose, gives="view")
def _matrix_transpose(x: Any) -> Value:
    return _swapaxes(x, -1, -2)


@implements(np.moveaxis, gives="view")
def _moveaxis(a: Any, source: Any, destination: Any) -> Value:
    x = as_value(a)
    sources, destinations = as_axes("moveaxis", source, x.rank), as_axes("moveaxis", destination, x.rank)
    if len(sources) != len(destinations):
        raise fail(FuserValueError, f"moveaxis: cannot move the axes {sources} to {destinations}")
    moved = dict(zip(destinations, sources))
    others = (axis for axis in range(x.rank) if axis not in sources)
    return movement.permute(x, [moved[axis] if axis in moved else next(others) for axis in range(x.rank)])


@implements(np.expand_dims, gives="view")
def _expand_dims(a: Any, axis: Any) -> TracedArray:
    x, axes = as_value(a), as_items(axis)
    return view_of(a, movement.expand_dims(x, as_axes("expand_dims", axes, x.rank + len(axes))))


@implements(np.squeeze, gives="view")
def _squeeze(a: Any, axis: Any = None) -> Value:
    x = as_value(a)
    if axis is None:
        axis = [number for number, extent in enumerate(x.shape) if x.builder.decide(extent, "eq", 1)]
    return movement.squeeze(x, as_axes("squeeze", axis, x.rank))


def at_least(rank: int, operand: Any) -> Value:
    """`np.atleast_1d`, `np.atleast_2d` or `np.atleast_3d`."""
    x = as_value(operand)
    if rank == 3 and x.rank < 3:
        return movement.expand_dims(at_least(2, x), [2])
    return movement.expand_dims(x, range(rank - x.rank))


def _itself_or_view(operand: Any, value: Value) -> TracedArray:
    is_unchanged = isinstance(operand, TracedArray) and value is operand.value
    return operand if is_unchanged else view_of(operand, value)


def _each_at_least(rank: int, arrays: tuple[Any, ...]) -> Any:
    views = tuple(_itself_or_view(array, at_least(rank, array)) for array in arrays)
    return views[0] if len(views) == 1 else views


implements(np.atleast_1d)(lambda *arrays: _each_at_least(1, arrays))
implements(np.atleast_2d)(lambda *arrays: _each_at_least(2, arrays))
implements(np.atleast_3d)(lambda *arrays: _each_at_least(3, arrays))


@implements(np.broadcast_to, gives="read-only view")
def _broadcast_to(array: Any, shape: Any) -> Value:
    return broadcasting.broadcast_to(as_value(array), as_shape("broadcast_to", shape))


@implements(np.broadcast_arrays)
def _broadcast_arrays(*args: Any) -> tuple[TracedArray, ...]:
    values = broadcasting.broadcast_together("broadcast_arrays", [as_value(array) for array in args])
    views = tuple(map(_itself_or_view, args, values))
    for array, view in zip(args, views):
        if view.value.size != as_value(array).size:
            view.read_only(UnsupportedError, "broadcast_arrays: a write would reach each element many times")
    return views


@implements(np.lib.stride_tricks.sliding_window_view, gives="read-only view")
def _sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Value:
    name, windows = "sliding_window_view", as_value(x)
    widths = as_shape(name, window_shape)
    axes = (
        range(windows.rank) if axis is None else [as_axis(name, one, windows.rank) for one in as_items(axis)]
    )
    if len(widths) != len(axes):
        raise fail(FuserValueError, f"{name}: got {len(widths)} window lengths for {len(axes)} axes")
    for along, width in zip(axes, widths):
        message = f"{name}: a window of {{lhs}} is longer than axis {along}, which has size {{rhs}}"
        windows.builder.require(width, "le", windows.shape[along], message)
        windows = movement.sliding_windows(windows, along, width)
    return windows


@implements(np.flip, gives="view")
def _flip(m: Any, axis: Any = None) -> Any:
    x = as_value(m)
    flipped = movement.flip(x, as_axes("flip", axis, x.rank))
    return flipped if x.rank else TracedScalar(flipped)


implements(np.flipud, gives="view")(lambda m: _flip(m, 0))
implements(np.fliplr, gives="view")(lambda m: _flip(m, 1))


@implements(np.rot90, gives="view")
def _rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Value:
    x = as_value(m)
    plane = as_axes("rot90", axes, x.rank)
    if len(plane) != 2:
        raise fail(FuserValueError, f"rot90: needs two axes, not {plane}")
    turns = as_int("rot90", k % 4)
    flipped = movement.flip(x, [[], plane[1:], plane, plane[:1]][turns])
    return _swapaxes(flipped, *plane) if turns % 2 else flipped
