"""Schedules one kernel: picks its kind, asks the target's heuristics, and shrinks tiles until they fit."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from fuser.dialects.algebra import Size, ceildiv, example, product
from fuser.dialects.axis_ops import Axis
from fuser.dialects.function import Function
from fuser.dialects.scatter_ops import Deposit
from fuser.dialects.schedule_ops import Loops
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.frame import Frame, reference_tensor
from fuser.transforms.analysis.kernel_space import KernelSpace
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.analysis.schedule_rules import (
    block_size,
    reference_loops,
    results_with_own_nests,
    verified_nests,
)
from fuser.transforms.analysis.scratch import Scratch
from fuser.transforms.analysis.traffic import describe_traffic
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.machine.gpu import Gpu
from fuser.transforms.machine.model import Machine
from fuser.transforms.schedulers.cpu.heuristics import CpuHeuristics
from fuser.transforms.schedulers.gpu.heuristics import GpuHeuristics
from fuser.transforms.schedulers.heuristics import Heuristics
from fuser.transforms.schedulers.parameters import Parameters, Settings
from fuser.transforms.schedulers.placement import Placement
from fuser.transforms.schedulers.propagation import with_placed_tiles, with_reference_loops
from fuser.transforms.schedulers.transposition import (
    Transposition,
    find_transposition,
    has_gaps,
    stage_disagreeing,
)

SHRINKS = (2, 4, 8, 32, 1024)
MOST_OVERFILL = 16
"""Elements put in a tile for each point of the kernel. Past this, even strided loads are quicker."""


@dataclass(frozen=True)
class Options:
    tiles_transposes: bool = True
    transposed_side: int = 0
    streams: Size = 0
    """Whether the launch's results bypass the cache: 0, 1, or a size that is one of these at run time."""
    settings: Settings = field(default_factory=lambda: Settings({}))


@dataclass(frozen=True)
class _Problem:
    """A kernel to schedule, with any stages that its kind needs. `choose` is told how far to shrink tiles."""

    name: str
    kernel: Function
    space: KernelSpace
    choose: Callable[[int], Parameters]
    own_results: Sequence[Tensor] = ()


@dataclass(frozen=True)
class _Attempt:
    """`kernel` has the loops that the scheduler writes. `nests` have those that propagation will add, too."""

    kernel: Function
    nests: Callable[[], KernelNests]
    tile_bytes: int


def schedule_kernel(kernel: Function, machine: Machine, options: Options) -> Function:
    if "schedule" in kernel.attributes:
        verified_nests(with_placed_tiles(kernel, machine), machine)
        return kernel
    heuristics = _heuristics_for(machine, options.streams)
    space = KernelSpace(kernel, machine, one_turn=True)
    notes = [describe_traffic(KernelSpace(kernel, machine) if space.turn else space)]
    _coalesce_apart_from_rows(space)
    given, kernel = kernel, with_reference_loops(kernel)
    if written := reference_loops(kernel):
        name, scheduled = _name(space), _around_written(kernel, written, space, heuristics)
    else:
        problem = _problem(space, heuristics, options)
        parameters, attempt = _fitted(problem, machine, options.settings)
        if problem.name == "transpose" and (_overfills(attempt.nests()) or _overlaps(attempt.nests())):
            return schedule_kernel(given, machine, replace(options, tiles_transposes=False))
        reference = reference_loops(attempt.kernel)
        assert reference is not None
        finished = reference if space.turn else parameters.finished(attempt.nests, reference)
        loops = attempt.kernel.loops | {reference.tensor: finished}
        name, scheduled = problem.name, replace(attempt.kernel, loops=loops)
        notes.append(f"parameters of {kernel.name}: {parameters}")
    if kernel.loops or options.settings:
        verified_nests(with_placed_tiles(scheduled, machine), machine)
    attributes = {"schedule": name, "machine": machine.name, "notes": (notes[0], *kernel.notes, *notes[1:])}
    return replace(scheduled, attributes=kernel.attributes | attributes)


def trial_schedule(kernel: Function, machine: Machine) -> tuple[KernelNests, int]:
    """The nests that a kernel which is not scheduled yet would get, and the bytes of its tiles."""
    space, options = KernelSpace(kernel, machine, one_turn=True), Options(tiles_transposes=False)
    _coalesce_apart_from_rows(space)
    problem = _problem(space, _heuristics_for(machine, options.streams), options)
    attempt = _fitted(problem, machine, options.settings)[1]
    return attempt.nests(), attempt.tile_bytes


def _heuristics_for(machine: Machine, streams: Size) -> Heuristics:
    if isinstance(machine, Cpu):
        return CpuHeuristics(machine, streams)
    return GpuHeuristics(Gpu.named(machine.name))


def _coalesce_apart_from_rows(space: KernelSpace) -> None:
    rows = set(space.rows)
    space.coalesce(lambda outer, inner: outer not in rows and inner not in rows)


def _name(space: KernelSpace) -> str:
    if space.walk:
        return "scatter" if isinstance(space.frame.results[0], Deposit) else "scan"
    if space.survey.reductions:
        return "normalization" if space.normalizes else "reduction"
    return "resize" if any(tensor.shifts for tensor in space.order) else "pointwise"


