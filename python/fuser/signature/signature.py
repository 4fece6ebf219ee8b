"""What a Program does with each leaf of its arguments, and where each leaf of its result comes from."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fuser.errors import FuserTypeError, UnsupportedError
from fuser.runtime.arrays import ArrayView
from fuser.runtime.dtypes import is_complex_array
from fuser.signature.calls import Call, Parameters
from fuser.signature.flattening import ALIASES, readings_in
from fuser.signature.objects import Readings
from fuser.signature.pinned import Pinned
from fuser.signature.structure import LEAF, Changes, Structure

_Maker = Callable[[Sequence[Any], Any], Any]
"""Makes a part of the result from the plan's results and the call's `(args, kwargs)`."""


@dataclass(frozen=True)
class Passed:
    """A leaf that is the plan's next argument.

    `type` is "array" or "complex_array"; "int", "float" or "bool" for Python's own; a dtype's name for a
    NumPy scalar, with "numpy." before it; or "scalar" for any number of the argument's kind or a lower one.
    """

    type: str

    @classmethod
    def like(cls, leaf: Any, array: ArrayView | None) -> "Passed":
        """The entry that accepts leaves of the same type as this one."""
        if array is not None:
            return cls("complex_array" if is_complex_array(leaf) else "array")
        if isinstance(leaf, np.generic):
            return cls(f"numpy.{leaf.dtype.name}")
        for number in (bool, int, float):
            if isinstance(leaf, number):
                return cls(number.__name__)
        raise FuserTypeError(f"expected an array or a number, got {type(leaf).__name__}")


@dataclass(frozen=True)
class Returned:
    """A result leaf that is the plan's next result. Only a rank-0 result can be given as a scalar.

    Where results are not NumPy arrays, "numpy_scalar" gives a rank-0 array.
    """

    form: Literal["array", "numpy_scalar", "python_scalar", "complex_array", "complex_scalar"] = "array"


@dataclass(frozen=True)
class Given:
    """A result leaf that is a part of the call's own arguments. `path` is that of `Structure.finder`."""

    path: tuple[int, ...]


@dataclass(frozen=True)
class Signature:
    """`arguments` is the `Call.structure` that a Program serves. Leaves are in flattened order.

    Each of the `twins` is two of the plan's arguments that are one view of one memory. The second is written,
    and stands for both.
    """

    name: str
    parameters: Parameters
    arguments: Structure
    argument_leaves: tuple[Passed | Pinned, ...]
    results: Structure
    result_leaves: tuple[Returned | Pinned | Given, ...]
    twins: tuple[tuple[int, int], ...] = ()

    @classmethod
    def positional(cls, name: str, call: Call, results: int | None) -> "Signature":
        """For a call of arrays and numbers that gives a tuple of so many arrays, or with None one array."""
        passed = tuple(Passed("scalar" if array is None else "array") for array in call.arrays)
        nesting = LEAF if results is None else Structure(tuple, (LEAF,) * results)
        return cls(name, Parameters(), call.structure, passed, nesting, (Returned(),) * len(nesting.paths()))

    @cached_property
    def passed_leaves(self) -> list[int]:
        """The number of the leaf that each of the plan's arguments is."""
        return [number for number, leaf in enumerate(self.argument_leaves) if isinstance(leaf, Passed)]

    def leaf_names(self) -> list[str]:
        return self.parameters.leaf_names(self.arguments)

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        """The call, with its objects read as those of the traced one were."""
        return Call(self.parameters, args, kwargs, self._readings)

    @cached_property
    def _readings(self) -> Readings:
        return {**readings_in(self.arguments), **(ALIASES if self.results.container is Changes else {})}

    def nest_results(self, results: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """What the function returns, given the plan's results. It also makes the function's `Changes`."""
        return self._nest(results, self.parameters.arrange(args, kwargs) if kwargs else (args, kwargs))

    @cached_property
    def _nest(self) -> _Maker:
        """Worked out once, since a repeated call does little else in Python."""
        leaves, positions = iter(self.result_leaves), itertools.count()

        def maker(structure: Structure) -> _Maker:
            if structure.container is None:
                leaf = next(leaves)
                return self._leaf_maker(leaf, next(positions) if isinstance(leaf, Returned) else 0)
            assemble, children = structure.assembler(), list(map(maker, structure.children))
            return lambda results, given: assemble([make(results, given) for make in children])

        return maker(self.results)

    def _leaf_maker(self, leaf: Returned | Pinned | Given, position: int) -> _Maker:
        if isinstance(leaf, Pinned):
            return lambda results, given: leaf.value
        if isinstance(leaf, Given):
            find = self.arguments.finder(leaf.path)
            return lambda results, given: find(given)
        if leaf.form == "array":
            return lambda results, given: results[position]
        if leaf.form in ("complex_array", "complex_scalar"):
            return lambda results, given: _as_complex(results[position], leaf)
        return lambda results, given: _as_scalar(results[position], leaf)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _as_complex(pairs: Any, leaf: Returned) -> Any:
    if not isinstance(pairs, np.ndarray):
        raise UnsupportedError("a complex result needs NumPy arrays as arguments; return its .real and .imag")
    array = pairs.view(np.result_type(pairs.dtype, np.complex64)).reshape(pairs.shape[:-1])
    return array[()] if leaf.form == "complex_scalar" else array


def _as_scalar(result: Any, leaf: Returned) -> Any:
    if leaf.form == "python_scalar":
        return result.item()
    return result[()] if isinstance(result, np.ndarray) else result
