"""Compares a fusion's outputs with references, within what its dtypes and the lengths of its sums allow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from fuser.errors import FuserError
from fuser.nvfuser.dtypes import DataType, Kind
from fuser.nvfuser.graph import Val, nodes_behind
from fuser.nvfuser.interface import Interface
from fuser.nvfuser.reference import Evaluation

_WIDE_ULPS = 32
"""For a chain of Float or Double ops, each of which may be 4 ulp off."""
_NARROW_ULPS = 2
"""A narrow float is only rounded to, which may go the other way in the reference."""


class ValidationError(FuserError, AssertionError, RuntimeError):
    """An output differs from its reference. nvFuser raises one or the other built-in for that."""


def validate(
    interface: Interface,
    bound: dict[Val, Any],
    run: Callable[[], list[torch.Tensor]],
    references: Sequence[torch.Tensor] | None,
) -> list[torch.Tensor]:
    """Without references it infers them, also for the inputs that are written."""
    compared = [
        (f"output {number}", interface.contents(val)) for number, val in enumerate(interface.returned)
    ]
    if references is None:
        given = {val: x.detach().to("cpu", copy=True) if val.is_tensor() else x for val, x in bound.items()}
        outputs = run()
        evaluation = Evaluation(given)
        position = interface.fusion.arguments.index
        compared += [(f"input {position(target)}", val) for target, val in interface.written.items()]
        afterwards = [bound[target] for target in interface.written]
        references = evaluation.of(val for _, val in compared)
    else:
        if len(references) != len(compared):
            raise ValidationError(
                f"the fusion has {len(compared)} outputs, but got {len(references)} references"
            )
        outputs, afterwards = run(), []
        evaluation = Evaluation(bound, shapes_only=True)
        evaluation.of(val for _, val in compared)
    for (name, val), actual, expected in zip(compared, [*outputs, *afterwards], references):
        _compare(name, val, actual.detach().cpu(), expected.detach().cpu(), evaluation)
    return outputs


def _compare(
    name: str, val: Val, actual: torch.Tensor, expected: torch.Tensor, evaluation: Evaluation
) -> None:
    if actual.shape != expected.shape:
        raise ValidationError(
            f"{name} has shape {list(actual.shape)}, but its reference {list(expected.shape)}"
        )
    if val.dtype().kind < Kind.FLOAT:
        if not actual.equal(expected.to(actual.dtype)):
            raise ValidationError(f"{name} is not equal to its reference")
        return
    wide = torch.complex128 if actual.is_complex() or expected.is_complex() else torch.float64
    actual, expected = actual.to(wide), expected.to(wide)
    relative, absolute = _tolerances(val, expected, evaluation)
    is_close = actual.isclose(expected, relative, absolute, equal_nan=True)
    if not is_close.all():
        errors = (actual - expected).abs()[~is_close]
        raise ValidationError(
            f"{name} differs from its reference in {len(errors)} of {actual.numel()} elements, by up to "
            f"{errors.max():.3g}; the tolerances are {relative:.3g} relative and {absolute:.3g} absolute"
        )


def _tolerances(val: Val, expected: torch.Tensor, evaluation: Evaluation) -> tuple[float, float]:
    """Where terms cancel, the error follows their size. A typical element or a random walk shows that."""
    nodes = nodes_behind([val])
    dtypes = {val.dtype(), *(result.dtype() for node in nodes for result in node.results)}
    floats = [dtype.part for dtype in dtypes if dtype.kind >= Kind.FLOAT]
    narrow = _NARROW_ULPS * max((_epsilon(dtype) for dtype in floats if dtype.is_narrow), default=0)
    wide = _WIDE_ULPS * max(_epsilon(dtype.widened) for dtype in floats)
    terms = max([1, *(evaluation.terms.get(node, 1) for node in nodes)])
    finite = expected[expected.isfinite()].abs()
    typical = float(finite.mean()) if len(finite) else 0.0
    return narrow + wide * (1 + math.log2(terms)), narrow * typical + wide * (typical + math.sqrt(terms))


def _epsilon(dtype: DataType) -> float:
    return torch.finfo(dtype.in_torch).eps
