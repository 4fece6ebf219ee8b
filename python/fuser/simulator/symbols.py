"""What the names in a module and in its functions stand for."""

import re
from typing import NamedTuple

from fuser.simulator.faults import Fault
from fuser.simulator.parser import Declaration
from fuser.simulator.regions import MOST_VARIABLES, VARIABLE_WINDOW, Variable
from fuser.simulator.routine import Slot
from fuser.simulator.threads import SPECIAL_REGISTERS
from fuser.simulator.values import PRED, SCALARS, TYPES, U32, Array, DType, literal, opaque, undefined

_NUMBERED = re.compile(r"(.*?)(0|[1-9][0-9]{0,9})")
_MOST_CALL_PARAMETER_BYTES = 4096


class Register(NamedTuple):
    """`is_parameter` marks a function's argument or result, which is held like a register of any size."""

    slot: Slot
    dtype: DType
    is_parameter: bool = False


class _Family(NamedTuple):
    """The registers that `%r<4>` declares, which get slots when first used."""

    size: int
    dtype: DType


Symbol = Register | Variable | _Family


def measure(declaration: Declaration) -> tuple[int | None, int]:
    """The size and alignment of what is declared."""
    if declaration.type not in SCALARS or declaration.numbered is not None:
        raise Fault(f"{declaration.name} cannot be declared like this in .{declaration.space}")
    element = SCALARS[declaration.type].itemsize
    alignment = declaration.alignment or element
    if alignment & alignment - 1:
        raise Fault(f"the alignment {alignment} is not a power of two")
    elements = declaration.elements
    if elements is None and declaration.initializer is not None:
        elements = len(declaration.initializer)
    if elements is None and declaration.space != "shared":
        raise Fault(f"{declaration.name} has no size")
    return None if elements is None else elements * element, alignment


class Layout:
    """Gives addresses to a module's variables."""

    def __init__(self) -> None:
        self.variables: list[Variable] = []
        # Every unsized shared array is a name for the same memory.
        self._dynamic = self.place("the dynamic shared memory", "shared", None, 16)

    def place(
        self, name: str, space: str, size: int | None, alignment: int, contents: bytes = b""
    ) -> Variable:
        if len(self.variables) == MOST_VARIABLES or (size or 0) > VARIABLE_WINDOW // 2:
            raise Fault(
                f"the simulator holds up to {MOST_VARIABLES} variables of {VARIABLE_WINDOW // 2} bytes"
            )
        address = (len(self.variables) + 1) * VARIABLE_WINDOW
        self.variables.append(Variable(name, space, address, size, alignment, contents))
        return self.variables[-1]

    def declare(self, declaration: Declaration) -> Variable:
        size, alignment = measure(declaration)
        if size is None:
            return self._dynamic
        dtype = SCALARS[declaration.type]
        contents = b"".join(literal(text, dtype).tobytes() for text in declaration.initializer or ())
        if len(contents) > size or (contents and declaration.space not in ("global", "const")):
            raise Fault(f"the initializer does not fit {declaration.name}")
        return self.place(declaration.name, declaration.space, size, alignment, contents)


class Scopes:
    """The names visible at a point in a function, and the slots that the function has used so far."""

    def __init__(self, layout: Layout, outermost: dict[str, Variable]) -> None:
        self._layout = layout
        self._scopes: list[dict[str, Symbol]] = [dict(outermost), {}]
        self._constants: dict[tuple[str, DType], Slot] = {}
        self.initial: list[Array] = []
        self.specials: dict[str, Slot] = {}
        self.used: set[Variable] = set()
        self.carry = self.new_register(PRED)

    def open(self) -> None:
        self._scopes.append({})

    def close(self) -> None:
        self._scopes.pop()

    def new_register(self, dtype: DType) -> Register:
        self.initial.append(undefined(dtype))
        return Register(len(self.initial) - 1, dtype)

    def constant(self, text: str, dtype: DType) -> Slot:
        if (text, dtype) not in self._constants:
            self.initial.append(literal(text, dtype))
            self._constants[text, dtype] = len(self.initial) - 1
        return self._constants[text, dtype]

    def bind(self, name: str, symbol: Symbol) -> None:
        if name in self._scopes[-1]:
            raise Fault(f"{name} is declared twice")
        self._scopes[-1][name] = symbol

    def declare(self, declaration: Declaration) -> None:
        if declaration.space == "param":
            self.declare_parameter(declaration)
        elif declaration.space != "reg":
            self.bind(declaration.name, self._layout.declare(declaration))
        elif declaration.type not in TYPES or declaration.elements != 1:
            raise Fault(f"unknown type of register for {declaration.name}")
        else:
            dtype = PRED if declaration.type == "pred" else opaque(TYPES[declaration.type].itemsize)
            if declaration.numbered is None:
                self.bind(declaration.name, self.new_register(dtype))
            else:
                self.bind(declaration.name + "<>", _Family(declaration.numbered, dtype))

    def declare_parameter(self, declaration: Declaration) -> Register:
        size, _ = measure(declaration)
        if declaration.space != "param" or not size or size > _MOST_CALL_PARAMETER_BYTES:
            raise Fault(f"{declaration.name} is not a .param of 1 to {_MOST_CALL_PARAMETER_BYTES} bytes")
        register = self.new_register(opaque(size))._replace(is_parameter=True)
        self.bind(declaration.name, register)
        return register

    def find(self, name: str) -> Register | Variable | None:
        if name[:1].isdigit():
            return None
        for scope in reversed(self._scopes):
            symbol = scope.get(name)
            if isinstance(symbol, Register):
                return symbol
            if isinstance(symbol, Variable):
                self.used.add(symbol)
                return symbol
            if numbered := _NUMBERED.fullmatch(name):
                family = scope.get(numbered[1] + "<>")
                if isinstance(family, _Family) and int(numbered[2]) < family.size:
                    scope[name] = register = self.new_register(family.dtype)
                    return register
        if name not in SPECIAL_REGISTERS:
            return None
        if name not in self.specials:
            self.specials[name] = self.new_register(U32).slot
        return Register(self.specials[name], U32)
