"""Running sums and products, and `ufunc.accumulate`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fuser.errors import FuserTypeError, FuserValueError
from fuser.frontend import movement, reductions
from fuser.frontend.builder import Value
from fuser.frontend.numpy.operands import along, as_axis, as_dtype, as_value, asking_numpy
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements, refuse_options
from fuser.frontend.primitives import cast, compare, where
from fuser.runtime.dtypes import supported_dtype

KINDS: dict[np.ufunc, str] = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "max",
    np.minimum: "min",
    np.logical_and: "and",
    np.logical_or: "or",
    np.logical_xor: "xor",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
}
"""The ufuncs that a scan or a scatter can combine with, and the dialect's name for each."""


def accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None) -> Value:
    name, x = f"{ufunc.__name__}.accumulate", as_value(array)
    if x.rank == 0:
        raise fail(FuserTypeError, f"{name}: cannot accumulate on a scalar")
    with asking_numpy(name):
        wanted = None if dtype is None else as_dtype(name, dtype)
        wanted = supported_dtype(ufunc.accumulate(np.zeros(0, x.dtype), dtype=wanted).dtype)
    return reductions.scan(cast(x, wanted), KINDS[ufunc], as_axis(name, axis, x.rank))


def _running(name: str, ufunc: np.ufunc) -> Callable[..., Value]:
    def build(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Value:
        refuse_options(name, out=out)
        x, number = along(name, a, axis)
        if name.startswith("nan") and x.dtype.kind == "f":
            x = where(compare("eq", x, x), x, x.like(ufunc.identity))
        return accumulate(ufunc, x, number, dtype)

    return build


def _cumulative(name: str, ufunc: np.ufunc) -> Callable[..., Value]:
    def build(x: Any, *, axis: Any = None, dtype: Any = None, include_initial: Any = False) -> Value:
        if axis is None and as_value(x).rank > 1:
            raise fail(FuserValueError, f"{name}: an array of several dimensions needs an axis")
        value, number = along(name, x, axis)
        totals = accumulate(ufunc, value, number, dtype)
        widths = [(int(bool(include_initial) and own == number), 0) for own in range(totals.rank)]
        return movement.pad(totals, widths, totals.like(ufunc.identity))

    return build


for _ending, _ufunc in ("sum", np.add), ("prod", np.multiply):
    for _name in f"cum{_ending}", f"nancum{_ending}":
        implements(getattr(np, _name))(_running(_name, _ufunc))
    if hasattr(np, _name := f"cumulative_{_ending}"):  # NumPy 2.0 lacks these.
        implements(getattr(np, _name))(_cumulative(_name, _ufunc))
