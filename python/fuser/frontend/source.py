"""What a compiled callable needs of a front end."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from fuser.frontend.dynamism import Dynamism
from fuser.runtime.artifact import Artifact
from fuser.signature import Call, Signature
from fuser.signature.objects import Readings


class Draft(NamedTuple):
    """A traced function. `compile` takes the name of a machine, and runs none of the user's code."""

    signature: Signature
    compile: Callable[[str], Artifact]


class ReadsMore(Exception):
    """The function read attributes that the call was flattened without. It must be flattened with them."""

    def __init__(self, readings: Readings) -> None:
        self.readings = readings


class Source(Protocol):
    """What a callable is compiled from."""

    def draft(self, call: Call, dynamism: Dynamism) -> Draft: ...
