"""Puts the simulator behind the GPU launch path."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from fuser.runtime.arrays import ArrayView
from fuser.runtime.artifact import Artifact
from fuser.runtime.evaluation import Sizes
from fuser.runtime.gpu import Bytes, GpuExecutable
from fuser.runtime.plan import Launch
from fuser.simulator import Counters, Device, Function, Profile


class SimExecutable(GpuExecutable):
    """An artifact, loaded on a simulated device of its own."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact.plan)
        assert artifact.arch is not None
        self.device = Device(artifact.arch)
        sources = {kernel.name: kernel.ptx or "" for kernel in artifact.kernels}
        self._functions = {name: self.device.load(ptx).function(name) for name, ptx in sources.items()}
        self._constants = [self.device.allocate(len(constant)) for constant in artifact.plan.constants]
        for address, constant in zip(self._constants, artifact.plan.constants):
            self.device.write(address, np.frombuffer(constant, np.uint8))

    def open_queue(self, arrays: list[ArrayView]) -> contextlib.nullcontext["_Queue"]:
        return contextlib.nullcontext(_Queue(self.device, self._functions, self._constants, counting=False))

    def profile(self, arguments: Sequence[Any], sizes: Sizes) -> Profile:
        queue = _Queue(self.device, self._functions, self._constants, counting=True)
        self.run_on(queue, arguments, sizes)
        return Profile(queue.counters)


class _Allocation:
    def __init__(self, device: Device, nbytes: int) -> None:
        self._device = device
        self.address = device.allocate(nbytes)

    def release(self) -> None:
        self._device.free(self.address)


class _Queue:
    def __init__(
        self, device: Device, functions: dict[str, Function], constants: Sequence[int], counting: bool
    ) -> None:
        self._device = device
        self._functions = functions
        self._counting = counting
        self.constants = constants
        self.counters: list[tuple[str, Counters]] = []

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> _Allocation:
        return _Allocation(self._device, math.prod(shape) * dtype.itemsize)

    def write(self, address: int, data: Bytes) -> None:
        self._device.write(address, data)

    def zero(self, address: int, nbytes: int) -> None:
        self._device.write(address, np.zeros(nbytes, np.uint8))

    def read(self, address: int, nbytes: int) -> Bytes:
        return self._device.read(address, nbytes)

    def launch(
        self, launch: Launch, grid: tuple[int, int, int], shared_bytes: int, parameters: bytes
    ) -> None:
        function = self._functions[launch.kernel]
        counters = self._device.launch(function, grid, launch.block, shared_bytes, parameters, self._counting)
        if counters is not None:
            self.counters.append((launch.kernel, counters))

    def share(self, allocation: Any) -> NoReturn:
        raise AssertionError("a simulated Program accepts no device arrays")
