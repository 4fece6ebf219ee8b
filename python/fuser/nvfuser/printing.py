"""A fusion as the Python source that defines it, in the form that nvFuser prints."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from fuser.nvfuser.dtypes import PYTHON_TYPES
from fuser.nvfuser.graph import Fusion, Val, leaves, nodes_behind


def spelled(value: Any) -> str:
    if isinstance(value, Val):
        return spelled(value.number) if _is_literal(value) else value.name
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spelled, value))}]"
    if isinstance(value, complex):
        return f"complex({spelled(value.real)}, {spelled(value.imag)})"
    if not isinstance(value, float):
        return repr(value)
    if not math.isfinite(value):
        return f'float("{value}")'
    short = f"{value:#.6g}"
    return short if float(short) == value else repr(value)


def _is_literal(val: Val) -> bool:
    """Whether a Python number would have its dtype."""
    return val.node is None and val.number is not None and PYTHON_TYPES[type(val.number)] == val.dtype()


def _call(function: str, *args: Any, **kwargs: Any) -> str:
    arguments = [*map(spelled, args), *(f"{name}={spelled(value)}" for name, value in kwargs.items())]
    return f"fd.{function}({', '.join(arguments)})"


def _statements(fusion: Fusion) -> Iterator[str]:
    for val in fusion.arguments:
        if declared := fusion.declarations.get(val):
            order = {} if declared.is_in_order else {"stride_order": declared.stride_order}
            layout = {"shape": declared.shape, "contiguity": declared.contiguity}
            call = _call("define_tensor", **layout, dtype=val.dtype(), is_cpu=declared.is_cpu, **order)
        else:
            call = _call("define_scalar", None, dtype=val.dtype())
        yield f"{val.name} = {call}"
    defined: set[Val] = set(fusion.arguments)
    for node in nodes_behind(fusion.outputs()):
        for val in leaves([*node.args, *node.kwargs.values()]):
            if isinstance(val, Val) and val not in defined and not _is_literal(val):
                defined.add(val)
                yield f"{val.name} = {_call('define_scalar', val.number, dtype=val.dtype())}"
        defined.update(node.results)
        names = ", ".join(result.name for result in node.results)
        yield f"{names} = {_call(f'ops.{node.name}', *node.args, **node.kwargs)}"
    for value, target in fusion.results:
        yield _call("add_output", value, *([target] if target else []))


def source_of(fusion: Fusion) -> str:
    body = "".join(f"    {statement}\n" for statement in list(_statements(fusion)) or ["pass"])
    return f"def nvfuser_fusion(fd : FusionDefinition) -> None :\n{body}"


def _made_like(given: Any) -> str:
    if not isinstance(given, torch.Tensor):
        return spelled(given)
    shape, options = tuple(given.shape), f"dtype={given.dtype}, device='{given.device}'"
    if given.is_contiguous():
        return f"torch.testing.make_tensor({shape}, {options})"
    length = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, given.stride()))
    return f"torch.testing.make_tensor(({length},), {options}).as_strided({shape}, {given.stride()})"


def script_of(fusion: Fusion, inputs: Sequence[Any] | None) -> str:
    """A whole script. It runs the fusion on random tensors that are laid out as the inputs are."""
    script = (
        f"# torch version: {torch.__version__}\nimport torch\n"
        f"from fuser.nvfuser import FusionDefinition, DataType\n{source_of(fusion)}"
        "with FusionDefinition() as fd:\n    nvfuser_fusion(fd)\n"
    )
    if inputs is None:
        return script
    listed = "".join(f"    {_made_like(given)},\n" for given in inputs)
    return f"{script}\ninputs = [\n{listed}]\nfd.execute(inputs)\n"
