"""Checks cases in a forked process, so that a crash or a hang is one more kind of failure."""

import faulthandler
import multiprocessing
import re
import signal
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fuzz.arguments import Array
from fuzz.case import Mismatch, check

CPU_SECONDS = 60
TOO_SLOW = "too slow"


@dataclass(frozen=True)
class Failure:
    kind: str
    """The same for failures that seem to have one cause."""
    detail: str


def warm_up(target):
    """Loads the compiler into this process, so that each fork need not. CUDA would not survive a fork."""
    target = "sim" if target == "cuda" else target
    check(lambda x: [np.exp(x), np.sum(x)], [Array("float32", (9,))], target=target)


def failure_of(case):
    """None if the case passes."""
    return next(outcomes([case]))


def outcomes(cases):
    """The failure of each case, or None. They share a process until one fails, as a fork costs a compile."""
    done = 0
    while done < len(cases):
        for outcome in _until_failure(cases[done:]):
            done += 1
            yield outcome


def _until_failure(cases):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+") as stack, receiver:
        child = context.Process(target=_report, args=(cases, sender, stack))
        child.start()
        sender.close()
        found = []
        try:
            while len(found) < len(cases) and not any(found):
                found.append(receiver.recv())
        except EOFError:
            child.join()
            stack.seek(0)
            found.append(_death(child.exitcode, stack.read()))
        finally:
            child.join()
        return found


def _death(exit_code, stack):
    if exit_code == -signal.SIGPROF:
        return Failure(TOO_SLOW, stack)
    place = re.search(r'(\w+\.py)", line \d+ in( \w+)', stack)
    return Failure(f"exit {exit_code} in {''.join(place.groups()) if place else ''}", stack)


def _report(cases, sender, stack):
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(signal.SIGPROF, stack, all_threads=False, chain=True)
    for case in cases:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        sender.send(failure := _outcome(case))
        if failure:
            return


def _outcome(case):
    try:
        case.check()
    except Mismatch as mismatch:
        return Failure(str(mismatch).splitlines()[0], "".join(traceback.format_exception_only(mismatch)))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        gist = re.sub(r"-?\d+", "N", " ".join(str(error).split()))[:40]
        kind = f"{type(error).__name__} in {Path(frame.filename).name} {frame.name}: {gist}"
        return Failure(kind, "".join(traceback.format_exception(error, limit=-6))[-3000:])
    return None
