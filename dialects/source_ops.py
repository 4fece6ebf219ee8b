"""Where tensors come from: arguments, constants, positions and sizes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from fuser.dialects.algebra import Fact, Size, Symbol
from fuser.dialects.algebra.indices import Shape, dense_strides
from fuser.dialects.axis_ops import Axis, Make
from fuser.dialects.declaration import Spelling, declare, spell
from fuser.dialects.requirement import Requirement
from fuser.dialects.tensor import Resolve, Rewire, Tensor
from fuser.errors import FuserValueError

NUMPY_TYPES: dict[str, np.dtype[Any]] = {
    "i1": np.dtype(bool),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}
FULL_ALIGNMENT = 16


def element_type(dtype: np.dtype[Any]) -> str:
    """The MLIR name of a NumPy dtype."""
    signed = np.dtype(f"i{dtype.itemsize}") if dtype.kind == "u" else dtype
    return next(name for name, known in NUMPY_TYPES.items() if known == signed)


def numpy_name(dtype: str, unsigned: bool) -> str:
    return ("u" if unsigned else "") + NUMPY_TYPES[dtype].name


@dataclass(eq=False, repr=False)
class Argument(Tensor):
    """A function's argument: a tensor, or a scalar seen as a tensor of rank 0.

    An extent that is unknown is `Fact("extent", position, axis)`.
    """

    position: int
    extents: Shape
    element: str
    scalar: bool = False
    unsigned: bool = False

    def infer(self) -> tuple[Shape, str]:
        return self.extents, self.element

    @property
    def in_memory(self) -> bool:
        return True

    def spelling(self) -> Spelling:
        return spell("tensor.from_elements", Scalar(self))


@declare("view", {"argument": "tensor", "sizes...": "index"}, {"result": "tensor"}, {"alignment": "integer"})
@dataclass(eq=False, repr=False)
class Strided(Tensor):
    """States the extents, then the strides in bytes, of an argument, and what its address is a multiple of.

    The host checks them on every call. An argument with no view is row-major and aligned to 16 bytes.

        %x = "iterdomain.view"(%arg, %n, %c8, %c4, %column) {alignment = 4}
            : (tensor<?x8xf32>, index, index, index, index) -> tensor<?x8xf32>
    """

    argument: Argument
    extents: Shape
    strides: Shape
    alignment: int = FULL_ALIGNMENT

    def infer(self) -> tuple[Shape, str]:
        argument = self.argument
        self.check(isinstance(argument, Argument) and not argument.scalar, "the operand must be an argument")
        self.check(
            len(self.extents) == len(self.strides) == argument.rank, "needs an extent and a stride per axis"
        )
        self.check(self.alignment in (1, 2, 4, 8, 16), f"alignment {self.alignment} is not 1, 2, 4, 8 or 16")
        for declared, extent in zip(argument.shape, self.extents):
            self.check(not isinstance(declared, int) or declared == extent, f"{extent} is not {declared}")
        return self.extents, argument.dtype

    @property
    def in_memory(self) -> bool:
        return True

    @property
    def name(self) -> str:
        return "view"

    @classmethod
    def read(cls, argument: Argument, *sizes: Size, alignment: int) -> Strided:
        return cls(argument, sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :], alignment)

    def spelling(self) -> Spelling:
        return spell("view", self.argument, *self.extents, *self.strides, alignment=self.alignment)


def declared_shape(position: int, shape: Shape) -> Shape:
    """The shape that an argument's type gives it: extents that are not static are unknown."""
    return tuple(n if isinstance(n, int) else Fact("extent", position, axis) for axis, n in enumerate(shape))


def layout_of(tensor: Tensor) -> tuple[Shape, int]:
    """The strides in bytes and the alignment of a tensor that is in memory."""
    if isinstance(home := tensor.home, Strided):
        return home.strides, home.alignment
    return dense_strides(tensor.shape, tensor.itemsize), FULL_ALIGNMENT


@declare("layout", {"argument": "tensor"}, {"misalignment": "index", "strides...": "index"})
class Layout:
    """An argument's address modulo 16, and its strides in bytes.

    %misalignment, %row, %column = "iterdomain.layout"(%x) : (tensor<?x?xf32>) -> (index, index, index)
    """

    @staticmethod
    def read(argument: Tensor) -> list[Size]:
        if not isinstance(argument, Argument):
            raise FuserValueError("layout: the operand must be an argument")
        strides = (Fact("stride", argument.position, axis) for axis in range(argument.rank))
        return [Fact("misalignment", argument.position, 0), *strides]


