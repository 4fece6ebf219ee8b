"""What the shared lowering leaves to each target."""

from __future__ import annotations

from typing import Protocol

from mlir import ir

from fuser.dialects.requirement import Location, Requirement
from fuser.dialects.tensor import Tensor, Use
from fuser.transforms.analysis.nest import Nest
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.lowering.abi import Abi
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.code import Code
from fuser.transforms.lowering.deposits import Depositor
from fuser.transforms.lowering.elements import Emitter
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.loops import LoopNest
from fuser.transforms.lowering.memory import Memory
from fuser.transforms.lowering.variants import Body
from fuser.transforms.machine.model import Machine


class Prefetch(Protocol):
    def emit(self, nest: Nest, loops: LoopNest, body: Body) -> None:
        """Fetches, from within a body, what later ones will load."""

    def later_target(self, nest: Nest, use: Use, depositor: Depositor) -> None:
        """Fetches, from one point of a scatter, what a later one will write to."""

    def next_block(self, line: ir.Value) -> None:
        """Fetches one line of what the next block will load, once this one has loaded all that it needs."""


class Outlet(Protocol):
    """Stands between a block and the results."""

    buffers: list[Buffer]

    def flush(self, prefetcher: Prefetch | None) -> None:
        """Passes on what the block has written to the `buffers`."""


class Backend(Protocol):
    @property
    def machine(self) -> Machine: ...

    def abi(self, location: ir.Location, needs_table: bool) -> Abi:
        """`needs_table` says that `slot_at` will be used."""

    def insert_code(self, module: ir.Block, units: list[ir.Operation]) -> None:
        """Puts what the kernels became beside the host functions."""

    def index_type(self, tensors: list[Tensor], results: list[Tensor]) -> tuple[str, list[Requirement]]:
        """The integer type of a kernel's indices, and what that choice assumes."""

    def check_parameters(self, count: int, location: Location | None) -> None: ...

    def memory(self, indexer: Indexer) -> Memory: ...

    def prefetcher(
        self, emitter: Emitter, nests: KernelNests, passes: list[list[Nest]]
    ) -> Prefetch | None: ...

    def outlet(self, indexer: Indexer, nests: KernelNests, results: list[Buffer]) -> Outlet | None: ...

    def any_lane(self, code: Code, mask: ir.Value) -> ir.Value: ...

    def barrier(self, emitter: Emitter) -> None:
        """Makes what any thread of the block has stored in a tile visible to the others."""

    def from_neighbour(self, code: Code, value: ir.Value, distance: int) -> ir.Value:
        """The value in the thread of this warp whose number differs by the bit `distance`."""

    def accumulator_lanes(self, reduction: Tensor, lanes: int, rows: int) -> int:
        """How many to keep, of a vector whose lanes all belong to one sum, for each of `rows`."""
