"""Writes at positions that are data. Each gives a new tensor, and the compiler finds what can be in place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from fuser.dialects.algebra import Size
from fuser.dialects.view_ops import Broadcast
from fuser.frontend import movement, reductions, scatters
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import INT64, Value
from fuser.frontend.elementwise import add, apply, divide, multiply, subtract
from fuser.frontend.primitives import cast, compare, constant_number, where
from fuser.torch_backend.ops.movement import with_an_axis, without_wrapping
from fuser.torch_backend.ops.pointwise import fill_may_overflow
from fuser.torch_backend.ops.table import Operand, Result, always, axis_of, lowers
from fuser.torch_backend.ops.taps import positions_along

Put: TypeAlias = Callable[[Value, Value, str], Value]
"""Takes a target, the elements to send there, and the kind of scatter."""

_KINDS = {
    None: "set",
    "add": "sum",
    "sum": "sum",
    "mean": "sum",
    "multiply": "prod",
    "prod": "prod",
    "amax": "max",
    "amin": "min",
}
_COUNTING_FROM_THE_END = ("index_put", "index_fill")
_RAISING_RUNTIME_ERRORS = ("scatter", "embedding_bag")
_MASKS = (torch.bool, torch.uint8)
_MOST_COMPARED_INDICES = 4
"""So few marks on each row of a constant, as in a one-hot encoding, are comparisons, which fuse."""


def checked_positions(name: str, indices: Value, extent: Size) -> Value:
    """The indices, checked as eager's op of that name checks them."""
    if isinstance(indices.tensor, Broadcast):  # One check for each row, which then moves in whole vectors.
        distinct = Value(indices.builder, indices.tensor.source, indices.dtype)
        return broadcast_to(checked_positions(name, distinct, extent), indices.shape)
    if name in _COUNTING_FROM_THE_END:
        failure = f"{name}: index {{index}} is out of bounds for a dimension of size {{extent}}"
        return scatters.positions_within(indices, extent, failure)
    error = "RuntimeError: " if name in _RAISING_RUNTIME_ERRORS else ""
    failure = f"{error}{name}: an index is negative or out of bounds for a dimension of size {{extent}}"
    return scatters.positions_within(without_wrapping(indices, extent), extent, failure)


def _kind(x: Value, reduction: str | None) -> str:
    kind = _KINDS[reduction]
    return {"sum": "max", "prod": "min"}.get(kind, kind) if x.kind == "b" else kind


def _identity(x: Value, kind: str) -> float:
    if kind in ("sum", "prod"):
        return int(kind == "prod")
    if x.kind == "b":
        return kind == "min"
    lowest, highest = (-np.inf, np.inf) if x.kind == "f" else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return lowest if kind == "max" else highest


def _combined(put: Put, x: Value, source: Value, reduction: str | None, include_self: bool) -> Value:
    kind = _kind(x, reduction)
    start = x if include_self else put(x, x.like(_identity(x, kind)), "set")
    total = put(start, source, kind)
    if reduction != "mean":
        return total
    one = x.builder.constant(1, INT64)
    counts = put(broadcast_to(one.like(include_self), x.shape), one, "sum")
    total = reductions.widened(total)
    divisor = cast(apply("maximum", counts, one), total.dtype)
    return divide(total, divisor) if x.kind == "f" else apply("floor_divide", total, divisor)


def _adds(*args: Any, reduce: str | None = None, **kwargs: Any) -> bool:
    named = next((argument for argument in args if isinstance(argument, str)), reduce)
    return _KINDS[named] == "sum"


