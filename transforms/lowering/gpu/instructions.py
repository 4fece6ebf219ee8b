"""PTX instructions that LLVM does not choose by itself."""

from __future__ import annotations

from itertools import pairwise

from mlir import ir

from fuser.transforms.lowering.code import Code

WORD_BYTES = 4


def shifted_down(code: Code, words: list[ir.Value], distance: ir.Value, granule: int) -> list[ir.Value]:
    """The words that start `distance` bytes into these. That is below `granule`, and they are as much fewer.

    Selects move whole words, by each bit of the distance in turn, and funnel shifts move the rest.
    """
    distance, zero = code.resized(distance, "i32"), code.zero("i32")
    for step in (1 << bit for bit in reversed(range((granule // WORD_BYTES).bit_length() - 1))):
        bit = code.apply("arith.andi", distance, code.integer(step * WORD_BYTES, "i32"))
        moves = code.compare("ne", bit, zero)
        words = [code.select(moves, far, near) for near, far in zip(words, words[step:])]
    bits = code.apply("arith.shli", distance, code.integer(3, "i32"))  # The shift takes it modulo 32.
    return [code.op("llvm.intr.fshr", "i32", high, low, bits) for low, high in pairwise(words)]


def load_if(
    code: Code, live: ir.Value, pointer: ir.Value, offset: int, nbytes: int, read_only: bool
) -> list[ir.Value]:
    """A predicated load of 1 to 16 aligned bytes, as integers of at most a word. They are 0 unless `live`.

    LLVM would branch around the load, and move its first use into the branch. A thread would then wait for
    each of its loads before it issued the next.
    """
    count = max(1, nbytes // WORD_BYTES)
    register, letter = ("i32", "r") if nbytes >= WORD_BYTES else ("i16", "h")
    targets = ", ".join(f"${k}" for k in range(count))
    shape, targets = (f"v{count}.b32", f"{{{targets}}}") if count > 1 else (f"b{8 * nbytes}", targets)
    text = f"@${count} ld.global{'.nc' * read_only}.{shape} {targets}, [${count + 1}+{offset}];"
    constraints = [
        *[f"={letter}"] * count,
        "b",
        "l",
        *map(str, range(count)),
        *["~{memory}"] * (not read_only),
    ]
    # A register that might be left unwritten would count as live from the start of the kernel.
    zeros = [code.integer(0, register)] * count
    loaded = code.op(
        "llvm.inline_asm",
        f"!llvm.struct<({', '.join([register] * count)})>" if count > 1 else register,
        live,
        pointer,
        *zeros,
        asm_string=ir.StringAttr.get(text),
        constraints=ir.StringAttr.get(",".join(constraints)),
        has_side_effects=ir.UnitAttr.get(),  # Or LLVM could sink it to its first use.
    )
    if count == 1:
        return [code.resized(loaded, "i8") if nbytes == 1 else loaded]
    places = (ir.DenseI64ArrayAttr.get([k]) for k in range(count))
    return [code.op("llvm.extractvalue", register, loaded, position=place) for place in places]
