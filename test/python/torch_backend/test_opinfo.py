"""Every op that the back end lowers or decomposes, against eager PyTorch on PyTorch's own samples.

By default each op gets a few samples. With FUSER_OPINFO=all it gets every sample in its first dtype, and one
in each of the others, and two with dynamic shapes.
"""

import os
import random

import pytest
import torch
from opinfo_calls import calls_of, is_implemented
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

from fuser.jit import Options
from fuser.torch_backend import reporting
from fuser.torch_backend.claims import is_view
from fuser.torch_backend.decompositions import decompositions
from fuser.torch_backend.ops import LOWERINGS
from fuser.torch_backend.rewrite import compile_graph

aten = torch.ops.aten

EVERY_SAMPLE = os.environ.get("FUSER_OPINFO") == "all"
DTYPES = [torch.float32, torch.int64, torch.bfloat16, torch.uint8, torch.bool, torch.float64, torch.float16]
DTYPES += [torch.int8, torch.int16, torch.int32]
TOLERANCES = {torch.float64: 1e-9, torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
# On a row of one element eager's float32 kernel gives 3e-5 for an exact zero, so its float64 one judges.
INEXACT_IN_EAGER = {aten.native_layer_norm_backward.default}
# Their other results serve only their gradients, and eager leaves some unset.
WITH_PRIVATE_RESULTS = {aten._embedding_bag.default, aten._embedding_bag_forward_only.default}

# PyTorch rewrites mutating and composite overloads into others before any back end sees them.
DECOMPOSED = [
    op
    for op in decompositions()
    if not op._schema.is_mutable and not op.has_kernel_for_dispatch_key("CompositeImplicitAutograd")
]
# It has no kernel on a CPU, so no sample reaches it. test_backend.py checks it against autograd.
DECOMPOSED.remove(aten._fused_rms_norm_backward.default)
DECOMPOSED.remove(aten.detach.default)  # It becomes a view, and views alone make no region.


def chosen_calls(op):
    """Yields (args, kwargs, dynamic). The same ones on every run."""
    generator = random.Random(str(op))
    dtypes = iter(DTYPES)
    first = next(calls for dtype in dtypes if (calls := calls_of(op, dtype)))
    others = list(dtypes)
    if EVERY_SAMPLE:
        yield from ((*call, False) for call in first)
    else:
        generator.shuffle(others)
    # Samples of one element or none are common, and say the least.
    sizable = [call for call in first if all(x.numel() > 1 for x in tensors_in(call)[:1])] or first
    for call in generator.sample(sizable, min(len(sizable), 2 if EVERY_SAMPLE else 1)):
        yield *call, EVERY_SAMPLE or generator.random() < 0.25
    for dtype in others:
        if calls := calls_of(op, dtype):
            yield *generator.choice(calls), False
            if not EVERY_SAMPLE:
                return


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def check(op, args, kwargs, dynamic):
    """Compares one call with eager, and gives the report on its graph."""
    leaves, structure = tree_flatten((args, kwargs))

    def call(*tensors):
        remaining = iter(tensors)
        filled = [next(remaining) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        args, kwargs = tree_unflatten(filled, structure)
        results = tensors_in(op(*args, **kwargs))[: 1 if op in WITH_PRIVATE_RESULTS else None]
        return [result.clone() for result in results] if is_view(op) else results

    # Tracing would take two arguments that are one tensor for one input.
    tensors = [tensor.detach() for tensor in tensors_in(leaves)]
    graph = make_fx(call, decompositions(), "symbolic" if dynamic else "fake")(*tensors)
    with reporting() as report:
        compiled = compile_graph(graph, Options(), "inference")
    torch.manual_seed(0)
    actual = compiled(list(tensors))
    torch.manual_seed(0)
    expected = call(*tensors)
    if op in INEXACT_IN_EAGER:
        precise = call(*(tensor.double() for tensor in tensors))
        expected = [tensor.copy_(values) for tensor, values in zip(expected, precise)]
    tolerance = max(TOLERANCES.get(tensor.dtype, 0) for tensor in [*expected, *tensors, torch.tensor(0)])
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected):
        allowed = tolerance if theirs.is_floating_point() else 0
        torch.testing.assert_close(ours, theirs, rtol=allowed, atol=allowed, equal_nan=True)
        assert significant_strides(ours) == significant_strides(theirs)
    return report.graphs[0]


def significant_strides(tensor):
    return [stride for stride, extent in zip(tensor.stride(), tensor.shape) if extent > 1 and tensor.numel()]


def on_device(tensor, device):
    """With the same strides and offset."""
    storage = tensor.as_strided((tensor.untyped_storage().nbytes() // tensor.element_size(),), (1,), 0)
    return storage.to(device).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def calls_on(op, device):
    for args, kwargs, dynamic in chosen_calls(op):
        if device.type != "cpu":
            args, kwargs = tree_map_only(torch.Tensor, lambda x: on_device(x, device), (args, kwargs))
            if any(parameter.name == "device" for parameter in op._schema.arguments):
                kwargs["device"] = device
            if not is_implemented(op, args, kwargs):
                continue
        yield args, kwargs, dynamic


def reports_on(op, device):
    for args, kwargs, dynamic in calls_on(op, device):
        try:
            yield check(op, args, kwargs, dynamic)
        except Exception as error:
            brief = [f"{x.dtype}{list(x.shape)}/{x.stride()}" if torch.is_tensor(x) else x for x in args]
            error.add_note(f"in {op}{tuple(brief)}, {kwargs}, {dynamic=}")
            raise


# PyTorch has no samples of fuser's own ops. Decompositions lead to them, and are tested.
@pytest.mark.parametrize("op", [op for op in LOWERINGS if op.namespace != "fuser"], ids=str)
def test_lowering(op, device):
    regions = [fused.region for report in reports_on(op, device) for fused in report.regions]
    assert any(step.op is op for region in regions for step in region.steps)


@pytest.mark.parametrize("op", DECOMPOSED, ids=str)
def test_decomposition_is_wholly_fused(op, device):
    reports = list(reports_on(op, device))
    assert any(report.regions for report in reports)
    left = {name for report in reports for name, _ in report.left}
    assert left <= {"bernoulli"}, "\n".join(map(str, reports))
