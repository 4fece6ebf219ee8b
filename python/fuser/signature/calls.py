"""A call's arguments, in one order however they were written."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from types import MappingProxyType
from typing import Any

import numpy as np

from fuser.errors import FuserValueError, UnsupportedError
from fuser.runtime.arrays import ArrayView, describe
from fuser.runtime.dtypes import PART_DTYPES, is_complex_array
from fuser.signature.flattening import Flattener
from fuser.signature.objects import Readings, is_array
from fuser.signature.structure import Repeated, Structure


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

    `structure` is that of `(args, kwargs)`, as `Parameters.arrange` gives them. `arrays` has an entry for
    each leaf, which is None unless that leaf is an array that a kernel can read. `device` is the CUDA ordinal
    of the arrays that are on a GPU, if any are.
    """

    def __init__(
        self,
        parameters: Parameters,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        readings: Readings = MappingProxyType({}),
    ) -> None:
        self.args = args
        self.kwargs = kwargs
        self._parameters = parameters
        self.parts = Flattener(readings)
        self.structure = self.parts.take(parameters.arrange(args, kwargs))
        self.leaves = self.parts.leaves
        self.arrays = [describe_leaf(self.parts, number) for number in range(len(self.leaves))]
        devices = {array.device for array in self.arrays if array is not None and array.device is not None}
        if len(devices) > 1:
            raise FuserValueError(f"the arguments are on different GPUs: {sorted(devices)}")
        self.device = devices.pop() if devices else None

    def written_order(self) -> list[int] | None:
        """The numbers of the leaves, in the order that the caller wrote them.

        None if that order would meet an object first in another place, and so give another structure.
        """
        count = len(self.args)
        args, kwargs = self._parameters.arrange(
            tuple(range(count)), {name: place for place, name in enumerate(self.kwargs, count)}
        )
        places = [*args, *kwargs.values()]
        if places == sorted(places):
            return list(range(len(self.leaves)))
        if any(node.container is Repeated for node in self.structure.nodes()):
            return None
        arguments = [argument for group in self.structure.children for argument in group.children]
        spans = pairwise(accumulate((argument.leaf_count() for argument in arguments), initial=0))
        return [number for _, span in sorted(zip(places, spans)) for number in range(*span)]


def describe_leaf(parts: Flattener, number: int) -> ArrayView | None:
    """Complex scalars count by their value. So does what an object holds, if no kernel can read it."""
    leaf = parts.leaves[number]
    if not (isinstance(leaf, np.generic) or is_array(leaf)):
        return None
    if isinstance(leaf, np.generic) and leaf.dtype in PART_DTYPES:
        return None
    try:
        return describe(leaf[..., None].view(PART_DTYPES[leaf.dtype]) if is_complex_array(leaf) else leaf)
    except UnsupportedError:
        if number in parts.held and isinstance(leaf, np.ndarray | np.generic):
            return None
        raise


def can_pin(parts: Flattener, number: int, array: ArrayView) -> bool:
    """Whether an array may count by its elements, as a table that an object holds may have to."""
    return number in parts.held and array.device is None
