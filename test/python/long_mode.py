"""Leaves repetition to `pytest --long`.

A test that is marked `long` runs only there. One that is marked `alternating`, or that takes both `target`
and `dynamic`, otherwise runs each of its cases on one target.
"""

import zlib
from collections import Counter

import pytest

TARGETS = "cpu", "sim"


def longer(*values):
    """Parameters that run only with `--long`."""
    return pytest.param(*values, marks=pytest.mark.long)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that repeat others")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--long"):
        return
    left_out = {item for item in items if item.get_closest_marker("long")} | set(_out_of_turn(items))
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def _out_of_turn(items):
    cases = Counter()
    alternating = list(filter(_alternates, items))
    totals = Counter(map(_test_and_target, alternating))
    for item in alternating:
        test, target = key = _test_and_target(item)
        # The parity of the bits changes within each pair of cases, and is never the same thrice running.
        turn = cases[key].bit_count() + zlib.crc32(test.encode())
        cases[key] += 1
        is_on_both = totals[test, "cpu"] == totals[test, "sim"] > 1
        if is_on_both and target != TARGETS[turn % 2]:
            yield item


def _alternates(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    is_repetitive = "dynamic" in parameters or item.get_closest_marker("alternating")
    return is_repetitive and parameters.get("target") in TARGETS


def _test_and_target(item):
    return item.nodeid.partition("[")[0], item.callspec.params["target"]
