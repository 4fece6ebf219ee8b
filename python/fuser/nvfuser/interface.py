"""Between the inputs and outputs of `execute`, and the arguments and results of the compiled function.

The arguments are the inputs, then the seeds, then the sizes that only the host can work out. Complex numbers
travel as pairs of floats, and 8-bit floats as bytes. Results go to the device of the arguments, so a call
with no tensor ends with an empty one.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from fuser.dialects.requirement import error_at
from fuser.errors import FuserRuntimeError
from fuser.nvfuser.dtypes import PYTHON_TYPES, DataType, Kind, as_kind
from fuser.nvfuser.graph import AsSize, Fusion, Seed, TensorView, Val, leaves, nodes_behind
from fuser.nvfuser.reference import Evaluation
from fuser.nvfuser.views import view_steps

_REMEMBERED_SIZES = 1024


def memory_order(val: Val) -> list[int] | None:
    """The axes of an output from outermost to innermost, if it was given a stride order."""
    ranks = val.node and val.node.rule.stride_order
    return sorted(range(len(ranks)), key=lambda axis: -ranks[axis]) if ranks else None


class Interface:
    def __init__(self, fusion: Fusion) -> None:
        self.fusion = fusion
        self.nodes = nodes_behind(fusion.outputs())
        operands = [leaf for node in self.nodes for leaf in leaves(node.rule.operands)]
        self.seeds = [val for node in self.nodes for val in node.operands if isinstance(val, Seed)]
        sizes = dict.fromkeys(operand.val for operand in operands if isinstance(operand, AsSize))
        self.host_sizes = [val for val in sizes if val.number is None and not val.is_size]
        self.written = {target: value for value, target in fusion.results if target}
        self.returned = [value for value, target in fusion.results if not target]
        self._homes = {value: target for target, value in self.written.items()}
        self._homes |= {
            val: val for val in self.returned if val in fusion.declarations and val not in self._homes
        }
        fresh = dict.fromkeys(val for val in self.returned if val not in self._homes)
        self._views = view_steps(fusion, self.nodes, fresh)
        self.computed = [val for val in fresh if val not in self._views]
        self.takes_inputs_as_given = bool(
            fusion.declarations
            and not self.seeds
            and not self.host_sizes
            and all(map(_is_plain, fusion.arguments))
        )
        self.gives_results_as_they_are = self.computed == self.returned and all(
            _is_plain(val) and not memory_order(val) for val in self.computed
        )
        self._host_values = functools.lru_cache(_REMEMBERED_SIZES)(self._evaluate_sizes)

    def contents(self, output: TensorView) -> TensorView:
        """What an output holds. An input that is written is returned as it is afterwards."""
        return self.written.get(self._homes.get(output, output), output)

    def bind(self, inputs: Sequence[Any]) -> dict[Val, Any]:
        """Checks the inputs, of which a list stands for its items, and draws the seeds."""
        flat, wanted = list(leaves(inputs)), self.fusion.arguments
        if len(flat) != len(wanted):
            raise FuserRuntimeError(f"the fusion takes {len(wanted)} inputs, but got {len(flat)}")
        bound = {}
        for position, (val, given) in enumerate(zip(wanted, flat)):
            bound[val] = given = given.item() if isinstance(given, np.generic) else given
            if expected := self._mismatch(val, given):
                message = f"input {position} must be {expected}, but got {_described(given)}"
                raise error_at(FuserRuntimeError, message, self.fusion.locations[val])
            if not val.is_tensor():
                bound[val] = as_kind(given, val.dtype().kind)
        return bound | {seed: int(torch.randint(2**63 - 1, (), device="cpu")) for seed in self.seeds}

    def _mismatch(self, val: Val, given: Any) -> str | None:
        dtype = val.dtype()
        if not val.is_tensor():
            kinds = (own.kind for python, own in PYTHON_TYPES.items() if isinstance(given, python))
            return None if next(kinds, len(Kind)) <= dtype.kind else f"a scalar of {dtype}"
        shape = self.fusion.declarations[val].shape
        is_alike = (
            isinstance(given, torch.Tensor) and given.dtype == dtype.in_torch and given.ndim == len(shape)
        )
        if not is_alike or any(extent not in (-1, actual) for extent, actual in zip(shape, given.shape)):
            return f"a tensor of {dtype} and shape {list(shape)}"
        is_lazy = given.is_conj() or given.is_neg()
        return (
            "a tensor that can be written, with no conjugation pending"
            if is_lazy and val in self.written
            else None
        )

    def arguments(self, bound: dict[Val, Any], device: torch.device) -> list[Any]:
        arguments: list[Any] = []
        has_tensor = False
        for val, given in bound.items():
            if isinstance(given, torch.Tensor):
                may_be_number = not given.ndim and given.is_cpu and val not in self.written
                if given.device != device and not may_be_number:
                    position = self.fusion.arguments.index(val)
                    raise FuserRuntimeError(
                        f"input {position} is on {given.device}, but the fusion runs on {device}"
                    )
                if given.device == device:
                    arguments.append(_stored(given, val.dtype()))
                    has_tensor = True
                    continue
                given = given.item()
            arguments += [given.real, given.imag] if isinstance(given, complex) else [given]
        if self.host_sizes:
            arguments += self._host_values(
                tuple(getattr(bound[val], "shape", bound[val]) for val in self.fusion.arguments)
            )
        return arguments if has_tensor else [*arguments, torch.empty(0, dtype=torch.bool, device=device)]

    def _evaluate_sizes(self, shapes_and_numbers: tuple[Any, ...]) -> list[int]:
        given = {
            val: torch.empty(each, dtype=val.dtype().in_torch, device="meta") if val.is_tensor() else each
            for val, each in zip(self.fusion.arguments, shapes_and_numbers)
        }
        evaluation = Evaluation(given | dict.fromkeys(self.seeds, 0), shapes_only=True)
        sizes = evaluation.of(self.host_sizes)
        for val, size in zip(self.host_sizes, sizes):
            if not size.isfinite():
                raise error_at(
                    FuserRuntimeError, f"a size is {size.item()}", val.node.location if val.node else None
                )
        return [int(size) for size in sizes]

    def outputs(self, bound: dict[Val, Any], results: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        tensors: dict[Val, torch.Tensor] = {val: bound[home] for val, home in self._homes.items()}
        tensors |= {val: _restored(result, val) for val, result in zip(self.computed, results)}
        if self._views:
            evaluation = Evaluation(bound | tensors)
            for val, steps in self._views.items():
                for step in steps:
                    evaluation.run(step)
                tensors[val] = evaluation.value(val).detach()
        return [tensors[val] for val in self.returned]


def _is_plain(val: Val) -> bool:
    return val.dtype().kind != Kind.COMPLEX and not val.dtype().is_float8


def _stored(tensor: torch.Tensor, dtype: DataType) -> torch.Tensor:
    if tensor.requires_grad:
        tensor = tensor.detach()
    if dtype.kind == Kind.COMPLEX:
        return torch.view_as_real(tensor.resolve_conj().resolve_neg())
    if dtype.is_float8:
        return tensor.view(torch.uint8 if dtype == DataType.Float8_e8m0fnu else torch.int8)
    return tensor.resolve_neg()


def _restored(result: torch.Tensor, val: TensorView) -> torch.Tensor:
    dtype = val.dtype()
    if dtype.kind == Kind.COMPLEX:
        result = torch.view_as_complex(result if result.numel() else result.new_empty(result.shape))
    elif dtype.is_float8:
        result = result.view(dtype.in_torch)
    order = memory_order(val)
    return result.permute([order.index(axis) for axis in range(val.ndim)]) if order else result


def _described(given: Any) -> str:
    if isinstance(given, torch.Tensor):
        return f"a tensor of {given.dtype} and shape {list(given.shape)}"
    is_number = isinstance(given, int | float | complex)
    return f"the scalar {given}" if is_number else f"a {type(given).__name__}"
