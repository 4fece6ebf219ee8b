"""`--decompose-reductions`: leaves only plain reductions that can fill the machine."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.compute_ops import Reduction
from fuser.dialects.function import Function
from fuser.dialects.requirement import Requirement
from fuser.dialects.tensor import Tensor, topological
from fuser.transforms.analysis.preconditions import expect_concrete, expect_unfused
from fuser.transforms.fusion.chunks import choose_chunks
from fuser.transforms.fusion.decomposition import decompose
from fuser.transforms.machine.names import machine_named


def decompose_reductions(function: Function, *, target: str = "cpu") -> Function:
    """Rewrites `welford`, `argmax` and `argmin` as two plain passes over a row, which stays on chip between.

    When there are too few rows to fill the machine, it also splits the reduced axis into chunks of a fixed
    length. One kernel reduces each chunk and a second combines them in order, so the result does not depend
    on the number of threads.
    """
    expect_unfused("decompose-reductions", function)
    expect_concrete("decompose-reductions", function)
    if not any(isinstance(tensor, Reduction) for tensor in function.tensors()):
        return function
    guards: list[Requirement] = []
    scheduled = {(t.source, t.axes) for t in function.loops if isinstance(t, Reduction)}

    def rewrite(old: Tensor, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Reduction):
            return tensor
        splits = (old.looped_over, old.reduced_axes) not in scheduled
        chunks = choose_chunks(tensor, machine_named(target), guards) if splits else None
        result = decompose(tensor, chunks)
        for new in topological([result], lambda known: known is tensor.source):
            new.location = new.location or tensor.location
        return result

    decomposed = function.rewritten(rewrite)
    return replace(decomposed, requirements=[*function.requirements, *dict.fromkeys(guards)])
