"""Programs that show one decision of the compiler, and a way to overrule that decision."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuser.jit import jit
from fuser.program import Program, Target
from fuser.tools.workloads import Tensor, rotate_half, rotate_residual
from fuser.transforms.analysis.argument_facts import parse_facts
from fuser.transforms.driver.compiler import compile_text

STRATEGIES = ("recompute", "stage", "cut")
PLAIN_SCHEDULE = "--schedule=transpose=never"


def compile_with(
    function: Callable[..., Any], arguments: Sequence[Any], *options: str, target: Target = "cpu"
) -> Program:
    """The Program that `jit` would give, with options such as `--recompute=strategy=cut` for its passes."""
    usual = jit(function, target=target).compile(*arguments)
    facts = parse_facts(usual.pipeline[0].partition("=args=")[2])
    artifact = compile_text(usual.ir(), facts, usual._artifact.arch or "cpu", options)
    return Program(artifact, usual._signature, target)


def three_point(x: Tensor) -> Tensor:
    padded = np.pad(x, ((0, 0), (1, 1)))
    return padded[:, :-2] + padded[:, 2:] - x


def five_point(x: Tensor) -> Tensor:
    padded = np.pad(x, 1)
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - x


def _unrolled(count: int) -> list[int]:
    """These programs are here to be long, and a loop over a list is never rolled."""
    return list(range(count))


def stacked_rotations(x: Tensor, depth: int) -> Tensor:
    for _ in _unrolled(depth):
        x = rotate_half(np.tanh(x)) + x
    return x


def stacked_stencils(x: Tensor, depth: int) -> Tensor:
    for _ in _unrolled(depth):
        x = three_point(np.tanh(x))
    return x


def chain(x: Tensor, ops: int) -> Tensor:
    """`ops` elementwise ops, each needing the one before. No two are alike, and values stay bounded."""
    y = x
    for step in _unrolled(ops // 4):
        y = np.maximum(y * (0.25 + step / ops) - x, -2) + (step % 7) / 8
    return y


CONFLICTS: dict[str, Callable[[Tensor], Tensor]] = {
    "difference of squares": lambda x: np.diff(x * x),
    "five-point of a scaling": lambda x: five_point(2 * x + 1),
    "rotation of sin": rotate_residual,
    "three-point of sin": lambda x: three_point(np.sin(x)),
    "five-point of tanh(exp)": lambda x: five_point(np.tanh(np.exp(x))),
    "four stacked stencils": lambda x: stacked_stencils(x, 4),
}
"""Functions of one matrix that want a computed tensor at several indices, cheapest first."""
