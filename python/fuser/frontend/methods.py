"""Jitted functions that are bound to an object, which they take as their first argument."""

from __future__ import annotations

import copy
import dataclasses
import functools
import os
from collections.abc import Callable
from types import MethodType
from typing import Any, Protocol

from fuser.errors import UnsupportedError
from fuser.program import Program
from fuser.runtime import dynamo
from fuser.signature import Given, Parameters, Signature


class Unbound(Protocol):
    """What a method needs of the jitted function."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

    def compile(self, /, *args: Any, **kwargs: Any) -> Program: ...

    def _snapshot(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Program: ...


class Method:
    """A jitted function, bound to the instance that it was read from."""

    def __init__(self, function: Unbound, instance: Any) -> None:
        self.__func__, self.__self__ = function, instance

    @dynamo.entry_point
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__func__(self.__self__, *args, **kwargs)

    def compile(self, /, *args: Any, **kwargs: Any) -> Program:
        return self.__func__.compile(self.__self__, *args, **kwargs)

    def __fuser_inline__(self) -> Callable[..., Any]:
        return MethodType(self.__func__, self.__self__)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__func__, name)

    def __repr__(self) -> str:
        return repr(self.__func__)

    def __reduce__(self) -> tuple[Any, ...]:
        return Method, (self.__func__, self.__self__)

    def __deepcopy__(self, memo: dict[int, Any]) -> Method:
        """As in Python's own methods, the function stays the class's."""
        return Method(self.__func__, copy.deepcopy(self.__self__, memo))


class BoundJitted(Method):
    """What `jit` makes of a bound method or a callable object, which is `wrapped`."""

    def __init__(self, function: Unbound, instance: Any, wrapped: Callable[..., Any]) -> None:
        super().__init__(function, instance)
        self.__wrapped__, self.__doc__ = wrapped, function.__doc__

    def compile(self, /, *args: Any, **kwargs: Any) -> Program:
        args = self.__self__, *args
        snapshot = functools.partial(self.__func__._snapshot, args, kwargs)
        return _BoundProgram(self.__func__.compile(*args, **kwargs), self.__self__, snapshot)

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundJitted, (self.__func__, self.__self__, self.__wrapped__)

    def __deepcopy__(self, memo: dict[int, Any]) -> BoundJitted:
        return BoundJitted(*copy.deepcopy(self.__reduce__()[1], memo))


class _BoundProgram(Program):
    """Supplies a Program's first argument. A file cannot, so there the object's attributes are constants."""

    def __init__(self, program: Program, instance: Any, snapshot: Callable[[], Program]) -> None:
        vars(self).update(vars(program))
        self._instance, self._snapshot = instance, snapshot

    @dynamo.entry_point
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(self._instance, *args, **kwargs)

    def profile(self, /, *args: Any, **kwargs: Any) -> Any:
        return super().profile(self._instance, *args, **kwargs)

    def save(self, path: str | os.PathLike[str]) -> None:
        self._snapshot().save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._snapshot().__reduce__()


def without_first_argument(signature: Signature, leaf_count: int) -> Signature:
    if any(isinstance(leaf, Given) for leaf in signature.result_leaves):
        raise UnsupportedError(
            f"cannot save {signature.name} apart from its object, since it changes or returns an argument"
        )
    args, kwargs = signature.arguments.children
    declared = signature.parameters
    return dataclasses.replace(
        signature,
        parameters=Parameters(
            declared.positional[1:], declared.keyword_only, max(declared.positional_only - 1, 0)
        ),
        arguments=signature.arguments._replace(children=(args._replace(children=args.children[1:]), kwargs)),
        argument_leaves=signature.argument_leaves[leaf_count:],
    )
