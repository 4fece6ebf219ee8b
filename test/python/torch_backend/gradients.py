"""Compares a function and its gradients with eager's."""

import torch

from fuser.torch_backend import reporting


def with_gradients(function, args):
    """The result, and the gradient of each argument that requires one."""
    torch.manual_seed(0)
    result = function(*args)
    leaves = [x for x in args if x.requires_grad]
    weights = (torch.arange(result.numel(), device=result.device) % 7 - 3).view(result.shape).to(result.dtype)
    return result, *(torch.autograd.grad(result, leaves, weights) if leaves else ())


def agree(function, *args, rtol=None, atol=None, **settings):
    """Gives the report."""
    with reporting() as report:
        actual = with_gradients(torch.compile(function, backend="fuser", fullgraph=True, **settings), args)
    expected = with_gradients(function, args)
    torch.testing.assert_close(actual, expected, equal_nan=True, rtol=rtol, atol=atol)
    assert actual[0].stride() == expected[0].stride()
    return report


def saved_by(function, *args):
    """The tensors that the compiled function keeps for its backward pass."""
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        torch.compile(function, backend="fuser", fullgraph=True)(*args)
    return saved


def programs_of(graph):
    return [fused.programs[-1] for fused in graph.regions]


def schedules_of(graph):
    return [kernel.schedule for program in programs_of(graph) for kernel in program.kernels]
