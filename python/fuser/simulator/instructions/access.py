"""Loads, stores and atomics."""

from typing import Any

import numpy as np

from fuser.simulator.instructions.opcode import REDUCTIONS, Builder, Kernel, Opcode, Operation, join, unpack
from fuser.simulator.memory import Access, memory_of
from fuser.simulator.parser import ADDRESS
from fuser.simulator.threads import Threads
from fuser.simulator.values import SCALARS, U64, Array, DType, opaque, spread

_SPACES = ("global", "shared", "shared::cta", "local", "const", "param", "param::entry")
_ORDERINGS = ("relaxed", "acquire", "release", "acq_rel")
_SCOPES = ("cta", "cluster", "gpu", "sys")
_HINTS = (
    *("weak", "volatile", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1::no_allocate"),
    *(
        f"{level}::evict_{when}"
        for level in ("L1", "L2")
        for when in ("normal", "unchanged", "first", "last")
    ),
    *(f"L2::{size}B" for size in (64, 128, 256)),
)
_UPDATES: dict[str, Kernel] = {
    **REDUCTIONS,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}


def vector_type(opcode: Opcode) -> tuple[DType, int]:
    vector = opcode.take("v2", "v4", "v8")
    dtype, lanes = SCALARS[opcode.require(SCALARS)], int(vector[1]) if vector else 1
    if dtype.itemsize * lanes > 32:
        raise opcode.unknown()
    return dtype, lanes


def _access(opcode: Opcode, size: int, kind: str) -> Access:
    space = opcode.take(*_SPACES)
    if opcode.take(*_ORDERINGS):
        kind = "atomic"
    opcode.take(*_SCOPES)
    while opcode.take(*_HINTS):
        pass
    return Access(space and space.partition("::")[0], size, kind)


def _addresses(threads: Threads, base: Array, offset: Array) -> Array:
    if offset[0]:
        base = base + offset.astype(base.dtype)
    return spread(base.astype(U64, copy=False), threads.count)


def _load(opcode: Opcode) -> Operation:
    dtype, lanes = vector_type(opcode)
    cached = opcode.take("nc") or opcode.name == "ldu"
    access = _access(opcode, dtype.itemsize * lanes, "non-coherent read" if cached else "read")

    def run(threads: Threads, base: Array, offset: Array) -> Any:
        memory = memory_of(threads.batch)
        if access.space == "param" and len(base) == 1:
            value = memory.load_parameter(access, int(base[0]) + int(offset.view(np.int64)[0]))
        else:
            value = memory.load(access, threads, _addresses(threads, base, offset))
        return value.view(dtype) if lanes == 1 else unpack(value, dtype)

    return Operation((dtype,) * lanes, (None, U64), run, (lanes, ADDRESS), widens=True, sees_threads=True)


def _store(opcode: Opcode) -> Operation:
    dtype, lanes = vector_type(opcode)
    access = _access(opcode, dtype.itemsize * lanes, "write")

    def run(threads: Threads, base: Array, offset: Array, *parts: Array) -> tuple[()]:
        value = (parts[0] if lanes == 1 else join(parts).ravel()).view(opaque(access.size))
        addresses = _addresses(threads, base, offset)
        memory_of(threads.batch).store(access, threads, addresses, spread(value, threads.count))
        return ()

    return Operation(
        (), (None, U64) + (dtype,) * lanes, run, (ADDRESS, lanes), widens=True, sees_threads=True
    )


def _atomic(opcode: Opcode) -> Operation:
    name, dtype = opcode.require(_UPDATES), SCALARS[opcode.require(SCALARS)]
    if dtype.kind not in "iu" and name != "add":
        raise opcode.unknown()
    opcode.take("noftz")
    access = _access(opcode, dtype.itemsize, "atomic")
    results = (dtype,) if opcode.name == "atom" else ()
    operands = (dtype,) * (2 if name == "cas" else 1)

    def run(threads: Threads, base: Array, offset: Array, *values: Array) -> Any:
        addresses = _addresses(threads, base, offset)
        values = tuple(spread(value, threads.count) for value in values)
        old = memory_of(threads.batch).update(access, threads, addresses, _UPDATES[name], values)
        return old if results else ()

    shape = (1,) * len(results) + (ADDRESS,) + (1,) * len(operands)
    return Operation(results, (None, U64, *operands), run, shape, sees_threads=True)


def _fence(opcode: Opcode) -> Operation:
    """Every access takes effect at once here, and the race check gives no credit for fences."""
    opcode.take("sc", *_ORDERINGS)
    opcode.require(("gl", *_SCOPES))
    return Operation((), (), tuple)


def _prefetch(opcode: Opcode) -> Operation:
    opcode.take("global", "local")
    opcode.require(("L1", "L2", "L2::evict_last", "L2::evict_normal"))
    return Operation((), (None, U64), lambda base, offset: (), (ADDRESS,))


BUILDERS: dict[str, Builder] = {
    "ld": _load,
    "ldu": _load,
    "st": _store,
    "atom": _atomic,
    "red": _atomic,
    "fence": _fence,
    "membar": _fence,
    "prefetch": _prefetch,
}
