import pytest
import torch


@pytest.fixture(autouse=True)
def fresh_compiler():
    """Dynamo remembers which sizes of a function have changed, and stops compiling after a few versions."""
    torch.manual_seed(0)
    yield
    torch.compiler.reset()
