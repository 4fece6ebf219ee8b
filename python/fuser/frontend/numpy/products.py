"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuser.errors import FuserValueError
from fuser.frontend import elementwise, movement
from fuser.frontend.builder import Value
from fuser.frontend.contractions import Factor, contract
from fuser.frontend.numpy.arithmetic import as_array
from fuser.frontend.numpy.operands import (
    along,
    as_axes,
    as_axis,
    as_dtype,
    as_int,
    as_items,
    as_value,
    asking_numpy,
    is_sequence,
    promote,
)
from fuser.frontend.numpy.recording import fail
from fuser.frontend.numpy.registry import implements, refuse_options
from fuser.frontend.numpy.ufuncs import compute
from fuser.frontend.primitives import cast
from fuser.runtime.dtypes import supported_dtype


def _promoted(name: str, *operands: Any) -> list[Value]:
    """These functions make arrays of their operands first, so a Python number is not weak."""
    return promote(name, [as_value(operand) for operand in operands])


def _require_aligned(name: str, a: Value, first: int, b: Value, second: int) -> None:
    message = (
        f"{name}: the shapes are not aligned: axis {first} of the first operand has size {{lhs}}, "
        f"and axis {second} of the second has {{rhs}}"
    )
    a.builder.require(a.shape[first], "eq", b.shape[second], message)


def _batched(
    ufunc: Any, operands: Sequence[Any], cores: Sequence[str], dtype: Any, casting: str = "same_kind"
) -> Value:
    """A generalized ufunc. `cores` label each operand's last axes, of which "k" is summed over."""
    name, values = ufunc.__name__, [as_value(operand) for operand in operands]
    for number, (value, core) in enumerate(zip(values, cores)):
        if value.rank < len(core):
            message = f"operand {number} has {value.rank} dimensions, and needs at least {len(core)}"
            raise fail(FuserValueError, f"{name}: {message}")
    with asking_numpy(name):
        signature = None, None, None if dtype is None else as_dtype(name, dtype)
        loop = ufunc.resolve_dtypes((*(x.dtype for x in values), None), signature=signature, casting=casting)
        values = [cast(value, supported_dtype(loop[-1])) for value in values]
    a, b = (Factor(x, (*range(len(core) - x.rank, 0), *core)) for x, core in zip(values, cores))
    _require_aligned(name, a.value, a.labels.index("k"), b.value, b.labels.index("k"))
    batch_rank = max(x.rank - len(core) for x, core in zip(values, cores))
    return contract(name, [a, b], [*range(-batch_rank, 0), *"".join(cores).replace("k", "")])


@implements(np.matmul, np.linalg.matmul)
def _matmul(x1: Any, x2: Any, *, dtype: Any = None, casting: str = "same_kind") -> Value:
    a, b = as_value(x1), as_value(x2)
    return _batched(
        np.matmul, [a, b], ["mk" if a.rank > 1 else "k", "kn" if b.rank > 1 else "k"], dtype, casting
    )


@implements(np.vecdot, np.linalg.vecdot)
def _vecdot(
    x1: Any, x2: Any, *, axis: Any = -1, keepdims: Any = False, dtype: Any = None, casting: str = "same_kind"
) -> Value:
    vectors = [_axis_last("vecdot", x, axis) if x.rank else x for x in map(as_value, (x1, x2))]
    result = _batched(np.vecdot, vectors, ["k", "k"], dtype, casting)
    return movement.expand_dims(result, [as_axis("vecdot", axis, result.rank + 1)] if keepdims else [])


def _axis_last(name: str, x: Value, axis: Any) -> Value:
    last = as_axis(name, axis, x.rank)
    return movement.permute(x, [*(other for other in range(x.rank) if other != last), last])


def _with_cores(ufunc: Any, *cores: str) -> None:
    @implements(ufunc)
    def build(x1: Any, x2: Any, *, dtype: Any = None, casting: str = "same_kind") -> Value:
        return _batched(ufunc, [x1, x2], cores, dtype, casting)


if hasattr(np, "matvec"):  # New in NumPy 2.2.
    _with_cores(np.matvec, "mk", "k")
    _with_cores(np.vecmat, "k", "kn")


