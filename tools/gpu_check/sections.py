"""Everything that should be tried on a GPU, in sections that each end within a time limit."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fuser.errors import FuserValueError
from fuser.runtime import driver
from fuser.tools.isolation import core_count

LIMIT_SECONDS = 8 * 60
# The fuzzer looks at the clock only between batches, and then may have a failure to shrink.
_FUZZ_SECONDS = 4 * 60
_GRACE_SECONDS = 10
# Each process holds a context on the GPU.
_MOST_PROCESSES = 12
_QUICK_SCALE = str(1 / 4096)
_QUICK_PROGRAMS = ("rope", "embeddings", "rope_decode")

Stage = list[list[str]]
"""The arguments of Python processes that run at the same time."""


@dataclass(frozen=True)
class Setup:
    output: Path
    quick: bool

    @property
    def processes(self) -> int:
        return min(core_count(), _MOST_PROCESSES)


def source_tree() -> Path:
    """The folder that holds `python/` and `test/`."""
    root = Path(__file__).resolve().parents[2]
    if not (root / "test" / "python").is_dir():
        raise FuserValueError("this needs fuser's tests: run it from a clone, or from the unpacked archive")
    return root


def check(setup: Setup) -> list[Stage]:
    """Compiles the cases for this GPU, and compares them with NumPy on every kind of array."""
    tool, folder = ["-m", "fuser.tools.gpu_check"], str(setup.output / "programs")
    scale = ["--scale", _QUICK_SCALE] if setup.quick else []
    return [[[*tool, "export", folder, "--arch", "native", *scale]], [[*tool, "run", folder, "--no-timing"]]]


def fuzz(setup: Setup) -> list[Stage]:
    """Random programs on "cuda"."""
    amount = (
        ["--programs", "5"] if setup.quick else ["--programs", "1000000", "--seconds", str(_FUZZ_SECONDS)]
    )
    command = ["-m", "fuzz", "cuda", *amount, "--out", str(setup.output / "fuzz-failures")]
    return [[[*command, "--seed", str(1000 * number)] for number in range(setup.processes)]]


def backend(setup: Setup) -> list[Stage]:
    """The PyTorch back end's tests, on CUDA tensors."""
    tests = source_tree() / "test" / "python" / "torch_backend"
    chosen = str(tests / "test_backend.py" if setup.quick else tests)
    options = ["-q", "--tb=short", "-p", "xdist", "-p", "no:cacheprovider", "-n", str(setup.processes)]
    return [[["-m", "pytest", *options, "-m", "gpu", chosen]]]


def bench(setup: Setup) -> list[Stage]:
    """The twelve programs beside Inductor, eager PyTorch and a copy."""
    quick = ["--quick", "--scale", _QUICK_SCALE, "--only", *_QUICK_PROGRAMS] if setup.quick else []
    options = ["--peers", "torch", "torch.compile", "--output", str(setup.output), *quick]
    return [[["-m", "fuser.tools.bench", "gpu", *options]]]


SECTIONS: dict[str, Callable[[Setup], list[Stage]]] = {
    section.__name__: section for section in (check, fuzz, backend, bench)
}


def run_sections(names: Sequence[str], setup: Setup, stand_in: bool) -> bool:
    """Prints each section's output, keeps it in a log, and says whether all passed."""
    if not stand_in:
        driver.api()
    setup.output.mkdir(parents=True, exist_ok=True)
    environment, outcomes = _environment(stand_in), {}
    for name in names:
        print(f"# {name}: {SECTIONS[name].__doc__}", flush=True)
        started, log = time.monotonic(), setup.output / f"{name}.log"
        outcome = run_stages(SECTIONS[name](setup), environment, log, LIMIT_SECONDS)
        print(log.read_text(errors="replace"), flush=True)
        outcomes[name] = outcome, time.monotonic() - started
    print(
        f"# On {'the STAND-IN driver, not a GPU' if stand_in else 'the GPU'}; the logs are in {setup.output}"
    )
    for name, (outcome, seconds) in outcomes.items():
        print(f"{name:8} {outcome} after {seconds:.0f} s")
    return all(outcome == "passed" for outcome, _ in outcomes.values())


def _environment(stand_in: bool) -> dict[str, str]:
    tests = source_tree() / "test" / "python"
    folders = [tests / "standin" / "as_gpu", tests] if stand_in else [tests]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


def run_stages(stages: Sequence[Stage], environment: dict[str, str], log: Path, seconds: float) -> str:
    deadline = time.monotonic() + seconds - _GRACE_SECONDS
    with log.open("w") as output:
        for stage in stages:
            # A session of its own lets a process be stopped together with its workers.
            processes = [
                subprocess.Popen(
                    [sys.executable, *arguments],
                    env=environment,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
                for arguments in stage
            ]
            try:
                statuses = [process.wait(max(0, deadline - time.monotonic())) for process in processes]
            except subprocess.TimeoutExpired:
                return "RAN OUT OF TIME"
            finally:
                _stop(processes)
            if any(statuses):
                return "FAILED"
    return "passed"


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    """They are interrupted first, so that they can say how far they got."""
    deadline = time.monotonic() + _GRACE_SECONDS
    for stop in signal.SIGINT, signal.SIGKILL:
        running = [process for process in processes if process.poll() is None]
        for process in running:
            os.killpg(process.pid, stop)
        for process in running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
