"""Refuses noise, which a Program would repeat on every call.

Numbers from a fixed seed are a constant like any other. To tell them apart, a function that draws is run
again: a generator that it seeds itself is then in the same state as before, and any other is not.
"""

from __future__ import annotations

import os
import pickle
import random
import sys
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from fuser.errors import FuserError, TracedValueError, UnsupportedError
from fuser.frontend.numpy.recording import current, fail
from fuser.signature.objects import is_generator

_SEEDING = ("seed", "manual_seed", "setstate", "set_state")


def noise_error(source: str) -> FuserError:
    return fail(
        UnsupportedError,
        f"{source} would give the same random numbers on every call; "
        "draw the noise outside the jitted function, and pass it in as an argument",
    )


def note_call(callee: Any) -> None:
    """Records the call that is about to be made, if it draws random numbers."""
    owner = getattr(callee, "__self__", None)
    if is_generator(owner) and callee.__name__ not in _SEEDING:
        current().draws[_state_of(owner)] = noise_error(f"{_name_of(owner)}.{callee.__name__}")
    elif callee is os.urandom or getattr(callee, "__module__", None) == "secrets":
        current().draws[object()] = noise_error(callee.__name__)


def explain(error: Exception) -> Exception:
    """The error to report: a draw from a traced mean is noise before it is a conversion."""
    if not isinstance(error, TracedValueError):
        return error
    draws = current().draws.values()
    return next((noise for noise in draws if vars(noise)["location"] == vars(error)["location"]), error)


def watch_generators(variables: Iterable[Any]) -> Callable[[], str | None]:
    """Gives a function that names a shared generator whose state has changed since, if any has.

    It covers code that runs without hooks. Another thread may have made the change, so it proves nothing.
    """
    generators = [*_global_generators(), *filter(is_generator, variables)]
    states = [(each, _state_of(each)) for each in generators if not isinstance(each, random.SystemRandom)]
    return lambda: next((_name_of(each) for each, state in states if _state_of(each) != state), None)


def _global_generators() -> dict[Any, str]:
    generators = {random.getstate.__self__: "random"}  # type: ignore[attr-defined]
    if "numpy.random" in sys.modules:
        generators[np.random.get_state.__self__] = "np.random"  # type: ignore[attr-defined]
    if torch := sys.modules.get("torch"):
        generators[torch.default_generator] = "PyTorch's default generator"
    return generators


def _name_of(generator: Any) -> str:
    return _global_generators().get(generator, type(generator).__name__)


def _state_of(generator: Any) -> Hashable:
    if isinstance(generator, random.SystemRandom):
        return object()
    if type(generator).__module__.startswith("torch"):
        return bytes(generator.get_state().numpy())
    return pickle.dumps(generator.getstate() if isinstance(generator, random.Random) else generator)
