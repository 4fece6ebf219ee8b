"""How the nested arguments and results of a function map onto the flat ones of a plan."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from fuser.errors import FuserTypeError, FuserValueError
from fuser.runtime.arrays import ArrayView, describe

MAX_NESTING = 64


class Structure(NamedTuple):
    """A value with its leaves taken out. It is hashable.

    `container` is tuple, list, dict or a namedtuple class, or None for a leaf. A dict's `keys` keep their
    order, because a function can observe it.
    """

    container: type | None
    children: tuple["Structure", ...] = ()
    keys: tuple[Any, ...] = ()

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        return self._fill(iter(leaves))

    def _fill(self, leaves: Iterator[Any]) -> Any:
        if self.container is None:
            return next(leaves)
        items = [child._fill(leaves) for child in self.children]
        if self.container is dict:
            return dict(zip(self.keys, items))
        return self.container(items) if self.container in (tuple, list) else self.container(*items)

    def paths(self, root: str = "") -> list[str]:
        """How Python would spell each leaf, such as `root[0]['mask']`."""
        if self.container is None:
            return [root]
        if self.container is dict:
            steps = [f"[{key!r}]" for key in self.keys]
        else:
            fields = getattr(self.container, "_fields", ())
            steps = [f".{field}" for field in fields] or [f"[{i}]" for i in range(len(self.children))]
        return [path for step, child in zip(steps, self.children) for path in child.paths(root + step)]

    def resembles(self, other: "Structure") -> bool:
        """Equality, except that namedtuples compare by their fields: a saved Program holds no classes."""
        return self == other or (
            getattr(self.container, "_fields", self.container)
            == getattr(other.container, "_fields", other.container)
            and self.keys == other.keys
            and len(self.children) == len(other.children)
            and all(ours.resembles(theirs) for ours, theirs in zip(self.children, other.children))
        )


LEAF = Structure(None)


def flatten(value: Any) -> tuple[list[Any], Structure]:
    """Takes tuples, namedtuples, lists and dicts apart. Anything else is a leaf."""
    leaves: list[Any] = []
    return leaves, _take_apart(value, leaves, 0)


def _take_apart(value: Any, leaves: list[Any], depth: int) -> Structure:
    container = type(value)
    if container is dict:
        items, keys = value.values(), tuple(value)
    elif container is tuple or container is list or (isinstance(value, tuple) and hasattr(value, "_fields")):
        items, keys = value, ()
    else:
        leaves.append(value)
        return LEAF
    if depth > MAX_NESTING:
        raise FuserValueError(f"arguments and results may nest at most {MAX_NESTING} deep")
    return Structure(container, tuple([_take_apart(item, leaves, depth + 1) for item in items]), keys)


@dataclass(frozen=True)
class Parameters:
    """A function's parameter names, which make calls by keyword and by position agree.

    The first `positional_only` of `positional` cannot be given by keyword.
    """

    positional: tuple[str, ...] = ()
    keyword_only: tuple[str, ...] = ()
    positional_only: int = 0

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Parameters":
        try:
            declared = inspect.signature(function, follow_wrapped=False).parameters.values()
        except (TypeError, ValueError):  # Ufuncs and other built-ins declare nothing.
            return cls()
        return cls(
            tuple(p.name for p in declared if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)),
            tuple(p.name for p in declared if p.kind is p.KEYWORD_ONLY),
            sum(p.kind is p.POSITIONAL_ONLY for p in declared),
        )

    def arrange(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The same call, with all that can be passed by position so passed, and the rest in declared order.

        Defaults are not filled in.
        """
        if not kwargs:
            return args, kwargs
        rest = dict(kwargs)
        if len(args) >= self.positional_only:
            for name in self.positional[len(args) :]:
                if name not in rest:
                    break
                args += (rest.pop(name),)
        names = self.positional[self.positional_only :] + self.keyword_only
        declared = {name: rest.pop(name) for name in names if name in rest}
        return args, declared | rest

    def leaf_names(self, structure: Structure) -> list[str]:
        """A name for each leaf of a call, such as `x` or `state['mask']`."""
        args, kwargs = structure.children
        names = [*self.positional, *(f"args[{i}]" for i in range(len(self.positional), len(args.children)))]
        named = [*zip(names, args.children), *zip(kwargs.keys, kwargs.children)]
        return [path for name, child in named for path in child.paths(name)]


class Call:
    """One call's arguments, flattened and described.

    `structure.unflatten(leaves)` gives `(args, kwargs)` to call the function with. `arrays` has an entry for
    each leaf, which is None unless that leaf is an array. `device` is the CUDA ordinal of the arrays that are
    on a GPU, if any are.
    """

    def __init__(self, parameters: Parameters, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args = args
        self.kwargs = kwargs
        self.leaves, self.structure = flatten(parameters.arrange(args, kwargs))
        self.arrays: list[ArrayView | None] = [describe(leaf) for leaf in self.leaves]
        devices = {array.device for array in self.arrays if array is not None and array.device is not None}
        if len(devices) > 1:
            raise FuserValueError(f"the arguments are on different GPUs: {sorted(devices)}")
        self.device = devices.pop() if devices else None


@dataclass(frozen=True, eq=False)
class Pinned:
    """A leaf that always has this value. It is hashable if the value is.

    Values match only with the same type and bits: 1, 1.0 and True differ, as do 0.0 and -0.0; NaN is NaN.
    """

    value: Any

    def matches(self, value: Any) -> bool:
        return value is self.value or _identity(value) == _identity(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pinned) and self.matches(other.value)

    def __hash__(self) -> int:
        return hash(_identity(self.value))


def _identity(value: Any) -> tuple[Any, ...]:
    if isinstance(value, float | complex | np.generic):
        return type(value), np.asarray(value).tobytes()
    if isinstance(value, slice):
        return slice, _identity(value.start), _identity(value.stop), _identity(value.step)
    return type(value), value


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
class Signature:
    """`arguments` is the `Call.structure` that a Program serves. Leaves are in flattened order."""

    name: str
    parameters: Parameters
    arguments: Structure
    argument_leaves: tuple[Passed | Pinned, ...]
    results: Structure
    result_leaves: tuple[Returned | Pinned, ...]

    @classmethod
    def positional(cls, name: str, call: Call, results: int | None) -> "Signature":
        """For a call of arrays and numbers that gives a tuple of so many arrays, or with None one array."""
        passed = tuple(Passed("scalar" if array is None else "array") for array in call.arrays)
        nesting = LEAF if results is None else Structure(tuple, (LEAF,) * results)
        return cls(name, Parameters(), call.structure, passed, nesting, (Returned(),) * len(nesting.paths()))

    def leaf_names(self) -> list[str]:
        return self.parameters.leaf_names(self.arguments)

    def nest_results(self, results: Iterable[Any]) -> Any:
        """What the function returns, given the plan's results."""
        remaining = iter(results)
        return self.results.unflatten(
            [
                leaf.value if isinstance(leaf, Pinned) else _in_form(next(remaining), leaf)
                for leaf in self.result_leaves
            ]
        )


def _in_form(result: Any, leaf: Returned) -> Any:
    if leaf.form == "python_scalar":
        return result.item()
    return result[()] if leaf.form == "numpy_scalar" and isinstance(result, np.ndarray) else result
