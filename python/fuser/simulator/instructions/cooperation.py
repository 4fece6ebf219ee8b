"""Barriers, shuffles, votes: the instructions that threads execute together."""

from typing import Any

import numpy as np

from fuser.simulator import races
from fuser.simulator.faults import Fault
from fuser.simulator.instructions.opcode import REDUCTIONS, Builder, Kernel, Opcode, Operation
from fuser.simulator.memory import memory_of
from fuser.simulator.threads import Threads
from fuser.simulator.values import INTEGERS, PRED, U32, WARP_SIZE, Array, first, spread, undefined

_VOTES: dict[str, Kernel] = {
    "ballot": lambda ayes, voters: ayes,
    "any": lambda ayes, voters: ayes != 0,
    "all": lambda ayes, voters: ayes == voters,
    "uni": lambda ayes, voters: (ayes == 0) | (ayes == voters),
}


def _ballot(threads: Threads, flags: Array | bool = True) -> Array:
    """For each thread, a bit per lane of its warp that is executing with its flag set."""
    starts = np.flatnonzero(np.diff(threads.warp, prepend=-1))
    ballots = np.bitwise_or.reduceat((1 << threads.lane) * flags, starts)
    return ballots.repeat(np.diff(starts, append=threads.count))


def _gather_members(threads: Threads, mask: Array) -> Any:
    """The lanes that take part with each thread: those of `mask` that have not exited."""
    batch = threads.batch
    if threads.count == batch.count and batch.block_size % WARP_SIZE == 0 and (mask == 0xFFFFFFFF).all():
        return mask
    if (unnamed := mask >> threads.lane & 1 == 0).any():
        raise Fault("the thread is not in its own member mask", first(unnamed))
    everyone = batch.threads()
    members = mask & _ballot(everyone, batch.running)[threads.slots]
    if (absent := members & ~_ballot(threads)).any():
        position = first(absent != 0)
        lanes = f"{absent[position]:#010x}"
        raise Fault(f"warp instruction under divergence: lanes {lanes} are named but elsewhere", position)
    return members


def _shuffle(opcode: Opcode) -> Operation:
    opcode.require(("sync",))
    opcode.require(("b32",))
    mode = opcode.require(("up", "down", "bfly", "idx"))
    results = (U32, PRED) if opcode.shape[:1] == (2,) else (U32,)

    def run(threads: Threads, value: Array, operand: Array, control: Array, mask: Array) -> Any:
        members = _gather_members(threads, mask)
        lane = threads.lane.view(np.int32)
        operand, control = operand.view(np.int32) & 31, control.view(np.int32)
        segment = control >> 8 & 31
        bound = lane & segment | control & 31 & ~segment
        if mode == "idx":
            source = lane & segment | operand & ~segment
        else:
            source = lane - operand if mode == "up" else lane + operand if mode == "down" else lane ^ operand
        in_range = source >= bound if mode == "up" else source <= bound
        source = np.where(in_range, source, lane)
        by_slot = np.empty(threads.batch.count + WARP_SIZE, U32)
        by_slot[threads.slots] = value
        takes_part = members >> source.view(U32) & 1
        taken = np.where(takes_part, by_slot[threads.slots + (source - lane)], undefined(U32))
        return (taken, in_range) if len(results) == 2 else taken

    return Operation(results, (U32,) * 4, run, (len(results), 1, 1, 1, 1), sees_threads=True)


def _vote(opcode: Opcode) -> Operation:
    opcode.require(("sync",))
    mode = opcode.require(_VOTES)
    opcode.require(("b32",) if mode == "ballot" else ("pred",))

    def run(threads: Threads, flag: Array, mask: Array) -> Any:
        members = _gather_members(threads, mask)
        return _VOTES[mode](_ballot(threads, flag) & members, members)

    return Operation((U32 if mode == "ballot" else PRED,), (PRED, U32), run, sees_threads=True)


def _reduce_warp(opcode: Opcode) -> Operation:
    opcode.require(("sync",))
    combine: Any = REDUCTIONS[opcode.require(REDUCTIONS)]
    dtype = INTEGERS[opcode.require(("b32", "u32", "s32"))]

    def run(threads: Threads, value: Array, mask: Array) -> Any:
        teams = threads.warp << 32 | _gather_members(threads, mask)
        order = teams.argsort(kind="stable")
        names, starts = np.unique(teams[order], return_index=True)
        totals = combine.reduceat(spread(value, threads.count)[order], starts, dtype=dtype)
        return totals[names.searchsorted(teams)]

    return Operation((dtype,), (dtype, U32), run, sees_threads=True)


def _active_mask(opcode: Opcode) -> Operation:
    opcode.require(("b32",))
    return Operation((U32,), (), _ballot, sees_threads=True)


def _synchronize_warp(threads: Threads, mask: Array) -> tuple[()]:
    _gather_members(threads, mask)
    threads.restamp(races.after_warp_barrier(threads.stamps))
    return ()


def _synchronize_block(threads: Threads, barrier: Array) -> tuple[()]:
    size = threads.batch.block_size
    if (barrier > 15).any():
        raise Fault("a block has only the barriers 0 to 15", first(barrier > 15))
    if threads.count < threads.batch.count:
        arrived = np.bincount(threads.block)[threads.block]
        if (arrived < size).any():
            position = first(arrived < size)
            message = f"barrier under divergence: {arrived[position]} of the block's {size} threads reach it"
            raise Fault(message, position)
    else:
        memory_of(threads.batch).forget_shared_accesses()
    threads.restamp(races.after_block_barrier(threads.stamps))
    return ()


def _barrier(opcode: Opcode) -> Operation:
    if opcode.take("warp"):
        opcode.require(("sync",))
        return Operation((), (U32,), _synchronize_warp, sees_threads=True)
    opcode.take("cta")
    opcode.take("aligned")
    if opcode.require(("sync", "red")) == "sync":
        return Operation((), (U32,), _synchronize_block, sees_threads=True)
    mode = opcode.require(("popc", "and", "or"))
    opcode.require(("u32",) if mode == "popc" else ("pred",))

    def run(threads: Threads, barrier: Array, flag: Array) -> Any:
        _synchronize_block(threads, barrier)
        size = threads.batch.block_size
        ayes = spread(flag, threads.count).reshape(-1, size).sum(axis=1, dtype=U32).repeat(size)
        return ayes if mode == "popc" else ayes == size if mode == "and" else ayes > 0

    return Operation((U32 if mode == "popc" else PRED,), (U32, PRED), run, sees_threads=True)


def _trap() -> None:
    raise Fault("the kernel trapped")


BUILDERS: dict[str, Builder] = {
    "shfl": _shuffle,
    "vote": _vote,
    "redux": _reduce_warp,
    "activemask": _active_mask,
    "bar": _barrier,
    "barrier": _barrier,
    "trap": lambda opcode: Operation((), (), _trap),
}
