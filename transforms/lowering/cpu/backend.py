"""Lowering for a CPU, where a block is one thread's and so needs no cooperation."""

from __future__ import annotations

from dataclasses import dataclass

from mlir import ir

from fuser.dialects.attributes import to_attribute
from fuser.dialects.requirement import Location, Requirement
from fuser.dialects.tensor import Tensor
from fuser.errors import FuserValueError
from fuser.transforms.analysis.nest import Nest
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.lowering.abi import Abi, create_with_body
from fuser.transforms.lowering.backend import Outlet, Prefetch
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.code import Code
from fuser.transforms.lowering.cpu.abi import CpuAbi
from fuser.transforms.lowering.cpu.memory import CpuMemory
from fuser.transforms.lowering.cpu.prefetch import Prefetcher
from fuser.transforms.lowering.cpu.runs import GatheredRuns
from fuser.transforms.lowering.elements import Emitter
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.memory import Memory
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.machine.names import machine_named

KERNELS_MODULE = "cpu.kernels"


@dataclass(frozen=True)
class CpuBackend:
    machine: Cpu

    @staticmethod
    def named(target: str) -> CpuBackend:
        machine = machine_named(target)
        if not isinstance(machine, Cpu):
            raise FuserValueError(f"--lower-to-cpu cannot compile for {machine.name}")
        return CpuBackend(machine)

    def abi(self, location: ir.Location, needs_table: bool) -> Abi:
        return CpuAbi(location)

    def insert_code(self, module: ir.Block, units: list[ir.Operation]) -> None:
        """They share a module, which becomes one object file."""
        if units:
            name, point = to_attribute(KERNELS_MODULE), ir.InsertionPoint(module)
            body = (
                create_with_body("builtin.module", ir.Location.unknown(), point, sym_name=name)
                .regions[0]
                .blocks.append()
            )
            for unit in units:
                ir.InsertionPoint(body).insert(unit)

    def index_type(self, tensors: list[Tensor], results: list[Tensor]) -> tuple[str, list[Requirement]]:
        return "i64", []

    def check_parameters(self, count: int, location: Location | None) -> None:
        """They are passed in an array of any length."""

    def memory(self, indexer: Indexer) -> Memory:
        return CpuMemory(indexer, self.machine)

    def prefetcher(self, emitter: Emitter, nests: KernelNests, passes: list[list[Nest]]) -> Prefetch | None:
        return None if nests.kernel.sweep else Prefetcher(emitter, nests, passes, self.machine)

    def outlet(self, indexer: Indexer, nests: KernelNests, results: list[Buffer]) -> Outlet | None:
        return GatheredRuns(indexer, nests, results, self.machine)

    def any_lane(self, code: Code, mask: ir.Value) -> ir.Value:
        return code.op("vector.reduction", "i1", mask, kind=ir.Attribute.parse("#vector.kind<or>"))

    def barrier(self, emitter: Emitter) -> None:
        """A thread sees its own stores."""

    def from_neighbour(self, code: Code, value: ir.Value, distance: int) -> ir.Value:
        raise AssertionError("a warp of one thread has no neighbours")

    def accumulator_lanes(self, reduction: Tensor, lanes: int, rows: int) -> int:
        """A sum keeps one register, as its compensation costs more than its latency.

        The rest keep all, shared among the rows, which hide each other's latency.
        """
        is_sum = reduction.combiner()[0] in ("arith.addf", "arith.addi")
        register = min(lanes, self.machine.vector_bytes // reduction.itemsize)
        return register if is_sum else max(register, lanes >> (rows - 1).bit_length())
