"""Ops that compute: upstream `arith` and `math` on tensors, and reductions."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fuser.dialects.algebra.indices import Index, Predicate, Prover, Shape
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.requirement import Requirement
from fuser.dialects.source_ops import Constant
from fuser.dialects.tensor import ELEMENT_BYTES, HALVES, Tensor, Use, common_shape, is_float


def _costs(dialect: str, cost: int, names: str) -> dict[str, int]:
    return {f"{dialect}.{name}": cost for name in names.split()}


ELEMENTWISE_COSTS = {
    **_costs(
        "arith", 1, "addf subf mulf negf addi subi muli andi ori xori shli shrsi shrui select cmpf cmpi"
    ),
    **_costs("arith", 1, "maxsi maxui minsi minui extf truncf extsi extui trunci sitofp fptosi bitcast"),
    **_costs("arith", 3, "maximumf minimumf maxnumf minnumf uitofp fptoui"),
    **_costs("arith", 8, "divf"),
    **_costs("arith", 60, "divsi divui remsi remui floordivsi ceildivsi remf"),
    **_costs("math", 1, "absf absi copysign floor ceil trunc roundeven round fma isnan isinf isfinite"),
    **_costs("math", 10, "sqrt rsqrt ctpop"),
    **_costs("math", 20, "exp exp2 log log2 log10"),
    **_costs("math", 30, "sin cos tanh erf expm1 log1p"),
    **_costs("math", 60, "tan sinh cosh erfc powf ipowi"),
    **_costs("math", 200, "asin acos atan atan2 asinh acosh atanh cbrt"),
}
"""The supported upstream ops, each with roughly the number of instructions that it takes."""

_ORDERED = ["oeq", "ogt", "oge", "olt", "ole", "one", "ord"]
PREDICATES = {
    "arith.cmpf": ["false", *_ORDERED, "ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"],
    "arith.cmpi": ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"],
}
COMBINING_KINDS = {
    True: ("sum", "prod", "max", "min"),
    False: ("sum", "prod", "max", "min", "and", "or", "xor"),
}
"""The plain ways to join elements, by whether they are floats."""
_TESTS = {"arith.cmpf", "arith.cmpi", "math.isnan", "math.isinf", "math.isfinite"}

SHORTCUT = "iterdomain.shortcut"


class Shortcut(enum.StrEnum):
    """What lets an op use a cheaper routine. It is written as `{iterdomain.shortcut = "close"}`."""

    CLOSE = enum.auto()
    """The result may have a relative error of 2^-16, or for a quotient 2^-21."""
    PLUS_ONE = enum.auto()
    """Only one plus the result is used, and that may differ by 2^-15 from what the exact routine gives."""
    NOT_POSITIVE = enum.auto()
    """The operand is zero, negative or NaN. The result is as accurate as ever."""
    CLOSE_NOT_POSITIVE = enum.auto()
    """Both `CLOSE` and `NOT_POSITIVE`."""
    SUMMED_WITH_ONE = enum.auto()
    """As `NOT_POSITIVE`, and results only go into a sum that holds a 1, so those below 2^-40 are lost."""
    POSITIVE_DIVISOR = enum.auto()
    """As `CLOSE`, and the divisor is neither negative, zero nor denormal."""
    REPEATED_DIVISOR = enum.auto()
    """As `CLOSE`, and the divisor is the same along the last axis."""

    @property
    def ops(self) -> frozenset[str]:
        return _SHORTCUT_OPS[self]


_SHORTCUT_OPS = {
    Shortcut.CLOSE: frozenset(
        [
            "arith.divf",
            *(f"math.{name}" for name in ("exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "rsqrt")),
        ]
    ),
    Shortcut.PLUS_ONE: frozenset(["math.exp", "math.tanh", "math.erf"]),
    Shortcut.NOT_POSITIVE: frozenset(["math.exp"]),
    Shortcut.CLOSE_NOT_POSITIVE: frozenset(["math.exp"]),
    Shortcut.SUMMED_WITH_ONE: frozenset(["math.exp"]),
    Shortcut.POSITIVE_DIVISOR: frozenset(["arith.divf"]),
    Shortcut.REPEATED_DIVISOR: frozenset(["arith.divf"]),
}


@dataclass(eq=False, repr=False)
class Elementwise(Tensor):
    """An op of `ELEMENTWISE_COSTS` on operands of one shape.

    `to` is a cast's result type, and `predicate` a comparison's, by its upstream name. Integer division never
    traps: where the divisor is zero, or the quotient overflows, it divides by one.
    """

    op: str
    inputs: tuple[Tensor, ...]
    to: str | None = None
    predicate: str | None = None
    shortcut: Shortcut | None = None

    @property
    def name(self) -> str:
        return self.op

    def infer(self) -> tuple[Shape, str]:
        assert self.op in ELEMENTWISE_COSTS, self.op
        self.check(len({tensor.rank for tensor in self.inputs}) == 1, "the operands differ in rank")
        if self.shortcut:
            is_narrow = self.inputs[0].dtype in ("f32", *HALVES)
            self.check(is_narrow and self.op in self.shortcut.ops, f"has no shortcut '{self.shortcut}' here")
        return common_shape(self.inputs), self.to or ("i1" if self.op in _TESTS else self.inputs[-1].dtype)

    def rules(self) -> Iterator[Requirement]:
        for tensor in self.inputs:
            for axis, (extent, wanted) in enumerate(zip(tensor.shape, self.shape)):
                if extent != wanted:
                    yield self.rule(
                        extent, "eq", wanted, f"extents {{lhs}} and {{rhs}} differ on axis {axis}"
                    )

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        return (Use(operand, index, predicate) for operand in self.inputs)

    @property
    def computes(self) -> bool:
        return True

    @property
    def cost(self) -> int:
        return ELEMENTWISE_COSTS[self.op] * (2 if self.inputs[0].itemsize == 8 else 1)

    def spelling(self) -> Spelling:
        attributes = {"predicate": PREDICATES[self.op].index(self.predicate)} if self.predicate else {}
        return Spelling(self.op, self.inputs, {**attributes, SHORTCUT: self.shortcut and self.shortcut.value})


@dataclass(eq=False, repr=False)
class Reduction(Tensor):
    """An op that combines the elements along some axes, and drops those axes."""

    source: Tensor
    axes: tuple[int, ...]

    @property
    def reduces(self) -> bool:
        return True

    @property
    def needs_tile(self) -> bool:
        return True

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        return self.axes

    @property
    def is_plain(self) -> bool:
        """Whether a kernel can compute it as it is, with one `combiner` at full precision."""
        return False

    def kept_shape(self) -> Shape:
        self.check_axes(self.axes, self.source.rank)
        self.axes = tuple(sorted(self.axes))
        return tuple(self.source.shape[axis] for axis in self.kept_axes)


@declare(
    "reduce",
    {"source": "tensor"},
    {"result": "tensor"},
    {"axes": "integers", "kind": "string", "unsigned": "flag"},
)
@dataclass(eq=False, repr=False)
class Reduce(Reduction):
    """Reduces over `axes`. The plain kinds are `sum`, `prod`, `max`, `min`, and for ints `and`, `or`, `xor`.

    On `i1`, `max` is "any" and `min` is "all". NaN wins a comparison. The kinds `argmax` and `argmin` give
    the `i64` position of the first extreme, row-major among the reduced axes. Reducing no elements gives the
    kind's identity; for an extreme it is an error, except on `i1`.

        %s = "iterdomain.reduce"(%x) {axes = [1], kind = "sum"} : (tensor<2x8xf32>) -> tensor<2xf32>
    """

    kind: str
    unsigned: bool = False

    KINDS = (*COMBINING_KINDS[False], "argmax", "argmin")

    @property
    def name(self) -> str:
        return self.kind if self.kind in self.KINDS else "reduce"

    def infer(self) -> tuple[Shape, str]:
        self.check(self.kind in self.KINDS, f"kind '{self.kind}' is not one of {', '.join(self.KINDS)}")
        is_bitwise = self.kind in ("and", "or", "xor")
        self.check(
            not is_bitwise or not is_float(self.source.dtype), f"needs integers, not {self.source.dtype}"
        )
        return self.kept_shape(), "i64" if self.kind.startswith("arg") else self.source.dtype

    def rules(self) -> Iterator[Requirement]:
        if self.kind.endswith(("max", "min")) and self.dtype != "i1":
            for axis in self.axes:
                message = f"axis {axis} has size {{lhs}}, and a zero-size reduction has no identity"
                yield self.rule(self.source.shape[axis], "gt", 0, message)

    @property
    def is_plain(self) -> bool:
        return self.kind not in ("argmax", "argmin") and self.dtype not in ("f16", "bf16")

    def combiner(self) -> tuple[str, Tensor]:
        fields = self.kind, self.dtype, self.unsigned
        return combining_op(*fields), neutral(*fields)

    @classmethod
    def read(cls, source: Tensor, *, axes: tuple[int, ...], kind: str, unsigned: bool) -> Reduce:
        return cls(source, axes, kind, unsigned)

    def spelling(self) -> Spelling:
        return spell("reduce", self.source, axes=self.axes, kind=self.kind, unsigned=self.unsigned)


def combining_op(kind: str, dtype: str, unsigned: bool) -> str:
    if is_float(dtype):
        return "arith." + {"sum": "addf", "prod": "mulf", "max": "maximumf", "min": "minimumf"}[kind]
    if kind in ("and", "or", "xor"):
        return f"arith.{kind}i"
    if dtype == "i1":
        return "arith.ori" if kind in ("sum", "max") else "arith.andi"
    return "arith." + {"sum": "addi", "prod": "muli"}.get(kind, kind + ("ui" if unsigned else "si"))


def neutral(kind: str, dtype: str, unsigned: bool) -> Constant:
    """The element that changes no reduction of this kind."""
    if kind not in ("max", "min"):
        return Constant.of({"prod": 1, "and": -1}.get(kind, 0), dtype)
    if is_float(dtype):
        return Constant.of(math.inf if kind == "min" else -math.inf, dtype)
    if unsigned or dtype == "i1":
        return Constant.of(-(kind == "min"), dtype)
    half = 1 << 8 * ELEMENT_BYTES[dtype] - 1
    return Constant.of(half - 1 if kind == "min" else -half, dtype)


def exactly_neutral(kind: str, dtype: str, unsigned: bool) -> Constant:
    """As `neutral`, but it also leaves a -0.0 as it is."""
    return Constant.of(-0.0, dtype) if kind == "sum" and is_float(dtype) else neutral(kind, dtype, unsigned)


@declare(
    "welford",
    {"source": "tensor"},
    {"mean": "tensor", "deviations": "tensor", "count": "tensor"},
    {"axes": "integers"},
)
@dataclass(eq=False, repr=False)
class Welford(Reduction):
    """The mean, the sum of squared deviations from it, and the `i64` count, over `axes`.

    Any result may be unused. With no elements they are NaN, 0 and 0.

        %mean, %m2, %count = "iterdomain.welford"(%x) {axes = [1]}
            : (tensor<2x8xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<2xi64>)
    """

    part: str

    PARTS = ("mean", "deviations", "count")

    def infer(self) -> tuple[Shape, str]:
        self.check(is_float(self.source.dtype), f"needs floating-point elements, not {self.source.dtype}")
        return self.kept_shape(), "i64" if self.part == "count" else self.source.dtype

    @classmethod
    def read(cls, source: Tensor, *, axes: tuple[int, ...]) -> list[Welford]:
        return [cls(source, axes, part) for part in cls.PARTS]

    def spelling(self) -> Spelling:
        results = [self if part == self.part else replace(self, part=part) for part in self.PARTS]
        return spell("welford", self.source, results=results, axes=self.axes)
