"""Emits scans: a prefix within each vector, then across a warp, and then on top of the total so far."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from mlir import ir

from fuser.dialects.algebra import Size, Variable, greatest, product, variables
from fuser.dialects.algebra.indices import dense_strides, offset
from fuser.dialects.scan_ops import Scan
from fuser.dialects.tensor import Use
from fuser.transforms.analysis.frame import frame_variables
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.analysis.survey import survey_of
from fuser.transforms.analysis.walk import walk_of
from fuser.transforms.lowering.backend import Backend
from fuser.transforms.lowering.code import lanes_of
from fuser.transforms.lowering.elements import Elements, Emitter


class Scanner:
    """Advances a kernel's scans at each point, whether or not a result needs them there.

    `roots` has each scan at each point of the nest. Totals are on the stack, with a slot for each iteration
    of the loops inside the walk that pick another row.
    """

    @staticmethod
    def of(nests: KernelNests, emitter: Emitter, backend: Backend) -> Scanner | None:
        has_scans = any(isinstance(tensor, Scan) for tensor in nests.order)
        return Scanner(nests, emitter, backend) if has_scans else None

    def __init__(self, nests: KernelNests, emitter: Emitter, backend: Backend) -> None:
        self._code, self._indexer, self._backend = emitter.code, emitter.indexer, backend
        self._nest = nest = nests.results[0]
        survey, frame = survey_of(nests.kernel), frame_variables(nests.frame.shape)
        walk, wanted = walk_of(nests.kernel, survey), survey.demands.wanted
        assert walk is not None
        self._scans = [tensor for tensor in nests.order if isinstance(tensor, Scan) and tensor in wanted]
        self.roots = [
            Use(scan, tuple(0 if at == 0 else point.at[frame.index(at)] for at in index), point.predicate)
            for point in nest.points
            for scan in self._scans
            for index in wanted[scan]
        ]
        along = walk.loops_along(nest.loops) or []
        bindings = {binding for axis, binding in nest.loops.bound if axis in along}
        self._has_lanes = "vector" in bindings and nest.lane is not None
        self._threads = nest.width if "thread" in bindings else 1
        steps = [loop.position for loop in nest.path if nest.loops.axes[loop.number] in along]
        self._steps = [loop for loop in nest.serial if loop in steps]
        inside = itertools.dropwhile(lambda loop: loop not in self._steps, nest.serial)
        self._rows: list[Variable] = [loop for loop in inside if loop not in self._steps]
        self._along = variables(*self._steps, nest.lane if nest.lane and self._has_lanes else 0)
        self._along |= variables(nest.thread if self._threads > 1 else 0)
        self._total_lanes = None if self._has_lanes or nest.lane is None else nest.lanes

    @property
    def shuffles(self) -> bool:
        """Whether all threads of a warp must then take the same path."""
        return self._threads > 1

    def advance(self, roots: Sequence[Use | None], elements: Elements) -> None:
        """Computes a body's roots point by point: the nest's writes, which come first, and then its own."""
        points, count = self._nest.points, len(self._nest.writes)
        writes, own = iter(roots[:count]), iter(roots[count:])
        for point in points:
            for scan, use in zip(self._scans, own):
                self._code.remember(scan, self._step(scan, use, elements, is_first=point is points[0]))
            for use in filter(None, itertools.islice(writes, count // len(points))):
                elements.value(use.tensor, use.at)

    def _masked(self, use: Use, value: ir.Value, identity: ir.Value) -> ir.Value:
        relevant = tuple(condition for condition in use.predicate if variables(condition) & self._along)
        return self._code.select(self._indexer.condition(relevant), value, identity)

    def _step(self, scan: Scan, use: Use | None, elements: Elements, is_first: bool) -> ir.Value:
        code, (combiner, start) = self._code, scan.combiner()
        identity = code.constant(start)
        value = identity if use is None else self._masked(use, elements.value(scan.source, use.at), identity)
        value = code.splat(value, self._indexer.lanes)
        slot, declared = self._slot(scan, identity), code.type(scan.dtype, self._total_lanes)
        before = code.op("llvm.load", declared, slot)
        if is_first:
            is_at_start = self._indexer.condition(tuple(-loop for loop in self._steps))
            before = code.splat(code.select(is_at_start, identity, before), self._total_lanes)
        if self._has_lanes:
            value = self._within_vector(combiner, identity, value)
        total = code.lane(value, self._nest.lanes - 1) if self._has_lanes else value
        ahead = before
        for distance in (1 << bit for bit in range(self._threads.bit_length() - 1)):
            other = self._backend.from_neighbour(code, total, distance)
            is_later: Size = self._nest.thread // distance % 2 - 1
            ahead = code.select(
                self._indexer.condition((is_later,)), code.apply(combiner, ahead, other), ahead
            )
            total = code.apply(combiner, total, other)
        # The next step waits only for this one op, and not for the shuffles.
        code.create("llvm.store", [], code.apply(combiner, before, total), slot)
        return code.apply(combiner, ahead, value)

    def _within_vector(self, combiner: str, identity: ir.Value, value: ir.Value) -> ir.Value:
        code, lanes = self._code, lanes_of(value) or 1
        padding = code.splat(identity, lanes)
        for distance in (1 << bit for bit in range(lanes.bit_length() - 1)):
            earlier = code.shuffle(padding, value, range(lanes - distance, 2 * lanes - distance))
            value = code.apply(combiner, earlier, value)
        return value

    def _slot(self, scan: Scan, identity: ir.Value) -> ir.Value:
        code, declared = self._code, self._code.type(scan.dtype, self._total_lanes)
        extents = [loop.extent for loop in self._rows]

        def allocate() -> ir.Value:
            count = code.integer(int(greatest(product(extents))), "i32")
            slots = code.op("llvm.alloca", "!llvm.ptr", count, elem_type=ir.TypeAttr.get(declared))
            # One that becomes a register must not be undefined.
            code.create("llvm.store", [], code.splat(identity, self._total_lanes), slots)
            return slots

        position = self._indexer.value(offset(self._rows, dense_strides(extents)))
        return code.advance(code.in_prologue(("totals", scan), allocate), position, declared)
