"""MLIR contexts with the dialect loaded, and parsing that cannot crash the process."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from mlir import ir
from mlir.dialects import irdl
from mlir.dialects._ods_common import _cext

from fuser.dialects import iterdomain
from fuser.dialects.declaration import DECLARATIONS, Constraint, Declaration
from fuser.dialects.requirement import Location
from fuser.dialects.screening import STRING, hazards
from fuser.errors import IRError

TEXT = "<text>"

_UPSTREAM = ["func", "arith", "math", "tensor", "irdl"]
_LOWERED = ["scf", "vector", "gpu", "llvm"]
_ATTRIBUTES = {"string": "string", "integer": "integer", "integers": "array", "strings": "array"}

_cext.globals.append_dialect_search_prefix(iterdomain.__name__.rpartition(".")[0])
_AXIS_TYPE = re.compile(rf"({STRING})|!iterdomain\.id\b")


def new_context() -> ir.Context:
    """A context per compilation: attributes are never freed, and loading a dialect twice aborts."""
    context = ir.Context(load_on_create_dialects=[*_UPSTREAM, *_LOWERED])
    # Python passes hold the GIL, and idle threads do not survive a fork.
    context.enable_multithreading(False)
    with context, ir.Location.unknown():
        irdl.load_dialects(ir.Module.parse(_irdl_text()))
    return context


@cache
def _irdl_text() -> str:
    """Built in the first context. The others parse it, which is three times as quick."""
    module = ir.Module.create()
    with ir.InsertionPoint(module.body), ir.InsertionPoint(irdl.dialect("iterdomain").body):
        irdl.type_("id")
        for declaration in DECLARATIONS.values():
            with ir.InsertionPoint(irdl.operation_(declaration.name.partition(".")[2]).body):
                _define(declaration)
    return str(module)


def _define(declaration: Declaration) -> None:
    for define, fields in (irdl.operands_, declaration.operands), (irdl.results_, declaration.results):
        if fields:
            define(
                [_constraint(constraint) for constraint in fields.values()],
                [name.removesuffix("...") for name in fields],
                [irdl.Variadicity.variadic if "..." in name else irdl.Variadicity.single for name in fields],
            )
    required = {name: kind for name, kind in declaration.attributes.items() if kind in _ATTRIBUTES}
    if required:
        kinds = [irdl.base(base_name=f"#builtin.{_ATTRIBUTES[kind]}") for kind in required.values()]
        irdl.attributes_(kinds, list(required))


def _constraint(constraint: Constraint) -> ir.Value:
    if constraint == "id":
        return irdl.base(base_ref=ir.SymbolRefAttr.get(["iterdomain", "id"]))
    return irdl.any() if constraint == "any" else irdl.base(base_name=f"!builtin.{constraint}")


def diagnostic(message: str, location: Location | None) -> IRError:
    place = f"{location}:{location.column}" if location else "<unknown>:0:0"
    error = IRError(f"{place}: error: {message}")
    vars(error).update(reason=message, location=location)
    return error


def location_of(location: ir.Location) -> Location | None:
    while not location.is_a_file():
        if location.is_a_name():
            location = location.child_loc
        elif location.is_a_callsite():
            location = location.callee
        elif location.is_a_fused() and location.locations:
            location = location.locations[0]
        else:
            return None
    file = location.filename  # MLIR calls a buffer with no name "-".
    return Location(TEXT if file == "-" else file, location.start_line, location.start_col)


def parse(text: str, context: ir.Context, first_line: int = 1) -> ir.Module:
    """Parses and verifies a module. Its locations are in the file `TEXT`, starting at `first_line`."""
    text = "\n" * (first_line - 1) + text.removeprefix("\ufeff").replace("\r\n", "\n")
    text = text.encode(errors="replace").decode()  # A Python string may hold lone surrogates.
    for position, message in hazards(text):
        line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
        raise diagnostic(message, Location(TEXT, line, column))
    try:
        return ir.Module.parse(text, context=context)
    except ir.MLIRError as error:
        raise from_mlir_error(error, Location(TEXT, first_line, 1)) from None


def print_module(module: ir.Operation, **flags: Any) -> str:
    """The module's text, with `!id` for the axis type. A dialect made by IRDL cannot offer MLIR an alias."""
    text: str = module.get_asm(**flags)
    short = _AXIS_TYPE.sub(lambda match: match[1] or "!id", text)
    return text if short == text else f"!id = !iterdomain.id\n{short}"


def from_mlir_error(error: ir.MLIRError, default: Location | None) -> IRError:
    first = next(iter(error.error_diagnostics), None)
    if first is None:
        return diagnostic(error.message, default)
    return diagnostic(first.message, location_of(first.location) or default)
