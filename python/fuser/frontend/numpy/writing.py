"""`out=`, `where=` and `np.copyto`."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.errors import FuserTypeError, FuserValueError, UnsupportedError
from fuser.frontend import movement, primitives
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import BOOL, Value
from fuser.frontend.numpy.operands import as_value, check_cast, convert, is_weak
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.traced import TracedArray


def store(name: str, result: Value, out: Any, casting: str, mask: Any = True) -> TracedArray:
    """Broadcasts the result into `out`, wherever the mask holds."""
    require_traced(name, out)
    check_cast(name, result.dtype, out.dtype, casting)
    stored = _fitted(name, "a result", primitives.cast(result, out.dtype), out.value)
    if mask is not True:
        chosen = as_value(mask)
        check_cast(name, chosen.dtype, BOOL, "safe")
        stored = primitives.where(_fitted(name, "a mask", chosen, out.value), stored, out.value)
    out.overwrite(stored)
    return out  # type: ignore[no-any-return]


def require_traced(name: str, out: Any) -> None:
    if isinstance(out, np.generic):
        raise fail(FuserTypeError, f"{name}: a NumPy scalar cannot be written to")
    if not isinstance(out, TracedArray):
        advice = "pass that as an argument, or write `a = a + x`, not `a += x`"
        raise fail(
            UnsupportedError, f"{name}: a traced result cannot be written into a plain array; {advice}"
        )


def _fitted(name: str, subject: str, value: Value, out: Value) -> Value:
    try:
        return broadcast_to(value, out.shape)
    except FuserValueError:
        shapes = f"{value.example_shape} does not fit an output of shape {out.example_shape}"
        raise fail(FuserValueError, f"{name}: {subject} of shape {shapes}") from None


@implements(np.copyto)
def _copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    require_traced("copyto", dst)
    if is_weak(src):
        source = convert("copyto", src, np.result_type(dst.dtype, src.__class__(0)))
    else:
        source = as_value(src)
    store("copyto", movement.squeeze(source, range(source.rank - dst.ndim)), dst, casting, where)


@implements(np.ndarray.__setitem__)
def _into_out(name: str, out: TracedArray, result: Any) -> TracedArray:
    """Serves `out=` for each function that is no ufunc. Those do not broadcast."""
    value, shape = as_value(result), out.value.shape
    if len(shape) != value.rank or not all(
        value.builder.decide(a, "eq", b) for a, b in zip(shape, value.shape)
    ):
        shapes = f"{value.example_shape} does not fit an output of shape {out.value.example_shape}"
        raise fail(FuserValueError, f"{name}: a result of shape {shapes}")
    return store(name, value, out, "same_kind")
