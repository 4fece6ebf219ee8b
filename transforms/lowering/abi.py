"""The function that a kernel becomes, and how it gets its parameters and blocks."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from fuser.dialects.attributes import to_attribute
from fuser.transforms.lowering.code import Code

BlockBody = Callable[[int, "ir.Value | None", ir.Value], None]
"""Is given the member, the number of the thread on a GPU, and that of the block within the member."""


class Abi:
    """Parameters are 8-byte slots. `op` is the unit that is compiled, and is not yet in any module."""

    op: ir.Operation
    code: Code
    pointer_type: str
    _table: ir.Value
    """The address of the first slot."""

    def slot(self, number: int, dtype: str) -> ir.Value:
        """The parameter as an `i64` or a pointer. Undeclared slots are first asked for in order."""
        raise NotImplementedError

    def slot_at(self, number: ir.Value, dtype: str) -> ir.Value:
        """As `slot`, for a number that is known only at run time."""
        code = self.code
        return code.op("llvm.load", dtype, code.advance(self._table, number, code.type("i64")))

    def declare(self, number: int, dtype: str, written: bool, may_overlap: bool = False) -> None:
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


def create_with_body(
    name: str, location: ir.Location, point: ir.InsertionPoint | bool, **attributes: ir.Attribute
) -> ir.Operation:
    return ir.Operation.create(name, attributes=attributes, regions=1, loc=location, ip=point)
