"""python -m fuser.tools.gpu_check export FOLDER   (needs the compiler, and no GPU)
python -m fuser.tools.gpu_check run FOLDER      (needs a GPU, and no compiler)
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fuser.errors import FuserError
from fuser.tools.gpu_check.cases import CASES
from fuser.tools.gpu_check.export import export
from fuser.tools.gpu_check.run import run


def _fraction(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return float(text)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m fuser.tools.gpu_check", usage=__doc__)
    steps = parser.add_subparsers(dest="step", required=True, prog=parser.prog)
    first = steps.add_parser("export", help="compile the programs into a folder")
    first.add_argument("folder", type=Path)
    first.add_argument("--arch", default="sm_80", help="the oldest GPU to run on (default: %(default)s)")
    first.add_argument("--scale", type=_fraction, default=1.0, help="the fraction of the workloads' elements")
    first.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    second = steps.add_parser("run", help="check the results, then time the workloads")
    second.add_argument("folder", type=Path)
    second.add_argument("--no-timing", action="store_true", help="only check; this needs no PyTorch")
    options = parser.parse_args(arguments)
    try:
        if options.step == "export":
            export(options.folder, options.only, options.arch, options.scale)
            return 0
        return 0 if run(options.folder, timed=not options.no_timing) else 1
    except (FuserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
