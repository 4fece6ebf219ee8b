"""Random bits that a kernel computes from a seed and a position.

The generator is SplitMix64 (Steele, Lea and Flood, 2014), which passes BigCrush and can jump to any position.
Its last step changes only the low bits, and is left out: use the high ones.
"""

import numpy as np
from numpy.typing import NDArray

from fuser.dialects.algebra import Size
from fuser.frontend import movement
from fuser.frontend.builder import Value
from fuser.frontend.elementwise import add, apply, multiply
from fuser.frontend.primitives import cast

_STEP = 0x9E37_79B9_7F4A_7C15
_ROUNDS = ((30, 0xBF58_476D_1CE4_E5B9), (27, 0x94D0_49BB_1331_11EB))
_UINT64 = np.dtype("uint64")


def drawn(seed: Value, count: Size) -> Value:
    """The first `count` words of the stream that an integer seeds, as uint64."""
    positions = cast(movement.iota(seed.builder, count), _UINT64)
    state = add(multiply(positions, positions.like(_STEP)), cast(seed, _UINT64))
    for shift, factor in _ROUNDS:
        mixed = apply("bitwise_xor", state, apply("right_shift", state, state.like(shift)))
        state = multiply(mixed, state.like(factor))
    return state


def in_numpy(seed: int, count: int) -> NDArray[np.uint64]:
    """The same words as `drawn`."""
    state: NDArray[np.uint64] = np.arange(count, dtype=_UINT64) * _STEP + seed % 2**64
    for shift, factor in _ROUNDS:
        state = (state ^ (state >> shift)) * factor
    return state
