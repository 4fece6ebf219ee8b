"""Decides which tensors go to memory, and which of those one kernel writes together.

One sweep from the results back to the arguments settles each tensor when all its users are settled, knowing
at which indices each kernel wants it. That makes it linear in the size of the graph.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from fuser.dialects.algebra import (
    Atom,
    Quotient,
    Remainder,
    Role,
    example,
    nested_atoms,
    product,
    variables,
)
from fuser.dialects.algebra.indices import Index
from fuser.dialects.function import Function
from fuser.dialects.loop_ops import Carried, Loop
from fuser.dialects.scatter_ops import Deposit
from fuser.dialects.schedule_ops import Stage, describe, is_staged_in
from fuser.dialects.tally_ops import Tally
from fuser.dialects.tensor import Tensor, Use, View
from fuser.dialects.update_ops import Overwrite
from fuser.dialects.view_ops import Reshape
from fuser.transforms.analysis.cones import cones
from fuser.transforms.analysis.demands import reduced_index
from fuser.transforms.analysis.footprint import footprint, points
from fuser.transforms.analysis.frame import frame_index, frame_variables, is_frame_variable
from fuser.transforms.analysis.space import splits_an_axis
from fuser.transforms.analysis.walk import Walk
from fuser.transforms.fusion.overwrites import Overwrites, Timing
from fuser.transforms.fusion.segments import MAX_KERNEL_OPS, SMALL, Segment, Written, merge
from fuser.transforms.machine.model import Machine

MAX_TRACKED_INDICES = 8
MAX_INDEX_ATOMS = 48
"""Past this, an index costs more to compute than the tensor does to store."""
MAX_NEIGHBOURS = 128
_INVARIANT = "it is the same in each iteration of the loop that uses it"
_NO_TILES = "a kernel that scans or scatters has no reductions or tiles"


def _stored_for_results(function: Function) -> list[Tensor]:
    """What kernels write to give each result.

    The host reshapes a fresh buffer for free, so a result may be written in the shape that it has before any
    of its last reshapes. The shape that most results can take lets them share a kernel.
    """
    chains = []
    for result in function.results:
        chain = [result]
        while (
            isinstance(chain[0], Reshape)
            and chain[0] not in function.loops
            and not chain[0].source.stored_operands
        ):
            chain.insert(0, chain[0].source)
        chains.append(chain)
    shape_of = {tensor: tuple(map(example, tensor.shape)) for chain in chains for tensor in chain}
    shapes = Counter(shape for chain in chains for shape in {shape_of[tensor] for tensor in chain})
    return [max(chain, key=lambda tensor: shapes[shape_of[tensor]]) for chain in chains]


def _only_looked_up(tensors: list[Tensor], results: list[Tensor]) -> set[Tensor]:
    """The tensors that serve as nothing but gathers' tables and indices."""
    otherwise = set(results)
    for tensor in reversed(tensors):
        if tensor in otherwise and not tensor.looks_up:
            otherwise.update(tensor.operands)
    return set(tensors) - otherwise


