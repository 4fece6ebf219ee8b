"""Puts the simulator behind the GPU launch path."""

import contextlib
import math
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fuser.runtime.arrays import ArrayView
from fuser.runtime.artifact import Artifact
from fuser.runtime.control import Op
from fuser.runtime.evaluation import Sizes, buffer_bytes
from fuser.runtime.gpu import Bytes, GpuExecutable
from fuser.runtime.status import Checks, DeferredChecks, StatusPool
from fuser.simulator import Counters, Device

SAMPLED_FROM = 64 << 20
"""A call whose arrays have so many bytes is profiled from a sample of its blocks."""
SAMPLE_BYTES = 2 << 20


class LaunchShape(NamedTuple):
    blocks: int
    threads: int
    shared_bytes: int


class Counted(NamedTuple):
    launches: list[tuple[str, Counters]]
    shapes: list[LaunchShape]
    sampled: bool


class SimExecutable(GpuExecutable):
    """An artifact, loaded on a simulated device of its own."""

    def __init__(self, artifact: Artifact, deferred: DeferredChecks) -> None:
        super().__init__(artifact.plan)
        assert artifact.arch is not None
        self.device = Device(artifact.arch)
        sources = {kernel.name: kernel.ptx or "" for kernel in artifact.compiled}
        functions = {name: self.device.load(ptx).function(name) for name, ptx in sources.items()}
        launches = enumerate(artifact.plan.launches)
        self.launches = {
            n: (functions[each.kernel], each.block) for n, each in launches if not each.library_step
        }
        self.constants = [self.device.allocate(len(constant)) for constant in artifact.plan.constants]
        for address, constant in zip(self.constants, artifact.plan.constants):
            self.device.write(address, np.frombuffer(constant, np.uint8))
        self.checks = Checks(artifact.plan, StatusPool(self.device.allocate_mapped), deferred)
        weakref.finalize(self, self.checks.close)

    def open_queue(self, arrays: list[ArrayView]) -> contextlib.nullcontext["_Queue"]:
        return contextlib.nullcontext(_Queue(self, counting=False))

    def count(self, arguments: Sequence[Any], sizes: Sizes) -> Counted:
        """A sample leaves most values uncomputed, so a plan whose host looks at them is run whole."""
        plan = self._plan
        nbytes = sum(array.span()[1] for array in arguments if isinstance(array, ArrayView))
        nbytes += sum(buffer_bytes(plan, sizes))
        looks_at_values = any(launch.library_step for launch in plan.launches) or any(
            instruction[0] == Op.LEAVE_UNLESS for instruction in self._control.instructions
        )
        if nbytes < SAMPLED_FROM or looks_at_values:
            queue = _Queue(self, counting=True)
            self.run_on(queue, arguments, sizes)
        else:
            queue = _SamplingQueue(self, SAMPLE_BYTES / nbytes)
            self.run_on(queue, arguments, sizes, fetches=False)
        return Counted(queue.counters, queue.shapes, queue.share_of_blocks < 1)


class _Allocation:
    def __init__(self, device: Device, nbytes: int) -> None:
        self._device = device
        self.address = device.allocate(nbytes)

    def release(self) -> None:
        self._device.free(self.address)


class _Queue:
    """All work is done as soon as it is queued."""

    is_captured = False
    share_of_blocks: float = 1

    def __init__(self, executable: SimExecutable, counting: bool) -> None:
        self._device = executable.device
        self._launches = executable.launches
        self._counting = counting
        self.constants: Sequence[int] = executable.constants
        self.checks = executable.checks
        self.counters: list[tuple[str, Counters]] = []
        self.shapes: list[LaunchShape] = []

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any], is_result: bool) -> _Allocation:
        return _Allocation(self._device, math.prod(shape) * dtype.itemsize)

    def write(self, address: int, data: Bytes) -> None:
        self._device.write(address, data)

    def read(self, address: int, nbytes: int) -> Bytes:
        return self._device.read(address, nbytes)

    def wait(self) -> None:
        pass

    def launch(self, position: int, grid: tuple[int, int, int], shared_bytes: int, parameters: bytes) -> None:
        function, block = self._launches[position]
        counters = self._device.launch(
            function, grid, block, shared_bytes, parameters, self._counting, self.share_of_blocks
        )
        if counters is not None:
            self.counters.append((function.name, counters))
            shared_bytes += function.static_shared_bytes
            self.shapes.append(LaunchShape(math.prod(grid), math.prod(block), shared_bytes))

    def share(self, allocation: Any) -> NoReturn:
        raise AssertionError("a simulated Program accepts no device arrays")


class _SamplingQueue(_Queue):
    """Runs some blocks of each launch. Floats that the others would have left for a later launch are 1."""

    def __init__(self, executable: SimExecutable, share_of_blocks: float) -> None:
        super().__init__(executable, counting=True)
        self.share_of_blocks = share_of_blocks

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any], is_result: bool) -> _Allocation:
        allocation = super().allocate(shape, dtype, is_result)
        data = self._device.assume_written(allocation.address)
        if dtype.kind not in "biu" and not is_result:
            data.view(dtype).fill(1)  # Zeros would send divisions down their slow paths.
        return allocation
