"""What a Program does with each leaf of its arguments, and where each leaf of its result comes from."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fuser.errors import FuserTypeError
from fuser.runtime.arrays import ArrayView
from fuser.signature.calls import Call, Parameters
from fuser.signature.flattening import ALIASES, readings_in
from fuser.signature.objects import Readings
from fuser.signature.pinned import Pinned
from fuser.signature.structure import LEAF, Changes, Structure


@dataclass(frozen=True)
class Passed:
    """A leaf that is the plan's next argument.

    `type` is "array"; "int", "float" or "bool" for Python's own; a dtype's name for a NumPy scalar, with
    "numpy." before it; or "scalar" for any number of the argument's kind or a lower one.
    """

    type: str

    @classmethod
    def like(cls, leaf: Any, array: ArrayView | None) -> "Passed":
        """The entry that accepts leaves of the same type as this one."""
        if array is not None:
            return cls("array")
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

    form: Literal["array", "numpy_scalar", "python_scalar"] = "array"


@dataclass(frozen=True)
class Given:
    """A result leaf that is a part of the call's own arguments. `path` is that of `Structure.find`."""

    path: tuple[int, ...]


@dataclass(frozen=True)
class Signature:
    """`arguments` is the `Call.structure` that a Program serves. Leaves are in flattened order."""

    name: str
    parameters: Parameters
    arguments: Structure
    argument_leaves: tuple[Passed | Pinned, ...]
    results: Structure
    result_leaves: tuple[Returned | Pinned | Given, ...]

    @classmethod
    def positional(cls, name: str, call: Call, results: int | None) -> "Signature":
        """For a call of arrays and numbers that gives a tuple of so many arrays, or with None one array."""
        passed = tuple(Passed("scalar" if array is None else "array") for array in call.arrays)
        nesting = LEAF if results is None else Structure(tuple, (LEAF,) * results)
        return cls(name, Parameters(), call.structure, passed, nesting, (Returned(),) * len(nesting.paths()))

    def leaf_names(self) -> list[str]:
        return self.parameters.leaf_names(self.arguments)

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        """The call, with its objects read as those of the traced one were."""
        return Call(self.parameters, args, kwargs, self._readings)

    @cached_property
    def _readings(self) -> Readings:
        return {**readings_in(self.arguments), **(ALIASES if self.results.container is Changes else {})}

    def nest_results(self, results: Iterable[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """What the function returns, given the plan's results. It also makes the function's `Changes`."""
        remaining = iter(results)
        leaves = []
        for leaf in self.result_leaves:
            if isinstance(leaf, Returned):
                leaves.append(_in_form(next(remaining), leaf))
            elif isinstance(leaf, Pinned):
                leaves.append(leaf.value)
            else:
                leaves.append(self.arguments.find(self.parameters.arrange(args, kwargs), leaf.path))
        return self.results.unflatten(leaves)


def _in_form(result: Any, leaf: Returned) -> Any:
    if leaf.form == "python_scalar":
        return result.item()
    return result[()] if leaf.form == "numpy_scalar" and isinstance(result, np.ndarray) else result