class Segmenter:
    """After construction, `segments` are the kernels, with the host's ops among them.

    `outputs` says where each result is written, and `operands` where those of the host's ops are.
    """

    def __init__(self, function: Function, machine: Machine) -> None:
        self._function, self._machine = function, machine
        self._all: list[Segment] = []
        self._users: dict[Tensor, list[Segment]] = {}
        self.outputs: dict[int, Written] = {}
        self.operands: dict[Tensor, Written] = {}
        self.in_memory: dict[Tensor, Written] = {}
        self._overwrites = Overwrites(function)
        self._scope = self._overwrites.nesting.scope
        self._host_users: dict[Tensor, list[Segment]] = {}
        slots: dict[Tensor, list[int]] = {}
        for slot, stored in enumerate(_stored_for_results(function)):
            if 0 not in stored.shape and not stored.stored_operands and not function.is_unchanged(slot):
                slots.setdefault(stored, []).append(slot)
        tensors = function.tensors()
        # Gathers that share only these gain nothing from one loop. They share a launch in --fuse-horizontal.
        self._looked_up = _only_looked_up(
            tensors, [*function.results, *(t for op in tensors for t in op.stored_operands)]
        )
        self._cones = cones(
            tensors,
            lambda tensor: tensor.in_memory or _is_collective(tensor) or _is_always_stored(tensor),
        )
        for tensor in reversed(tensors):
            self._settle(tensor, slots.get(tensor, []))
        self.segments = [segment for segment in self._all if not segment.merged_into]

    def _settle(self, tensor: Tensor, slots: list[int]) -> None:
        users = list(dict.fromkeys(user.current() for user in self._users.pop(tensor, [])))
        is_free = self._cones[tensor].is_view and not _is_collective(tensor)
        if not (is_free and (tensor.rank == 0 or tensor in self._looked_up)):
            users = self._merge_users(tensor, users)
        if self._has_own_schedule(tensor) and not slots and (len(users) == 1 or tensor.in_memory):
            for user in (user for user in users if _can_lead(tensor, user)):
                user.scheduled = tensor
        reason, hosts = self._reason_to_cut(tensor, users), self._host_users.pop(tensor, [])
        if tensor.stored_operands:
            self._leave_to_host(tensor, [*users, *hosts])
        elif slots or reason is not None or (hosts and not tensor.in_memory):
            users = self._store(tensor, slots, [] if tensor.in_memory else hosts, users, reason)
        for user in users:
            self._inline(tensor, user)

    def _leave_to_host(self, tensor: Tensor, users: list[Segment]) -> None:
        step = Segment(1 << len(self._all), (), [], host_op=tensor)
        self._all.append(step)
        for user in users:
            user.follow(step)
        for operand in dict.fromkeys(tensor.stored_operands):
            self._host_users.setdefault(operand, []).append(step)

    def _merge_users(self, tensor: Tensor, users: list[Segment]) -> list[Segment]:
        kept: list[Segment] = []
        for user in users:
            # Trying only the latest few keeps a tensor with thousands of users from taking quadratic time.
            if not any(merge(other.current(), user, tensor) for other in kept[-4:]):
                kept.append(user)
        return [user.current() for user in kept]

    def _reason_to_cut(self, tensor: Tensor, users: list[Segment]) -> str | None:
        if not users or tensor.in_memory or not tensor.operands:
            return None
        if isinstance(tensor, Stage) and tensor.memory == "global":
            return tensor.reason
        if isinstance(tensor, Tally):
            return "it holds the partial results of a reduction down columns"
        if self._has_own_schedule(tensor) and users[0].scheduled is not tensor:
            return "it has a schedule of its own"
        cone = self._cones[tensor]
        is_repeated = any(user.scope != self._scope(tensor) for user in users)
        if _is_collective(tensor) and is_repeated:
            return _INVARIANT
        if _is_collective(tensor) and users[1:]:
            return f"several kernels need this {'reduction' if tensor.reduces else tensor.name}"
        if _is_collective(tensor):
            return _misfit(tensor, users[0])
        if tensor.needs_tile and any(user.walk for user in users):
            return _NO_TILES
        if tensor.nests_indices:
            wanted = (at for user in users for index in user.demands.wanted[tensor] for at in index)
            if sum(1 for _ in nested_atoms(*wanted)) > MAX_INDEX_ATOMS * len(users):
                return "the index arithmetic that leads to it has grown too long"
        if isinstance(tensor, View) or cone.is_view:
            return None
        if any(user.ops > MAX_KERNEL_OPS for user in users) and cone.large:
            return f"the kernel that uses it is over {MAX_KERNEL_OPS} ops long"
        again = cone.bytes_read(tensor) + cone.arithmetic / self._machine.byte_cost
        if is_repeated and (cone.large or again > 2 * tensor.itemsize):  # Its store is paid for only once.
            return _INVARIANT
        if users[1:] and (cone.large or again > 4 * tensor.itemsize):
            return "several kernels need it, and storing it is cheaper than computing it again"
        return None

    def _has_own_schedule(self, tensor: Tensor) -> bool:
        loops = self._function.loops.get(tensor)
        return loops is not None and loops.divides_among_blocks

    def _store(
        self, tensor: Tensor, slots: list[int], hosts: list[Segment], users: list[Segment], reason: str | None
    ) -> list[Segment]:
        """Has a kernel write the tensor, and returns the segments that compute it."""
        axes = tuple(-1 if extent == 1 else axis for axis, extent in enumerate(tensor.shape))
        written = [Written(tensor, axes) for _ in range(len(slots) + len(hosts) or 1)]
        self.outputs.update(zip(slots, written))
        self.in_memory[tensor] = written[0]
        scheduled = tensor if self._has_own_schedule(tensor) else None
        frame = tensor.source.shape if isinstance(tensor, Tally) else tensor.shape
        writer = Segment(1 << len(self._all), frame, written, scheduled=scheduled)
        writer.scope, writer.timing = self._scope(tensor), self._overwrites.computing.get(tensor, Timing())
        self._all.append(writer)
        if hosts:
            self.operands[tensor] = written[-1]
            self._serve_host(writer, *hosts)
        writer.demands.want(Use(tensor, frame_index(frame, axes), ()))
        if not _is_always_stored(tensor) and (reason is None or len(users) > 1):
            for user in users[-4:]:
                reads_from_later = any(other.later & user.bit for other in users)
                fits = not _is_collective(tensor) or not _misfit(tensor, user)
                if fits and not reads_from_later and merge(user, writer, tensor):
                    break
        writer = writer.current()
        readers = [user for user in users if user.current() is not writer]
        is_view = self._cones[tensor].is_view and not tensor.needs_tile and not tensor.fixes_frame
        is_repeated = is_view or (not hosts and self._is_row_statistic(tensor, readers))
        if tensor.in_memory or (reason is None and is_repeated):
            return [writer, *readers]
        for reader in readers:
            del reader.demands.wanted[tensor]
            reader.reads.add(tensor)
            reader.follow(writer)
        if readers and not slots and any(_is_value_of(host.host_op, tensor) for host in hosts):
            # That value may go straight into its target, where no other kernel would find it.
            self.in_memory[tensor] = replace(written[0])
            writer.written.append(self.in_memory[tensor])
        if readers:
            reason = (
                "it is a result, and its other users loop over another shape" if reason is None else reason
            )
            writer.notes.append(f"cut after {describe(tensor)}: {reason}")
        return [writer]

    def _is_row_statistic(self, tensor: Tensor, readers: list[Segment]) -> bool:
        """Whether it is a few ops on reductions, for a kernel that spreads it over rows as long as theirs.

        That kernel had better compute it too. It then meets the writer at the reductions, and they merge.
        """
        cone = self._cones[tensor]
        if len(readers) != 1 or _is_collective(tensor) or not cone.reads or readers[0].walk:
            return False
        frame = product(readers[0].frame)
        return all(
            read.reduces and read.size == tensor.size and read.looped_over.size == frame
            for read in cone.reads
        )

    def _serve_host(self, writer: Segment, host: Segment) -> None:
        op = host.host_op
        assert op is not None
        host.follow(writer)
        if isinstance(op, Carried):
            writer.scope = self._scope(self._overwrites.nesting.loops[op.counter])
        else:
            writer.scope = op.counter if isinstance(op, Loop) else self._scope(op)
        if isinstance(op, Overwrite) and _is_value_of(op, writer.written[0].tensor):
            writer.timing = writer.timing.joined(self._overwrites.of_value(op))

    def _inline(self, tensor: Tensor, segment: Segment) -> None:
        wanted = segment.demands.wanted.pop(tensor)
        segment.ops += not isinstance(tensor, View)
        segment.has_tiles |= tensor.needs_tile and not is_staged_in(tensor, "global")
        if tensor.fixes_frame:
            segment.walk = Walk.for_op(tensor, wanted, frame_variables(segment.frame))
        if len(wanted) > MAX_TRACKED_INDICES or tensor.needs_tile:
            wanted = {footprint(wanted, tensor.shape, is_frame_variable).index(Role.HALO): ()}
        if tensor.reduces:
            index = next(iter(wanted))
            segment.rows = _rows(index)
            uses = [Use(tensor.looped_over, reduced_index(tensor, index), ())]
        elif isinstance(tensor, Tally):
            uses = [Use(tensor.source, index, predicate) for index, predicate in wanted.items()]
        else:
            uses = list(segment.demands.inline(tensor, wanted))
            segment.demands.uses.clear()
        # An operand that no index reaches, such as a piece of a concat that is sliced away, is still named by
        # the op. It gets a place like any other, and costs nothing in the generated code.
        reached = {use.tensor for use in uses}
        unreached = (
            operand for operand in tensor.operands if operand not in reached and not tensor.in_memory
        )
        for use in *uses, *(Use(operand, (0,) * operand.rank, ()) for operand in unreached):
            segment.demands.want(use)
            self._users.setdefault(use.tensor, []).append(segment)


