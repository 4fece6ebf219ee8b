"""Sets each library step apart, so that it gets a kernel with nothing else in it but views."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.algebra.indices import dense_strides
from fuser.dialects.function import Function
from fuser.dialects.library_ops import Library
from fuser.dialects.schedule_ops import Stage, is_staged_in
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.strided_views import is_plain_view, strided_view


def with_library_steps_apart(function: Function) -> Function:
    stored: dict[Tensor, Tensor] = {}

    def in_memory(tensor: Tensor) -> Tensor:
        reason = "a library step reads it"
        return stored.setdefault(tensor, Stage(tensor, "global", reason=reason, location=tensor.location))

    def with_base_in_memory(tensor: Tensor) -> Tensor:
        if is_plain_view(tensor):
            return tensor.updated(with_base_in_memory)
        return tensor if tensor.in_memory or is_staged_in(tensor, "global") else in_memory(tensor)

    def passed(operand: Tensor, dtype: str) -> Tensor:
        view = strided_view(operand)
        if view is None or operand.rank == 0:
            return in_memory(operand)
        dense = dense_strides(operand.shape, operand.itemsize)
        is_dense = all(n == 1 or a == b for n, a, b in zip(operand.shape, view.strides, dense))
        if dtype.startswith("complex") and not (is_dense and view.offset == 0):
            return in_memory(operand)
        return with_base_in_memory(operand)

    def apart(_: Tensor, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Library):
            return tensor
        step = replace(tensor, inputs=tuple(map(passed, tensor.inputs, tensor.dtypes)))
        return Stage(step, "global", reason="it is a library step", location=tensor.location)

    return function.mapped(apart) if any(isinstance(t, Library) for t in function.tensors()) else function
