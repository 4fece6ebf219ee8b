import gc
import os
import signal

import pytest

# Two workers share the cores, and a library's idle threads would spin on them.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    """PyTorch, JAX and transformers are imported by now. A full collection would walk all their objects."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def private_disk_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache. Workers, and processes that they start, share one."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSER_CACHE_DIR", str(folder / "fuser-cache"))
        yield


@pytest.fixture(params=["cpu", "sim"])
def target(request):
    """Each target that runs without a GPU."""
    return request.param


@pytest.fixture
def interruptible():
    """A process that was started in the background inherits an order to ignore Ctrl-C."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)
