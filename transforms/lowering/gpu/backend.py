"""Lowering for a GPU, where a block's threads meet at barriers and exchange registers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from mlir import ir

from fuser.dialects.algebra import Fact, Size, example, leaves, maximum, total
from fuser.dialects.context import diagnostic
from fuser.dialects.requirement import Location, Requirement, assumption
from fuser.dialects.source_ops import layout_of
from fuser.dialects.tensor import Tensor
from fuser.errors import FuserValueError
from fuser.transforms.analysis.nest import Nest
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.lowering.abi import Abi
from fuser.transforms.lowering.backend import Outlet, Prefetch
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.code import Code, lanes_of
from fuser.transforms.lowering.elements import Emitter
from fuser.transforms.lowering.gpu.abi import GpuAbi, TableAbi
from fuser.transforms.lowering.gpu.memory import GpuMemory
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.memory import Memory
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.machine.names import machine_named

NARROW_REACH = (1 << 31) - (1 << 24)
"""Bytes and elements. Within this, with room for the last block's overshoot, a GPU's indices are 32 bits."""


@dataclass(frozen=True)
class GpuBackend:
    machine: Gpu

    @staticmethod
    def named(target: str) -> GpuBackend:
        machine = machine_named(target)
        if not isinstance(machine, Gpu):
            raise FuserValueError(f"--lower-to-gpu cannot compile for {machine.name}")
        return GpuBackend(machine)

    def abi(self, location: ir.Location, needs_table: bool) -> Abi:
        return TableAbi(location) if needs_table else GpuAbi(location)

    def insert_code(self, module: ir.Block, units: list[ir.Operation]) -> None:
        for unit in units:
            ir.InsertionPoint(module).insert(unit)

    def index_type(self, tensors: list[Tensor], results: list[Tensor]) -> tuple[str, list[Requirement]]:
        reaches = dict.fromkeys(reach for tensor in tensors for reach in _reaches(tensor))
        reaches |= dict.fromkeys(result.nbytes for result in results)
        longest = max(reaches, key=example)
        if example(longest) < NARROW_REACH:
            dtype, predicate, assumed = "i32", "lt", list(reaches)
        else:
            dtype, predicate, assumed = "i64", "ge", [longest]
        at_run_time = (reach for reach in assumed if not isinstance(reach, int))
        return dtype, [assumption(reach, predicate, NARROW_REACH, "a tensor's span") for reach in at_run_time]

    def check_parameters(self, count: int, location: Location | None) -> None:
        if count > (most := self.machine.parameter_slots):
            raise diagnostic(f"the kernel needs more than CUDA's limit of {most} parameters", location)

    def memory(self, indexer: Indexer) -> Memory:
        return GpuMemory(indexer, self.machine.vector_bytes)

    def prefetcher(self, emitter: Emitter, nests: KernelNests, passes: list[list[Nest]]) -> Prefetch | None:
        """Other warps run while one waits."""
        return None

    def outlet(self, indexer: Indexer, nests: KernelNests, results: list[Buffer]) -> Outlet | None:
        return None

    def any_lane(self, code: Code, mask: ir.Value) -> ir.Value:
        return code.fold_lanes("arith.ori", mask)

    def barrier(self, emitter: Emitter) -> None:
        emitter.code.create("gpu.barrier", [])
        emitter.release_staged()

    def from_neighbour(self, code: Code, value: ir.Value, distance: int) -> ir.Value:
        if lanes := lanes_of(value):
            return code.vector(
                [self.from_neighbour(code, code.lane(value, k), distance) for k in range(lanes)]
            )
        operands = value, code.integer(distance, "i32"), code.integer(self.machine.warp_size, "i32")
        mode = ir.Attribute.parse("#gpu<shuffle_mode xor>")
        return code.create("gpu.shuffle", [value.type, "i1"], *operands, mode=mode).results[0]

    def accumulator_lanes(self, reduction: Tensor, lanes: int, rows: int) -> int:
        return 1


def _reaches(tensor: Tensor) -> Iterator[Size]:
    """Bounds on the magnitudes that indexing the tensor involves."""
    if any(isinstance(leaf, Fact) for leaf in leaves(*tensor.shape)):
        return  # An argument, whose view has its sizes.
    yield tensor.size * 2
    if tensor.in_memory:
        yield total(maximum(stride, -stride) * n for stride, n in zip(layout_of(tensor)[0], tensor.shape))
    yield from (2 * maximum(shift, -shift) for shift in tensor.shifts)
