"""How wide a vector to use along a dim."""

from __future__ import annotations

import math

from fuser.dialects.algebra import common_factor, divides, example, variables
from fuser.transforms.analysis.nest import MAX_LANES
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.schedulers.loop_builder import power_of_two

USUAL_LANES = 32
"""More are kept for a gather's rows."""
LOOKUP_BYTES = 256
FEW_VECTORS = 8
"""In a row shorter than this, a masked last vector is worth avoiding."""
LONG_CHAIN = 20
"""Instructions in one op, as in `exp`. Each waits for the last, and on narrow elements that outlasts the wait
for memory. Twice the registers side by side made activations 10% to 17% quicker on Zen 3."""


def lanes_along(space: Space, dim: Dim, cpu: Cpu) -> int:
    """A cache line at a time: several registers hide latency, and streaming stores fill whole lines."""
    sizes = [access.itemsize for access in space.moving(dim)] or [4]
    stored = [access.itemsize for access in space.heavy("store") if access.streams_along(dim.variable)]
    widest, narrowest = max(sizes), min(sizes)
    filling_a_stored_line = cpu.cache_line // min(stored, default=cpu.cache_line)
    for_the_narrowest = min(USUAL_LANES, max(cpu.vector_bytes // narrowest, filling_a_stored_line))
    for_lookups = min(MAX_LANES, _whole_lookups(space, dim) // widest)
    usual = max(cpu.cache_line // widest, for_the_narrowest)
    if any(dim.variable in variables(condition) for condition in space.conditions):
        usual = min(usual, cpu.vector_bytes)  # LLVM takes apart a mask that one register cannot hold.
    lanes = max(usual, for_lookups)
    register = max(2, cpu.vector_bytes // widest)
    is_chain = space.survey.costliest >= LONG_CHAIN and not space.conditions
    if is_chain and widest <= 2 and divides(MAX_LANES, dim.extent):
        lanes = MAX_LANES
    if dim.extent == 2 * lanes and 2 * lanes <= MAX_LANES and lanes == register:
        lanes *= 2  # A row of two registers was a fifth quicker with no loop along it.
    if space.copies > 2:
        lanes = max(register, lanes // 2)
    if isinstance(dim.extent, int):
        lanes = min(lanes, power_of_two(dim.extent))
    halving_divides = not divides(lanes, dim.extent) and lanes > register and divides(lanes // 2, dim.extent)
    return lanes // 2 if halving_divides and example(dim.extent) < FEW_VECTORS * lanes else lanes


def _whole_lookups(space: Space, dim: Dim) -> int:
    """The bytes of a gather's rows to take in one step, if it does little else.

    A short loop over a row teaches the processor a stride, and it fetches lines past the end for nothing.
    """
    rows = space.looked_up_rows(dim)
    if not rows or space.survey.arithmetic > 4 * len(rows) + 8:
        return 0
    return math.gcd(LOOKUP_BYTES, *(common_factor(row.tensor.shape[-1]) * row.itemsize for row in rows))
