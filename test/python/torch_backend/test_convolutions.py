"""Convolutions run channels-last on a CPU, and nothing outside the graph can tell."""

import copy

import pytest
import torch
from torch import nn

from fuser.torch_backend import convolutions, entry


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.depthwise, self.up = nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ConvTranspose2d(4, 2, 2, 2)

    def forward(self, images):
        x = self.stem(images)
        x = x + self.depthwise(x)
        noisy = x + torch.rand_like(x)
        up = self.up(noisy.chunk(2, dim=1)[1])
        return up, up[:, 1], x.view(len(x), -1) * 2, x.as_strided((2, 3), (7, 2)) * 2, x.sort(1).values


@pytest.mark.parametrize(("trains", "dynamic"), [(True, False), (False, True)])
def test_results_have_eagers_values_strides_and_aliases(trains, dynamic, monkeypatch):
    layouts = []

    def recording(graph):
        convolutions.run_convolutions_channels_last(graph)
        calls = (node for node in graph.nodes if "convolution" in str(node.target))
        layouts.extend(call.args[0].meta["val"].stride(1) for call in calls)

    monkeypatch.setattr(entry, "run_convolutions_channels_last", recording)
    eager, images = Network().train(trains), torch.randn(5, 3, 12, 12)
    ours = copy.deepcopy(eager)

    def outcome(model, run):
        torch.manual_seed(0)
        with torch.set_grad_enabled(trains):
            results = run(images)
        assert results[1].untyped_storage().data_ptr() == results[0].untyped_storage().data_ptr()
        loss = sum(result.square().mean() for result in results)
        return [*results, *(torch.autograd.grad(loss, [*model.parameters()]) if trains else ())]

    actual = outcome(ours, torch.compile(ours, backend="fuser", dynamic=dynamic))
    torch.testing.assert_close(actual, outcome(eager, eager), rtol=1e-4, atol=1e-4, check_stride=True)
    assert layouts == [1] * (6 if trains else 3)