def _is_value_of(op: Tensor | None, tensor: Tensor) -> bool:
    return isinstance(op, Overwrite) and op.value is tensor


def _rows(index: Index) -> frozenset[Atom]:
    """The frame's variables that an index depends on, or `v // d` where that is all it needs of v."""
    found: set[Atom] = set()
    for position in index:
        for atom in () if isinstance(position, int) else position.atoms:
            found |= {atom} if _is_outer_part(atom) else variables(atom)
    return frozenset(atom for atom in found if all(map(is_frame_variable, variables(atom))))


def _is_outer_part(atom: Atom) -> bool:
    return isinstance(atom, Quotient) and splits_an_axis(atom)


def _can_lead(tensor: Tensor, user: Segment) -> bool:
    """Whether a schedule for the tensor can be carried on to a user, as each point wants a few neighbours."""
    if user.scheduled or user.walk or user.rows is not None:
        return False
    if _is_collective(tensor) or _is_always_stored(tensor):
        return False
    size = footprint(user.demands.wanted[tensor], tensor.shape, is_frame_variable).size
    return isinstance(size, int) and size <= MAX_NEIGHBOURS


def _is_always_stored(tensor: Tensor) -> bool:
    return isinstance(tensor, Tally) or is_staged_in(tensor, "global")