def _problem(space: KernelSpace, heuristics: Heuristics, options: Options) -> _Problem:
    kernel, name = space.kernel, _name(space)
    if space.walked:
        return _Problem(name, kernel, space, lambda _: heuristics.in_order(space))
    if space.walk:
        return _Problem(name, kernel, space, lambda _: heuristics.pointwise(space, unrolls=True))
    if space.survey.reductions and heuristics.runs_across_rows(space):
        space.unroll_while_few(space.within_row, heuristics.longest_unrolled_row)
        return _Problem(name, kernel, space, partial(heuristics.across_rows, space))
    if space.survey.reductions:
        staged = heuristics.with_staged_rows(space)
        return _Problem(name, staged, space, lambda _: heuristics.along_rows(space))
    space.unroll_short_axes(heuristics.longest_unrolled_axis)
    if space.survey.tiles and space.looped:
        return _Problem(name, kernel, space, partial(heuristics.staged, space))
    transposition = None if space.turn else find_transposition(space)
    if transposition and any(has_gaps(space, load) for load in transposition.loads):
        # A tile would span both halves of a paired axis and all between. Reading twice is cheaper.
        unpaired = KernelSpace(kernel, space.machine, pairs=False)
        unpaired.coalesce()
        if simpler := find_transposition(unpaired):
            space, transposition = unpaired, simpler
    if transposition and options.tiles_transposes:
        return _transposed(space, transposition, heuristics, options.transposed_side)
    # Unrolling over rows would make a small tile of the plain schedule, and spoil the comparison.
    return _Problem(name, kernel, space, lambda _: heuristics.pointwise(space, unrolls=transposition is None))


def _transposed(
    space: KernelSpace, transposition: Transposition, heuristics: Heuristics, side: int
) -> _Problem:
    kernel, own = stage_disagreeing(space, transposition)

    def choose(shrink: int) -> Parameters:
        usual = heuristics.transpose_sides(space, transposition)
        return heuristics.transposed(space, transposition, [side or max(1, n // shrink) for n in usual])

    return _Problem("transpose", kernel, space, choose, own)


def _overfills(nests: KernelNests) -> bool:
    """An input that is wanted at two places far apart has all that lies between them in each block's tile."""
    tiles = (zip(nest.tile.extents, nest.tensor.shape) for nest in nests.tiles if nest.tile is not None)
    largest = max((math.prod(min(map(example, pair)) for pair in axes) for axes in tiles), default=0)
    return example(nests.blocks) * largest > MOST_OVERFILL * example(product(nests.frame.shape))


def _overlaps(nests: KernelNests) -> bool:
    """A result's own loops go over a box. Unless boxes and blocks are as many, blocks write each other's."""
    tiles = (zip(nest.tensor.shape, nest.tile.extents) for nest in nests.results if nest.tile is not None)
    return any(product(ceildiv(*axis) for axis in axes) != nests.blocks for axes in tiles)


def _fitted(problem: _Problem, machine: Machine, settings: Settings) -> tuple[Parameters, _Attempt]:
    """Tries smaller and smaller tiles, until they fit or stop getting smaller."""

    def tried(parameters: Parameters) -> tuple[Parameters, _Attempt]:
        attempt = _attempt(problem, parameters, machine)
        better = parameters.reconsidered(attempt.kernel.loops.values())
        return (parameters, attempt) if better is parameters else tried(better)

    best = tried(problem.choose(1))
    for shrink in SHRINKS:
        if best[1].tile_bytes <= machine.tile_budget:
            break
        smaller = tried(problem.choose(shrink))
        if smaller[1].tile_bytes < best[1].tile_bytes:
            best = smaller
        elif best[1].tile_bytes <= machine.row_budget:
            break
    wanted = settings.applied(best[0], problem.kernel)
    return best if wanted == best[0] else (wanted, _attempt(problem, wanted, machine))


def _attempt(problem: _Problem, parameters: Parameters, machine: Machine) -> _Attempt:
    kernel, own = problem.kernel, problem.own_results
    guards = list(kernel.requirements)
    reference = parameters.reference_loops(problem.space, guards)
    if problem.space.turn:
        reference = _with_outermost_serial(reference, problem.space.turn.axis)
    if kernel is not problem.space.kernel:
        reference = reference.moved_to(reference_tensor(Frame.of(kernel)))
    trial = replace(kernel, loops={**kernel.loops, reference.tensor: reference}, requirements=guards)
    placement = Placement(parameters.tiles(), guards)
    nests = cache(partial(KernelNests, trial, machine, reference, own, placement, parameters.block_size))
    has_tiles = own or any(tensor.needs_tile for tensor in kernel.tensors())
    tile_bytes = example(Scratch(nests()).size) if has_tiles else 0
    written = {tensor: loops for tensor, loops in placement.loops.items() if tensor not in placement.replayed}
    scheduled = replace(
        trial, loops={reference.tensor: reference, **written}, requirements=list(dict.fromkeys(guards))
    )
    return _Attempt(scheduled, nests, tile_bytes)


def _with_outermost_serial(loops: Loops, axis: Axis) -> Loops:
    bound = loops.bound
    bound.insert(loops.bindings.count("block"), (axis, "serial"))
    return Loops.of(loops.tensor, bound)


def _around_written(
    kernel: Function, reference: Loops, space: KernelSpace, heuristics: Heuristics
) -> Function:
    """Adds the loops that propagation cannot give, and leaves their positions to it."""
    machine, guards = space.machine, list(kernel.requirements)
    threads = block_size(kernel.loops.values(), machine)
    if space.survey.reductions:
        threads = -(-threads // machine.warp_size) * machine.warp_size
    placement = Placement(
        heuristics.tiles_beside(threads, heuristics.runs_across_rows(space)), guards, by_hand=True
    )
    trial = replace(kernel, requirements=guards)
    KernelNests(trial, machine, reference, results_with_own_nests(kernel), placement, threads)
    chosen = {
        t: replace(own, compute_at=None) for t, own in placement.loops.items() if t not in placement.replayed
    }
    return replace(
        kernel,
        loops={reference.tensor: reference, **chosen, **kernel.loops},
        requirements=list(dict.fromkeys(guards)),
    )
