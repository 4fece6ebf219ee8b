"""Whether a chain of views is just an offset and some strides, which a library can be given."""

from __future__ import annotations

from typing import NamedTuple, TypeGuard

from fuser.dialects.algebra import Size, Variable, recombine, slope, substitute, variables
from fuser.dialects.algebra.indices import Shape, offset, unwrapper
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.source_ops import layout_of
from fuser.dialects.tensor import Tensor, View
from fuser.transforms.analysis.frame import frame_variables


class StridedView(NamedTuple):
    """Of `base`, once that is in memory. The offset and the strides are in bytes."""

    base: Tensor
    offset: Size
    strides: Shape


def is_plain_view(tensor: Tensor) -> TypeGuard[View]:
    return isinstance(tensor, View) and not isinstance(tensor, Stage)


def strided_view(tensor: Tensor) -> StridedView | None:
    index = at = frame_variables(tensor.shape)
    while is_plain_view(tensor):
        at = tensor.source_index(at)
        tensor = tensor.source
    address = recombine(unwrapper()(offset(at, layout_of(tensor)[0])))
    steps = (slope(address, own) if isinstance(own, Variable) else 0 for own in index)
    strides = tuple(step for step in steps if step is not None and not variables(step))
    if len(strides) < len(index):
        return None
    return StridedView(tensor, substitute(address, dict.fromkeys(variables(address), 0)), strides)
