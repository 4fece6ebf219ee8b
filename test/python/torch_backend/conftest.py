import logging
import sys

import pytest
import torch

from fuser.tools.gpu_check.tensors import has_torch_gpu


@pytest.fixture(autouse=True)
def fresh_compiler():
    """Dynamo remembers which sizes of a function have changed, and stops compiling after a few versions."""
    torch.manual_seed(0)
    yield
    torch.compiler.reset()


@pytest.fixture(params=["cpu", *([pytest.param("cuda:0", marks=pytest.mark.gpu)] if has_torch_gpu() else [])])
def device(request):
    """The CPU, and the GPU if PyTorch has one."""
    return torch.device(request.param)


@pytest.fixture
def default_device(device):
    """Makes new tensors and modules on that device, and keeps cuDNN's convolutions as exact as a CPU's."""
    if device.type == "cpu":
        yield
        return
    with device, torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """The stand-in for a GPU has no backward pass."""
    logging.getLogger("torch.__trace").handlers.clear()  # For pytest's, PyTorch would print every graph.
    try:
        return (yield)
    except Exception as error:
        if "standin_torch" in sys.modules and "Cannot access accelerator device" in str(error):
            pytest.skip("autograd needs a real GPU")
        raise
