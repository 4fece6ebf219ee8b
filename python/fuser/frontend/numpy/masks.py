"""The functions that can be given `x[mask]`: those that are elementwise, and those that reduce."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fuser import ops
from fuser.errors import FuserValueError
from fuser.frontend import movement
from fuser.frontend.checks import checked
from fuser.frontend.numpy import masked_keys
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import as_axes, as_value
from fuser.frontend.numpy.registry import OVERRIDES, RULES
from fuser.frontend.numpy.selection import Count, Selection
from fuser.frontend.numpy.traced import Traced, call

Arguments = tuple[Any, ...]
Options = dict[str, Any]
Handler = Callable[[Any, Selection, Arguments, Options], Any]

_HANDLERS: dict[Any, Handler] = {}
_ONE_OPERAND = {np.polyval: 1, np.interp: 0, np.searchsorted: 1, np.digitize: 0}
"""Functions that work on each element of one argument, by its position, and take the others whole."""


def _trace(function: Any, args: Arguments, options: Options) -> Any:
    first = next(_selections_in([args, options]), None)
    if function in (operator.getitem, operator.setitem):
        if first is None and not masked_keys.has_traced_mask(args[1]):
            return NotImplemented
        return masked_keys.read(*args) if function is operator.getitem else masked_keys.write(*args)
    if first is None:
        return NotImplemented
    if function not in _HANDLERS:
        first.refuse(f"{function.__name__} of what a mask selects")
    return _HANDLERS[function](function, first, args, options)


OVERRIDES.append(_trace)


def _selections_in(operand: Any) -> Iterator[Selection]:
    if type(operand) is Selection:
        yield operand
    elif type(operand) in (tuple, list, dict):
        for part in operand.values() if type(operand) is dict else operand:
            yield from _selections_in(part)


def _handles(*functions: Any) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


@_handles(np.shape)
def _shape(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    return movement.with_axis(x.whole.shape, x.axis, Count(x))


@_handles(np.size)
def _size(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    axes = as_axes("size", _named(function, x, args, options).get("axis"), x.ndim)
    others = math.prod(x.whole.shape[axis] for axis in axes if axis != x.axis)
    return Count(x, others) if x.axis in axes else others


@_handles(np.ndim, np.result_type)
def _of_whole(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    return call(function, tuple(each.whole if type(each) is Selection else each for each in args), options)


_handles(np.allclose)(lambda function, x, args, options: RULES[function].build(*args, **options))


@_handles(np.ufunc)
def _ufunc(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    ufunc, method, inputs, settings = args
    if method == "reduce" or ufunc.signature:
        return NotImplemented  # These go on to rules of their own, and come back here by those.
    if method != "__call__":
        x.refuse(f"{ufunc.__name__}.{method} of what a mask selects")
    outs = settings.get("out", ())
    if not all(type(out) is Selection for out in outs):
        x.refuse("writing what a mask selects to `out`")
    settings = settings | ({"out": tuple(map(x.beside, outs))} if outs else {})
    result = ufunc(*map(x.beside, inputs), **settings)
    if outs:
        return outs[0]
    return tuple(map(x.broadcast_as, result)) if type(result) is tuple else x.broadcast_as(result)


@_handles(np.where, np.select, np.clip, np.isclose, np.isposinf, np.isneginf, np.nan_to_num, np.sinc)
@_handles(np.astype, np.round, np.around, np.real, np.imag, np.copy, ops.erf, ops.rsqrt, ops.sigmoid)
@_handles(np.zeros_like, np.ones_like, np.empty_like, np.full_like, np.array, np.asarray, np.asanyarray)
def _elementwise(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    def opened(argument: Any) -> Any:
        if function is np.select and type(argument) in (list, tuple):
            return [x.beside(part) for part in argument]
        if type(argument) in (list, tuple) and next(_selections_in(argument), None) is not None:
            x.refuse("stacking what a mask selects")
        return x.beside(argument) if isinstance(argument, Traced | np.ndarray | list | tuple) else argument

    if options.get("shape") is not None:
        x.refuse("giving another shape to what a mask selects")
    return x.broadcast_as(
        call(function, tuple(map(opened, args)), {k: opened(v) for k, v in options.items()})
    )


@_handles(*_ONE_OPERAND)
def _on_one_operand(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    at = _ONE_OPERAND[function]
    if at >= len(args) or args[at] is not x:
        x.refuse(f"{function.__name__} of what a mask selects")
    return x.broadcast_as(call(function, movement.with_axis(args, at, x.whole), options))


@_handles(np.ndarray.__setitem__)
def _into_out(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    _, out, result = args
    out[...] = result
    return out


@_handles(np.ravel)
def _ravel(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    return x if x.ndim == 1 else x.refuse("ravel of the rows that a mask selects")


@_handles(np.transpose)
def _transpose(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    axes = _named(function, x, args, options).get("axes")
    order = as_axes("transpose", range(x.ndim)[::-1] if axes is None else axes, x.ndim)
    return Selection(x.whole.transpose(order), order.index(x.axis), x.mask)


@_handles(np.matmul, np.dot)
def _product(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
    a, b = args[:2]
    if type(a) is type(b) is Selection and a.ndim == b.ndim == 1:
        a.require_mask(b.mask)
        return as_value(call(function, (_filled(a, 0), _filled(b, 0), *args[2:]), options))
    if a is not x or type(b) is Selection or x.axis == x.ndim - 1 or as_value(b).rank > 2:
        x.refuse(f"this {function.__name__} of what a mask selects")
    return Selection(as_array(call(function, (x.whole, *args[1:]), options)), x.axis, x.mask)


def _named(function: Any, x: Selection, args: Arguments, options: Options) -> Options:
    """The arguments after the first, which must be `x`, by name."""
    (_, first), *others = inspect.signature(function).bind(*args, **options).arguments.items()
    if first is not x:
        x.refuse(f"this {function.__name__} of what a mask selects")
    return dict(others)


def _filled(x: Selection, fill: Any) -> Any:
    return np.where(x.chosen, x.whole, x.dtype.type(fill))


def _reduces(*functions: Any) -> Callable[[Callable[[Any, Selection, Options], Any]], None]:
    """Registers what to do when the selected axis is among those reduced. Otherwise it is kept."""

    def register(over_selected: Callable[[Any, Selection, Options], Any]) -> None:
        @_handles(*functions)
        def handler(function: Any, x: Selection, args: Arguments, options: Options) -> Any:
            named = _named(function, x, args, options)
            axes = as_axes(function.__name__, named.get("axis"), x.ndim)
            if "where" in named:
                named["where"] = x.beside(named["where"])
            if x.axis in axes:
                return over_selected(function, x, named)
            dropped = 0 if named.get("keepdims") else sum(axis < x.axis for axis in axes)
            return Selection(function(x.whole, **named), x.axis - dropped, x.mask)

    return register


@_reduces(
    np.sum,
    np.prod,
    np.any,
    np.all,
    np.mean,
    np.var,
    np.std,
    np.nansum,
    np.nanprod,
    np.nanmean,
    np.nanvar,
    np.nanstd,
)
def _with_where(function: Any, x: Selection, named: Options) -> Any:
    return function(x.whole, **named | {"where": x.chosen & named["where"] if "where" in named else x.chosen})


@_reduces(np.count_nonzero, np.linalg.norm)
def _among_zeros(function: Any, x: Selection, named: Options) -> Any:
    return function(_filled(x, 0), **named)


@_reduces(np.average)
def _average(function: Any, x: Selection, named: Options) -> Any:
    weights = named.get("weights")
    if named.get("returned") or (weights is not None and (type(weights) is not Selection or x.ndim > 1)):
        x.refuse("this average of what a mask selects")
    if weights is None:
        return np.mean(x, named.get("axis"), keepdims=named.get("keepdims", False))
    x.require_mask(weights.mask)
    return function(_filled(x, 0), **named | {"weights": _filled(weights, 0)})


def _loser(function: Any, x: Selection) -> Any:
    """What no element loses to."""
    if x.whole.value.kind == "f":
        lowest, highest = (np.nan, np.nan) if function in (np.nanmax, np.nanmin) else (-np.inf, np.inf)
    else:
        lowest, highest = (0, 1) if x.dtype == bool else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return lowest if function in (np.max, np.amax, np.nanmax, np.argmax) else highest


def _unless_empty(function: Any, x: Selection, result: Any) -> Any:
    message = f"{function.__name__}: the mask selects nothing, and a zero-size reduction has no identity"
    return checked(as_value(result), x.chosen.any().value, FuserValueError, message)


@_reduces(np.max, np.amax, np.nanmax, np.min, np.amin, np.nanmin)
def _extreme(function: Any, x: Selection, named: Options) -> Any:
    result = function(_filled(x, _loser(function, x)), **named)
    return _unless_empty(function, x, result) if named.get("initial") is None else result


@_reduces(np.ptp)
def _range(function: Any, x: Selection, named: Options) -> Any:
    return np.subtract(np.max(x, **named), np.min(x, **named))


@_reduces(np.argmax, np.argmin)
def _position(function: Any, x: Selection, named: Options) -> Any:
    if x.ndim > 1:
        x.refuse(f"{function.__name__} over the rows that a mask selects")
    among_all = function(_filled(x, _loser(function, x)), **named)
    earlier = as_array(movement.iota(x.mask.builder, x.mask.size)) < among_all
    return _unless_empty(function, x, (x.chosen & earlier).sum(keepdims=named.get("keepdims", False)))
