"""About what a PTX instruction becomes in machine code, for sm_80 and later. These are estimates."""

import functools
from typing import NamedTuple


class Cost(NamedTuple):
    """Machine instructions, and how many of those go to the special-function units."""

    issue_slots: int
    special_functions: int = 0


_APPROXIMATED = ("ex2", "lg2", "sin", "cos", "tanh", "rcp", "rsqrt", "sqrt", "div")
_ROUNDED = Cost(10, 1)
"""An approximation, Newton's steps, and a test for the operands that need a slow path."""
_ROUNDED_DOUBLE = Cost(30, 1)
_INTEGER_DIVISIONS = {16: Cost(12, 3), 32: Cost(20, 3), 64: Cost(80, 3)}
_SUBNORMAL_SCALING = 3
"""Without `.ftz`, an approximation is wrapped in a test and two multiplications."""


@functools.cache
def cost_of(opcode: str, shape: tuple[int, ...]) -> Cost:
    name, *modifiers = opcode.split(".")
    types = [each for each in modifiers if each.rstrip("0123456789x") in ("b", "u", "s", "f", "bf")]
    if name == "mov":
        return Cost(1 if types == ["b32"] and shape == (1, 2) else 0)  # Only joining halves takes work.
    if name == "cvta" or (name in ("ld", "st") and any(each.startswith("param") for each in modifiers)):
        return Cost(0)
    if name == "cvt":
        return _conversion(types)
    if name in ("div", "rem") and types[0][0] in "us":
        return _INTEGER_DIVISIONS[int(types[0][1:])]
    if name in _APPROXIMATED:
        return _approximation(name, modifiers)
    if name in ("ld", "st", "atom", "red") or "wide" in modifiers or not types or types[0][1:] != "64":
        return Cost(1)
    return Cost(4 if name in ("mul", "mad") and types[0] != "f64" else 2)


def _conversion(types: list[str]) -> Cost:
    """Those to or from integers and float64, and rounding to a whole number, run at the special rate."""
    floats = [each for each in types if "f" in each]
    among_narrow_floats = len(set(floats)) == 2 and "f64" not in floats
    return Cost(1, int(bool(floats) and not among_narrow_floats and len(types) == 2))


def _approximation(name: str, modifiers: list[str]) -> Cost:
    if "f64" in modifiers:
        return _ROUNDED_DOUBLE
    if "approx" not in modifiers and "full" not in modifiers:
        return _ROUNDED
    if any(each.endswith("x2") for each in modifiers):
        return Cost(3, 2)
    scales = name != "tanh" and "f32" in modifiers and ("ftz" not in modifiers or "full" in modifiers)
    return Cost(1 + (name in ("div", "sin", "cos")) + _SUBNORMAL_SCALING * scales, 1)
