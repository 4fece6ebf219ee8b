"""Has small reductions decomposed as only very large ones are: in chunks, pieces and tallies."""

import contextlib
from unittest import mock

from fuser.transforms.fusion import chunks, searches, tallies
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.machine.gpu import Gpu

_LOWERED = [
    *((machine, "longest_kept_row", 24) for machine in (Cpu, Gpu)),
    *((machine, "row_chunk", 16) for machine in (Cpu, Gpu)),
    (chunks, "SHORTEST_REVISITED_CHUNK", 4),
    (searches, "PIECE", 4),
    (searches, "_shortest_row", lambda machine: 10),
    (tallies, "FEWEST_TURNS", 2),
    (tallies, "SHORTEST_ROW", 2),
    (tallies, "_least_turn", lambda machine: (3, 1)),
]


@contextlib.contextmanager
def lowered_thresholds():
    """The disk cache must be off, as its key knows nothing of this."""
    with contextlib.ExitStack() as stack:
        for owner, name, value in _LOWERED:
            stack.enter_context(mock.patch.object(owner, name, value))
        yield
