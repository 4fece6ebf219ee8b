"""The space of a whole kernel, which recomputation and scheduling must agree on."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from fuser.dialects.algebra import Atom, Size, example, product, variables
from fuser.dialects.axis_ops import axes_of
from fuser.dialects.function import Function
from fuser.dialects.scatter_ops import Deposit
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.demands import positions_of
from fuser.transforms.analysis.frame import Frame, frame_variables, reference_tensor
from fuser.transforms.analysis.space import Dim, Space
from fuser.transforms.analysis.survey import Access, Survey
from fuser.transforms.analysis.walk import walk_of
from fuser.transforms.machine.model import Machine


class KernelSpace(Space):
    """The frame of a kernel, refined, and paired if it has no reductions.

    With `one_turn`, a kernel with tallies is narrowed to one of their turns. `turn` is the dim left out.
    """

    def __init__(
        self, kernel: Function, machine: Machine, pairs: bool = True, one_turn: bool = False
    ) -> None:
        self.kernel, self.machine = kernel, machine
        self.frame = frame = Frame.of(kernel)
        self.order = positions_of(kernel.tensors())
        self.reference = reference_tensor(frame)
        index = frame_variables(frame.shape)
        roots = list(frame.roots(index))
        survey = Survey(self.order, roots)
        self.walk = walk = walk_of(kernel, survey)
        stores = (
            Access.of(root, "store", None if isinstance(root.tensor, Deposit) else kernel.store_of(number))
            for number, root in enumerate(roots)
            if number not in frame.tallies
        )
        limits = (limit for number in range(len(roots)) for limit in frame.place(number, index)[1])
        origins = [at for tile in survey.tiles.values() for at in tile.origin]
        # The rows come first, so that their divisions are the ones that refinement removes.
        self._row_count = len(survey.rows)
        pinned = [*survey.rows, *origins, *limits, walk.position(index) if walk else 0]
        super().__init__(axes_of(self.reference), index, stores, survey, pinned)
        if walk and walk.span:
            self.split(self.walked[0], walk.span)
        self.turn = self._take_one_turn() if one_turn and frame.tallies else None
        self.refine()
        for position in self._row_positions:
            self.nest_by_steps(position)
        if pairs and not survey.reductions and not walk:
            self.pair()

    def _take_one_turn(self) -> Dim:
        axis, count = self.frame.turns.pop()
        turn, _ = self.split(self.dims_in([self.index[axis]])[0], count)
        self.dims.remove(turn)
        self.accesses = [
            replace(a, weight=a.weight // example(turn.extent)) if turn.variable in variables(*a.index) else a
            for a in self.accesses
        ]
        return turn

    @property
    def walked(self) -> list[Dim]:
        """The dims that one block must go through in order."""
        return self.dims_in(self.pinned[-1:])

    @property
    def _row_positions(self) -> list[Size]:
        return self.pinned[: self._row_count]

    @property
    def rows(self) -> list[Dim]:
        """The dims that pick a row of the reductions."""
        return self.dims_in(self._row_positions)

    @property
    def row_parts(self) -> list[list[Dim]]:
        """For each axis of the reductions' results, the dims that make up a position on it."""
        return [self.dims_in([position]) for position in self._row_positions]

    @property
    def within_row(self) -> list[Dim]:
        return [dim for dim in self.looped if dim not in self.rows]

    @property
    def column(self) -> Dim:
        """The dim that picks a row, along which most of the input streams. It leaps over no other rows."""
        leaping = {dim for parts in self.row_parts for dim in parts[:-1]}
        column = self.streaming_dim([dim for dim in self.rows if dim not in leaping], "load")
        assert column is not None
        return column

    @property
    def row_length(self) -> Size:
        """The most elements that any pass over a row visits."""
        own = product(dim.extent for dim in self.dims if dim not in self.rows)
        return max([*map(reduced_length, self.survey.reductions), own], key=example)

    @property
    def revisits_rows(self) -> bool:
        """Whether something goes over a row again, knowing a reduction of it or to tally it."""
        if self.frame.tallies:
            return True
        return self.normalizes or any(tensor.reduces for tensor in self._after_reductions)

    @property
    def normalizes(self) -> bool:
        """Whether a reduction is broadcast back into a result."""
        return len(self.rows) < len(self.dims) and not self._after_reductions.isdisjoint(self.frame.results)

    @cached_property
    def _after_reductions(self) -> set[Tensor]:
        after: set[Tensor] = set()
        for tensor in self.order:
            if any(operand.reduces or operand in after for operand in tensor.operands):
                after.add(tensor)
        return after

    @property
    def reduces_across_rows(self) -> bool:
        """Whether neighbours in memory belong to different rows, as in a sum over the first axis."""
        loads = self.heavy("load")

        def lies_along(load: Access, row: Atom) -> bool:
            return load.streams_along(row) or load.prefers(row, variables(load.address))

        along = [a for a in loads if any(lies_along(a, dim.variable) for dim in self.rows)]
        return 2 * sum(a.weight for a in along) > sum(a.weight for a in loads)

    @property
    def staged_bytes(self) -> int:
        """The least that a block needs for the tiles that the kernel already has."""
        return sum(example(tile.size) * t.itemsize for t, tile in self.survey.tiles.items())

    @property
    def register_capacity(self) -> int:
        """The longest row that a block can keep in its registers."""
        elements = example(product(dim.extent for dim in self.rows) * self.row_length)
        held: dict[Tensor, int] = {}
        for load in self.heavy("load"):
            # An input that is the same for every row, such as a weight, is used once and need not be kept.
            if not self.rows or set(self.dims_in([load.address])) & set(self.rows):
                words = load.weight // load.itemsize * max(1, load.itemsize // 4)
                held[load.tensor] = max(held.get(load.tensor, 0), words)
        widest = max(reduce.itemsize // 4 for reduce in self.survey.reductions)
        words = max(round(sum(held.values()) / elements), widest, 1)
        words += sum(max(1, tally.itemsize // 4) for tally in self.frame.tallies.values())
        return self.machine.row_registers >> (words - 1).bit_length()

    @property
    def keeps_rows_in_registers(self) -> bool:
        has_tail = any(isinstance(tensor, Stage) and tensor.row_tail for tensor in self.survey.tiles)
        fits = self.machine.row_registers > 0 and (
            has_tail or example(self.row_length) <= self.register_capacity
        )
        return self.revisits_rows and not self.reduces_across_rows and fits


def reduced_length(reduce: Tensor) -> Size:
    return product(reduce.looped_over.shape[axis] for axis in reduce.reduced_axes)
