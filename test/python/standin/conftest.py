import gc
import sys
import types

import pytest


@pytest.fixture
def driver():
    """The stand-in driver. Only the `*_cases.py` files may ask for it: see test_with_standin_driver.py."""
    from standin_driver import install

    from fuser.runtime.driver import device_arch

    driver = install()
    driver.reset()
    device_arch.cache_clear()
    yield driver
    gc.collect(1)
    assert not driver.crashes
    assert not driver.contexts, "a context was left current"


@pytest.fixture
def torch(driver):
    """PyTorch, with the stand-in's GPUs."""
    torch = pytest.importorskip("torch")
    if torch.version.cuda:
        pytest.skip("only PyTorch's CPU build can be given a stand-in for CUDA")
    import standin_torch

    standin_torch.install()
    return torch


@pytest.fixture
def cupy(driver, monkeypatch):
    import standin_cupy

    monkeypatch.setitem(sys.modules, "cupy", standin_cupy)
    yield standin_cupy
    standin_cupy.use_stream(0)


@pytest.fixture
def library(request, driver):
    """One kind of device array, on a `stream` of its own: `upload` makes one, and `overwrite` changes it.

    Tests choose among "torch", "cupy" and "interface" with an indirect parameter.
    """
    from standin_arrays import InterfaceArray

    stream = driver.create_stream()
    library = types.SimpleNamespace(stream=stream, overwrite=lambda array, values: array.overwrite(values))
    if request.param == "torch":
        torch = request.getfixturevalue("torch")
        library.upload = lambda values: torch.tensor(values).to("cuda:0")
        library.overwrite = lambda tensor, values: tensor.copy_(torch.tensor(values))
        with torch.cuda.stream(types.SimpleNamespace(cuda_stream=stream)):
            yield library
        return
    kind = InterfaceArray
    if request.param == "cupy":
        cupy = request.getfixturevalue("cupy")
        cupy.use_stream(stream)
        kind = cupy.ndarray
    library.upload = lambda values: kind.upload(values, stream=stream)
    yield library
