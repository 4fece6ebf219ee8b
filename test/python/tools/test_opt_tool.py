import os
import re
import signal
import stat
import subprocess
import sys

import pytest

from fuser.tools.opt import CRASHED, run
from fuser.transforms.driver.registry import PASSES

SINE = """\
func.func @sine(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = math.sin %x : tensor<8xf32>
  return %y : tensor<8xf32>
}
"""
BROKEN = SINE.replace("sin %x", "sin %nothing")


@pytest.fixture
def opt(tmp_path, monkeypatch, capfd):
    """Runs the tool in this process on a file `in.mlir`, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def on(text, *flags, name="in.mlir"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return run([name, *flags]), *capfd.readouterr()

    return on


@pytest.mark.parametrize(
    "spelled",
    [
        b"\xef\xbb\xbf" + SINE.encode(),
        SINE.replace("\n", "\r\n"),
        "// déjà vu → ((( \n" + SINE,
        ("// déjà vu\n" + SINE).encode("latin-1"),
        SINE.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["bom", "crlf", "accents", "latin-1", "utf-16"],
)
def test_other_spellings_work_like_a_clean_file(opt, spelled):
    clean = opt(SINE, "--fuse")
    assert clean[0] == 0 and "call @sine_0" in clean[1]
    assert opt(spelled, "--fuse", name="my café file.mlir") == clean


def test_a_diagnostic_names_the_file_and_quotes_the_line(opt):
    status, output, errors = opt(BROKEN.replace("\n", "\r\n"), name="a b.mlir")
    assert (status, output) == (1, "")
    assert errors.splitlines() == [
        "a b.mlir:2:17: error: use of undeclared SSA value name",
        "  %y = math.sin %nothing : tensor<8xf32>",
        "                ^",
    ]


def test_a_diagnostic_about_traced_ir_names_the_python_line(opt):
    traced = SINE.replace("sin %x : tensor<8xf32>", 'sin %x : tensor<8xf32> loc("model.py":7:3)')
    assert opt(traced, "--schedule")[2].startswith("model.py:7:3: error: --schedule found math.sin outside")


def test_pieces_fail_separately_and_keep_their_line_numbers(opt):
    status, output, errors = opt("// -----\r\n".join([SINE, BROKEN, SINE]), "--split-input-file")
    assert (status, output.count("func.func"), output.count("// -----")) == (1, 2, 2)
    assert errors.startswith("in.mlir:7:17: error:")


@pytest.mark.parametrize(
    ("comment", "complaints"),
    [
        ("expected-error @+2 {{undeclared SSA}}", []),
        ("expected-error-re @+2 {{use of {{un\\w+}} SSA}}", []),
        ("expected-error @below {{undeclared}}", ["unexpected error", "was not produced"]),
        ("expected-error @+2 {{something else}}", ["unexpected error", "was not produced"]),
        ("expected-warning @+2 {{undeclared}}", ["unexpected error", "was not produced"]),
        ("expected-error-re @+2 {{{{(}}}}", ["unexpected error", "invalid regular expression"]),
        ("nothing", ["unexpected error"]),
    ],
)
def test_verify_diagnostics(opt, comment, complaints):
    status, _, errors = opt(f"// {comment}\n{BROKEN}", "--verify-diagnostics")
    assert (status, errors.count(": error: ")) == (int(bool(complaints)), len(complaints))
    assert all(complaint in errors for complaint in complaints)


def test_a_failed_run_leaves_the_old_output_whole(opt, tmp_path):
    old = tmp_path / "out.mlir"
    old.write_text("old")
    old.chmod(0o640)
    assert opt(f"{SINE}// -----\n{BROKEN}", "--split-input-file", "-o", "out.mlir")[0] == 1
    assert old.read_text() == "old"
    assert opt(SINE, "-o", "out.mlir") == (0, "", "")
    assert "math.sin" in old.read_text() and stat.S_IMODE(old.stat().st_mode) == 0o640
    assert sorted(os.listdir()) == ["in.mlir", "out.mlir"]


def test_output_may_be_the_input_a_link_or_a_pipe(opt, tmp_path):
    (tmp_path / "link").symlink_to("in.mlir")
    assert opt(SINE, "--fuse", "-o", "link")[0] == 0
    assert (tmp_path / "link").is_symlink() and "call @sine_0" in (tmp_path / "in.mlir").read_text()
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert opt(SINE, "-o", "pipe")[0] == 0
    assert b"math.sin" in os.read(reader, 4096)
    os.close(reader)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fues"], "--fues is no pass of ours"),
        (["--fuse=goal=cpu"], "--fuse has no option 'goal'; its options are: target"),
        (["--fuse=target=sm_7"], "sm_7"),
        (["--compile=target=sm_7"], "sm_7"),
        (["--compile=tile=8"], "--compile has no option 'tile'; its options are: target, args"),
        (["--schedule=tile=big"], "--schedule: tile must be a number, not 'big'"),
        (["--fuse", "--recompute=strategy=guess"], "strategy is one of auto, recompute, stage, cut"),
        (["--cse=wrong=1"], "no such option wrong"),
        (["--emit=elf"], "invalid choice"),
        (["--pass-pipeline=fuse"], "a pipeline has the form builtin.module(...)"),
        (["--pass-pipeline=builtin.module(fuse)", "--cse"], "cannot be mixed"),
        (["-o", "missing/out.mlir"], "cannot write missing/out.mlir: No such file"),
    ],
)
def test_a_bad_command_line(opt, flags, message):
    status, output, errors = opt(SINE, *flags)
    assert (status, output) == (1, "")
    assert errors.startswith("fuser-opt: error: ") and message in errors


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--emit=ptx"], "there is no code to emit"),
        (["--fuse", "--schedule", "--lower-to-cpu", "--emit=ptx"], "lowered for a CPU, so it has no PTX"),
        (
            ["--fuse", "--schedule", "--lower-to-cpu", "--expand-arithmetic=target=sm_80"],
            "as lowered, not sm_80",
        ),
        (["--fuse=target=sm_90", "--emit=ptx"], "there is no code to emit"),
        (["--unroll-loops=target=sm_90", "--emit=ptx"], "there is no code to emit"),
        (["--fuse=target=sm_90", "--schedule=target=cpu"], "--schedule needs target=sm_90, as the module's"),
        (["--fuse=target=sm_90", "--schedule", "--lower-to-cpu"], "--lower-to-cpu cannot compile for sm_90"),
        (["--fuse=target=sm_90", "--expand-arithmetic"], "found tensors"),
        (["--lower-to-cpu=target=sm_90"], "--lower-to-cpu cannot compile for sm_90"),
        (["--concretize=args=8,8"], "@sine takes 1 arguments, not 2"),
        (["--concretize=args=9"], "argument 0 has shape [9], but its type says [8]"),
        (["--concretize=args=8y"], "'8y' is not like 4x8"),
    ],
)
def test_flags_that_do_not_suit_the_input(opt, flags, message):
    status, _, errors = opt(SINE, *flags)
    assert status == 1 and errors.startswith("in.mlir:") and message in errors


def test_a_textual_pipeline_equals_its_flags(opt):
    flags = ["-fuse", "--schedule=target=sm_90 tile=8", "--affine-loop-tile", "--cse"]
    pipeline = "builtin.module(fuse, schedule{target=sm_90 tile=8}, func.func(affine-loop-tile),cse)"
    expected = opt(SINE, *flags)
    assert expected[0] == 0 and '"thread"' in expected[1]
    assert opt(SINE, "--pass-pipeline", pipeline) == expected


@pytest.mark.parametrize(
    ("target", "form", "mark"),
    [
        ("sm_90", "ptx", ".target sm_90"),
        ("sm_90", "llvm", "ptx_kernel"),
        ("cpu", "llvm", "define"),
        ("cpu", "asm", "sine_kernel0:"),
    ],
)
def test_emit(opt, target, form, mark):
    status, output, _ = opt(SINE, f"--compile=target={target}", "--emit", form)
    assert status == 0 and mark in output


def test_later_passes_take_the_target_from_the_ir(opt):
    rest = ["--schedule", "--propagate-schedule", "--lower-to-gpu", "--expand-arithmetic", "--emit=ptx"]
    compiled = opt(SINE, "--compile=target=sm_90", "--emit=ptx")
    assert opt(opt(SINE, "--fuse=target=sm_90")[1], *rest) == compiled
    assert opt(opt(SINE, "--unroll-loops=target=sm_90")[1], "--compile", "--emit=ptx") == compiled
    assert opt(SINE, "--pass-pipeline=builtin.module(compile{target=sm_90})", "--emit=ptx") == compiled


def test_a_default_is_not_recorded_and_one_machine_has_several_names(opt):
    assert "iterdomain.target" not in opt(SINE, "--fuse", "--schedule")[1]
    assert 'iterdomain.target = "sm_80"' in opt(SINE, "--fuse=target=cuda", "--schedule=target=sm_80")[1]
    assert opt(SINE, "--fuse=target=cpu", "--schedule=target=native")[0] == 0


def test_compile_guesses_sizes_only_if_it_has_no_example(opt):
    dynamic = SINE.replace("8x", "?x")
    assert "example = 100" in opt(dynamic, "--compile=target=sm_90 args=100")[1]
    assert opt(dynamic, "--compile") == opt(dynamic, "--compile=args=256")
    fixed = SINE.replace("%x: tensor<8xf32>", "%any: tensor<?xf32>").replace(
        "  %y", "  %x = tensor.cast %any : tensor<?xf32> to tensor<8xf32>\n  %y"
    )
    assert opt(fixed, "--compile") == (0, opt(fixed, "--compile=args=8")[1], "")
    assert "give an example in args=" in opt(dynamic, "--concretize")[2]


def test_a_function_that_needs_no_kernel_compiles_to_no_code(opt):
    assert opt("func.func @nothing() { return }", "--compile=target=sm_90", "--emit=ptx") == (0, "", "")


def test_printing_options(opt):
    _, output, errors = opt(SINE, "--fuse", "--cse", "--mlir-print-ir-after-all", "--mlir-print-debuginfo")
    assert errors.index("IR Dump After fuse") < errors.index("IR Dump After cse")
    assert 'loc("in.mlir":2:8)' in output
    assert '"math.sin"(%arg0)' in opt(SINE, "--mlir-print-op-generic")[1]
    assert ")  fuse\n" in opt(SINE, "--fuse", "--mlir-timing")[2]


def test_the_alias_is_not_put_into_strings(opt):
    text = 'func.func private @f(!iterdomain.id) attributes {note = "a \\" !iterdomain.id"}'
    output = opt(text)[1]
    assert '@f(!id) attributes {note = "a \\22 !iterdomain.id"}' in output
    assert opt(output)[1] == output


def test_help_lists_every_pass_and_option(opt):
    status, output, _ = opt("", "--help")
    assert status == 0 and "--split-input-file" in output and "strategy=auto" in output
    assert all(f"  --{name}" in output for name in ("compile", *PASSES))


def test_a_chain_of_ten_thousand_ops(opt):
    ops = "".join(f"%{n + 1} = arith.negf %{n} : !t\n" for n in range(10_000))
    text = f"!t = tensor<8xf32>\nfunc.func @chain(%0: !t) -> !t {{\n{ops}return %10000 : !t\n}}"
    status, output, _ = opt(text, "--simplify", "--fuse")
    assert (status, output.count("= arith.negf")) == (0, 10_000)


COMMAND = [sys.executable, "-m", "fuser.tools.opt"]


def test_as_a_process_reading_standard_input():
    done = subprocess.run(COMMAND, input=BROKEN, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("<stdin>:2:17: error:")


def test_an_abort_in_llvm_becomes_a_diagnostic(opt):
    lowered = opt(SINE, "--compile=target=sm_80")[1]
    misaligned = re.sub(r"alignment = \d+", "alignment = 3", lowered)
    done = subprocess.run([*COMMAND, "--emit=ptx"], input=misaligned, capture_output=True, text=True)
    assert done.returncode == 1 and f"<stdin>:1:1: error: {CRASHED}" in done.stderr


def test_ctrl_c_ends_it_quietly(interruptible):
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b" " * (1 << 20))  # More than a pipe holds, so the tool has started to read.
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")
