"""The long mode: `python -m stateful --calls 20000`, from `test/python`."""

import argparse
import os
import tempfile
import time

from stateful.episodes import run

parser = argparse.ArgumentParser(prog="python -m stateful")
parser.add_argument("--calls", type=int, default=20_000)
parser.add_argument("--seed", type=int, default=0, help="that of the first episode; each has the next")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    os.environ["FUSER_CACHE_DIR"] = folder
    counts = run(options.calls, options.seed)
print(f"{counts.pop('calls')} calls agreed, in {time.process_time():.0f} s of CPU time")
print(", ".join(f"{count} x {name}" for name, count in counts.most_common()))
