"""Ufuncs. NumPy itself says which dtypes each computes in."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from fuser.errors import UnsupportedError
from fuser.frontend import elementwise, movement
from fuser.frontend.broadcasting import broadcast_to, broadcast_together
from fuser.frontend.builder import BOOL, INT64, DType, Value
from fuser.frontend.numpy.accumulations import KINDS, accumulate
from fuser.frontend.numpy.numbers import TracedInt, TracedNumber
from fuser.frontend.numpy.operands import (
    as_dtype,
    as_operand,
    as_value,
    asking_numpy,
    convert,
    is_weak,
)
from fuser.frontend.numpy.recording import builder, fail
from fuser.frontend.numpy.registry import RULES, implements, refuse_options
from fuser.frontend.numpy.writing import store
from fuser.frontend.primitives import cast, compare, where
from fuser.runtime.dtypes import supported_dtype

_REDUCTIONS = {
    "add": np.sum,
    "multiply": np.prod,
    "maximum": np.max,
    "minimum": np.min,
    "logical_and": np.all,
    "logical_or": np.any,
}


@implements(np.ufunc)
def _call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    name = ufunc.__name__
    if method == "reduce" and name in _REDUCTIONS:
        return RULES[_REDUCTIONS[name]](inputs, {"axis": 0} | options)
    if method == "accumulate" and ufunc in KINDS:
        (out,) = options.pop("out", [None])
        totals = accumulate(ufunc, *inputs, **options)
        return totals if out is None else store(name, totals, out, "unsafe")
    if method == "at" and (ufunc in KINDS or ufunc is np.subtract):
        return RULES[np.ufunc.at].build(ufunc, *inputs)
    if method == "outer":
        a, b = map(as_value, inputs)
        inputs = movement.reshape(a, a.shape + (1,) * b.rank), b
    elif method != "__call__":
        raise fail(UnsupportedError, f"numpy.{name}.{method} is not supported")
    out, dtype, casting = (
        options.pop("out", None),
        options.pop("dtype", None),
        options.pop("casting", "same_kind"),
    )
    if ufunc in RULES:  # A generalized ufunc, such as `matmul`, has options of its own.
        result = RULES[ufunc](inputs, {"dtype": dtype, "casting": casting, **options})
        return result if out is None else store(name, result, out[0], casting)
    mask = options.pop("where", True) if out else True  # With no `out`, the rest would be left uninitialized.
    refuse_options(name, **options)
    if ufunc is np.divmod:
        refuse_options(name, out=out)
        return tuple(compute(part, *inputs, dtype=dtype) for part in (np.floor_divide, np.remainder))
    result = compute(ufunc, *inputs, dtype=dtype, casting=casting)
    return result if out is None else store(name, result, out[0], casting, mask)


def compute(ufunc: np.ufunc, *inputs: Any, dtype: Any = None, casting: str = "same_kind") -> Value:
    """One call of a ufunc that has one result."""
    name = ufunc.__name__
    if not elementwise.is_known(name):
        raise fail(UnsupportedError, f"the ufunc {name} is not supported")
    operands = [as_value(x) for x in inputs] if all(map(is_weak, inputs)) else [as_operand(x) for x in inputs]
    types = tuple([x.dtype if isinstance(x, Value) else x.__class__ for x in operands])
    with asking_numpy(name):
        loop = _loop_dtypes(ufunc, types, None if dtype is None else as_dtype(name, dtype), casting)
    if name in elementwise.COMPARISONS and all(t is int or np.dtype(t).kind in "iu" for t in types):
        return _compare_integers(name, operands, loop)
    if name == "power" and loop[1].kind == "i" and isinstance(exponent := inputs[1], TracedInt):
        builder().require(exponent.integer, "ge", 0, "power: integers cannot take a negative power, {lhs}")
    values = [convert(name, x, wanted) for x, wanted in zip(operands, loop)]
    if name in elementwise.COMPARISONS and loop[0] != loop[1]:
        return _compare_integers(name, values, loop)
    return elementwise.apply(name, *values)


@cache
def _loop_dtypes(ufunc: np.ufunc, types: tuple[Any, ...], result: DType | None, casting: Any) -> list[DType]:
    signature = (None,) * len(types) + (result,)
    return [
        supported_dtype(t) for t in ufunc.resolve_dtypes((*types, None), signature=signature, casting=casting)
    ]


def _compare_integers(name: str, operands: Sequence[Any], loop: Sequence[DType]) -> Value:
    """Integers compare by value, even when no dtype holds both."""
    predicate = elementwise.COMPARISONS[name]
    values = []
    for position, (operand, dtype) in enumerate(zip(operands, loop)):
        if type(operand) is int and not np.iinfo(dtype).min <= operand <= np.iinfo(dtype).max:
            always = getattr(np, name)(*((operand > 0) - 0.5 if at == position else 0 for at in (0, 1)))
            return broadcast_to(builder().constant(always, BOOL), operands[1 - position].shape)
        values.append(operand.value if isinstance(operand, TracedNumber) else convert(name, operand, dtype))
    a, b = values
    if a.dtype != b.dtype:
        a, b = (x if x.dtype == np.uint64 else cast(x, INT64) for x in values)
    if a.dtype == b.dtype:
        return elementwise.apply(name, a, b)
    a, b = broadcast_together(name, (a, b))
    signed, unsigned = (a, b) if a.kind == "i" else (b, a)
    if_negative = builder().constant(getattr(np, name)(*((-1, 0) if signed is a else (0, -1))), BOOL)
    otherwise = compare(predicate, cast(a, unsigned.dtype), cast(b, unsigned.dtype))
    return where(compare("lt", signed, signed.like(0)), if_negative, otherwise)
