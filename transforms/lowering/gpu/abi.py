"""The module that a kernel becomes on a GPU."""

from __future__ import annotations

from functools import partial

from mlir import ir

from fuser.dialects.attributes import to_attribute
from fuser.transforms.lowering.abi import Abi, BlockBody, create_with_body
from fuser.transforms.lowering.code import Code

SHARED_MEMORY = "shared_memory"


class GpuAbi(Abi):
    """A `gpu.module` with one kernel, launched on a line of blocks that are lines of threads."""

    pointer_type = "!llvm.ptr<1>"

    def __init__(self, location: ir.Location) -> None:
        self.op = create_with_body("gpu.module", location, False, sym_name=to_attribute("kernel"))
        self._body = self.op.regions[0].blocks.append()
        self._function = create_with_body(
            "gpu.func", location, ir.InsertionPoint(self._body), sym_name=to_attribute("kernel")
        )
        self._entry = self._function.regions[0].blocks.append()
        self._annotations: list[ir.Attribute] = []
        self.code = Code(self._entry, location)

    def slot(self, number: int, dtype: str) -> ir.Value:
        self.declare(number, dtype, written=False)
        return self._entry.arguments[number]

    def declare(self, number: int, dtype: str, written: bool, may_overlap: bool = False) -> None:
        if number == len(self._annotations):
            self._entry.add_argument(self.code.type(dtype), self.code.location)
            # Inputs may overlap each other, but nothing writes them, which is all that noalias asks.
            promises = (
                []
                if dtype == "i64" or may_overlap
                else ["llvm.noalias"]
                if written
                else ["llvm.noalias", "llvm.readonly"]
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


class TableAbi(GpuAbi):
    """Its slots are one parameter, an array, which has the bytes that they would have had apart."""

    def __init__(self, location: ir.Location) -> None:
        super().__init__(location)
        self._table = self._entry.add_argument(self.code.type("!llvm.ptr"), location)
        self._length = 0

    def slot(self, number: int, dtype: str) -> ir.Value:
        self.declare(number, dtype, written=False)
        return self.slot_at(self.code.integer(number, "i64"), dtype)

    def declare(self, number: int, dtype: str, written: bool, may_overlap: bool = False) -> None:
        self._length = max(self._length, number + 1)

    def finish(self, threads: int) -> None:
        table = f"{{llvm.byval = !llvm.array<{self._length} x i64>, llvm.align = 8 : i64}}"
        self._annotations = [ir.Attribute.parse(table)]
        super().finish(threads)
