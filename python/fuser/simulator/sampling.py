"""Picks the blocks that stand for a launch too large to simulate whole."""

import math
from collections.abc import Sequence

import numpy as np

FEWEST_BLOCKS = 16
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def sample_blocks(blocks: int, share: float) -> Sequence[int]:
    """One from each of equal stretches of the grid, at places that fall in step with no row's length."""
    count = min(blocks, max(FEWEST_BLOCKS, math.ceil(blocks * share)))
    if count == blocks:
        return range(blocks)
    edges = np.arange(count + 1) * blocks // count
    places = (np.arange(1, count + 1) * _GOLDEN_RATIO) % 1
    return [int(start + place * (stop - start)) for start, stop, place in zip(edges, edges[1:], places)]
