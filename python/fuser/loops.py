"""Loops that `fuser.jit` compiles once, however often they run. Outside it they are plain Python."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

State = TypeVar("State")


def loop(count: int, body: Callable[[int, State], State], state: State) -> State:
    """`for i in range(count): state = body(i, state)`, and then the state.

    Args:
        count: It may change from call to call without another compile.
        body: It runs only a few times, to be traced. It may write to arrays, and must keep their shapes.
        state: Arrays and numbers, in tuples, lists, dicts and dataclasses.
    """
    for i in range(operator.index(count)):
        state = body(i, state)
    return state


def while_loop(condition: Callable[[State], Any], body: Callable[[State], State], state: State) -> State:
    """`while condition(state): state = body(state)`, and then the state.

    The condition may depend on the elements of arrays. `body` and `state` are as for `loop`, except that
    integers in the state have 64 bits and cannot be sizes. On a GPU, each test waits for the kernels.
    """
    while condition(state):
        state = body(state)
    return state
