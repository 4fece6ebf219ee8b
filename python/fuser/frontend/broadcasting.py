"""Stretches values to a common shape. The dialect's elementwise ops never do so by themselves."""

from collections.abc import Sequence
from functools import reduce

from fuser.dialects.algebra import Size
from fuser.dialects.view_ops import Broadcast
from fuser.errors import FuserValueError
from fuser.frontend.builder import Value


def broadcast_to(x: Value, shape: Sequence[Size]) -> Value:
    return x if x.shape == tuple(shape) else x.derive(Broadcast, tuple(shape))


def broadcast_together(name: str, values: Sequence[Value]) -> list[Value]:
    """The values on their joint shape. `name` is the op to blame if they have none."""
    first = values[0]
    if all(value.shape == first.shape for value in values):
        return list(values)
    rank = max(value.rank for value in values)
    columns = zip(*((1,) * (rank - value.rank) + value.shape for value in values))
    shape = [reduce(first.builder.joint_extent, column) for column in columns]
    try:
        return [broadcast_to(value, shape) for value in values]
    except FuserValueError:
        shapes = " ".join(str(value.example_shape) for value in values)
        message = f"{name}: operands could not be broadcast together with shapes {shapes}"
        raise first.builder.error(FuserValueError, message) from None
