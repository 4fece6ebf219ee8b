"""Lowers one scheduled kernel, or the members of a horizontal one, to a function and a launch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate

from mlir import ir

from fuser.dialects.algebra import Size, example, maximum, total
from fuser.dialects.algebra.indices import dense_strides, offset
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function
from fuser.dialects.requirement import assumption
from fuser.dialects.scan_ops import Scan
from fuser.dialects.schedule_ops import Launch
from fuser.dialects.source_ops import Argument, Constant, Strided, Undefined, layout_of
from fuser.dialects.tally_ops import Tally
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor, is_float
from fuser.dialects.writer import mlir_location
from fuser.transforms.analysis.schedule_rules import block_size, verified_nests
from fuser.transforms.analysis.traffic import bypasses_cache
from fuser.transforms.lowering.backend import Backend
from fuser.transforms.lowering.block import BlockEmitter
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.elements import Emitter
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.lookups import LookupChecker
from fuser.transforms.lowering.members import Member, members_of

RESULT_ALIGNMENT = 64


class KernelLowering:
    """After construction, `abi.op` is the code, and `stub(name)` stands for the kernel in the host."""

    def __init__(self, kernel: Function, backend: Backend, first_check: int) -> None:
        self._kernel, self._backend, machine = kernel, backend, backend.machine
        self._locate, self._overwrites = cache(mlir_location), kernel.overwrites
        self._members = members = members_of(kernel)
        has_copies = any(member.copies > 1 for member in members)
        self.abi = backend.abi(self._locate(kernel.location), needs_table=has_copies)
        tensors = [tensor for member in members for tensor in member.kernel.tensors()]
        destinations = [store.destination for member in members for store in member.kernel.stores]
        index_type, index_guards = backend.index_type([*tensors, *destinations], kernel.results)
        self._guards = [*(guard for member in members for guard in member.kernel.requirements), *index_guards]
        self._threads = block_size([loops for m in members for loops in m.kernel.loops.values()], machine)
        if any(isinstance(tensor, Scan) for tensor in tensors):  # Its shuffles need whole warps.
            self._threads += -self._threads % machine.warp_size
        self._declare_slots(any(tensor.checks_indices for tensor in tensors))
        self._indexer = Indexer(self.abi.code, index_type, self._parameter, backend.any_lane)
        self._memory = backend.memory(self._indexer)
        self._checker = LookupChecker(self._indexer, self._memory, lambda: self._slots[-1](), first_check)
        self._streams = bypasses_cache(kernel, machine)
        self._nests = [verified_nests(member.kernel, machine, self._threads) for member in members]
        self._blocks = [self._block_emitter(member, number) for number, member in enumerate(members)]
        blocks = (nests.blocks * member.copies for nests, member in zip(self._nests, members))
        self._starts = list(accumulate(blocks, initial=0))
        self.abi.for_each_block([self._indexer.value(start) for start in self._starts], self._emit_block)
        self.abi.finish(self._threads)
        backend.check_parameters(len(self._slots) + len(self._sizes), kernel.location)

    def _declare_slots(self, checks: bool) -> None:
        abi, pointer = self.abi, self.abi.pointer_type
        passed = [argument for argument in self._kernel.arguments if isinstance(argument, Argument)]
        types = ["i64" if argument.scalar else pointer for argument in passed]
        types += [pointer] * (len(self._kernel.results) + checks)
        for number, dtype in enumerate(types):
            abi.declare(number, dtype, written=number >= len(passed), may_overlap=self._overwrites)
        self._slot_types = types
        self._slots = [partial(abi.slot, number, dtype) for number, dtype in enumerate(types)]
        self._checks, self._sizes = checks, dict[Size, int]()

    def _parameter(self, size: Size) -> ir.Value:
        if isinstance(size, int):
            return self.abi.code.integer(size, "i64")
        return self.abi.slot(self._sizes.setdefault(size, len(self._slots) + len(self._sizes)), "i64")

    def _block_emitter(self, member: Member, number: int) -> BlockEmitter:
        buffers: dict[Tensor, list[Buffer]] = {}
        for tensor in (tensor for tensor in member.kernel.tensors() if tensor.in_memory):
            if isinstance(tensor, Constant):
                raise diagnostic("a kernel must take a constant array as an argument", tensor.location)
            if not _is_scalar(tensor):
                slot = self._slot_for(member, tensor)
                strides, alignment = layout_of(tensor)
                address = partial(offset, strides=strides)
                buffers[tensor] = [
                    Buffer(slot, tensor.dtype, alignment, address, tensor, changes=self._overwrites)
                ]
        results = [self._result_buffer(member, result) for result in range(len(member.kernel.results))]
        emitter = Emitter(
            self.abi.code,
            self._indexer,
            self._memory,
            self._checker,
            buffers,
            self._scalars(member),
            self._locate,
        )
        return BlockEmitter(emitter, self._nests[number], results, self.abi.scratch, self._backend)

    def _scalars(self, member: Member) -> dict[Tensor, Callable[[], ir.Value]]:
        scalars = filter(_is_scalar, member.kernel.tensors())
        return {each: partial(self._scalar, self._slot_for(member, each), each.dtype) for each in scalars}

    def _slot_for(self, member: Member, tensor: Tensor) -> Callable[[], ir.Value]:
        argument = tensor.argument if isinstance(tensor, Strided) else tensor
        assert isinstance(argument, Argument)
        return self._operand(member, argument.position)

    def _operand(self, member: Member, number: int) -> Callable[[], ir.Value]:
        if member.copies == 1:
            return self._slots[member.slots[number]]
        return partial(self.abi.code.recall, ("operand", number))

    def _result_buffer(self, member: Member, number: int) -> Buffer:
        result = member.kernel.results[number]
        if store := member.kernel.store_of(number):
            alignment = layout_of(store.destination)[1]
            return Buffer(self._slot_for(member, store.destination), result.dtype, alignment, store.address)
        address = partial(offset, strides=dense_strides(result.shape, result.itemsize))
        slot = self._operand(member, len(member.kernel.arguments) + number)
        streams = 0 if isinstance(result, Tally) else self._streams  # The next kernel reads a tally.
        return Buffer(slot, result.dtype, RESULT_ALIGNMENT, address, streams=streams)

    def _scalar(self, slot: Callable[[], ir.Value], dtype: str) -> ir.Value:
        code = self.abi.code
        bits = code.resized(slot(), f"i{8 * ELEMENT_BYTES[dtype]}")
        if dtype == "i1":
            return code.compare("ne", bits, code.zero("i8"))
        return code.apply("arith.bitcast", bits, to=dtype) if is_float(dtype) else bits

    def _emit_block(self, member: int, thread: ir.Value | None, block: ir.Value) -> None:
        if self._members[member].copies > 1:
            block = self._enter_copy(self._members[member], self._nests[member].blocks, block)
        if self._nests[member].block != 0:
            self.abi.code.remember(self._nests[member].block, block)
        if (sweep := self._kernel.sweep) is None:
            self._blocks[member].emit(thread)
            return

        def iteration(position: ir.Value) -> None:
            self.abi.code.remember(sweep.counter, position)
            self._blocks[member].emit(thread)

        self._indexer.swept = sweep.counter
        self.abi.code.loop(self._indexer.value(0), self._indexer.value(maximum(sweep.count, 0)), iteration)

    def _enter_copy(self, member: Member, blocks: Size, block: ir.Value) -> ir.Value:
        """Looks up the operands of the copy that a block belongs to, and gives its number within that."""
        code, each = self.abi.code, self._indexer.value(blocks)
        copy = code.resized(code.apply("arith.divui", block, each), "i64")
        for number, (first, stride) in enumerate(zip(member.slots, member.strides)):
            if first >= 0:
                distance = code.apply("arith.muli", copy, code.integer(stride, "i64"))
                place = code.apply("arith.addi", distance, code.integer(first, "i64"))
                code.remember(("operand", number), self.abi.slot_at(place, self._slot_types[first]))
        return code.apply("arith.remui", block, each)

    def stub(self, name: str) -> Function:
        kernel, machine = self._kernel, self._backend.machine
        scratch = maximum(*(block.scratch.size for block in self._blocks))
        guards = list(self._guards)
        if machine.tile_limit is not None and not isinstance(scratch, int):
            most = max(machine.tile_limit, example(scratch))  # Loops that were written by hand may need more.
            guards.append(assumption(scratch, "le", most, "the shared memory that a block needs"))
        # The status word has a slot even if every gather turned out to be unreachable.
        checks = self._checker.messages or ("gather",) * self._checks
        work = total(block.work * member.copies for block, member in zip(self._blocks, self._members)) * (
            maximum(kernel.sweep.count, 0) if kernel.sweep else 1
        )
        launch = Launch(name, self._threads, checks, self._starts[-1], scratch, work, tuple(self._sizes))
        notes = list(kernel.notes)
        for member in dict.fromkeys(call.kernel for call in kernel.calls()):
            notes += (f"{member.name} ({member.attributes['schedule']}) {note}" for note in member.notes)
        return replace(
            kernel,
            results=[Undefined(result.shape, result.dtype) for result in kernel.results],
            requirements=list(dict.fromkeys(guards)),
            loops={},
            stores=[],
            launch=launch,
            attributes={"kernel": True, "schedule": kernel.attributes["schedule"], "notes": tuple(notes)},
        )


def _is_scalar(tensor: Tensor) -> bool:
    return isinstance(tensor, Argument) and tensor.scalar
