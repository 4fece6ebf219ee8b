"""What a launch asked of the memory system. These are counts from a simulation, not timings."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

_PRINTED = ("requested_bytes", "sector_bytes", "unique_bytes", "bank_conflicts", "thread_instructions")


@dataclass(frozen=True)
class Counters:
    """
    | counter | what it counts |
    |---|---|
    | `requested_bytes` | bytes that threads asked of global memory |
    | `sector_bytes` | 32 for each sector of global memory that a warp's instruction touched |
    | `unique_bytes` | 32 for each sector that the launch touched at all |
    | `bank_conflicts` | passes through shared memory beyond the one that each request needs |
    | `thread_instructions` | PTX instructions, once for each thread that they were issued for |
    | `issue_slots` | estimated machine instructions, 32 times for each warp that ran them |
    | `special_functions` | those of them that go to the special-function units |
    | `cache_passes` | lines of 128 bytes that a warp's access touched, and passes through shared memory |
    | `loaded_bytes` | the part of `unique_bytes` that was first touched by a load |
    | `memory_waits` | times that a warp needed such a load before it could go on |
    """

    requested_bytes: int = 0
    sector_bytes: int = 0
    unique_bytes: int = 0
    bank_conflicts: int = 0
    thread_instructions: int = 0
    issue_slots: int = 0
    special_functions: int = 0
    cache_passes: int = 0
    loaded_bytes: int = 0
    memory_waits: int = 0


class Profile:
    """The counters of each launch, by kernel name, and their totals. It prints as a table."""

    def __init__(self, launches: Sequence[tuple[str, Counters]], sampled: bool = False) -> None:
        self.sampled = sampled
        self.launches = list(launches)
        self._total = Counters(*map(sum, zip(*(astuple(counters) for _, counters in launches))))
        self.requested_bytes = self._total.requested_bytes
        self.sector_bytes = self._total.sector_bytes
        self.unique_bytes = self._total.unique_bytes
        self.bank_conflicts = self._total.bank_conflicts
        self.thread_instructions = self._total.thread_instructions
        self.issue_slots = self._total.issue_slots
        self.special_functions = self._total.special_functions

    def __repr__(self) -> str:
        title = "kernel (simulated, from a sample)" if self.sampled else "kernel (simulated)"
        rows = [[title, *(counter.replace("_", " ") for counter in _PRINTED)]]
        for name, counters in [*self.launches, ("total", self._total)]:
            rows.append([name, *(f"{getattr(counters, counter):,}" for counter in _PRINTED)])
        return as_table(rows)


def as_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows
    )
