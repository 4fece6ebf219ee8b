"""Finds large programs that run slower than NumPy, which shows that a cost model or a schedule is wrong."""

import math
import time

import numpy as np

LARGE = 1 << 15
"""Elements, in an argument or a result."""
MARGIN, SLACK_SECONDS = 2, 1e-4
RUNS = 7


def slowness(jitted, program, args):
    """How the two compare, if fuser is slower by more than noise explains. Otherwise None."""

    def with_numpy():
        return [np.array(result, order="C") for result in program(*args)]  # fuser never gives a view.

    if max(np.size(x) for x in (*args, *with_numpy())) < LARGE:
        return None
    ours, theirs = _least_seconds(lambda: jitted(*args)), _least_seconds(with_numpy)
    if ours <= MARGIN * theirs + SLACK_SECONDS:
        return None
    return f"fuser takes {ours * 1e3:.2f} ms, and NumPy {theirs * 1e3:.2f} ms"


def _least_seconds(call):
    """Of this thread's CPU time, which other processes do not add to. It works or spins through a launch."""
    least = math.inf
    for _ in range(RUNS):
        start = time.thread_time()
        call()
        least = min(least, time.thread_time() - start)
    return least
