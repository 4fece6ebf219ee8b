"""Reads the first form of the textual IR as today's. It said in other ways what attributes now say."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from mlir import ir

from fuser.dialects.function import Function
from fuser.dialects.schedule_ops import INLINED

_ROW_TAIL_REASON = "the row is longer than the registers"


def upgrade_attributes(op: ir.Operation, attributes: dict[str, Any]) -> None:
    if op.name == "iterdomain.loops" and "replayed" in op.attributes:
        attributes["compute_at"] = INLINED
    elif op.name == "iterdomain.stage" and attributes["reason"] == _ROW_TAIL_REASON:
        attributes["row_tail"] = True


def upgrade_kernel(kernel: Function) -> None:
    """The reference's loops came first, and any later ones of a result were over one block's tile."""
    whole = [
        loops for loops in kernel.loops.values() if loops.compute_at is None and not loops.tensor.needs_tile
    ]
    for loops in whole[1:]:
        kernel.loops[loops.tensor] = replace(loops, compute_at=0)
