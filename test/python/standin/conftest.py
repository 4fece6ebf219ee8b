import gc

import pytest


@pytest.fixture
def driver():
    """The stand-in driver. Only the `*_cases.py` files may ask for it: see test_with_standin_driver.py."""
    from standin_driver import install

    driver = install()
    driver.reset()
    yield driver
    gc.collect(1)
    assert not driver.crashes
    assert not driver.contexts, "a context was left current"