def _is_collective(tensor: Tensor) -> bool:
    """Whether its elements can only be computed together, in loops that suit it."""
    return tensor.reduces or tensor.fixes_frame


def _misfit(tensor: Tensor, segment: Segment) -> str | None:
    """Why the segment's loops do not suit such a tensor, if they do not."""
    if tensor.reduces:
        return _NO_TILES if segment.walk else _rows_misfit(tensor, segment)
    if segment.has_tiles:
        return _NO_TILES
    if any(isinstance(written.tensor, Deposit) for written in segment.written):
        return "a scatter has a kernel to itself"
    walk = Walk.for_op(tensor, segment.demands.wanted[tensor], frame_variables(segment.frame))
    if walk is None or any(written.tensor.size != tensor.size for written in segment.written):
        return "its users do not take each of its elements once, in order"
    return None if segment.walk in (None, walk) else "its users also go in order along another axis"


def _rows_misfit(reduce: Tensor, segment: Segment) -> str | None:
    """Why the segment cannot compute this reduction one row to a block, if it cannot."""
    wanted = segment.demands.wanted[reduce]
    tile = footprint(wanted, reduce.shape, is_frame_variable)
    if not isinstance(tile.size, int) or tile.size > 4:
        return "one block would need the results of many rows"
    divisions = (atom for atom in nested_atoms(*tile.origin) if isinstance(atom, Quotient | Remainder))
    if any(division.varying and not splits_an_axis(division) for division in divisions):
        return "a division scatters its rows among the blocks, so each block would reduce them all"
    rows = _rows(tile.origin)
    if segment.rows not in (None, rows):
        return "its users also need a reduction over other axes"
    if any(at not in rows for at, _ in segment.turns):
        return "each turn of its users' tally would reduce it again"
    count = max(points(rows, predicate) for predicate in wanted.values())
    length = example(reduce.looped_over.size) // example(reduce.size)
    frame = example(product(segment.frame))
    if count > 2 * example(reduce.size) and count * length > SMALL:
        return "each of its rows would be reduced many times over"
    innermost = next((at for at in reversed(frame_variables(segment.frame)) if at != 0), 0)
    along_memory = all(extent == 1 for extent in reduce.looped_over.shape[reduce.reduced_axes[-1] + 1 :])
    if frame > max(SMALL, points(rows, ())) and along_memory and innermost in variables(*rows):
        return "a block would write a column of its users for each row that it reads"
    if frame > SMALL and frame > points(rows, ()) * max(8 * length, 1024):
        return "its users have far more work than its rows could share among blocks"
    return None
