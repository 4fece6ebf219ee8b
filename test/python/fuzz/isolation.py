"""Checks a case in a forked process, so that a crash or a hang is one more kind of failure."""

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
    """Loads the compiler into this process, so that each fork need not."""
    check(lambda x: [np.exp(x), np.sum(x)], [Array("float32", (9,))], target=target)


def failure_of(case):
    """None if the case passes."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+") as stack, receiver:
        child = context.Process(target=_report, args=(case, sender, stack))
        child.start()
        sender.close()
        try:
            return receiver.recv()
        except EOFError:
            child.join()
            stack.seek(0)
            detail = stack.read()
            place = (
                "".join(re.findall(r'(\w+\.py)", line \d+ in( \w+)', detail)[0]) if "line" in detail else ""
            )
            if child.exitcode == -signal.SIGPROF:
                return Failure(TOO_SLOW, detail)
            return Failure(f"exit {child.exitcode} in {place}", detail)
        finally:
            child.join()


def _report(case, sender, stack):
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(signal.SIGPROF, stack, all_threads=False, chain=True)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        case.check()
    except Mismatch as mismatch:
        sender.send(
            Failure(str(mismatch).splitlines()[0], "".join(traceback.format_exception_only(mismatch)))
        )
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        gist = re.sub(r"-?\d+", "N", " ".join(str(error).split()))[:40]
        kind = f"{type(error).__name__} in {Path(frame.filename).name} {frame.name}: {gist}"
        sender.send(Failure(kind, "".join(traceback.format_exception(error, limit=-6))[-3000:]))
    else:
        sender.send(None)
