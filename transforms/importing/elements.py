"""Builds ops on the values of a body, such as that of a `linalg.generic`.

A scalar of a body is a tensor over the body's loops. It has extent 1 on each loop that it does not depend on,
or rank 0 if it comes from outside, so `rsqrt` of a row's variance is computed once for the row.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from fuser.dialects.algebra import Expr, Size, choose
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.compute_ops import Elementwise
from fuser.dialects.gather_ops import Gather
from fuser.dialects.resize_ops import Pad
from fuser.dialects.source_ops import Constant, Iota, SizeValue
from fuser.dialects.tensor import Tensor, is_float
from fuser.dialects.view_ops import Broadcast, Permute, Reshape

Meaning = Tensor | int | Expr
"""An `index` is a size if the host can compute it, and otherwise an `i64` tensor."""


def as_data(meaning: Meaning) -> Tensor:
    if isinstance(meaning, Tensor):
        return meaning
    return SizeValue(meaning) if isinstance(meaning, Expr) else Constant.of(meaning, "i64")


def stretched(tensor: Tensor, shape: Shape) -> Tensor:
    return tensor if tensor.shape == shape else Broadcast(tensor, shape)


def reshaped(tensor: Tensor, extents: Sequence[Size]) -> Tensor:
    shape = tuple(extents)
    if isinstance(tensor, Reshape) and tensor.source.shape == shape:
        return tensor.source
    return tensor if tensor.shape == shape else Reshape(tensor, shape)


def permuted(tensor: Tensor, order: Sequence[int]) -> Tensor:
    return tensor if list(order) == sorted(order) else Permute(tensor, tuple(order))


def together(operands: Sequence[Meaning]) -> list[Tensor]:
    """Stretches rank 0, and each extent that is a literal 1, to what the other operands have."""
    tensors = list(map(as_data, operands))
    columns = zip(*(tensor.shape for tensor in tensors if tensor.rank))
    joint = tuple(next((extent for extent in column if extent != 1), 1) for column in columns)
    return [
        stretched(tensor, tuple(m if n == 1 else n for n, m in zip(tensor.shape or joint, joint)))
        for tensor in tensors
    ]


def apply(op: str, *operands: Meaning, to: str | None = None) -> Tensor:
    return Elementwise(op, tuple(together(operands)), to)


def compared(predicate: str, lhs: Meaning, rhs: Meaning) -> Tensor:
    operands = tuple(together([lhs, rhs]))
    return Elementwise(
        "arith.cmpf" if is_float(operands[0].dtype) else "arith.cmpi", operands, None, predicate
    )


def select(condition: Tensor, if_true: Meaning, if_false: Meaning) -> Tensor:
    return apply("arith.select", condition, if_true, if_false)


def onto_loops(tensor: Tensor, loops: Sequence[int | None], count: int) -> Tensor:
    """The tensor as a value of a body with `count` loops.

    `loops` has the loop that each of its axes follows, or None for an axis of extent 1 that follows none.
    """
    extents = {loop: extent for loop, extent in zip(loops, tensor.shape) if loop is not None}
    if not extents:
        return reshaped(tensor, ())
    shape = [extents.get(loop, 1) for loop in range(count)]
    if list(extents) != sorted(extents):
        order = [list(extents).index(loop) for loop in sorted(extents)]
        tensor = permuted(reshaped(tensor, list(extents.values())), order)
    return reshaped(tensor, shape)


def positions(shape: Shape, axis: int) -> Tensor:
    """The index along one of these loops."""
    return onto_loops(Iota(shape[axis]), [axis], len(shape))


def never_empty(tensor: Tensor, axes: Collection[int], fill: Tensor) -> Tensor:
    """With one `fill` on each of these axes that has no elements. Concretization decides which those are."""
    widths = tuple(
        (0, choose("eq", n, 0, 1, 0) if axis in axes else 0) for axis, n in enumerate(tensor.shape)
    )
    return Pad(tensor, fill, widths) if any(right != 0 for _, right in widths) else tensor


def checked(holds: Tensor, message: str) -> Tensor:
    """True everywhere, and a call that needs it where `holds` is false raises a ValueError."""
    # With one entry the table's address would not depend on the index, and the lookup would be dropped.
    table = Constant.of([True, True])
    index = select(holds, 0, table.size)
    return Gather(table, (index,), (-1,), tuple(range(index.rank)), False, f"ValueError: {message}")


def after_checks(tensor: Tensor, checks: Sequence[Tensor]) -> Tensor:
    """The same elements, which need each of the results of `checked`."""
    for passed in checks:
        tensor = select(passed, tensor, Constant.of(0, tensor.dtype))
    return tensor
