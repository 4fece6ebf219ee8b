"""Finds the size that an integer holds, if it follows from shapes, `index` arguments and loop indices.

Front ends cast a `tensor.dim` to `i64` or `i32`, compute, compare, perhaps pack the results into a tensor,
and cast back. All of that is read as data, and followed backwards here once a size is wanted.
"""

from __future__ import annotations

from collections.abc import Iterator

from fuser.dialects.algebra import NEGATIONS, Choice, Size, choose
from fuser.dialects.algebra.indices import Index
from fuser.dialects.compute_ops import Elementwise
from fuser.dialects.requirement import Requirement
from fuser.dialects.resize_ops import Concat
from fuser.dialects.size_reader import SIZE_ARITHMETIC, size_arithmetic
from fuser.dialects.source_ops import Constant, Iota, SizeValue
from fuser.dialects.tensor import Tensor, View, is_float
from fuser.dialects.view_ops import Broadcast
from fuser.errors import UnsupportedError

MAX_STEPS = 150
"""The longest chain of ops that is followed, well within Python's stack."""


class _IsData(Exception):
    pass


def size_at(tensor: Tensor, index: Index = ()) -> tuple[Size, list[Requirement]] | None:
    """An element as a size, with 0 and 1 for an `i1`, and what must hold for the two to be equal."""
    finder = _Finder()
    try:
        return finder.size(tensor, index, 0), finder.requirements
    except (_IsData, UnsupportedError):
        return None


def conditions(truth: Size) -> Iterator[tuple[Size, str, Size]]:
    """Comparisons that all hold just when an `i1` is true. Concretization learns from plain ones."""
    if isinstance(truth, Choice) and truth.if_false == 0:
        yield truth.lhs, truth.predicate, truth.rhs
        yield from conditions(truth.if_true)
    elif isinstance(truth, Choice) and truth.if_true == 0:
        yield truth.lhs, NEGATIONS[truth.predicate], truth.rhs
        yield from conditions(truth.if_false)
    else:
        yield truth, "eq", 1


def _where(truth: Size, if_true: Size, if_false: Size) -> Size:
    if isinstance(truth, Choice) and (truth.if_true, truth.if_false) == (1, 0):
        return choose(truth.predicate, truth.lhs, truth.rhs, if_true, if_false)
    return choose("ne", truth, 0, if_true, if_false)


def _comparison(predicate: str, a: Size, b: Size) -> Size:
    plain = predicate.removeprefix("s").removeprefix("u")
    signed = choose(plain, a, b, 1, 0)
    if not predicate.startswith("u"):
        return signed
    # Without a sign, a negative number is above any other.
    a_is_high, b_is_high = (choose("lt", size, 0, 1, 0) for size in (a, b))
    return choose("eq", a_is_high, b_is_high, signed, choose(plain, a_is_high, b_is_high, 1, 0))


class _Finder:
    def __init__(self) -> None:
        self.requirements: list[Requirement] = []
        self._found: dict[tuple[Tensor, Index], Size] = {}

    def _require(self, lhs: Size, predicate: str, rhs: Size, message: str) -> None:
        requirement = Requirement(lhs, predicate, rhs, message)
        if requirement.holds() is False:
            raise _IsData
        if requirement.holds() is None:
            self.requirements.append(requirement)

    def size(self, tensor: Tensor, index: Index, steps: int) -> Size:
        if is_float(tensor.dtype) or 0 in tensor.shape or steps > MAX_STEPS:
            raise _IsData
        if (tensor, index) not in self._found:
            self._found[tensor, index] = self._find(tensor, index, steps + 1)
        return self._found[tensor, index]

    def _find(self, tensor: Tensor, index: Index, steps: int) -> Size:
        static = tuple(at for at in index if isinstance(at, int))
        match tensor:
            case SizeValue():
                return tensor.value
            case Iota():
                return index[0]
            case Constant() if static == index:
                return int(tensor.array[static])
            case Broadcast() if any(
                rule.holds() is None for rule in tensor.rules() if rule.predicate == "eq"
            ):
                raise _IsData  # Only concretization knows which of its axes stretch.
            case View():
                return self.size(tensor.source, tensor.source_index(index), steps)
            case Concat() if static == index and all(isinstance(at, int) for at in tensor.offsets):
                number = sum(end <= index[tensor.axis] for end in tensor.offsets[1:])  # type: ignore[operator]
                return self.size(tensor.pieces[number], tensor.piece_index(number, index), steps)
            case Elementwise():
                return self._computed(tensor, [self.size(each, index, steps) for each in tensor.inputs])
        raise _IsData

    def _computed(self, tensor: Elementwise, operands: list[Size]) -> Size:
        if tensor.op == "arith.select":
            return _where(*operands)
        if tensor.inputs[0].dtype == "i1":
            return self._logic(tensor, operands[0], operands[-1])
        if tensor.predicate:
            return _comparison(tensor.predicate, *operands)
        if tensor.dtype == "i1":
            raise _IsData
        size = self._arithmetic(tensor.op, operands[0], operands[-1])
        if tensor.dtype != "i64":
            limit = 1 << 8 * tensor.itemsize - 1
            message = f"{tensor.op}: a size of {{lhs}} does not fit in {tensor.dtype}"
            self._require(size, "lt", limit, message)
            self._require(size, "ge", -limit, message)
        return size

    def _logic(self, tensor: Elementwise, a: Size, b: Size) -> Size:
        match tensor.predicate or tensor.op:
            case "arith.andi":
                return _where(a, b, 0)
            case "arith.ori":
                return _where(a, 1, b)
            case "arith.xori" | "ne":
                return _where(a, _where(b, 0, 1), b)
            case "eq":
                return _where(a, b, _where(b, 0, 1))
            case "arith.extui":
                return a
            case "arith.extsi":
                return -a
        raise _IsData

    def _arithmetic(self, op: str, a: Size, b: Size) -> Size:
        if op in SIZE_ARITHMETIC:
            return size_arithmetic(op, a, b, self._require)
        match op:
            case "arith.extsi" | "arith.trunci":
                return a
            case "arith.extui":
                self._require(a, "ge", 0, f"{op}: a size is negative, {{lhs}}")
                return a
            case "arith.minui" | "arith.maxui":
                return _where(_comparison("ult" if op == "arith.minui" else "ugt", a, b), a, b)
            case "math.absi":
                return choose("lt", a, 0, -a, a)
            case "arith.shli" if isinstance(b, int) and 0 <= b < 63:
                return size_arithmetic("arith.muli", a, 1 << b, self._require)
            case "arith.shrsi" | "arith.shrui" if isinstance(b, int) and 0 <= b < 63:
                division = "arith.floordivsi" if op == "arith.shrsi" else "arith.divui"
                return size_arithmetic(division, a, 1 << b, self._require)
        raise _IsData
