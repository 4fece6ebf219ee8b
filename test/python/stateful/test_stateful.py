"""A short run of every role, and proof that it notices a cache key that leaves something out."""

import pytest

from fuser.frontend.numpy import stand_ins
from fuser.signature import flattening, pinned
from stateful.episodes import run
from stateful.roles import ROLES

CALLS = 15


def run_role(role, turn=0):
    return run(CALLS, seed=list(ROLES).index(role) + turn * len(ROLES))


@pytest.mark.parametrize("role", ROLES)
def test_calls_agree(role):
    assert run_role(role)["calls"] == CALLS


def compare_by_equality(patch):
    patch.setattr(pinned, "identity", lambda value: value)


def ignore_that_a_list_occurs_twice(patch):
    patch.setattr(stand_ins, "ALIASES", {})


def read_attributes_once(patch):
    read, first = flattening.read_attribute, {}

    def remembered(owner, name):
        return first.setdefault((id(owner), name), (owner, read(owner, name)))[1]

    patch.setattr(flattening, "read_attribute", remembered)


@pytest.mark.parametrize(
    ("plant", "role"),
    [
        (compare_by_equality, "range"),
        (ignore_that_a_list_occurs_twice, "lists"),
        (read_attributes_once, "store"),
    ],
)
def test_a_planted_fault_is_found(plant, role, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=r"result.* (differs|is not)"):
        for turn in range(4):
            run_role(role, turn)
