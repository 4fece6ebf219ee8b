"""`ufunc.at`, `np.put` and `np.put_along_axis`."""

from __future__ import annotations

from typing import Any

import numpy as np

from fuser.errors import FuserIndexError, FuserTypeError, FuserValueError, UnsupportedError
from fuser.frontend import movement, scatters
from fuser.frontend.numpy.accumulations import KINDS
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.indexing import picks_once, scatter_into
from fuser.frontend.numpy.operands import as_axis, as_value, asking_numpy, convert
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements
from fuser.frontend.numpy.writing import require_traced


@implements(np.ufunc.at)
def _combine_at(ufunc: np.ufunc, array: Any, key: Any, values: Any) -> None:
    name, values = f"{ufunc.__name__}.at", as_array(values)
    require_traced(name, array)
    if picks_once(key):
        array[key] = ufunc(array[key], values)
        return
    with asking_numpy(name):
        computed = ufunc.resolve_dtypes((array.dtype, values.dtype, None))[-1]
    kind = KINDS[np.add if ufunc is np.subtract else ufunc]
    # Narrowing each value first must give what narrowing each step's result would.
    wraps_alike = computed.kind in "iu" and array.dtype.kind in "iu" and kind not in ("max", "min")
    if (
        computed != array.dtype and not wraps_alike and array.value.kind != "f"
    ) or computed.kind == "b" != array.dtype.kind:
        message = (
            f"{name}: of {values.dtype} values into {array.dtype} is not supported; cast the values first"
        )
        raise fail(UnsupportedError, message)
    values = values.astype(array.dtype)
    scatter_into(array, key, as_value(-values if ufunc is np.subtract else values), kind)


@implements(np.put)
def _put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    require_traced("put", a)
    indices, values = as_array(ind).ravel(), as_array(convert("put", v, a.dtype)).ravel()
    if indices.size == 0 or values.size == 0:
        return
    if indices.dtype.kind not in "biu":
        raise fail(FuserTypeError, f"put: indices must be integers, not {indices.dtype}")
    if mode not in ("raise", "wrap", "clip"):
        raise fail(FuserValueError, f"put: the mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    indices = indices.astype(np.int64)
    if mode != "raise":
        indices = indices % a.size if mode == "wrap" else np.clip(indices, 0, a.size - 1)
    a.flat[indices] = values


@implements(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    name, positions = "put_along_axis", as_value(indices)
    require_traced(name, arr)
    if positions.kind not in "iu":
        raise fail(FuserIndexError, f"{name}: indices must be integers, not {positions.dtype}")
    x = movement.reshape(arr.value, [arr.value.size]) if axis is None else arr.value
    shapes = f"the array has shape {x.example_shape} and the indices {positions.example_shape}"
    if positions.rank != x.rank:
        raise fail(FuserValueError, f"{name}: the ranks must be equal, but {shapes}")
    number, new = as_axis(name, axis or 0, x.rank), convert(name, values, x.dtype)
    others = (pair for own, pair in enumerate(zip(positions.shape, x.shape)) if own != number)
    if not all(x.builder.decide(m, "eq", n) or x.builder.decide(m, "eq", 1) for m, n in others):
        raise fail(FuserIndexError, f"{name}: the indices must broadcast to the other axes, but {shapes}")
    written = scatters.put_along_axis(x, scatters.positions_within(positions, x.shape[number]), number, new)
    arr.overwrite(movement.reshape(written, arr.value.shape))
