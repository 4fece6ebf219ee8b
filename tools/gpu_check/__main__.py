"""Tries fuser on a real GPU. To take everything to a machine with no network, `pack` it and run `all` there.
To take only compiled Programs, `export` them and `run` them there.
"""

import argparse
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from fuser.errors import FuserError
from fuser.tools.gpu_check.cases import CASES
from fuser.tools.gpu_check.export import export
from fuser.tools.gpu_check.pack import pack
from fuser.tools.gpu_check.run import run
from fuser.tools.gpu_check.sections import SECTIONS, Setup, run_sections


def _fraction(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most 1")
    return float(text)


def _section(text: str) -> str:
    if text not in SECTIONS:
        raise argparse.ArgumentTypeError(f"there is no section {text!r}; there are: {', '.join(SECTIONS)}")
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fuser.tools.gpu_check", description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)

    add = steps.add_parser(
        "pack", help="make an archive that holds the compiler (needs the network)"
    ).add_argument
    add("archive", type=Path, nargs="?", default=Path("build/fuser-gpu.tar.xz"), help="default: %(default)s")
    add("--python", default=sysconfig.get_python_version(), help="the GPU machine's (default: %(default)s)")

    add = steps.add_parser(
        "all", help="run the check, the fuzzer, the back end's tests and the benchmark"
    ).add_argument
    add("sections", nargs="*", type=_section, metavar="SECTION", help=f"default: {' '.join(SECTIONS)}")
    add(
        "--output",
        type=Path,
        default=Path("build/gpu_check"),
        help="for logs and figures (default: %(default)s)",
    )
    add("--quick", action="store_true", help="small arrays, and only some of the programs and tests")
    add("--stand-in", action="store_true", help="rehearse with the tests' stand-in driver; implies --quick")

    add = steps.add_parser("export", help="compile the programs into a folder (needs no GPU)").add_argument
    add("folder", type=Path)
    add("--arch", default="sm_80", help='the oldest GPU to run on, or "native" (default: %(default)s)')
    add("--scale", type=_fraction, default=1.0, help="the fraction of the workloads' elements")
    add("--only", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")

    add = steps.add_parser(
        "run", help="check and time the exported programs (needs no compiler)"
    ).add_argument
    add("folder", type=Path)
    add("--no-timing", action="store_true", help="only check; this needs no PyTorch")
    return parser


def _succeeds(options: argparse.Namespace) -> bool:
    match options.step:
        case "all":
            setup = Setup(options.output.absolute(), options.quick or options.stand_in)
            return run_sections(options.sections or list(SECTIONS), setup, options.stand_in)
        case "run":
            return run(options.folder, timed=not options.no_timing)
        case "pack":
            pack(options.archive, options.python)
        case "export":
            export(
                options.folder,
                options.only,
                None if options.arch == "native" else options.arch,
                options.scale,
            )
    return True


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return 0 if _succeeds(options) else 1
    except (FuserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
