"""The one launch path of "cuda" and "sim": copies, allocation, parameter packing and index checks."""

import contextlib
import struct
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fuser.runtime.arrays import ArrayView, from_host, leading_array, memory_at
from fuser.runtime.control import Control, Op
from fuser.runtime.dtypes import DTYPES, scalar_bits
from fuser.runtime.evaluation import WORD_MASK, Sizes, buffer_bytes, recompute
from fuser.runtime.library_steps import arrays_of, run_step
from fuser.runtime.plan import ALIGNMENT, Compute, LibraryStep, Plan
from fuser.runtime.status import Checks
from fuser.runtime.writing import as_numpy

if TYPE_CHECKING:
    from fuser.runtime import _native

Bytes = np.ndarray[Any, np.dtype[np.uint8]]


class Allocation(Protocol):
    address: int

    def release(self) -> None:
        """Frees the memory once the work already queued is done."""


class Queue(Protocol):
    """An ordered stream of work on one device, where a Program's kernels and constants are loaded."""

    constants: Sequence[int]
    checks: Checks
    is_captured: bool

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any], is_result: bool) -> Allocation: ...

    def write(self, address: int, data: Bytes) -> None: ...

    def read(self, address: int, nbytes: int) -> Bytes:
        """Waits for the work already queued."""

    def wait(self) -> None:
        """Does nothing during a capture."""

    def launch(self, position: int, grid: tuple[int, int, int], shared_bytes: int, parameters: bytes) -> None:
        """Queues one of the plan's launches."""

    def share(self, allocation: Any) -> Any:
        """Gives the memory away, as a device array of the arguments' kind."""


class GpuExecutable:
    """Runs a plan on whatever queue a subclass opens."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._control = Control(plan)
        swapped = (buffer for action in plan.control if action.op == "swap" for buffer in action.operands)
        self._returnable = {*plan.results, *swapped}

    def open_queue(self, arrays: list[ArrayView]) -> AbstractContextManager[Queue]:
        raise NotImplementedError

    def runner(self, arrays: list[ArrayView]) -> "_native.Runner | None":
        """What runs calls on arrays like these from C, if anything does."""
        return None

    def run(self, arguments: Sequence[Any], sizes: Sizes) -> list[Any]:
        with self.open_queue([array for array in arguments if isinstance(array, ArrayView)]) as queue:
            return self.run_on(queue, arguments, sizes)

    def run_on(self, queue: Queue, arguments: Sequence[Any], sizes: Sizes, fetches: bool = True) -> list[Any]:
        """Unless it `fetches`, no result comes back and no host array is written."""
        plan = self._plan
        queue.checks.deferred.raise_pending(queue.wait)
        nbytes = buffer_bytes(plan, sizes)
        buffers: dict[int, Allocation] = {}
        temporaries: list[Allocation] = []
        leader = leading_array([array for array in arguments if isinstance(array, ArrayView)])
        try:
            words = [
                scalar_bits(value, declared.dtype)
                if declared.rank is None
                else _place(queue, value, temporaries)
                for value, declared in zip(arguments, plan.arguments)
            ]
            with _status_address(queue) as status:
                self._launch_all(queue, sizes, words, status, buffers, leader)
            if not fetches:
                return []
            for position in plan.written:
                _fetch(queue, arguments[position], words[position])

            if leader is not None and leader.device is not None:
                return [queue.share(buffers.pop(result)) for result in plan.results]
            results = []
            for result in plan.results:
                data = queue.read(buffers[result].address, nbytes[result])
                array = data.view(DTYPES[plan.buffers[result].dtype]).reshape(sizes.shapes[result])
                results.append(from_host(array, np if leader is None else leader.library))
            return results
        finally:
            for allocation in (*temporaries, *buffers.values()):
                allocation.release()

    def _launch_all(
        self,
        queue: Queue,
        sizes: Sizes,
        words: list[int],
        status: int,
        buffers: dict[int, Allocation],
        leader: ArrayView | None,
    ) -> None:
        plan, code, places = self._plan, self._control.instructions, self._control.cells
        cells, following = list(sizes.cells), 0
        while following < len(code):
            op, first, second, third = code[following]
            following += 1
            match op:
                case Op.ALLOCATE:
                    dtype = DTYPES[plan.buffers[first].dtype]
                    buffers[first] = queue.allocate(sizes.shapes[first], dtype, first in self._returnable)
                case Op.RELEASE:
                    buffers.pop(first).release()
                case Op.LAUNCH if min((sized := sizes.launches[first]).grid) > 0:
                    slots = list(sized.words)
                    for slot, parameter in enumerate(plan.launches[first].parameters):
                        match parameter.source:
                            case "argument":
                                slots[slot] = words[parameter.position]
                            case "buffer":
                                slots[slot] = buffers[parameter.position].address
                            case "constant":
                                slots[slot] = queue.constants[parameter.position]
                            case "status" | "deferred_status":
                                slots[slot] = status
                            case "register" if parameter.position in places:
                                slots[slot] = cells[places[parameter.position]] & WORD_MASK
                    parameters = struct.pack(f"<{len(slots)}Q", *slots)
                    if library_step := plan.launches[first].library_step:
                        _run_library_step(queue, library_step, parameters, leader)
                    else:
                        queue.launch(first, sized.grid, sized.scratch_bytes, parameters)
                case Op.SWAP:
                    buffers[first], buffers[second] = buffers[second], buffers[first]
                case Op.START:
                    cells[first] = 0
                case Op.LEAVE_AT if cells[first] >= cells[second]:
                    following = third
                case Op.LEAVE_UNLESS if not queue.read(buffers[first].address, 1)[0]:
                    following = third
                case Op.COMPUTE:
                    step = plan.steps[first]
                    assert isinstance(step, Compute)
                    cells[places[first]] = recompute(step, *(cells[places[each]] for each in step.operands))
                case Op.REPEAT:
                    cells[first] += 1
                    following = second


@contextlib.contextmanager
def _status_address(queue: Queue) -> Iterator[int]:
    """Gives the status for a call's kernels. If the call waits for them, this then raises what they found."""
    checks = queue.checks
    if checks.are_deferred or (checks.are_awaited and queue.is_captured):
        yield checks.deferred_status().address
    elif checks.are_awaited:
        status = checks.pool.take()
        try:
            yield status.address
        finally:
            queue.wait()  # Even after a failure, so that nothing writes the status once another call has it.
            checks.settle(status)
    else:
        yield 0


