"""`check_indices="deferred"` where there is no GPU."""

import numpy as np
import pytest

import fuser
from fuser.runtime.status import StatusPool

TABLE = np.arange(10.0)
GOOD, BAD = np.array([3, -1]), np.array([3, 12])


def deferring(target):
    return fuser.jit(lambda table, ids: table[ids], target=target, check_indices="deferred")


@pytest.mark.parametrize("later_table", [TABLE, TABLE.astype(np.int8)], ids=["same", "another Program"])
def test_the_simulator_clamps_and_the_next_call_raises(later_table):
    look_up = deferring("sim")
    assert look_up(TABLE, BAD).tolist() == [3, 9]
    with pytest.raises(IndexError, match=r"an earlier call .* index 12 .* size 10"):
        look_up(later_table, GOOD)
    assert look_up(later_table, GOOD).tolist() == [3, 9]


def test_a_saved_program_still_defers(tmp_path):
    deferring("sim").compile(TABLE, GOOD).save(tmp_path / "saved")
    program = fuser.load(tmp_path / "saved")
    program(TABLE, BAD)
    with pytest.raises(IndexError, match="an earlier call"):
        program(TABLE, GOOD)


def test_a_cpu_raises_at_once():
    with pytest.raises(IndexError, match=r"^gather: index 12"):
        deferring("cpu")(TABLE, BAD)


def test_a_report_that_is_half_written_waits():
    status = StatusPool(lambda nbytes: (0, np.zeros(nbytes, np.uint8))).take()
    for order in (0, 1, 2), (0, 2, 1):
        for position in order:
            assert status.take_error(["{index} of {extent}"]) is None
            status.words[position] = (1, 12, 10)[position]
        assert str(status.take_error(["{index} of {extent}"])) == "12 of 10"


def test_other_words_are_refused():
    with pytest.raises(ValueError, match="True, False or \"deferred\", not 'later'"):
        fuser.jit(np.negative, check_indices="later")
