"""Rebuilds a kernel with a tensor of its own for each index at which a tensor is wanted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from fuser.dialects.algebra.indices import Index
from fuser.dialects.function import Function
from fuser.dialects.tensor import Tensor, Use
from fuser.transforms.analysis.demands import Demands


def specialize(
    kernel: Function,
    demands: Demands,
    roots: Iterable[Use],
    finish: Callable[[Tensor, Index, Tensor], Tensor],
    kept: Mapping[Tensor, Index] | None = None,
) -> dict[Tensor, Tensor]:
    """What stands for each tensor. `finish` is given a tensor, an index, and that tensor on new operands.

    A tensor in `kept` is computed once, at that index, for all its users. Every version of a tensor has the
    same elements, so an operand that an index never reaches may be any of them.
    """
    kept = kept or {}
    versions: dict[tuple[Tensor, Index | None], Tensor] = {}
    first: dict[Tensor, Tensor] = {}

    def rebuild(tensor: Tensor, index: Index) -> Tensor:
        uses = demands.uses.get((tensor, index))
        at = (
            {use.tensor: use.at for use in uses}
            if uses is not None
            else dict.fromkeys(tensor.operands, index)
        )
        return tensor.updated(lambda operand: versions.get((operand, at.get(operand)), first[operand]))

    for tensor in kernel.tensors():
        for index in [kept[tensor]] if tensor in kept else demands.wanted.get(tensor, [()]):
            versions[tensor, index] = finish(tensor, index, rebuild(tensor, index))
            first.setdefault(tensor, versions[tensor, index])
    return first | {root.tensor: versions.get((root.tensor, root.at), first[root.tensor]) for root in roots}
