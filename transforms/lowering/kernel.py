"""Lowers one scheduled kernel, or the members of a horizontal one, to a function and a launch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate

from mlir import ir

from fuser.dialects.algebra import Fact, Size, example, leaves, maximum, total
from fuser.dialects.algebra.indices import dense_strides, offset
from fuser.dialects.context import diagnostic
from fuser.dialects.function import Function, Output
from fuser.dialects.movement_ops import Gather, Pad, Slice
from fuser.dialects.requirement import assumption
from fuser.dialects.schedule_ops import Launch
from fuser.dialects.source_ops import Argument, Constant, Strided, Undefined, layout_of
from fuser.dialects.tensor import ELEMENT_BYTES, Tensor, is_float
from fuser.dialects.writer import mlir_location
from fuser.transforms.analysis.demands import is_input
from fuser.transforms.analysis.schedule_rules import block_size, verified_nests
from fuser.transforms.lowering.abi import Abi, CpuAbi, GpuAbi
from fuser.transforms.lowering.alignment import align_stores
from fuser.transforms.lowering.block import BlockEmitter
from fuser.transforms.lowering.buffers import Buffer
from fuser.transforms.lowering.elements import Emitter
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.lookups import LookupChecker
from fuser.transforms.lowering.memory import Memory
from fuser.transforms.machine.target import Target

MAX_PARAMETERS = 32764 // 8
RESULT_ALIGNMENT = 64
NARROW_REACH = (1 << 31) - (1 << 24)
"""Bytes and elements. Within this, with room for the last block's overshoot, a GPU's indices are 32 bits."""


@dataclass
class _Member:
    """A kernel that computes, and where its arguments and results are among those of the launch."""

    kernel: Function
    arguments: list[int]
    results: list[int]


class KernelLowering:
    """After construction, `abi.op` is the code, and `stub(name)` stands for the kernel in the host."""

    def __init__(self, kernel: Function, target: Target, first_check: int) -> None:
        self._kernel, self._target = kernel, target
        self._locate = cache(mlir_location)
        self.abi: Abi = (GpuAbi if target.is_gpu else CpuAbi)(self._locate(kernel.location))
        members = list(_members(kernel))
        tensors = [tensor for member in members for tensor in member.kernel.tensors()]
        self._guards = [guard for member in members for guard in member.kernel.requirements]
        self._threads = block_size([loops for m in members for loops in m.kernel.loops.values()], target)
        self._declare_slots(any(isinstance(tensor, Gather) and not tensor.clamp for tensor in tensors))
        self._indexer = Indexer(self.abi.code, self._index_type(tensors), self._parameter, target.is_gpu)
        self._memory = Memory(self._indexer, target)
        self._checker = LookupChecker(self._indexer, self._memory, lambda: self._slots[-1](), first_check)
        self._streams = target.streams(kernel.results)
        self._nests = [
            align_stores(verified_nests(member.kernel, target, self._threads), self._streams)
            for member in members
        ]
        self._blocks = [self._block_emitter(member, number) for number, member in enumerate(members)]
        self._starts = list(accumulate((nests.blocks for nests in self._nests), initial=0))
        self.abi.for_each_block([self._indexer.value(start) for start in self._starts], self._emit_block)
        self.abi.finish(self._threads or 1)
        if target.is_gpu and len(self._slots) + len(self._sizes) > MAX_PARAMETERS:
            raise diagnostic(
                f"the kernel needs more than CUDA's limit of {MAX_PARAMETERS} parameters", kernel.location
            )

    def _declare_slots(self, checks: bool) -> None:
        abi, pointer = self.abi, self.abi.pointer_type
        passed = [argument for argument in self._kernel.arguments if isinstance(argument, Argument)]
        self._slot_of = {argument.position: number for number, argument in enumerate(passed)}
        types = ["i64" if argument.scalar else pointer for argument in passed]
        types += [pointer] * (len(self._kernel.results) + checks)
        for number, dtype in enumerate(types):
            abi.declare(number, dtype, written=number >= len(passed))
        self._slots = [partial(abi.slot, number, dtype) for number, dtype in enumerate(types)]
        self._checks, self._sizes = checks, dict[Size, int]()

    def _parameter(self, size: Size) -> ir.Value:
        if isinstance(size, int):
            return self.abi.code.integer(size, "i64")
        return self.abi.slot(self._sizes.setdefault(size, len(self._slots) + len(self._sizes)), "i64")

    def _index_type(self, tensors: list[Tensor]) -> str:
        if not self._target.is_gpu:
            return "i64"
        reaches = dict.fromkeys(reach for tensor in tensors for reach in _reaches(tensor))
        reaches |= dict.fromkeys(result.size * ELEMENT_BYTES[result.dtype] for result in self._kernel.results)
        longest = max(reaches, key=example)
        narrow = example(longest) < NARROW_REACH
        for reach in reaches if narrow else [longest]:
            if not isinstance(reach, int):
                self._guards.append(
                    assumption(reach, "lt" if narrow else "ge", NARROW_REACH, "a tensor's span")
                )
        return "i32" if narrow else "i64"

    def _block_emitter(self, member: _Member, number: int) -> BlockEmitter:
        buffers: dict[Tensor, list[Buffer]] = {}
        scalars: dict[Tensor, ir.Value] = {}
        for tensor in filter(is_input, member.kernel.tensors()):
            if isinstance(tensor, Constant):
                raise diagnostic("a kernel must take a constant array as an argument", tensor.location)
            argument = tensor.argument if isinstance(tensor, Strided) else tensor
            assert isinstance(argument, Argument)
            slot = self._slots[self._slot_of[member.arguments[argument.position]]]
            if argument.scalar:
                scalars[tensor] = self._scalar(slot(), tensor.dtype)
            else:
                strides, alignment = layout_of(tensor)
                buffers[tensor] = [
                    Buffer(slot, tensor.dtype, alignment, partial(offset, strides=strides), tensor)
                ]
        results = []
        for result, position in zip(member.kernel.results, member.results):
            address = partial(offset, strides=dense_strides(result.shape, ELEMENT_BYTES[result.dtype]))
            slot = self._slots[len(self._slot_of) + position]
            results.append(Buffer(slot, result.dtype, RESULT_ALIGNMENT, address, streams=self._streams))
        emitter = Emitter(
            self.abi.code, self._indexer, self._memory, self._checker, buffers, scalars, self._locate
        )
        return BlockEmitter(emitter, self._nests[number], results, self.abi.scratch, self._target)

    def _scalar(self, slot: ir.Value, dtype: str) -> ir.Value:
        code = self.abi.code
        bits = code.resized(slot, f"i{8 * ELEMENT_BYTES[dtype]}")
        if dtype == "i1":
            return code.compare("ne", bits, code.zero("i8"))
        return code.apply("arith.bitcast", bits, to=dtype) if is_float(dtype) else bits

    def _emit_block(self, member: int, thread: ir.Value | None, block: ir.Value) -> None:
        if self._nests[member].block != 0:
            self.abi.code.remember(self._nests[member].block, block)
        self._blocks[member].emit(thread)

    def stub(self, name: str) -> Function:
        kernel, target = self._kernel, self._target
        scratch = maximum(*(block.scratch.size for block in self._blocks))
        guards = list(self._guards)
        if target.is_gpu and not isinstance(scratch, int):
            guards.append(
                assumption(scratch, "le", target.shared_limit, "the shared memory that a block needs")
            )
        # The status word has a slot even if every gather turned out to be unreachable.
        checks = self._checker.messages or ("gather",) * self._checks
        work = total(block.work for block in self._blocks)
        launch = Launch(name, self._threads or 1, checks, self._starts[-1], scratch, work, tuple(self._sizes))
        notes = [*kernel.attributes.get("notes", ())]
        for call in kernel.calls():
            own = call.kernel.attributes
            notes += (f"{call.kernel.name} ({own['schedule']}) {note}" for note in own.get("notes", ()))
        return replace(
            kernel,
            results=[Undefined(result.shape, result.dtype) for result in kernel.results],
            requirements=list(dict.fromkeys(guards)),
            loops={},
            launch=launch,
            attributes={"kernel": True, "schedule": kernel.attributes["schedule"], "notes": tuple(notes)},
        )


def _merged(kernel: Function) -> Function:
    """Equal ops are merged again here, so that clones which meet at one element are evaluated once."""
    return replace(
        kernel, loops={t: loops for t, loops in kernel.loops.items() if not loops.replayed}
    ).rewritten()


def _members(kernel: Function) -> Iterator[_Member]:
    if not kernel.calls():
        yield _Member(_merged(kernel), list(range(len(kernel.arguments))), list(range(len(kernel.results))))
    places = {result.identity(): n for n, result in enumerate(kernel.results) if isinstance(result, Output)}
    for call in kernel.calls():
        passed = [operand.argument if isinstance(operand, Strided) else operand for operand in call.inputs]
        results = [places.get(output.identity(), -1) for output in call.outputs()]
        if (
            -1 in results
            or len(places) < len(kernel.results)
            or any(isinstance(p, Tensor) and not isinstance(p, Argument) for p in passed)
        ):
            raise diagnostic(
                "the members of a horizontal kernel must be independent, and all returned", call.location
            )
        yield _Member(
            _merged(call.kernel), [p.position if isinstance(p, Argument) else -1 for p in passed], results
        )


def _reaches(tensor: Tensor) -> Iterator[Size]:
    """Bounds on the magnitudes that indexing the tensor involves."""
    if any(isinstance(leaf, Fact) for leaf in leaves(*tensor.shape)):
        return  # An argument, whose view has its sizes.
    yield tensor.size * 2
    if is_input(tensor):
        yield total(maximum(stride, -stride) * n for stride, n in zip(layout_of(tensor)[0], tensor.shape))
    if isinstance(tensor, Pad | Slice):
        shifts = tensor.starts if isinstance(tensor, Slice) else [left for left, _ in tensor.widths]
        yield from (2 * maximum(shift, -shift) for shift in shifts)
