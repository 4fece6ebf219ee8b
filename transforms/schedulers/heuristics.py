"""What each target's schedulers offer: for each kind of kernel, a function from its space to parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from fuser.dialects.function import Function
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.schedulers.parameters import Parameters, TileScheduler
from fuser.transforms.schedulers.transposition import Transposition


class Heuristics(Protocol):
    """`shrink` asks for tiles that many times smaller, for when they did not fit."""

    @property
    def longest_unrolled_axis(self) -> int:
        """An axis this short that is innermost in memory is unrolled, and vectors run along another."""

    @property
    def longest_unrolled_row(self) -> int:
        """Where each lane takes a row, one this short is unrolled."""

    def runs_across_rows(self, space: KernelSpace) -> bool:
        """Whether each lane should take a row of the reductions."""

    def pointwise(self, space: KernelSpace, unrolls: bool) -> Parameters: ...

    def staged(self, space: KernelSpace, shrink: int) -> Parameters: ...

    def with_staged_rows(self, space: KernelSpace) -> Function:
        """The kernel, with any stages that the parameters from `along_rows` count on."""

    def along_rows(self, space: KernelSpace) -> Parameters: ...

    def across_rows(self, space: KernelSpace, shrink: int) -> Parameters: ...

    def in_order(self, space: KernelSpace) -> Parameters:
        """For a scan or a scatter, whose `walked` dims one block must go through."""

    def transpose_sides(self, space: KernelSpace, transposition: Transposition) -> tuple[int, int]:
        """A tile's, in elements: along the result's rows, and along the input's."""

    def transposed(
        self, space: KernelSpace, transposition: Transposition, sides: Sequence[int]
    ) -> Parameters: ...

    def tiles_beside(self, threads: int, across: bool) -> TileScheduler:
        """For a kernel whose reference loops are written by hand."""
