"""The table of NumPy functions that can be traced."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from fuser.errors import UnsupportedError
from fuser.frontend.numpy.recording import fail

Gives = Literal["computed", "array", "view", "read-only view"]
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Options that change nothing here with these values. Memory order is not observable in a traced program.
_NEUTRAL_OPTIONS: dict[str, tuple[Any, ...]] = {
    "order": ("C", "K", "A", "F"),
    "subok": (True, False),
    "copy": (True, False),
    "where": (True,),
    "device": ("cpu",),
}


@dataclass(frozen=True)
class Rule:
    """How to trace one function. `build` takes NumPy's arguments and returns a `Value`, or several.

    NumPy gives a "computed" result of rank 0 as a scalar, and an "array" as an array. A view may share its
    memory with the first argument.
    """

    function: Any
    build: Callable[..., Any]
    gives: Gives

    @property
    def name(self) -> str:
        return str(self.function.__name__)

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = {name: value for name, value in kwargs.items() if value is not np._NoValue}
        for override in OVERRIDES:
            if (result := override(self.function, args, given)) is not NotImplemented:
                return result
        names, positional, takes_any_option = self._parameters
        if len(args) > positional:
            raise fail(UnsupportedError, f"{self.name}: only {positional} positional arguments are supported")
        if takes_any_option:
            return self.build(*args, **given)
        refuse_options(self.name, **{name: value for name, value in given.items() if name not in names})
        return self.build(*args, **{name: value for name, value in given.items() if name in names})

    def first_argument(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return args[0] if args else kwargs.get(self._parameters[0][0])

    @cached_property
    def _parameters(self) -> tuple[tuple[str, ...], float, bool]:
        declared = inspect.signature(self.build).parameters
        kinds = [parameter.kind for parameter in declared.values()]
        positional = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
        most = np.inf if inspect.Parameter.VAR_POSITIONAL in kinds else positional
        return tuple(declared), most, inspect.Parameter.VAR_KEYWORD in kinds


@dataclass(frozen=True)
class Undispatched:
    """Names a function of a package that fuser does not import, and that does not hand its calls over."""

    package: str
    __name__: str


RULES: dict[Any, Rule] = {}

TAKES_COMPLEX: set[Any] = set()
"""The functions whose own rules take complex operands."""

OVERRIDES: list[Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]] = []
"""Each sees a function and its arguments before the rule does, and traces the call or gives NotImplemented.

They serve stand-ins that are not one `Value`, such as `x[mask]`, by calling functions on their parts.
"""


def implements(*functions: Any, gives: Gives = "computed") -> Callable[[_Function], _Function]:
    def register(build: _Function) -> _Function:
        RULES.update((function, Rule(function, build, gives)) for function in functions)
        return build

    return register


def refuse_options(name: str, /, **options: Any) -> None:
    """Raises for any option that is set to something that would matter."""
    for option, value in options.items():
        is_plain = type(value) in (bool, str)
        if value is not None and not (is_plain and value in _NEUTRAL_OPTIONS.get(option, ())):
            spelled = f"{option}={value!r}" if is_plain else option
            raise fail(UnsupportedError, f"{name}: the option {spelled} is not supported")
