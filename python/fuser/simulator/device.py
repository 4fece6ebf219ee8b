"""A simulated GPU, with the few operations that a CUDA driver offers: memory, modules and launches."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fuser.errors import FuserMemoryError
from fuser.simulator import limits
from fuser.simulator.counters import Counters
from fuser.simulator.decoder import DecodedModule, Entry, decode
from fuser.simulator.executor import LocatedFault, execute
from fuser.simulator.faults import SimulationError, quote_line
from fuser.simulator.memory import LaunchMemory, RunningBatch
from fuser.simulator.meter import Meter
from fuser.simulator.regions import ALLOCATION_WINDOW, Region, window_of
from fuser.simulator.sampling import sample_blocks
from fuser.simulator.threads import Batch, Extents
from fuser.simulator.values import first

_ALLOCATION_ALIGNMENT = 256

# Enough threads to hide the cost of starting a NumPy call, and few enough that registers stay in cache.
_BATCH_THREADS = 1 << 15
_BATCH_BYTES = 1 << 27


class Function:
    """A kernel of a loaded module. `parameter_spans` are the offset and size of each parameter."""

    def __init__(self, module: "Module", entry: Entry) -> None:
        self.name = entry.routine.name
        self.parameter_spans = entry.parameter_spans
        self.static_shared_bytes = entry.static_bytes("shared")
        self._module = module
        self._entry = entry


class Module:
    """Loaded PTX. It owns its `.global` and `.const` variables."""

    def __init__(self, code: DecodedModule) -> None:
        self._code = code
        self._variables = [
            Region.holding(variable, variable.contents)
            for variable in code.variables
            if variable.space in ("global", "const")
        ]

    def function(self, name: str) -> Function:
        if name not in self._code.entries:
            raise SimulationError(f"the module has no kernel {name}; it has {sorted(self._code.entries)}")
        return Function(self, self._code.entries[name])


class Device:
    """`memory_limit` is in bytes. `step_limit` is what ends a runaway loop.

    Blocks are simulated in batches, and each batch may take `step_limit` steps, where a step is an
    instruction for up to 1,024 threads. The default takes some tens of seconds to reach.
    """

    def __init__(self, arch: str = "sm_80", memory_limit: int | None = None, step_limit: int = 10**7) -> None:
        self.arch = arch
        self.memory_limit = memory_limit
        self.step_limit = step_limit
        self.most_shared_bytes = limits.most_shared_bytes(arch)
        self._allocations: dict[int, Region] = {}
        self._addresses = itertools.count(ALLOCATION_WINDOW, ALLOCATION_WINDOW)

    @property
    def allocated_bytes(self) -> int:
        return sum(region.size for region in list(self._allocations.values()))

    def allocate(self, nbytes: int) -> int:
        """Gives the address of `nbytes` unwritten bytes. No address is ever used twice."""
        free = ALLOCATION_WINDOW // 2
        if self.memory_limit is not None:
            free = min(free, self.memory_limit - self.allocated_bytes)
        if not 0 <= nbytes <= free:
            raise FuserMemoryError(f"the simulated device cannot allocate {nbytes} bytes; {free} are free")
        address = next(self._addresses)
        name = f"the allocation at {address:#x}"
        try:
            self._allocations[address] = Region(name, "global", address, nbytes, _ALLOCATION_ALIGNMENT)
        except MemoryError:
            raise FuserMemoryError(f"the host has no room to simulate {nbytes} bytes") from None
        return address

    def allocate_mapped(self, nbytes: int) -> tuple[int, NDArray[np.uint8]]:
        """Gives the address of zeroed bytes, and an array through which the host shares them."""
        address = self.allocate(nbytes)
        self.write(address, np.zeros(nbytes, np.uint8))
        return address, self._allocations[address].data[:nbytes]

    def assume_written(self, address: int) -> NDArray[np.uint8]:
        """Lets all of an allocation be read, as after a sample of a launch. Gives its bytes."""
        region, _ = self._span(address, 0)
        region.fully_written = True
        return region.data[: region.size]

    def free(self, address: int) -> None:
        if self._allocations.pop(address, None) is None:
            raise SimulationError(f"cannot free {address:#x}: it is not the start of a live allocation")

    def write(self, address: int, data: NDArray[np.uint8]) -> None:
        region, span = self._span(address, data.size)
        region.data[span] = data.reshape(-1)
        if not region.fully_written:
            region.written[span] = True
            region.note_if_fully_written()

    def read(self, address: int, nbytes: int) -> NDArray[np.uint8]:
        region, span = self._span(address, nbytes)
        if not region.fully_written and not (written := region.written[span]).all():
            count, offset = nbytes - np.count_nonzero(written), span.start + first(~written)
            message = f"{count} bytes of {region} were never written, the first at offset {offset}"
            if region.last_writer:
                message += f"; kernel {region.last_writer} was the last to write there"
            raise SimulationError(message)
        return region.data[span].copy()

    def _span(self, address: int, nbytes: int) -> tuple[Region, slice]:
        region = self._allocations.get(window_of(address))
        if region is None or not 0 <= nbytes <= region.address + region.size - address:
            raise SimulationError(f"out-of-bounds copy: {nbytes} bytes at {address:#x} are not all allocated")
        return region, slice(address - region.address, address - region.address + nbytes)

    def load(self, ptx: str) -> Module:
        code = decode(ptx)
        if not limits.runs_on(code.target, self.arch):
            raise SimulationError(f"PTX for {code.target} does not run on {self.arch}")
        return Module(code)

    def launch(
        self,
        function: Function,
        grid: Sequence[int],
        block: Sequence[int],
        shared_bytes: int,
        parameters: bytes,
        count: bool = False,
        share: float = 1,
    ) -> Counters | None:
        """Runs a kernel to its end. `shared_bytes` is the dynamic shared memory of each block.

        With a `share` below 1, only a sample of the blocks runs, and its counts are scaled to the whole.
        """
        entry, module = function._entry, function._module
        grid, block = _extents(grid), _extents(block)
        self._check_launch(function, grid, block, shared_bytes, len(parameters))
        meter = Meter() if count else None
        variables = [*module._variables, Region.holding(entry.parameters, parameters)]
        memory = LaunchMemory(self._allocations, variables, meter, is_whole=share >= 1)

        block_size, blocks = math.prod(block), sample_blocks(math.prod(grid), share)
        # Memory is doubled by its marks of what was written, and shared memory has a race history too.
        block_bytes = block_size * (entry.register_bytes + 2 * entry.static_bytes("local"))
        block_bytes += 6 * (function.static_shared_bytes + shared_bytes)
        stride = max(1, min(_BATCH_THREADS // block_size, _BATCH_BYTES // max(1, block_bytes)))
        for start in range(0, len(blocks), stride):
            batch = RunningBatch(
                grid, block, np.asarray(blocks[start : start + stride]), memory, self.step_limit
            )
            if meter:
                meter.start_batch(batch)
            memory.start_batch(_private_regions(entry, batch, shared_bytes))
            try:
                with np.errstate(all="ignore"):
                    execute(entry.routine, batch.threads())
            except LocatedFault as fault:
                where = f"{batch.describe(fault.slot)}, {quote_line(module._code.source, fault.line)}"
                raise SimulationError(f"kernel {function.name}, {where}: {fault}") from None
        for region in memory.stored_to:
            region.last_writer = function.name
            region.note_if_fully_written()
        return meter.counters(scale=math.prod(grid) / len(blocks)) if meter else None

    def _check_launch(
        self, function: Function, grid: Extents, block: Extents, shared_bytes: int, parameter_bytes: int
    ) -> None:
        entry = function._entry
        problems = list(limits.shape_violations(grid, block, entry.directives))
        if not 0 <= shared_bytes <= self.most_shared_bytes - function.static_shared_bytes:
            problems.append(
                f"it has {function.static_shared_bytes} static and {shared_bytes} dynamic bytes of shared "
                f"memory, and {self.arch} allows {self.most_shared_bytes} in all"
            )
        if parameter_bytes != entry.parameters.size:
            problems.append(f"it takes {entry.parameters.size} bytes of parameters, not {parameter_bytes}")
        if problems:
            raise SimulationError(
                f"cannot launch kernel {function.name} (PTX line {entry.line}): {problems[0]}"
            )


def _extents(extents: Sequence[int]) -> Extents:
    x, y, z = (*map(int, extents), 1, 1)[: max(3, len(extents))]
    return x, y, z


def _private_regions(entry: Entry, batch: Batch, shared_bytes: int) -> list[Region]:
    copies = {"shared": len(batch.blocks), "local": batch.count}
    return [
        Region(name, space, address, shared_bytes if size is None else size, alignment, copies[space])
        for name, space, address, size, alignment, _ in entry.variables
        if space in copies
    ]
