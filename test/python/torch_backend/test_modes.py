"""PyTorch's modes. With no GPU, fake tensors show what PyTorch's recorder of CUDA graphs is told."""

import inspect

import pytest
import torch
from torch._inductor import cudagraph_trees, list_mode_options
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from fuser.torch_backend import reporting
from fuser.torch_backend.cuda_graphs import CudaGraphs


@pytest.mark.parametrize("mode", list_mode_options())
def test_every_mode_gives_eager_results(mode, device):
    def function(total, x):
        total += x.sin()
        return total * 2

    compiled = torch.compile(function, backend="fuser", mode=mode)
    ours, theirs = torch.zeros(5, device=device), torch.zeros(5, device=device)
    with reporting() as report:
        for _ in range(4):  # On a GPU: a rehearsal, a recording and two replays.
            x = torch.randn(5, device=device)
            torch.testing.assert_close(compiled(ours, x), function(theirs, x))
    assert report.fused_fraction == 1


@pytest.fixture
def recorded(monkeypatch):
    calls, signature = [], inspect.signature(cudagraph_trees.cudagraphify)

    def record(*args, **kwargs):
        calls.append(signature.bind(*args, **kwargs).arguments)
        return "replay"

    monkeypatch.setattr(cudagraph_trees, "cudagraphify_impl", record)
    return calls


def replaying(function, *devices):
    with FakeTensorMode():
        inputs = [torch.empty((), device=device) for device in devices]
        return CudaGraphs().replaying("run", make_fx(function)(*inputs), inputs, "inference")


def add_into(x, total):
    return torch.ops.aten.copy_(total, torch.ops.aten.add(total, x))


def test_a_graph_on_a_gpu_is_recorded_with_its_writes(recorded):
    assert replaying(add_into, "cuda:0", "cuda:0") == "replay"
    (call,) = recorded
    assert (call["model"], call["device_index"], call["mutated_input_idxs"]) == ("run", 0, (1,))
    assert call["is_inference"] and not call["is_backward"]


@pytest.mark.parametrize("devices", [("cpu", "cpu"), ("cpu", "cuda:0")])
def test_a_graph_that_reads_the_host_is_not_recorded(recorded, devices):
    assert replaying(add_into, *devices) == "run"
    assert not recorded
