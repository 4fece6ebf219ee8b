"""Predicts how near a simulated launch would come to a GPU's bandwidth, and what would hold it back.

Each limit gives the time that the launch would need if nothing else took any, and the longest is the
prediction. No prediction has been compared with a timing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fuser.errors import DeviceError
from fuser.runtime.sim import LaunchShape
from fuser.simulator import Counters, Profile
from fuser.simulator.counters import as_table
from fuser.transforms.codegen.assemble import Resources, assemble
from fuser.transforms.machine.gpu import Gpu

_REGISTER_BYTES = 4


@dataclass(frozen=True)
class Prediction:
    """Of one launch. `cycles` has those that each limit needs, and `ideal_cycles` those of `unique_bytes`."""

    registers: int
    spill_bytes: int
    occupancy: float
    bytes_in_flight: int | None
    """For each multiprocessor. None if the launch waits for no load."""
    cycles: Mapping[str, float]
    ideal_cycles: float

    @property
    def limit(self) -> str:
        return max(self.cycles, key=self.cycles.__getitem__)

    @property
    def time(self) -> float:
        """In cycles."""
        return self.cycles[self.limit]

    @property
    def share_of_bandwidth(self) -> float:
        return self.ideal_cycles / self.time


def predict(counters: Counters, shape: LaunchShape, resources: Resources, gpu: Gpu) -> Prediction:
    busy = min(gpu.multiprocessors, shape.blocks)
    resident = min(
        gpu.resident_blocks(shape.threads, resources.registers, shape.shared_bytes), shape.blocks / busy
    )
    warps = resident * -(-shape.threads // gpu.warp_size)
    ideal = gpu.cycles_to_move(counters.unique_bytes)
    # What a block reads again is still in the cache, unless the blocks that run together overflow it.
    overflows = counters.loaded_bytes * resident * busy / shape.blocks > gpu.cache_mib << 20
    memory = ideal * max(1, counters.requested_bytes / counters.unique_bytes) if overflows else ideal
    cycles = {
        "memory": memory,
        "instructions": counters.issue_slots / (gpu.lanes_per_cycle * busy),
        "special functions": counters.special_functions / (gpu.special_functions_per_cycle * busy),
        "cache passes": counters.cache_passes / busy,
    }
    in_flight = None
    if counters.memory_waits:
        register_file = resources.registers * _REGISTER_BYTES * gpu.warp_size
        per_warp = min(counters.loaded_bytes / counters.memory_waits, register_file)
        in_flight = max(1, round(warps * per_warp * busy / gpu.multiprocessors))
        cycles["bytes in flight"] = ideal * gpu.bytes_in_flight / in_flight
    occupancy = warps * gpu.warp_size / gpu.resident_threads
    return Prediction(resources.registers, resources.spill_bytes, occupancy, in_flight, cycles, ideal)


class ProgramProfile(Profile):
    """A profile that also has `predictions`, one for each launch. Those need the nvidia-nvjitlink package."""

    def __init__(
        self,
        launches: Sequence[tuple[str, Counters]],
        shapes: Sequence[LaunchShape],
        sampled: bool,
        ptx: Mapping[str, str],
        arch: str,
    ) -> None:
        super().__init__(launches, sampled)
        self._shapes, self._ptx, self._arch = shapes, ptx, arch

    @cached_property
    def predictions(self) -> list[Prediction]:
        gpu = Gpu.named(self._arch)
        resources = {name: assemble(self._ptx[name], self._arch) for name in dict(self.launches)}
        return [
            predict(counters, shape, resources[name], gpu)
            for (name, counters), shape in zip(self.launches, self._shapes)
        ]

    @property
    def predicted_share_of_bandwidth(self) -> float:
        """Of all the launches, each weighed by its predicted time."""
        cycles = sum(each.time for each in self.predictions)
        return sum(each.ideal_cycles for each in self.predictions) / cycles if cycles else 0.0

    def __repr__(self) -> str:
        try:
            predictions = self.predictions
        except (DeviceError, ImportError) as error:
            return f"{super().__repr__()}\n\nno predictions: {error}"
        title = f"kernel (predicted for {self._arch})"
        rows = [[title, "registers", "spill bytes", "occupancy", "bytes in flight", "bandwidth", "limit"]]
        for (name, _), each in zip(self.launches, predictions):
            in_flight = "-" if each.bytes_in_flight is None else f"{each.bytes_in_flight:,}"
            counts = map(str, (each.registers, each.spill_bytes))
            shares = f"{each.occupancy:.0%}", in_flight, f"{each.share_of_bandwidth:.0%}"
            rows.append([name, *counts, *shares, each.limit])
        return f"{super().__repr__()}\n\n{as_table(rows)}"
