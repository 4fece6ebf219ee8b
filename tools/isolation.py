"""Runs code in processes of its own: so that a crash can be reported, or to use every core."""

from __future__ import annotations

import faulthandler
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def in_child_process(work: Callable[[], int]) -> int:
    """The status that `work` returns, or minus the signal that it crashed with.

    A request to stop is passed on to the child, and gives the shell's status for it: 130 for Ctrl-C.
    """
    sys.stdout.flush()
    child = os.fork()
    if child == 0:
        status = 1
        try:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for LLVM to return.
            faulthandler.disable()  # The parent reports a crash.
            status = work()
            sys.stdout.flush()
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(status)
    handlers = {stop: signal.signal(stop, lambda number, _: os.kill(child, number)) for stop in _STOPS}
    try:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
    return 128 - status if -status in _STOPS else status


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_fresh_processes(
    work: Callable[[Item], Result], items: Sequence[Item], most: int | None = None
) -> list[Result]:
    """Shares the items among a process for each core. CUDA would not survive a fork."""
    count = max(1, min(core_count(), len(items), most or len(items)))
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(work, items))