def _paired(name: str, a: Value, firsts: Sequence[int], b: Value, seconds: Sequence[int]) -> Value:
    """Sums over pairs of axes. The result has the other axes of `a`, and then those of `b`."""
    for first, second in zip(firsts, seconds):
        _require_aligned(name, a, first, b, second)
    partners = dict(zip(seconds, firsts))
    left, right = tuple(range(a.rank)), tuple(partners.get(axis, a.rank + axis) for axis in range(b.rank))
    kept = [label for label in (*left, *right) if label not in firsts]
    return contract(name, [Factor(a, left), Factor(b, right)], kept)


@implements(np.dot)
def _dot(a: Any, b: Any, out: Any = None) -> Value:
    refuse_options("dot", out=out)
    x, y = _promoted("dot", a, b)
    if 0 in (x.rank, y.rank):
        return elementwise.multiply(x, y)
    return _paired("dot", x, [x.rank - 1], y, [max(y.rank - 2, 0)])


@implements(np.inner)
def _inner(a: Any, b: Any) -> Value:
    x, y = _promoted("inner", a, b)
    if 0 in (x.rank, y.rank):
        return elementwise.multiply(x, y)
    return _paired("inner", x, [x.rank - 1], y, [y.rank - 1])


@implements(np.vdot)
def _vdot(a: Any, b: Any) -> Value:
    x, y = (movement.reshape(value, [value.size]) for value in _promoted("vdot", a, b))
    return _paired("vdot", x, [0], y, [0])


@implements(np.tensordot, np.linalg.tensordot, gives="array")
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Value:
    name = "tensordot"
    x, y = _promoted(name, a, b)
    if not is_sequence(axes):
        count = as_int(name, axes)
        axes = range(-count, 0), range(count)
    if len(axes) != 2 or len(as_items(axes[0])) != len(as_items(axes[1])):
        raise fail(FuserValueError, f"{name}: needs two lists of axes of one length, not {axes}")
    return _paired(name, x, as_axes(name, axes[0], x.rank), y, as_axes(name, axes[1], y.rank))


@implements(np.outer)
def _outer(a: Any, b: Any) -> Value:
    column = movement.expand_dims(along("outer", a, None)[0], [1])
    return compute(np.multiply, column, along("outer", b, None)[0])


@implements(np.linalg.outer)
def _outer_of_vectors(x1: Any, x2: Any) -> Value:
    a, b = as_value(x1), as_value(x2)
    if (a.rank, b.rank) != (1, 1):
        raise fail(FuserValueError, f"outer: needs two vectors, not arrays of rank {a.rank} and {b.rank}")
    return _outer(a, b)


@implements(np.kron)
def _kron(a: Any, b: Any) -> Value:
    x, y = as_value(a), as_value(b)
    rank = max(x.rank, y.rank)
    x, y = (movement.expand_dims(value, range(rank - value.rank)) for value in (x, y))
    blocks = movement.expand_dims(x, range(1, 2 * rank, 2))
    within_blocks = movement.expand_dims(y, range(0, 2 * rank, 2))
    shape = [outer * inner for outer, inner in zip(x.shape, y.shape)]
    return movement.reshape(compute(np.multiply, blocks, within_blocks), shape)


@implements(np.cross, gives="array")
def _cross(a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = _promoted("cross", a, b)
    u, v = _coordinates(x, axisa), _coordinates(y, axisb)

    def minor(i: int, j: int) -> Any:
        """A vector in the plane has no third coordinate, and so gives no term with it."""
        if i >= len(u) or j >= len(v):
            return -(u[j] * v[i])
        return u[i] * v[j] - u[j] * v[i] if j < len(u) and i < len(v) else u[i] * v[j]

    if len(u) == len(v) == 2:
        return as_value(minor(0, 1))
    return np.stack([minor(1, 2), minor(2, 0), minor(0, 1)], axisc)


def _coordinates(x: Value, axis: Any) -> list[Any]:
    number = as_axis("cross", axis, x.rank)
    count = x.builder.specialize(x.shape[number])
    if count not in (2, 3):
        raise fail(FuserValueError, f"cross: the vectors must have 2 or 3 coordinates, not {count}")
    return [as_array(movement.select(x, number, at)) for at in range(count)]


@implements(np.linalg.cross)
def _cross_in_space(x1: Any, x2: Any, *, axis: Any = -1) -> Any:
    for x in map(as_value, (x1, x2)):
        message = "cross: the vectors must have 3 coordinates, not {lhs}"
        x.builder.require(x.shape[as_axis("cross", axis, x.rank)], "eq", 3, message)
    return _cross(x1, x2, axis=axis)
