"""Moves, conversions, comparisons and selection: the instructions that take integers and floats alike."""

import functools
from typing import Any

import numpy as np

from fuser.simulator import rounding
from fuser.simulator.instructions.floating import clamp, flush
from fuser.simulator.instructions.opcode import Builder, Kernel, Opcode, Operation, pack, unpack
from fuser.simulator.values import (
    F32,
    F64,
    FLOATS,
    INTEGERS,
    PAIRS,
    PRED,
    SCALARS,
    TYPES,
    U32,
    Array,
    DType,
    unsigned,
)

_TO_WHOLE: dict[str, Kernel] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_ORDERED: dict[str, Kernel] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED_TESTS = _ORDERED | {"lo": np.less, "ls": np.less_equal, "hi": np.greater, "hs": np.greater_equal}
_FLOAT_TESTS: dict[str, Kernel] = _ORDERED | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}
_CONNECTIVES: dict[str, Kernel] = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}


def _move(opcode: Opcode) -> Operation:
    dtype = TYPES[opcode.require(TYPES)]
    parts = max(opcode.shape, default=1)
    if parts not in (2, 4) or parts > dtype.itemsize:
        return Operation((dtype,), (dtype,), lambda a: a)
    part = unsigned(dtype.itemsize // parts)
    if opcode.shape[0] == 1:
        return Operation((dtype,), (part,) * parts, pack, shape=(1, parts))
    return Operation((part,) * parts, (dtype,), lambda a: unpack(a, part), shape=(parts, 1))


def _convert_address(opcode: Opcode) -> Operation:
    """The simulator's state spaces do not overlap, so an address is the same number in all of them."""
    opcode.take("to")
    opcode.require(("global", "shared", "shared::cta", "local", "const", "param"))
    dtype = INTEGERS[opcode.require(("u32", "u64"))]
    return Operation((dtype,), (dtype,), lambda a: a)


def _convert(opcode: Opcode) -> Operation:
    result_name = opcode.require((*SCALARS, "f16x2", "bf16x2"))
    source_name = opcode.require(SCALARS)
    result, source = SCALARS[result_name.removesuffix("x2")], SCALARS[source_name]
    if result_name in INTEGERS:
        convert = _to_integer(opcode, result, source)
    else:
        convert = clamp(opcode, _to_float(opcode, result, source))
    run = _flush_singles(convert) if opcode.take("ftz") else convert
    if result_name in PAIRS:
        return Operation((U32,), (source, source), lambda high, low: pack(run(low), run(high)))
    return Operation((result,), (source,), run, widens=True)


def _flush_singles(convert: Kernel) -> Kernel:
    def run(a: Array) -> Any:
        value = convert(flush(a) if a.dtype == F32 else a)
        return flush(value) if value.dtype == F32 else value

    return run


def _to_integer(opcode: Opcode, result: DType, source: DType) -> Kernel:
    limits = np.iinfo(result)
    saturates = opcode.take("sat")
    if source.kind in "iu":
        low, high = max(limits.min, np.iinfo(source).min), min(limits.max, np.iinfo(source).max)
        return (lambda a: a.clip(low, high).astype(result)) if saturates else lambda a: a.astype(result)
    to_whole = _TO_WHOLE[opcode.require(_TO_WHOLE)]
    # A float always saturates. A NaN gives 0, or the top bit alone when either type has 64 bits.
    top_bit = np.array([1 << limits.bits - 1], unsigned(result.itemsize)).view(result)
    from_nan = top_bit if 8 in (source.itemsize, result.itemsize) else np.zeros(1, result)

    def run(a: Array) -> Array:
        whole = np.maximum(to_whole(a.astype(F64)), float(limits.min))
        value = np.where(whole >= float(limits.max + 1), result.type(limits.max), whole.astype(result))
        return np.where(np.isnan(whole), from_nan, value)

    return run


def _to_float(opcode: Opcode, result: DType, source: DType) -> Kernel:
    if source.kind in "iu":
        return functools.partial(rounding.from_integer, dtype=result, mode=opcode.require(rounding.MODES))
    if result == source:
        mode = opcode.take(*_TO_WHOLE)
        return _TO_WHOLE[mode] if mode else lambda a: a
    if result.itemsize > source.itemsize:
        return lambda a: a.astype(result)
    if result.itemsize == source.itemsize:
        between_halves = opcode.take(*rounding.MODES) or "rn"
        return lambda a: rounding.narrow(a.astype(F32), result, between_halves)
    return functools.partial(rounding.narrow, dtype=result, mode=opcode.require(rounding.MODES))


def _comparison(opcode: Opcode, type_name: str) -> Kernel:
    tests = _FLOAT_TESTS if type_name in FLOATS else _UNSIGNED_TESTS if type_name[0] == "u" else _ORDERED
    test = tests[opcode.require(("eq", "ne") if type_name in ("b16", "b32", "b64") else tests)]
    if type_name in FLOATS and opcode.take("ftz"):
        return lambda a, b: test(flush(a), flush(b))
    return test


def _set_predicate(opcode: Opcode) -> Operation:
    """A second result is the negation or, for a pair, the comparison of the upper halves."""
    type_name = opcode.require((*SCALARS, "f16x2", "bf16x2"))
    element = type_name.removesuffix("x2")
    test, connective = _comparison(opcode, element), opcode.take(*_CONNECTIVES)
    sources = (TYPES[type_name],) * 2 + ((PRED,) if connective else ())
    count = 2 if type_name in PAIRS or opcode.shape[:1] == (2,) else 1
    if count == 1 and not connective:
        return Operation((PRED,), sources, test)

    def run(a: Array, b: Array, other: Array | None = None) -> Any:
        if type_name in PAIRS:
            flags = list(map(test, unpack(a, FLOATS[element]), unpack(b, FLOATS[element])))
        else:
            flags = [flag := test(a, b), ~flag]
        if connective:
            flags = [_CONNECTIVES[connective](flag, other) for flag in flags]
        return flags if count == 2 else flags[0]

    return Operation((PRED,) * count, sources, run, shape=(count,) + (1,) * len(sources))


def _set(opcode: Opcode) -> Operation:
    result, type_name = SCALARS[opcode.require(SCALARS)], opcode.require(SCALARS)
    test = _comparison(opcode, type_name)
    choices = np.array([0, -1 if result.kind in "iu" else 1]).astype(result)
    return Operation((result,), (SCALARS[type_name],) * 2, lambda a, b: choices[test(a, b).view(np.uint8)])


def _select(opcode: Opcode) -> Operation:
    dtype = SCALARS[opcode.require(SCALARS)]

    def run(a: Array, b: Array, condition: Array) -> Array:
        if len(condition) == 1:
            return a if condition[0] else b
        return np.where(condition, a, b)

    return Operation((dtype,), (dtype, dtype, PRED), run)


BUILDERS: dict[str, Builder] = {
    "mov": _move,
    "cvta": _convert_address,
    "cvt": _convert,
    "setp": _set_predicate,
    "set": _set,
    "selp": _select,
}
