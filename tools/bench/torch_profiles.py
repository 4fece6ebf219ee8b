"""Profiles a PyTorch function on the simulator without computing it, so that it can be of any size."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch.fx import GraphModule, Interpreter

from fuser.jit import Options
from fuser.profiling import ProgramProfile
from fuser.program import Program
from fuser.torch_backend.claims import Claims
from fuser.torch_backend.decompositions import decompositions
from fuser.torch_backend.fused import FusedRegion
from fuser.torch_backend.partition import Group, partition
from fuser.torch_backend.region import Region


class ProfiledRegion(NamedTuple):
    program: Program
    arguments: list[torch.Tensor]
    profile: ProgramProfile


def profile_regions(
    function: Callable[..., Any], arguments: Sequence[torch.Tensor], arch: str
) -> tuple[list[ProfiledRegion], Any]:
    """The regions that the back end makes of a function of static tensors, and results left unwritten."""
    regions = []

    def run(module: GraphModule, *inputs: torch.Tensor) -> Any:
        interpreter = Interpreter(module)
        values = interpreter.env
        values.update(zip(module.graph.find_nodes(op="placeholder"), inputs))
        for step in partition(module.graph, Claims(module.graph).roles):
            if isinstance(step, list):
                for group in step:
                    regions.append(_profiled(group, [values[node] for node in group.inputs], arch))
                    values.update((node, _like(node.meta["val"])) for node in group.outputs)
            elif step.op not in ("placeholder", "output"):
                values[step] = interpreter.run_node(step)
        return interpreter.run_node(module.graph.output_node())

    backend = aot_autograd(
        fw_compiler=lambda module, _: make_boxed_func(lambda *inputs: run(module, *inputs)),
        decompositions=decompositions(),
    )
    torch.compiler.reset()  # Programs that share a function would count as recompiles of it.
    return regions, torch.compile(function, backend=backend, dynamic=False, fullgraph=True)(*arguments)


def _profiled(group: Group, operands: list[torch.Tensor], arch: str) -> ProfiledRegion:
    program = FusedRegion(Region.of(group), Options(target="sim", arch=arch)).compile(*operands)
    return ProfiledRegion(program, operands, program.profile(*operands))


def _like(fake: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(fake.shape, fake.stride(), dtype=fake.dtype)
