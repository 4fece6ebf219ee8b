import os
import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_disk_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache. Processes that they start inherit the setting."""
    previous = os.environ.get("FUSER_CACHE_DIR")
    os.environ["FUSER_CACHE_DIR"] = str(tmp_path_factory.mktemp("fuser-cache"))
    yield
    del os.environ["FUSER_CACHE_DIR"]
    if previous is not None:
        os.environ["FUSER_CACHE_DIR"] = previous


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
