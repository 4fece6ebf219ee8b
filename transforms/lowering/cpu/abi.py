"""The function that a kernel becomes on a CPU."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

from mlir import ir

from fuser.dialects.attributes import to_attribute
from fuser.transforms.lowering.abi import Abi, BlockBody, create_with_body
from fuser.transforms.lowering.code import Code

HELD_PARAMETERS = 32
"""A CPU loads later ones where they are used: holding hundreds makes register allocation quadratic."""


class CpuAbi(Abi):
    """`void (const int64_t *parameters, int64_t begin, int64_t end, void *scratch)` runs those blocks."""

    pointer_type = "!llvm.ptr"

    def __init__(self, location: ir.Location) -> None:
        types = [ir.Type.parse(name) for name in ("!llvm.ptr", "i64", "i64", "!llvm.ptr")]
        signature = ir.TypeAttr.get(ir.FunctionType.get(types, []))
        self.op = create_with_body(
            "func.func", location, False, sym_name=to_attribute("kernel"), function_type=signature
        )
        block = self.op.regions[0].blocks.append(*types, arg_locs=[location] * len(types))
        self._table, self._begin, self._end, self._scratch = block.arguments
        self.code = Code(block, location)

    def slot(self, number: int, dtype: str) -> ir.Value:
        code = self.code

        def load() -> ir.Value:
            return self.slot_at(code.integer(number, "i64"), dtype)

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
