"""Times a contender's first call in a fresh process.

Every library imports much of its compiler during that call. Python's own `-X importtime` says how long that
took, so that it can be set apart in the same way for all of them.
"""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from fuser.tools.bench.contenders import CONTENDERS
from fuser.tools.bench.settings import repetitive_arguments
from fuser.tools.bench.timing import seconds_per_call
from fuser.tools.workloads import WORKLOADS

_MARK = "-- first call --"


@dataclass(frozen=True)
class FirstCall:
    whole: float
    without_imports: float


def first_call(contender: str, name: str, scale: float, environment: Mapping[str, str]) -> FirstCall:
    command = [sys.executable, "-X", "importtime", "-m", __name__, contender, name, repr(scale)]
    process = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)
    if process.returncode:
        messages = re.sub(r"^import time:.*\n", "", process.stderr, flags=re.MULTILINE)
        raise RuntimeError(f"the first call of {name} under {contender} failed:\n{messages}")
    _, during, _ = process.stderr.split(_MARK)
    imports = sum(map(int, re.findall(r"^import time:\s*(\d+) \|", during, re.MULTILINE))) / 1e6
    seconds = float(process.stdout.splitlines()[-1])
    return FirstCall(seconds, seconds - imports)


def _main(contender: str, name: str, scale: str) -> None:
    run = CONTENDERS[contender](WORKLOADS[name], repetitive_arguments(name, float(scale)))
    print(_MARK, file=sys.stderr, flush=True)
    seconds = seconds_per_call(run)
    print(_MARK, file=sys.stderr, flush=True)
    print(seconds)


if __name__ == "__main__":
    _main(*sys.argv[1:])
