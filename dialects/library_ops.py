"""Work that is not bound by memory, and is left to the library that the arguments come from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from fuser.dialects.algebra import Size
from fuser.dialects.algebra.indices import Index, Predicate, Prover, Shape
from fuser.dialects.declaration import AttributeKind, Spelling, declare
from fuser.dialects.source_ops import NUMPY_TYPES
from fuser.dialects.tensor import Resolve, Rewire, Tensor, Use

_ATTRIBUTES: dict[str, AttributeKind] = {"function": "string", "options": "string", "dtypes": "strings"}
_ELEMENTS = {
    **{known.name: element for element, known in NUMPY_TYPES.items()},
    **{f"uint{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    "complex64": "f32",
    "complex128": "f64",
}


@declare("library", {"operand": "tensor", "extents...": "index"}, {"result": "tensor"}, _ATTRIBUTES)
@dataclass(eq=False, repr=False)
class Library(Tensor):
    """A library step: a listed NumPy `function` of a tensor, with keyword `options` in JSON.

    The extents are the result's. `dtypes` are NumPy's names for those of the operand and the result; a
    complex one has its two parts along a last axis. If the function has several results, they come flattened,
    one after another. `--fuse` gives a step a kernel to itself, which is never lowered: the launch plan calls
    the library in its place.

        %sorted = "iterdomain.library"(%x, %c8)
            {function = "sort", options = "{}", dtypes = ["uint8", "uint8"]}
            : (tensor<8xi8>, index) -> tensor<8xi8>
    """

    inputs: tuple[Tensor, ...]
    extents: Shape
    function: str
    options: str
    dtypes: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.function

    def infer(self) -> tuple[Shape, str]:
        shapes = [*(tensor.shape for tensor in self.inputs), self.extents]
        self.check(len(self.dtypes) == len(shapes), f"needs {len(shapes)} dtypes, not {len(self.dtypes)}")
        for dtype, shape in zip(self.dtypes, shapes):
            self.check(dtype in _ELEMENTS, f"'{dtype}' is no dtype")
            self.check("complex" not in dtype or shape[-1:] == (2,), f"{dtype} needs a last axis of extent 2")
        *wanted, result = (_ELEMENTS[dtype] for dtype in self.dtypes)
        self.check(wanted == [tensor.dtype for tensor in self.inputs], f"the operands must be of {wanted}")
        return self.extents, result

    def concretized(self, shape: Shape, operand: Rewire, size: Resolve) -> Tensor:
        return replace(self.updated(operand, size), extents=shape)

    def uses(self, index: Index, predicate: Predicate, prover: Prover) -> Iterator[Use]:
        """No kernel evaluates it, so it asks for no element."""
        return iter(())

    @property
    def fixes_frame(self) -> bool:
        return True

    @staticmethod
    def read(*operands: Tensor | Size, **attributes: Any) -> Library:
        inputs = tuple(operand for operand in operands if isinstance(operand, Tensor))
        extents = tuple(operand for operand in operands if not isinstance(operand, Tensor))
        return Library(inputs, extents, **attributes)

    def spelling(self) -> Spelling:
        name = "iterdomain.library" if len(self.inputs) == 1 else "iterdomain.library_pair"
        return Spelling(name, (*self.inputs, *self.extents), {key: getattr(self, key) for key in _ATTRIBUTES})


@declare(
    "library_pair",
    {"first": "tensor", "second": "tensor", "extents...": "index"},
    {"result": "tensor"},
    _ATTRIBUTES,
)
class LibraryPair:
    """As `library`, for a function of two tensors.

    %product = "iterdomain.library_pair"(%a, %b, %c64, %c32)
        {function = "matmul", options = "{}", dtypes = ["float32", "float32", "float32"]}
        : (tensor<64x99xf32>, tensor<99x32xf32>, index, index) -> tensor<64x32xf32>
    """

    read = staticmethod(Library.read)
