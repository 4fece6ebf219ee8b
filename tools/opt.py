"""`fuser-opt`: runs passes over textual IR, with the flags of `mlir-opt`."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from mlir import ir

from fuser.dialects.context import TEXT, location_of, new_context, parse, print_module
from fuser.dialects.module import Module
from fuser.dialects.reader import verify_module
from fuser.dialects.requirement import Location
from fuser.errors import FuserError
from fuser.tools.diagnostics import Diagnostic, unmet_expectations
from fuser.tools.isolation import in_child_process
from fuser.transforms.driver.compiler import IMPORT
from fuser.transforms.driver.emission import emit_text
from fuser.transforms.driver.pipeline import Pipeline, dump_header, flags_of, split_flag
from fuser.transforms.driver.registry import PASSES
from fuser.transforms.driver.standard import COMPILE, spelled_out

SEPARATOR = "// -----"
CRASHED = "MLIR or LLVM could not process this input"
OPTIONS = {
    "-o FILE": "write here, not to standard output; a failed run leaves the old file whole",
    "--emit=FORM": "mlir (the default), or from lowered IR: llvm, ptx or asm",
    "--pass-pipeline=TEXT": "in place of pass flags: 'builtin.module(simplify,fuse{target=sm_90},cse)'",
    "--split-input-file": f"treat the pieces between '{SEPARATOR}' lines as separate inputs",
    "--verify-diagnostics": "check the diagnostics against the input's expected-error comments",
    "--allow-unregistered-dialect": "parse ops of unknown dialects",
    "--mlir-print-debuginfo": "print each op's location",
    "--mlir-print-op-generic": "print every op in generic form",
    "--mlir-elide-elementsattrs-if-larger=N": "leave out constants of more than N elements",
    "--mlir-print-ir-after-all": "print the IR to standard error after each pass",
    "--mlir-timing": "report the time of each pass",
}
_SETTINGS: dict[str, dict[str, Any]] = {
    "-o": {"dest": "output", "default": "-"},
    "--emit": {"choices": ["mlir", "llvm", "ptx", "asm"], "default": "mlir"},
    "--mlir-elide-elementsattrs-if-larger": {"type": int},
}
_OWN_FILE = re.compile(rf'"(?:-|{TEXT})"(?=:\d+:\d)')


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{self.prog}: error: {message}\n")


def _parser() -> _Parser:
    parser = _Parser(
        prog="fuser-opt",
        usage="%(prog)s [FILE] [--PASS[=OPTIONS]]... [options]",
        description="Runs passes over textual IR, in the order given.",
        epilog=_pass_list(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="standard input by default")
    for written, meaning in OPTIONS.items():
        flag, _, value = written.replace("=", " ").partition(" ")
        if value:
            parser.add_argument(flag, help=meaning, metavar=value, **_SETTINGS.get(flag, {}))
        else:
            parser.add_argument(flag, help=meaning, action="store_true")
    return parser


def _pass_list() -> str:
    lines = ["passes, with the defaults of their options (give several as --PASS='a=1 b=2'):"]
    for name, registered in {COMPILE.name: COMPILE, **PASSES}.items():
        options = " ".join(f"{option}={default}" for option, default in registered.defaults.items())
        lines += [f"  --{name}  {options}".rstrip(), f"      {registered.summary}"]
    lines += ["", "The first target= is recorded in the IR, and later passes take it from there."]
    return "\n".join([*lines, "Any upstream pass works too, such as --canonicalize or --cse."])


def _command_line(parser: _Parser, arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """The tool's own options, and the flags that name passes."""
    own = {"--help", *(written.partition("=")[0] for written in OPTIONS)}
    # As in LLVM's tools, a long flag may have one dash.
    arguments = [re.sub(r"^-(?=[a-z][\w-])", "--", argument) for argument in arguments]
    flags = [flag for flag in arguments if flag.startswith("--") and flag.partition("=")[0] not in own]
    options = parser.parse_args([argument for argument in arguments if argument not in flags])
    if options.pass_pipeline is not None and flags:
        parser.error(f"--pass-pipeline cannot be mixed with pass flags such as {flags[0]}")
    if options.pass_pipeline is not None:
        flags = flags_of(options.pass_pipeline)
    return options, flags


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """The parts between separators, each with the number of its first line."""
    line = 1
    for piece in re.split(rf"(?m)^{SEPARATOR}[ \t\r]*$", text):
        yield line, piece
        line += piece.count("\n")


