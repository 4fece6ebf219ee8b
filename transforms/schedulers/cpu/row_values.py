"""Stages what is worked out once for each row from its reductions, such as a reciprocal square root.

Left inline, each short row waits for its own division and root. Staged, a block's rows share one vector.
"""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import Tensor, topological
from fuser.dialects.view_ops import Broadcast

LONG_WAIT = 4
"""Instructions: less than any division or maths function, and more than a store and a load."""


def with_staged_row_values(kernel: Function) -> Function:
    def is_slow(value: Tensor) -> bool:
        ops = topological([value], lambda tensor: tensor.needs_tile)
        follows_reduction = any(op.reduces and op.size == value.size for op in ops)
        return follows_reduction and sum(op.cost for op in ops if op.computes) >= LONG_WAIT

    spread = {
        tensor
        for tensor in kernel.tensors()
        if isinstance(tensor, Broadcast) and tensor.size != tensor.source.size and is_slow(tensor.source)
    }

    def stage(old: Tensor, tensor: Tensor) -> Tensor:
        if old not in spread or not isinstance(tensor, Broadcast):
            return tensor
        reason = "short rows would each wait for it"
        return replace(tensor, source=Stage(tensor.source, "shared", reason=reason, location=old.location))

    return kernel.rewritten(stage) if spread else kernel
