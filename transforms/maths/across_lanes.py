"""Ops that move values between lanes: a vector's reduction, and a warp's shuffle."""

from collections.abc import Callable

from mlir import ir

from fuser.transforms.maths import elementary
from fuser.transforms.maths.lanes import Lanes, integer

Combiner = Callable[[Lanes, Lanes], Lanes]

FLOAT_COMBINERS: dict[str, Combiner] = {
    "add": Lanes.__add__,
    "mul": Lanes.__mul__,
    "maximumf": elementary.maximum,
    "minimumf": elementary.minimum,
    "maxnumf": elementary.maximum_ignoring_nan,
    "minnumf": elementary.minimum_ignoring_nan,
}


def reduce_as_tree(combine: Combiner, lanes: Lanes, start: Lanes | None = None) -> Lanes:
    """Folds the upper half onto the lower until one lane is left. LLVM would add the lanes one by one."""
    leftovers = [] if start is None else [start]
    while (count := lanes.type.shape[0]) > 1:
        half = count // 2
        if count % 2:
            leftovers.append(lanes.lane(count - 1))
        lanes = combine(lanes.slice(0, half), lanes.slice(half, half))
    result = lanes.lane(0)
    for leftover in leftovers:
        result = combine(leftover, result)
    return result


def shuffle_by_words(shuffle: ir.Operation) -> list[ir.Value]:
    """The results of a `gpu.shuffle` whose value is not 32 bits wide, the only width that a warp moves."""
    value, offset, width = shuffle.operands
    word_type = integer(32)
    validity = []

    def moved(word: Lanes) -> Lanes:
        types, mode = [word_type, integer(1)], {"mode": shuffle.attributes["mode"]}
        result, valid = ir.Operation.create("gpu.shuffle", types, [word.value, offset, width], mode).results
        validity.append(valid)
        return Lanes(result)

    source = Lanes(value)
    bits = source.bits() if source.is_float else source
    if bits.width < 32:
        result = moved(bits.cast("arith.extui", word_type)).cast("arith.trunci", bits.element)
    else:
        words = [moved(part.cast("arith.trunci", word_type)) for part in (bits, bits >> 32)]
        low, high = (word.cast("arith.extui", bits.element) for word in words)
        result = low | (high << 32)
    return [(result.as_float() if source.is_float else result).value, validity[0]]
