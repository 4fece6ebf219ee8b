"""The function that a kernel becomes on each target, and how it gets its parameters and blocks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from mlir import ir

from fuser.dialects.attributes import to_attribute
from fuser.transforms.lowering.code import Code

BlockBody = Callable[[int, "ir.Value | None", ir.Value], None]
"""Is given the member, the number of the thread on a GPU, and that of the block within the member."""

SHARED_MEMORY = "shared_memory"
HELD_PARAMETERS = 32
"""A CPU loads later ones where they are used: holding hundreds makes register allocation quadratic."""


class Abi:
    """Parameters are 8-byte slots. `op` is the unit that is compiled, and is not yet in any module."""

    op: ir.Operation
    code: Code
    pointer_type: str

    def slot(self, number: int, dtype: str) -> ir.Value:
        """The parameter as an `i64` or a pointer. Undeclared slots are first asked for in order."""
        raise NotImplementedError

    def declare(self, number: int, dtype: str, written: bool) -> None:
        """Announces the arrays' slots, in order, before any is used."""

    def scratch(self) -> ir.Value:
        raise NotImplementedError

    def for_each_block(self, starts: list[ir.Value], body: BlockBody) -> None:
        """`starts` has the first block of each member of the kernel, and then the number of blocks."""
        raise NotImplementedError

    def finish(self, threads: int) -> None:
        raise NotImplementedError

    def rename(self, name: str) -> None:
        self.op.attributes["sym_name"] = to_attribute(name)


def _create(
    name: str, location: ir.Location, point: ir.InsertionPoint | bool, **attributes: ir.Attribute
) -> ir.Operation:
    return ir.Operation.create(name, attributes=attributes, regions=1, loc=location, ip=point)


class CpuAbi(Abi):
    """`void (const int64_t *parameters, int64_t begin, int64_t end, void *scratch)` runs those blocks."""

    pointer_type = "!llvm.ptr"

    def __init__(self, location: ir.Location) -> None:
        types = [ir.Type.parse(name) for name in ("!llvm.ptr", "i64", "i64", "!llvm.ptr")]
        signature = ir.TypeAttr.get(ir.FunctionType.get(types, []))
        self.op = _create(
            "func.func", location, False, sym_name=to_attribute("kernel"), function_type=signature
        )
        block = self.op.regions[0].blocks.append(*types, arg_locs=[location] * len(types))
        self._parameters, self._begin, self._end, self._scratch = block.arguments
        self.code = Code(block, location)

    def slot(self, number: int, dtype: str) -> ir.Value:
        code = self.code

        def load() -> ir.Value:
            pointer = code.advance(self._parameters, code.integer(number, "i64"), code.type("i64"))
            return code.op("llvm.load", dtype, pointer)

        if number < HELD_PARAMETERS:
            return code.in_prologue(("slot", number), load)
        known = code.recall(("slot", number))
        return code.remember(("slot", number), load()) if known is None else known

    def scratch(self) -> ir.Value:
        return self._scratch

    def for_each_block(self, starts: list[ir.Value], body: BlockBody) -> None:
        # A loop to each member: LLVM takes quadratic time over one loop with hundreds of bodies.
        code = self.code
        for member, (start, stop) in enumerate(pairwise(starts)):
            first, last = self._begin, self._end
            if len(starts) > 2:
                ends = code.apply("arith.maxsi", first, start), code.apply("arith.minsi", last, stop)
                first, last = (code.apply("arith.subi", end, start) for end in ends)
            code.loop(first, last, partial(body, member, None))

    def finish(self, threads: int) -> None:
        self.code.create("func.return", [])


class GpuAbi(Abi):
    """A `gpu.module` with one kernel, launched on a line of blocks that are lines of threads."""

    pointer_type = "!llvm.ptr<1>"

    def __init__(self, location: ir.Location) -> None:
        self.op = _create("gpu.module", location, False, sym_name=to_attribute("kernel"))
        self._body = self.op.regions[0].blocks.append()
        self._function = _create(
            "gpu.func", location, ir.InsertionPoint(self._body), sym_name=to_attribute("kernel")
        )
        self._entry = self._function.regions[0].blocks.append()
        self._annotations: list[ir.Attribute] = []
        self.code = Code(self._entry, location)

    def slot(self, number: int, dtype: str) -> ir.Value:
        self.declare(number, dtype, written=False)
        return self._entry.arguments[number]

    def declare(self, number: int, dtype: str, written: bool) -> None:
        if number == len(self._annotations):
            self._entry.add_argument(self.code.type(dtype), self.code.location)
            # Inputs may overlap each other, but nothing writes them, which is all that noalias asks.
            promises = (
                [] if dtype == "i64" else ["llvm.noalias"] if written else ["llvm.noalias", "llvm.readonly"]
            )
            self._annotations.append(ir.DictAttr.get(dict.fromkeys(promises, ir.UnitAttr.get())))

    def scratch(self) -> ir.Value:
        def declare() -> ir.Value:
            text = (
                f"llvm.mlir.global external @{SHARED_MEMORY}() {{addr_space = 3 : i32, alignment = 16 : i64}}"
            )
            ir.InsertionPoint(self._function).insert(
                ir.Operation.parse(f"{text} : !llvm.array<0 x i8>").operation
            )
            name = ir.FlatSymbolRefAttr.get(SHARED_MEMORY)
            address = self.code.op("llvm.mlir.addressof", "!llvm.ptr<3>", global_name=name)
            # Knowing the alignment, LLVM joins nearby loads into wide ones that also read unwritten words.
            copy, registers = map(ir.StringAttr.get, ("mov.b64 $0, $1;", "=l,l"))
            return self.code.op(
                "llvm.inline_asm", address.type, address, asm_string=copy, constraints=registers
            )

        return self.code.in_prologue(SHARED_MEMORY, declare)

    def for_each_block(self, starts: list[ir.Value], body: BlockBody) -> None:
        code, x = self.code, ir.Attribute.parse("#gpu<dim x>")
        numbers = (code.op(name, "index", dimension=x) for name in ("gpu.block_id", "gpu.thread_id"))
        block, thread = (code.op("arith.index_cast", starts[0].type, number) for number in numbers)

        def bisect(members: range) -> None:
            middle = len(members) // 2
            if middle:
                before = code.compare("slt", block, starts[members[middle]])
                code.when(before, partial(bisect, members[:middle]), partial(bisect, members[middle:]))
            else:
                body(members[0], thread, code.apply("arith.subi", block, starts[members[0]]))

        bisect(range(len(starts) - 1))

    def finish(self, threads: int) -> None:
        self.code.create("gpu.return", [])
        attributes = self._function.attributes
        attributes["function_type"] = ir.TypeAttr.get(
            ir.FunctionType.get([a.type for a in self._entry.arguments], [])
        )
        attributes["arg_attrs"] = ir.ArrayAttr.get(self._annotations)
        attributes["gpu.kernel"] = ir.UnitAttr.get()
        attributes["known_block_size"] = ir.DenseI32ArrayAttr.get([threads, 1, 1])

    def rename(self, name: str) -> None:
        super().rename(f"{name}_code")
        self._function.attributes["sym_name"] = to_attribute(name)
