"""PTX text to statements. Nothing here knows what an instruction means."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from fuser.simulator.faults import Fault, SimulationError, quote_line

ADDRESS = 0
"""In `Instruction.shape`, an operand of the form `[base+offset]`. It gives two atoms."""


class Instruction(NamedTuple):
    """Operands are flattened into `atoms`, and `shape` says how many each one gave.

    `ld.v2.b32 {%r1, %r2}, [%rd1+8]` has the atoms `%r1 %r2 %rd1 8` and the shape `(2, ADDRESS)`.
    """

    line: int
    guard: str | None
    opcode: str
    atoms: tuple[str, ...]
    shape: tuple[int, ...]


class Declaration(NamedTuple):
    """`elements` is None for an array of unstated size, and `numbered` is the 4 of `%r<4>`."""

    line: int
    space: str
    type: str
    name: str
    alignment: int | None
    elements: int | None
    numbered: int | None
    initializer: tuple[str, ...] | None


class Label(NamedTuple):
    """A place in the code or, with `targets`, the table of an indexed branch."""

    line: int
    name: str
    targets: tuple[str, ...] = ()


class Brace(NamedTuple):
    line: int
    opens: bool


Statement = Instruction | Declaration | Label | Brace


@dataclass
class Definition:
    """An `.entry` or a `.func`. `directives` holds the likes of `.maxntid 128, 1, 1`."""

    line: int
    name: str
    is_kernel: bool
    results: list[Declaration]
    parameters: list[Declaration]
    directives: dict[str, tuple[int, ...]]
    body: list[Statement] = field(default_factory=list)


@dataclass
class Syntax:
    version: tuple[int, int] = (0, 0)
    target: str = ""
    address_size: int = 32
    variables: list[Declaration] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)


_NAME = r"[A-Za-z_$%][\w$]*"
_NUMBER = r"\d{1,10}"
_LINKAGE = r"(?:\.(?:visible|weak|extern|common)\s+)?"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_BLANK = re.compile(r"\s*")
_STATEMENT = re.compile(
    rf"""(?P<brace>[{{}}])
    | (?P<label>{_NAME})\s*:(?!:)(?:\s*\.branchtargets\s(?P<targets>[^;]*);)?
    | (?:@(?P<guard>!?{_NAME})\s+)?(?P<opcode>[a-z][\w.:]*+)(?P<operands>[^;]*);
    | \.version[ \t]+(?P<version>{_NUMBER}\.{_NUMBER})\b
    | \.target[ \t]+(?P<target>sm_{_NUMBER}[af]?)\b[^\n]*
    | \.address_size[ \t]+(?P<address_size>{_NUMBER})\b
    | (?P<ignored>\.(?:loc|file)\s[^\n]*|\.pragma\s[^;]*;|\.section\s[^{{]*\{{[^}}]*\}})
    | {_LINKAGE}(?P<header>\.(?:entry|func)\b[^{{;]*)(?P<opening>[{{;])
    | {_LINKAGE}(?P<declaration>\.[^;]*);""",
    re.VERBOSE | re.ASCII,
)
_HEADER = re.compile(
    rf"\.(entry|func)\s*+(?:\(([^()]*)\))?\s*+({_NAME})\s*+(?:\(([^()]*)\))?"
    rf"((?:\s*+\.\w++(?:\s*+,?\s*+{_NUMBER})*+)*+)\s*",
    re.ASCII,
)
_DECLARATION = re.compile(
    rf"\s*\.(reg|param|shared|local|global|const)\s*+(?:\.align\s+({_NUMBER})\s*)?\.(\w++)\s*+"
    rf"(?:\.ptr\s*+(?:\.(?:global|shared|const|local)\s*+)?(?:\.align\s+{_NUMBER}\s+)?)?([^=]*)(?:=(.*))?",
    re.DOTALL | re.ASCII,
)
_DECLARATOR = re.compile(rf"\s*({_NAME})\s*(?:<({_NUMBER})>|((?:\[\d{{0,10}}\])+))?\s*", re.ASCII)
_OPERAND = re.compile(
    r"""\s*+(?: (?P<atom>[-!]?[\w$%.]++)(?:\s*\|\s*(?P<second>[\w$%]+))?
    | \[\s*(?P<base>[\w$%]++)\s*+(?:\+\s*(?P<offset>-?\w+)\s*)?\]
    | \{(?P<vector>[^{}]+)\}
    | \((?P<list>[^()]*)\) )\s*+(?:,(?!\s*\Z)|\Z)""",
    re.VERBOSE | re.ASCII,
)


def parse(source: str) -> Syntax:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), source)
    reader = _Reader()
    line, counted, position = 1, 0, 0
    try:
        while (position := _skip_blanks(text, position)) < len(text):
            line += text.count("\n", counted, position)
            counted = position
            statement = _STATEMENT.match(text, position)
            if statement is None:
                raise Fault("this is not a PTX statement")
            reader.read(statement, line)
            position = statement.end()
        if reader.depth:
            raise Fault("the text ends inside a function")
    except Fault as fault:
        raise SimulationError(f"{quote_line(source, line)}: {fault}") from None
    syntax = reader.syntax
    if syntax.version == (0, 0) or not syntax.target or syntax.address_size != 64:
        raise SimulationError("a PTX module needs .version, .target and .address_size 64")
    return syntax


def _skip_blanks(text: str, position: int) -> int:
    blank = _BLANK.match(text, position)
    assert blank is not None
    return blank.end()


class _Reader:
    def __init__(self) -> None:
        self.syntax = Syntax()
        self.depth = 0

    def read(self, statement: re.Match[str], line: int) -> None:
        if self.depth:
            self._read_in_function(statement, line)
        else:
            self._read_in_module(statement, line)

    def _read_in_function(self, statement: re.Match[str], line: int) -> None:
        body = self.syntax.definitions[-1].body
        if opcode := statement["opcode"]:
            body.append(Instruction(line, statement["guard"], opcode, *_operands(statement["operands"])))
        elif brace := statement["brace"]:
            self.depth += 1 if brace == "{" else -1
            if self.depth:
                body.append(Brace(line, brace == "{"))
        elif label := statement["label"]:
            body.append(Label(line, label, _split(statement["targets"] or "")))
        elif declaration := statement["declaration"]:
            body.extend(_declarations(declaration, line))
        elif not statement["ignored"]:
            raise Fault("this cannot appear inside a function")

    def _read_in_module(self, statement: re.Match[str], line: int) -> None:
        if version := statement["version"]:
            major, minor = version.split(".")
            self.syntax.version = int(major), int(minor)
        elif target := statement["target"]:
            self.syntax.target = target
        elif address_size := statement["address_size"]:
            self.syntax.address_size = int(address_size)
        elif declaration := statement["declaration"]:
            self.syntax.variables.extend(_declarations(declaration, line))
        elif header := statement["header"]:
            definition = _definition(header, line)
            if statement["opening"] == "{":
                self.syntax.definitions.append(definition)
                self.depth = 1
        elif not statement["ignored"]:
            raise Fault("this cannot appear outside a function")


def _split(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(",")) if text.strip() else ()


def _operands(text: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    text = text.strip()
    atoms: list[str] = []
    shape = []
    position = 0
    while position < len(text):
        operand = _OPERAND.match(text, position)
        if operand is None:
            raise Fault("malformed operands")
        position = operand.end()
        atom, second, base, offset, vector, arguments = operand.groups()
        if base:
            atoms += base, offset or "0"
            shape.append(ADDRESS)
        elif parts := (atom, second) if second else (atom,) if atom else _split(vector or arguments):
            atoms += parts
            shape.append(len(parts))
    return tuple(atoms), tuple(shape)


def _declarations(text: str, line: int) -> list[Declaration]:
    parts = _DECLARATION.fullmatch(text)
    if parts is None:
        raise Fault("unknown directive or malformed declaration")
    space, alignment, type_name, declarators, values = parts.groups()
    initializer = None if values is None else _split(values.replace("{", "").replace("}", ""))
    declarations = []
    for declarator in declarators.split(","):
        named = _DECLARATOR.fullmatch(declarator)
        if named is None:
            raise Fault("malformed declaration")
        name, numbered, extents = named.groups("")
        elements = None if "[]" in extents else math.prod(map(int, re.findall(r"\d+", extents)))
        declarations.append(
            Declaration(
                line=line,
                space=space,
                type=type_name,
                name=name,
                alignment=int(alignment) if alignment else None,
                elements=elements,
                numbered=int(numbered) if numbered else None,
                initializer=initializer,
            )
        )
    return declarations


def _definition(header: str, line: int) -> Definition:
    parts = _HEADER.fullmatch(header)
    if parts is None:
        raise Fault("malformed function header")
    kind, results, name, parameters, directives = parts.groups("")
    return Definition(
        line=line,
        name=name,
        is_kernel=kind == "entry",
        results=[each for text in _split(results) for each in _declarations(text, line)],
        parameters=[each for text in _split(parameters) for each in _declarations(text, line)],
        directives={
            directive: tuple(map(int, re.findall(r"\d+", numbers)))
            for directive, numbers in re.findall(r"\.(\w+)([^.]*)", directives)
        },
    )
