"""The function that `torch.compile` calls with each graph that it captures."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from fuser.errors import FuserValueError
from fuser.jit import Options
from fuser.torch_backend.decompositions import decompositions
from fuser.torch_backend.rewrite import compile_graph

_OPTIONS = ("target", "arch", "check_indices")


def backend(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Use it as `torch.compile(model, backend="fuser")`.

    Its `options` may set `target`, `arch` and `check_indices`, which mean what they do for `fuser.jit`.
    """
    if mode not in (None, "default"):
        raise FuserValueError(f"the fuser back end has no mode {mode!r}; modes belong to Inductor")
    for name in options or ():
        if name not in _OPTIONS:
            raise FuserValueError(f"the fuser back end has no option {name!r}; it has {', '.join(_OPTIONS)}")
    chosen = Options(**options or {})

    def compiler(kind: str) -> Callable[..., Any]:
        return lambda module, inputs: compile_graph(module, chosen, kind)

    return aot_autograd(
        inference_compiler=compiler("inference"),
        fw_compiler=compiler("forward"),
        bw_compiler=compiler("backward"),
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
    )(graph, example_inputs)