def _run_library_step(queue: Queue, step: LibraryStep, parameters: bytes, leader: ArrayView | None) -> None:
    """It runs where the arguments' library does, so for host arrays its operands go there and back."""
    arrays = arrays_of(step, parameters)
    if leader is not None and leader.device is not None:
        run_step(step, arrays, leader.library, leader.device)
        return
    on_host = []
    for number, array in enumerate(arrays):
        lowest, nbytes = array.span()
        data = queue.read(lowest, nbytes) if number < step.operand_count else np.empty(nbytes, np.uint8)
        on_host.append(array._replace(address=data.ctypes.data + array.address - lowest, owner=data))
    run_step(step, on_host, leader and leader.library)
    for array, copy in list(zip(arrays, on_host))[step.operand_count :]:
        queue.write(array.address, copy.owner)


def _place(queue: Queue, array: ArrayView, temporaries: list[Allocation]) -> int:
    """The array's address on the device. A host array is copied there with its strides and alignment."""
    if array.device is not None:
        return array.address
    lowest, nbytes = array.span()
    padding = lowest % ALIGNMENT
    temporaries.append(queue.allocate((padding + nbytes,), DTYPES["uint8"], is_result=False))
    start = temporaries[-1].address + padding
    if nbytes:
        queue.write(start, memory_at(lowest, (nbytes,), DTYPES["uint8"], array.owner))
    return start + array.address - lowest


def _fetch(queue: Queue, array: ArrayView, address: int) -> None:
    """Copies a host array's elements back from `address`, and leaves what lies between them alone."""
    lowest, nbytes = array.span()
    if array.device is None and nbytes:
        ahead = array.address - lowest
        data = queue.read(address - ahead, nbytes)
        as_numpy(array)[...] = as_numpy(array._replace(address=data.ctypes.data + ahead, owner=data))
