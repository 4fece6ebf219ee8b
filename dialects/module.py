"""An MLIR module, with the view of it that passes work on."""

from __future__ import annotations

from mlir import ir

from fuser.dialects.attributes import from_attribute
from fuser.dialects.context import diagnostic, location_of
from fuser.dialects.function import Function
from fuser.dialects.reader import code_units, read_module, refuse_code
from fuser.dialects.requirement import Location
from fuser.dialects.writer import name_kernels_apart, write_module

_TARGET = "iterdomain.target"


class Module:
    """Consecutive passes hand on the functions that they made, and IR is written when someone looks at it.

    Reading that IR would give the same functions, so no pass can tell whether it runs alone.
    """

    def __init__(self, op: ir.Operation) -> None:
        self._op = op
        self._functions: list[Function] | None = None
        self._is_written = True

    @property
    def location(self) -> Location | None:
        return location_of(self._op.location)

    @property
    def has_code(self) -> bool:
        return bool(code_units(self._op))

    @property
    def target(self) -> str | None:
        """What it is being compiled for, once a pass has been told."""
        written = self._op.attributes.get(_TARGET)
        if written is not None and not isinstance(written, ir.StringAttr):
            raise diagnostic(f"{_TARGET} must be a string, not {written}", self.location)
        return None if written is None else str(from_attribute(written))

    @target.setter
    def target(self, name: str) -> None:
        self._op.attributes[_TARGET] = ir.StringAttr.get(name, self._op.context)

    def functions(self) -> list[Function]:
        """The public functions, of a module that is not lowered yet."""
        refuse_code(self._op)
        return self.hosts()

    def hosts(self) -> list[Function]:
        """The public functions, whatever code lies beside them."""
        if self._functions is None:
            self._functions = read_module(self._op)
        return self._functions

    def update(self, functions: list[Function]) -> None:
        if functions != self._functions:
            name_kernels_apart(functions)
            self._functions, self._is_written = functions, False
            for op in list(self._op.regions[0].blocks[0].operations):
                op.erase()

    def operation(self) -> ir.Operation:
        """The IR, up to date. Whoever changes its functions must call `forget`."""
        if not self._is_written:
            with self._op.context:
                write_module(self._op, self.hosts())
            self._is_written = True
        return self._op

    def forget(self) -> None:
        self.operation()
        self._functions = None
