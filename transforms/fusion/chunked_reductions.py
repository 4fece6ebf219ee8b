"""Decomposes a reduction, in chunks if its rows are few and long, or would otherwise be read twice."""

from __future__ import annotations

from dataclasses import replace

from fuser.dialects.compute_ops import Reduction
from fuser.dialects.folding import fold
from fuser.dialects.requirement import Requirement
from fuser.dialects.tensor import Tensor
from fuser.dialects.view_ops import Permute
from fuser.transforms.analysis.memory_order import streaming_axis
from fuser.transforms.fusion.chunks import choose_chunks
from fuser.transforms.fusion.decomposition import decompose
from fuser.transforms.fusion.second_passes import SecondPass
from fuser.transforms.machine.model import Machine


def decompose_for(
    machine: Machine,
    reduction: Reduction,
    guards: list[Requirement],
    is_revisited: bool = False,
    second: SecondPass | None = None,
) -> Tensor:
    """`is_revisited` says that there are two passes over its rows, of which it may be the `second`."""
    source = second.source if second else reduction.source
    order = _memory_order(source, reduction.axes)
    kept_order = tuple(reduction.kept_axes.index(axis) for axis in order if axis not in reduction.axes)
    turned = replace(reduction, source=_permuted(source, order), axes=tuple(map(order.index, reduction.axes)))
    chunks = choose_chunks(turned, machine, guards, machine.column_run, machine.blocks_to_fill, is_revisited)
    if chunks is None:
        return decompose(reduction, None)
    if second:
        result = replace(second, source=turned.source, centre=_permuted(second.centre, kept_order)).in_chunks(
            chunks
        )
    else:
        result = decompose(turned, chunks)
    return _permuted(result, tuple(map(kept_order.index, range(reduction.rank))))


def _memory_order(source: Tensor, axes: tuple[int, ...]) -> tuple[int, ...]:
    """Ends in a kept axis just if memory runs along one, as in channels-last images. `axes` stay in order."""
    streaming, usual = streaming_axis(source), range(source.rank)
    if streaming is None or all(extent == 1 for extent in source.shape[streaming + 1 :]):
        return tuple(usual)
    return tuple(sorted(usual, key=lambda axis: axis in axes if streaming in axes else axis == streaming))


def _permuted(tensor: Tensor, order: tuple[int, ...]) -> Tensor:
    """A widening stays outermost, so that it is the same op as that of a reduction which widens by itself."""
    if order == tuple(range(tensor.rank)):
        return tensor
    if tensor.name == "arith.extf":
        return tensor.updated(lambda narrow: fold(Permute(narrow, order)))
    return fold(Permute(tensor, order))