@lowers("scatter.src scatter.value scatter.reduce scatter.value_reduce", scatters_sums=_adds)
@lowers("scatter_reduce.two", scatters_sums=_adds)
def _scatter(
    result: Result,
    x: Value,
    dim: int,
    indices: Value,
    source: Operand,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value:
    if x.builder.decide(indices.size, "eq", 0):
        return x
    target, indices, axis = with_an_axis(x), with_an_axis(indices), axis_of(x, dim)
    positions = checked_positions("scatter", indices, target.shape[axis])
    # The indices may cover only a corner of the source, and on the other axes of the target.
    covered = {own: (0, 1, extent) for own, extent in enumerate(indices.shape)}
    source = result.convert(source)
    source = movement.window(source, covered) if source.rank else source
    shared = {own: span for own, span in covered.items() if own != axis and not _spans(target, own, span[2])}
    corner = movement.window(target, shared)

    def put(target: Value, elements: Value, kind: str) -> Value:
        spanning = broadcast_to(positions, movement.with_axis(target.shape, axis, positions.shape[axis]))
        if kind == "set" and constant_number(target) is not None and _is_short(spanning, axis):
            return _marked(target, spanning, axis, broadcast_to(elements, spanning.shape))
        return scatters.put_along_axis(target, spanning, axis, elements, kind)

    written = _combined(put, corner, source, reduce, include_self)
    return movement.reshape(movement.replace_window(target, shared, written), x.shape)


def _spans(x: Value, axis: int, count: Size) -> bool:
    return x.builder.decide(x.shape[axis], "eq", count)


def _is_short(x: Value, axis: int) -> bool:
    extent = x.shape[axis]
    return isinstance(extent, int) and extent <= _MOST_COMPARED_INDICES


def _marked(target: Value, positions: Value, axis: int, elements: Value) -> Value:
    places = positions_along(target, axis)
    for turn in range(target.builder.specialize(positions.shape[axis])):
        position, element = (movement.narrow(each, axis, turn, 1) for each in (positions, elements))
        target = where(compare("eq", places, position), element, target)
    return target


@lowers("scatter_add", scatters_sums=always)
def _scatter_add(result: Result, x: Value, dim: int, indices: Value, source: Value) -> Value:
    return _scatter(result, x, dim, indices, source, "sum")


def _into_slices(
    name: str,
    x: Value,
    dim: int,
    indices: Value,
    source: Value,
    reduction: str | None = None,
    include_self: bool = True,
) -> Value:
    target, axis = with_an_axis(x), axis_of(x, dim)
    positions = checked_positions(name, with_an_axis(indices), target.shape[axis])

    def put(target: Value, elements: Value, kind: str) -> Value:
        return scatters.put(target, {axis: positions}, axis, elements, kind)

    return movement.reshape(_combined(put, target, source, reduction, include_self), x.shape)


def _unless_slices_fit(
    result: Any, x: Any, dim: int, indices: Any, source: Any, *_: Any, **__: Any
) -> str | None:
    """Tracing lets a source broadcast or promote, which eager refuses."""
    wanted = list(x.shape) or [1]
    wanted[dim] = indices.numel()
    fits = (list(source.shape) or [1]) == wanted and (source.dim(), source.dtype) == (x.dim(), x.dtype)
    is_index = indices.dim() <= 1 and indices.dtype in (torch.int32, torch.int64)
    if not (fits and is_index):
        return "its operands do not fit together"
    return "it has no elements" if x.numel() == 0 else None


def _unless_long(indices: Any) -> str | None:
    return (
        None if indices.dtype == torch.int64 and indices.dim() <= 1 else "eager takes only a vector of int64"
    )


@lowers("index_copy", lambda *args: _unless_long(args[3]) or _unless_slices_fit(*args))
def _index_copy(result: Result, x: Value, dim: int, indices: Value, source: Value) -> Value:
    return _into_slices("index_copy", x, dim, indices, source)


@lowers("index_add", _unless_slices_fit, always)
def _index_add(result: Result, x: Value, dim: int, indices: Value, source: Value, alpha: Operand) -> Value:
    scaled = source if alpha == 1 else multiply(source, result.convert(alpha))
    return _into_slices("index_add", x, dim, indices, scaled, "sum")


def _unless_reducible(
    result: Any, x: Any, dim: int, indices: Any, source: Any, reduce: str, **_: Any
) -> str | None:
    is_known = reduce in ("prod", "mean", "amax", "amin")
    return (
        _unless_slices_fit(result, x, dim, indices, source) if is_known else f"it has no reduction {reduce!r}"
    )


@lowers("index_reduce", _unless_reducible, _adds)
def _index_reduce(
    result: Result, x: Value, dim: int, indices: Value, source: Value, reduce: str, include_self: bool
) -> Value:
    return _into_slices("index_reduce", x, dim, indices, source, reduce, include_self)


@lowers(
    "index_fill.int_Scalar index_fill.int_Tensor",
    unless=lambda result, x, dim, indices, fill: (
        _unless_long(indices) or fill_may_overflow(result, x, indices, fill)
    ),
)
def _index_fill(result: Result, x: Value, dim: int, indices: Value, fill: Operand) -> Value:
    return _into_slices("index_fill", x, dim, indices, result.convert(fill))


def _unless_selected_simply(result: Any, x: Any, indices: Sequence[Any], values: Any, *_: Any) -> str | None:
    """A mask is fused if it is the only index, and all that it selects get the same values."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if not given or len(indices) > x.dim() or values.dtype != x.dtype:
        return "its operands do not fit together"
    if all(index.dtype in (torch.int32, torch.int64) for index in given.values()):
        return None
    (axis, mask), *others = given.items()
    end = axis + mask.dim()
    if others or mask.dtype not in _MASKS or mask.shape != x.shape[axis:end]:
        return "it is indexed by a mask"
    per_selected = values.dim() - (x.dim() - end) - 1
    if per_selected > axis or (per_selected >= 0 and values.shape[per_selected] != 1):
        return "it has a value for each element that a mask selects"
    return None


def _accumulates(x: Any, indices: Sequence[Any], values: Any, accumulate: bool) -> bool:
    return accumulate and not any(index is not None and index.dtype in _MASKS for index in indices)


@lowers("index_put _unsafe_index_put", _unless_selected_simply, _accumulates)
def _index_put(
    result: Result, x: Value, indices: Sequence[Value | None], values: Value, accumulate: bool
) -> Value:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    first = min(given)
    if given[first].kind in "bu":
        return _put_where(x, first, result.convert(given[first], np.dtype(bool)), values, accumulate)
    positions = {axis: checked_positions("index_put", index, x.shape[axis]) for axis, index in given.items()}
    adjacent = max(given) - first == len(given) - 1
    return scatters.put(
        x, positions, first if adjacent else 0, values, _kind(x, "sum" if accumulate else None)
    )


def _put_where(x: Value, axis: int, mask: Value, values: Value, accumulate: bool) -> Value:
    trailing = x.rank - axis - mask.rank
    if values.rank > trailing:  # Its axis for the selected elements stands for all of the mask's.
        selected = values.rank - trailing - 1
        values = movement.reshape(values, movement.with_axis(values.shape, selected, *[1] * mask.rank))
    values = broadcast_to(values, x.shape)
    mask = movement.expand_dims(mask, range(mask.rank, mask.rank + trailing))
    return where(mask, add(x, values) if accumulate else values, x)


def _unless_bounded(result: Any, x: Any, bins: int, low: Any, high: Any) -> str | None:
    is_fixed = all(isinstance(number, int | float) for number in (bins, low, high))
    if not (is_fixed and bins > 0 and -np.inf < low < high < np.inf):
        return "its range depends on the data"
    is_wide = x.dtype in (torch.float32, torch.float64) or (x.is_cuda and not x.is_floating_point())
    return None if is_wide else f"eager has its own rules for counting in {x.dtype}"


@lowers("histc", _unless_bounded)
def _histogram(result: Result, x: Value, bins: int, low: float, high: float) -> Value:
    """The last bin holds its upper edge too."""
    x = x if x.kind == "f" else cast(x, INT64)
    start, end = x.like(low), x.like(high)
    scaled = multiply(subtract(x, start), x.like(bins))
    numbers = cast(apply("trunc_divide", scaled, subtract(end, start)), INT64)
    numbers = apply("minimum", numbers, numbers.like(bins - 1))
    is_inside = apply("logical_and", compare("ge", x, start), compare("le", x, end))
    return scatters.tally([bins], [where(is_inside, numbers, numbers.like(-1))], numbers.like(1))
