"""Checks many random programs against NumPy. Failures are saved as scripts, the first of each kind shrunk."""

import argparse
import itertools
import math
import os
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from fuzz.case import SLOWER
from fuzz.generate import draw_cases
from fuzz.isolation import TOO_SLOW, outcomes, warm_up
from fuzz.shrink import shrink, shrink_simulation
from fuzz.simulations import draw_simulations

BATCH = 100
"""Programs from one seed."""


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=["cpu", "sim", "cuda"])
    parser.add_argument("--simulations", action="store_true", help="draw programs with writes and loops")
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=math.inf, help="no batch starts after this long")
    parser.add_argument("--seed", type=int, default=0, help="of the first batch; the rest count up from it")
    parser.add_argument("--shrink", type=int, default=1, help="how many failures of each kind to shrink")
    parser.add_argument("--out", type=Path, default=Path("fuzz-failures"), help="where to save the scripts")
    options = parser.parse_args()
    os.environ["FUSER_CACHE_DIR"] = ""
    warm_up(options.target)
    failures, done, deadline = defaultdict(list), 0, time.monotonic() + options.seconds
    try:
        for seed in itertools.count(options.seed):
            wanted = options.programs - done
            draw = draw_simulations if options.simulations else draw_cases
            cases = list(itertools.islice(draw(options.target, seed), min(BATCH, wanted)))
            if not options.simulations:
                cases = [_in_long_mode(case, number, options.target) for number, case in enumerate(cases)]
            for number, (case, failure) in enumerate(zip(cases, outcomes(cases))):
                done += 1
                if failure:
                    failures[failure.kind].append(name := f"{options.target}_{seed}_{number}")
                    is_about_time = failure.kind in (TOO_SLOW, SLOWER)  # A smaller case would not show it.
                    if len(failures[failure.kind]) <= options.shrink and not is_about_time:
                        case, failure = (shrink_simulation if options.simulations else shrink)(case, failure)
                    _save(case, failure, options.out / f"{name}.py")
            print(f"{done} programs, {sum(map(len, failures.values()))} failed", flush=True)
            if done == options.programs or time.monotonic() > deadline:
                break
    finally:
        print(f"{options.target}: {done} programs, {sum(map(len, failures.values()))} failed")
        for kind, names in failures.items():
            print(f"{len(names):5} {kind}: {' '.join(names[:5])}")
    return bool(failures)


def _in_long_mode(case, number, target):
    if number % 3 == 2:
        return replace(case, options=case.options | {"low_thresholds": True})
    return replace(case, options=case.options | {"timed": True}) if target == "cpu" else case


def _save(case, failure, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(case.script() + "".join(f"# {line}\n" for line in failure.detail.splitlines()))
    print(f"{path}: {failure.kind}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