@declare(
    "size",
    {"value": "index"},
    {"symbol": "index"},
    {"name": "string", "least": "integers", "example": "integer"},
)
@dataclass(frozen=True)
class Definition:
    """Names a run-time integer, which passes then treat as one symbol.

    `least` holds its lower bound, if it has one; the host checks it. `example` is its value in the call that
    the function was concretized for, and guides choices that only affect speed.

        %n = "iterdomain.size"(%extent) {name = "s0", least = [2], example = 512} : (index) -> index
    """

    symbol: Symbol
    value: Size

    @classmethod
    def read(cls, value: Size, *, name: str, least: tuple[int, ...], example: int) -> Definition:
        """The symbol has no number yet: that depends on the definitions before it."""
        if len(least) > 1 or any(example < bound for bound in least):
            raise FuserValueError(f"size: {list(least)} is not a lower bound on the example, {example}")
        return cls(Symbol(-1, name, least[0] if least else None, example), value)

    def spelling(self) -> Spelling:
        symbol = self.symbol
        bound = () if symbol.least is None else (symbol.least,)
        return spell(
            "size", self.value, results=[symbol], name=symbol.name, least=bound, example=symbol.example
        )


@dataclass(frozen=True)
class Scalar:
    """The one element of a rank-0 tensor, for an operand that is written as a scalar."""

    tensor: Tensor


@dataclass(eq=False, repr=False)
class Constant(Tensor):
    """`arith.constant`: the elements' bytes, in row-major order."""

    data: bytes
    extents: tuple[int, ...]
    element: str

    def infer(self) -> tuple[Shape, str]:
        return self.extents, self.element

    @classmethod
    def of(cls, value: Any, dtype: str | None = None) -> Constant:
        """From an array or a number, converted if a type is given. Unsigned values keep their bits."""
        array = np.asarray(value)
        if dtype is not None:
            array = array.astype(NUMPY_TYPES[dtype])
        return cls(array.tobytes(), array.shape, element_type(array.dtype))

    @property
    def in_memory(self) -> bool:
        return self.rank > 0

    @property
    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.data, NUMPY_TYPES[self.dtype]).reshape(self.extents)

    def spelling(self) -> Spelling:
        return spell("arith.constant", value=self)


@dataclass(eq=False, repr=False)
class Undefined(Tensor):
    """`tensor.empty`: a tensor whose elements are never read, most often because it has none."""

    extents: Shape
    element: str

    def infer(self) -> tuple[Shape, str]:
        return self.extents, self.element

    def concretized(self, shape: Shape, operand: Rewire, size: Resolve) -> Tensor:
        return replace(self, extents=shape)

    def spelling(self) -> Spelling:
        return spell("tensor.empty", *(extent for extent in self.extents if not isinstance(extent, int)))


@dataclass(eq=False, repr=False)
class SizeValue(Tensor):
    """A size used as data: `arith.index_cast` to `i64`."""

    value: Size

    def infer(self) -> tuple[Shape, str]:
        return (), "i64"

    def spelling(self) -> Spelling:
        return spell("tensor.from_elements", Scalar(self))


@declare("iota", {"axis": "id"}, {"result": "tensor"})
@dataclass(eq=False, repr=False)
class Iota(Tensor):
    """The positions of an axis, 0 to n - 1, as `i64`.

    %i = "iterdomain.iota"(%cols) : (!id) -> tensor<8xi64>
    """

    extent: Size

    def infer(self) -> tuple[Shape, str]:
        return (self.extent,), "i64"

    def rules(self) -> Iterator[Requirement]:
        yield self.rule(self.extent, "ge", 0, "the extent is negative, {lhs}")

    def concretized(self, shape: Shape, operand: Rewire, size: Resolve) -> Tensor:
        return replace(self, extent=shape[0])

    @classmethod
    def read(cls, axis: Axis) -> Iota:
        return cls(axis.extent)

    def spelling(self) -> Spelling:
        return spell("iota", Make(self.extent))
