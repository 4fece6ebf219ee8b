"""A decoded function: basic blocks of steps over numbered registers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from fuser.simulator.values import Array, DType

Slot = int
"""The number of a register. Constants and special registers have slots too."""


@dataclass(slots=True)
class Step:
    """One instruction. `dead` are the slots that its block does not need afterwards."""

    line: int
    run: Callable[..., Any]
    results: tuple[Slot, ...]
    sources: tuple[tuple[Slot, DType], ...]
    sees_threads: bool = False
    dead: tuple[Slot, ...] = ()
    kind: Literal["move", "barrier", "other"] = "other"


@dataclass(eq=False)
class Block:
    """Steps that the same threads execute.

    Afterwards a thread goes to the successor that its value of `selector` picks, or to the only one, or
    returns if there is none. `instructions` counts those of the PTX, and the next two fields what they
    become. `inputs` are the slots that the block reads before writing, and `outputs` those it writes that
    some block takes as input. Of the blocks that threads are waiting at, the one of lowest `rank` runs next.
    A block that `follows_on` is or comes after a guarded instruction, which on a GPU is no branch.
    """

    line: int
    steps: list[Step] = field(default_factory=list)
    instructions: int = 0
    issue_slots: int = 0
    special_functions: int = 0
    successors: list["Block"] = field(default_factory=list)
    selector: Slot | None = None
    inputs: tuple[Slot, ...] = ()
    outputs: tuple[Slot, ...] = ()
    rank: int = 0
    follows_on: bool = False


@dataclass
class Routine:
    """`initial` is what each slot holds on entry, apart from `specials` and `parameters`.

    `register_bytes` estimates what the registers of one thread take to simulate.
    """

    name: str
    is_kernel: bool
    entry: Block
    initial: list[Array]
    specials: dict[str, Slot]
    parameters: list[Slot]
    results: list[Slot]
    register_bytes: int