def process(
    text: str, flags: Sequence[str], options: argparse.Namespace, first_line: int = 1
) -> tuple[str | None, list[Diagnostic]]:
    """One input's output, or None if it failed, and what was said about it."""
    diagnostics = []
    start = Location(TEXT, first_line, 1)

    def show(module: ir.Operation) -> str:
        printed = print_module(
            module,
            enable_debug_info=options.mlir_print_debuginfo,
            print_generic_op_form=options.mlir_print_op_generic,
            large_elements_limit=options.mlir_elide_elementsattrs_if_larger,
        )
        file = str(ir.StringAttr.get(_input_name(options).encode(errors="replace")))
        return _OWN_FILE.sub(lambda _: file, printed) if options.mlir_print_debuginfo else printed

    def dump(name: str, module: ir.Operation) -> None:
        print(dump_header(name), show(module), sep="\n", file=sys.stderr)

    def record(said: ir.Diagnostic) -> bool:
        severity = said.severity.name.lower()
        diagnostics.append(Diagnostic(severity, said.message, location_of(said.location) or start))
        return True

    try:
        with new_context() as context, context.attach_diagnostic_handler(record):
            context.allow_unregistered_dialects = options.allow_unregistered_dialect
            module = parse(text, context, first_line)
            flags = spelled_out(flags, Module(module.operation).target)
            if IMPORT not in (f"--{split_flag(flag)[0]}" for flag in flags):  # It verifies what it reads.
                verify_module(module.operation)
            pipeline = Pipeline(flags, dump if options.mlir_print_ir_after_all else None)
            if options.mlir_timing:
                pipeline.manager.enable_timing()
            pipeline.run(module.operation)
            if options.emit == "mlir":
                return show(module.operation), diagnostics
            return emit_text(module.operation, options.emit), diagnostics
    except Exception as error:
        return None, [*diagnostics, Diagnostic.of(error, start)]


def _input_name(options: argparse.Namespace) -> str:
    return "<stdin>" if options.file == "-" else str(options.file)


def _read(path: str) -> str:
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    is_utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")  # What Windows PowerShell's `>` writes.
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def _write(path: str, text: str) -> None:
    """Replaces a file in one step, so that nobody sees half of it."""
    data, target = text.encode(), Path(path)
    if path == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    elif target.exists() and not target.is_file():  # A device or a pipe must not be replaced.
        target.write_bytes(data)
    else:
        target = target.resolve()
        draft = target.with_name(f".fuser-opt-{os.getpid()}")
        try:
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _run(parser: _Parser, arguments: Sequence[str]) -> int:
    options, flags = _command_line(parser, arguments)
    with new_context():
        Pipeline(spelled_out(flags))  # A bad flag is reported once, before any input is awaited.
    try:
        text = _read(options.file)
    except OSError as error:
        parser.error(f"cannot read {options.file}: {error.strerror}")
    outputs, failed = [], False
    for first_line, piece in _pieces(text) if options.split_input_file else [(1, text)]:
        output, diagnostics = process(piece, flags, options, first_line)
        if options.verify_diagnostics:
            diagnostics = unmet_expectations(piece, first_line, diagnostics)
        for diagnostic in diagnostics:
            print(diagnostic.render(_input_name(options), text), file=sys.stderr)
        failed |= any(diagnostic.severity == "error" for diagnostic in diagnostics)
        outputs.append(output or "")
    if not failed or options.output == "-":
        try:
            _write(options.output, f"{SEPARATOR}\n".join(outputs))
        except BrokenPipeError:  # The reader, `head` perhaps, has had enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            parser.error(f"cannot write {options.output}: {error.strerror}")
    return int(failed)


def run(arguments: Sequence[str]) -> int:
    """The tool's exit status for a command line."""
    parser = _parser()
    try:
        return _run(parser, arguments)
    except FuserError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    except SystemExit as stop:  # How argparse ends --help, and a bad command line.
        return int(bool(stop.code))


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs in a child process, as upstream passes and LLVM abort on some IR that MLIR's verifier accepts."""
    arguments = sys.argv[1:] if arguments is None else arguments
    status = in_child_process(lambda: run(arguments))
    if status >= 0:
        return status
    name = _input_name(_command_line(_parser(), arguments)[0])
    print(f"{name}:1:1: error: {CRASHED} ({signal.strsignal(-status)})", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
