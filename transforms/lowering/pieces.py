"""Makes one load of a concat whose pieces all come from the same input, as a reflection pad's do.

With 3 elements reflected at each end of a row of 256, column j is x[3 - j], x[j - 3] or x[513 - j]. Choosing
the index costs a few instructions, which unrolled rows share. Choosing among the values would take three
loads and three registers for each element, or nine in two dimensions.
"""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from fuser.dialects.algebra import Size, maximum, minimum, product
from fuser.dialects.algebra.indices import Index
from fuser.dialects.gather_ops import lookups_in
from fuser.dialects.resize_ops import Concat
from fuser.dialects.tensor import Tensor, View
from fuser.transforms.analysis.demands import Demands
from fuser.transforms.lowering.indexer import Indexer

FEWEST_PIECES = 3
"""Two vectors and a select are as cheap, and other users may want them too."""
MOST_PIECES = 27
"""Three along each of three axes. The index is a polynomial, which grows with them."""


class Source(NamedTuple):
    """An element of an input, at a plain index that chooses among so many `pieces`."""

    tensor: Tensor
    at: Index
    pieces: int


def common_source(
    tensor: Tensor, index: Index, demands: Demands, indexer: Indexer, loaded: Container[Tensor]
) -> Source | None:
    """Of an element of a concat, if that is worth loading from there. `loaded` are not computed here."""

    def holds(condition: Size) -> Size:
        return minimum(maximum(indexer.coarsened(indexer.plain(condition)) + 1, 0), 1)

    def follow(tensor: Tensor, index: Index) -> Source | None:
        if lookups_in(*index, *demands.wanted[tensor][index]):
            return None
        if tensor in loaded:
            return Source(tensor, tuple(map(indexer.plain, index)), 1) if tensor.in_memory else None
        chosen = None
        for use in reversed(
            demands.uses.get((tensor, index), ()) if isinstance(tensor, Concat | View) else ()
        ):
            piece = follow(use.tensor, use.at)
            if piece is None or chosen is None:
                chosen = piece
            elif piece.tensor is chosen.tensor and piece.pieces + chosen.pieces <= MOST_PIECES:
                taken = product(map(holds, use.selector))
                at = tuple(other + taken * (own - other) for own, other in zip(piece.at, chosen.at))
                chosen = Source(piece.tensor, at, piece.pieces + chosen.pieces)
            else:
                chosen = None
            if chosen is None:
                break
        return chosen

    source = follow(tensor, index) if isinstance(tensor, Concat) else None
    return source if source and source.pieces >= FEWEST_PIECES else None
