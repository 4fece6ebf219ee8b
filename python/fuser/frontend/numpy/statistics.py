"""Reductions, with NumPy's result dtypes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fuser import ops
from fuser.errors import FuserTypeError, FuserValueError, UnsupportedError
from fuser.frontend import elementwise, movement, primitives, reductions
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import BOOL, FLOAT64, INT64, DType, Value
from fuser.frontend.numpy.arithmetic import as_floats
from fuser.frontend.numpy.operands import as_axes, as_axis, as_dtype, as_int, as_value, convert, is_sequence
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements, refuse_options
from fuser.frontend.numpy.ufuncs import compute
from fuser.frontend.primitives import cast


def _reduced_axes(name: str, x: Value, axis: Any) -> list[int]:
    if x.rank == 0 and axis is not None and not is_sequence(axis):
        as_axis(name, axis, 1)  # NumPy lets a scalar be reduced along axis 0 or -1.
        return []
    return as_axes(name, axis, x.rank)


def _reduce(name: str, kind: str, x: Value, axis: Any, keepdims: Any, initial: Any, where: Any) -> Value:
    axes = _reduced_axes(name, x, axis)
    start = None if initial is None else convert(name, initial, x.dtype)
    if where is not True:
        neutral = x.like(kind == "prod") if kind in ("sum", "prod") else start
        if neutral is None:
            raise fail(FuserValueError, f"{name}: has no identity, so `where` needs an `initial`")
        x = primitives.where(_chosen(name, x, where), x, neutral)
    if kind in ("max", "min"):
        if start is not None:
            x = movement.pad(x, [(0, int(number in axes)) for number in range(x.rank)], start)
        _require_elements(name, x, axes)
    result = reductions.reduce(x, kind, axes, bool(keepdims))
    return result if start is None else elementwise.apply(reductions.COMBINERS[kind], start, result)


def _chosen(name: str, x: Value, where: Any) -> Value:
    return broadcast_to(convert(name, where, BOOL), x.shape)


def _require_elements(name: str, x: Value, axes: list[int]) -> None:
    for axis in axes if x.kind == "b" else ():  # The dialect has this rule for every other dtype.
        message = f"{name}: axis {axis} has size {{lhs}}, and a zero-size reduction has no identity"
        x.builder.require(x.shape[axis], "gt", 0, message)


def _accumulating(kind: str) -> Callable[..., Value]:
    def build(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Value:
        refuse_options(kind, out=out)
        x = as_value(a)
        default = {"f": x.dtype, "u": np.dtype(np.uint64)}.get(x.kind, INT64)
        x = cast(x, default if dtype is None else as_dtype(kind, dtype))
        return _reduce(kind, kind, x, axis, keepdims, initial, where)

    return build


def _extreme(kind: str) -> Callable[..., Value]:
    def build(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Value:
        refuse_options(kind, out=out)
        return _reduce(kind, kind, as_value(a), axis, keepdims, initial, where)

    return build


def _logical(name: str, kind: str) -> Callable[..., Value]:
    def build(
        a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
    ) -> Value:
        refuse_options(name, out=out)
        return _reduce(name, kind, cast(as_value(a), BOOL), axis, keepdims, None, where)

    return build


def _position(kind: str) -> Callable[..., Value]:
    def build(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Value:
        refuse_options(kind, out=out)
        x = as_value(a)
        axes = _reduced_axes(kind, x, None if axis is None else as_int(kind, axis))
        return reductions.reduce(x, kind, axes, bool(keepdims))

    return build


_sum = implements(np.sum)(_accumulating("sum"))
implements(np.prod)(_accumulating("prod"))
_max = implements(np.max, np.amax)(_extreme("max"))
_min = implements(np.min, np.amin)(_extreme("min"))
implements(np.any)(_logical("any", "sum"))
implements(np.all)(_logical("all", "prod"))
implements(np.argmax)(_position("argmax"))
implements(np.argmin)(_position("argmin"))


@implements(np.mean)
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Value:
    refuse_options("mean", out=out)
    x = as_floats(a) if dtype is None else cast(as_value(a), as_dtype("mean", dtype))
    axes = as_axes("mean", axis, x.rank)
    if where is True:
        count = x.builder.size_value(reductions.count(x, axes))
    else:
        count = reductions.count_where(_chosen("mean", x, where), axes, bool(keepdims))
    total = _reduce("mean", "sum", reductions.widened(x), axes, keepdims, None, where)
    return cast(compute(np.divide, total, cast(count, total.dtype) if x.kind == "f" else count), x.dtype)


def _moments(
    name: str, a: Any, axis: Any, dtype: Any, ddof: Any, keepdims: Any, where: Any = True
) -> tuple[Value, Value, DType]:
    """The variance and the mean, still in float32 for halves, and the dtype to give them in."""
    x = as_floats(a)
    wanted = x.dtype if dtype is None else as_dtype(name, dtype)
    if wanted.kind in "biu":
        raise fail(UnsupportedError, f"{name}: the dtype must be floating-point, not {wanted}")
    correction = as_value(ddof)
    if correction.rank:
        raise fail(FuserTypeError, f"{name}: ddof must be a number")
    correction = cast(correction, FLOAT64 if correction.kind == "f" else INT64)
    x = cast(x, wanted) if wanted.itemsize > x.dtype.itemsize else x
    axes = as_axes(name, axis, x.rank)
    if where is True:
        return *reductions.var_mean(x, axes, correction, bool(keepdims)), wanted
    return *reductions.var_mean_where(x, _chosen(name, x, where), axes, correction, bool(keepdims)), wanted


def _spread(name: str) -> Callable[..., Value]:
    def build(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = False,
        *,
        where: Any = True,
        correction: Any = None,
    ) -> Value:
        refuse_options(name, out=out)
        variance, _, wanted = _moments(
            name, a, axis, dtype, ddof if correction is None else correction, keepdims, where
        )
        return cast(elementwise.apply("sqrt", variance) if name == "std" else variance, wanted)

    return build


implements(np.var)(_spread("var"))
implements(np.std)(_spread("std"))


@implements(np.ptp)
def _ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Value:
    return compute(np.subtract, _max(a, axis, keepdims=keepdims), _min(a, axis, keepdims=keepdims))


@implements(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Value:
    return _sum(cast(as_value(a), BOOL), axis, keepdims=keepdims)


@implements(np.linalg.norm)
def _vector_or_matrix_norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Value:
    return _norm(x, ord, axis, keepdims, as_vector=len(as_axes("norm", axis, as_value(x).rank)) == 1)


def _norm(x: Any, ord: Any, axis: Any, keepdims: Any, *, as_vector: bool) -> Value:
    value = as_value(x)
    value = value if value.dtype.kind == "f" else cast(value, FLOAT64)
    axes = as_axes("norm", axis, value.rank)
    wide = reductions.widened(value)
    if ord is None or (as_vector and ord == 2) or (not as_vector and (len(axes), ord) == (2, "fro")):
        squares = reductions.reduce(elementwise.multiply(wide, wide), "sum", axes, bool(keepdims))
        return cast(elementwise.apply("sqrt", squares), value.dtype)
    if as_vector and ord in (1, np.inf):
        magnitudes = elementwise.apply("absolute", value)
        return (_sum if ord == 1 else _max)(magnitudes, axes, keepdims=keepdims, initial=0)
    raise fail(UnsupportedError, f"norm: ord={ord} over {len(axes)} axes is not supported")


@implements(np.linalg.vector_norm)
def _vector_norm(x: Any, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Value:
    return _norm(x, ord, axis, keepdims, as_vector=True)


@implements(ops.welford)
def _welford(x: Any, axis: Any = None, keepdims: Any = False) -> tuple[Value, Value, Value]:
    value = as_floats(x)
    mean, deviations, count = reductions.welford(value, as_axes("welford", axis, value.rank), bool(keepdims))
    return cast(mean, value.dtype), cast(deviations, value.dtype), count


@implements(ops.var_mean)
def _var_mean(x: Any, axis: Any = None, ddof: Any = 0, keepdims: Any = False) -> tuple[Value, Value]:
    variance, mean, dtype = _moments("var_mean", x, axis, None, ddof, keepdims)
    return cast(variance, dtype), cast(mean, dtype)


@implements(ops.softmax)
def _softmax(x: Any, axis: Any = -1) -> Value:
    value = as_floats(x)
    return reductions.softmax(value, _reduced_axes("softmax", value, axis))
