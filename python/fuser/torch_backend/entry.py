"""The function that `torch.compile` calls with each graph that it captures."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._inductor import list_mode_options
from torch.fx import GraphModule

from fuser.errors import FuserValueError
from fuser.jit import Options
from fuser.torch_backend.convolutions import run_convolutions_channels_last
from fuser.torch_backend.cuda_graphs import CudaGraphs
from fuser.torch_backend.decompositions import decompositions
from fuser.torch_backend.dropout import fused_dropout, redraw_masks
from fuser.torch_backend.foreach import foreach_decompositions
from fuser.torch_backend.rewrite import compile_graph

_OPTIONS = ("target", "arch", "check_indices", "random")


def backend(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Use it as `torch.compile(model, backend="fuser")`.

    Its `options` may set `target`, `arch` and `check_indices`, which mean what they do for `fuser.jit`.
    With `"random": "fused"`, kernels draw dropout's masks themselves. A `mode` of PyTorch's decides only
    whether a GPU replays CUDA graphs.
    """
    given = dict(options or {})
    for name in given:
        if name not in _OPTIONS:
            raise FuserValueError(f"the fuser back end has no option {name!r}; it has {', '.join(_OPTIONS)}")
    table = _decompositions(given.pop("random", "eager"))
    chosen = Options(**given)
    recordings = CudaGraphs() if _wants_cuda_graphs(mode or "default") else None

    def compiler(kind: str) -> Callable[..., Any]:
        def compile_one(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
            if kind == "inference":
                run_convolutions_channels_last(module.graph)
            run = compile_graph(module, chosen, kind)
            if recordings:
                run = recordings.replaying(run, module, inputs, kind)
            run._boxed_call = True  # type: ignore[attr-defined]
            return run

        return compile_one

    return aot_autograd(
        inference_compiler=compiler("inference"),
        fw_compiler=compiler("forward"),
        bw_compiler=compiler("backward"),
        decompositions=table,
        partition_fn=_split_into_forward_and_backward,
        keep_inference_input_mutations=True,
    )(graph, example_inputs)


def _decompositions(random: object) -> dict[Any, Callable[..., Any]]:
    table = decompositions() | foreach_decompositions()
    if random == "fused":
        dropout = torch.ops.aten.native_dropout.default
        table[dropout] = fused_dropout(otherwise=table.get(dropout))
    elif random != "eager":
        raise FuserValueError(f"the option 'random' must be 'eager' or 'fused', not {random!r}")
    return table


def _wants_cuda_graphs(mode: str) -> bool:
    modes = list_mode_options()
    if mode not in modes:
        raise FuserValueError(f"PyTorch has no mode {mode!r}; it has {', '.join(modes)}")
    return bool(modes[mode].get("triton.cudagraphs"))


def _split_into_forward_and_backward(joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
    redraw_masks(joint)
    run_convolutions_channels_last(joint.graph)
    return min_cut_rematerialization_partition(joint, *args, **kwargs)
