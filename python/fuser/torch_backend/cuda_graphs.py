"""Replays compiled graphs as CUDA graphs, through the trees of recordings that PyTorch keeps for Inductor."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends import cudagraphs
from torch._guards import TracingContext
from torch._inductor import cudagraph_trees, cudagraph_utils, utils
from torch.fx import GraphModule

from fuser.torch_backend.claims import tensors_of

Boxed = Callable[[list[Any]], Any]


class CudaGraphs:
    """Serves a forward graph and its backward graph, which PyTorch's recordings must see as a pair."""

    def __init__(self) -> None:
        self._recorded_on: int | None = None

    def replaying(self, run: Boxed, module: GraphModule, inputs: Sequence[Any], kind: str) -> Boxed:
        """`run` is the compiled form of the module. It comes back as it is unless it can be recorded."""
        graph, is_backward = module.graph, kind == "backward"
        gpus = [tensor.device for node in graph.nodes for tensor in tensors_of(node) if tensor.is_cuda]
        if not gpus or (is_backward and self._recorded_on is None):
            return run
        if reason := _obstacle(module):
            cudagraph_utils.log_cudagraph_skip_and_bump_counter(reason)
            return self._marking_backward(run) if is_backward else run
        self._recorded_on = gpus[0].index or 0
        return cudagraph_trees.cudagraphify_impl(
            run,
            list(inputs),
            range(utils.count_tangents(module)) if is_backward else _static_inputs(),
            device_index=self._recorded_on,
            is_backward=is_backward,
            is_inference=kind == "inference",
            stack_traces=cudagraphs.get_stack_traces(module),
            placeholders=tuple(cudagraph_utils.get_placeholder_info(graph)),
            mutated_input_idxs=tuple(sorted(cudagraphs.find_input_mutations(graph))),
        )

    def _marking_backward(self, run: Boxed) -> Boxed:
        """Until the recordings hear that a backward pass has run, they keep the forward pass's memory."""
        assert self._recorded_on is not None
        device = self._recorded_on

        def marking(inputs: list[Any]) -> Any:
            if manager := cudagraph_trees.get_manager(device, create_if_none_exists=False):
                manager.set_to_running_backward()
            return run(inputs)

        return marking


def _obstacle(module: GraphModule) -> str | None:
    if node := utils.get_first_incompatible_cudagraph_node(module):
        return cudagraph_utils.format_default_skip_message(f"incompatible op ({node.name})")
    devices = cudagraphs.get_device_node_mapping(module)
    if host := devices.get(torch.device("cpu")):  # A recording would keep the value that it had.
        return cudagraph_utils.format_default_skip_message(f"cpu device ({host.name})")
    return cudagraph_utils.check_multiple_devices_or_any_cpu_nodes(devices)


def _static_inputs() -> Sequence[int]:
    """Parameters, buffers, and tensors that were marked with `mark_static_address`."""
    context = TracingContext.try_get()
    return context.fw_metadata.static_input_indices if context and context.fw_metadata else ()
