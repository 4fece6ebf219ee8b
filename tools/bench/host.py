"""The time that a small call takes on the host, with sizes that repeat and with sizes that never do."""

import ctypes
import itertools
import subprocess
import tempfile
import types
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fuser.jit import jit
from fuser.runtime import dlpack
from fuser.runtime.memo import CAPACITY
from fuser.tools.bench.contenders import WrongResultError, check_results
from fuser.tools.bench.report import Cell, Report
from fuser.tools.bench.settings import Settings
from fuser.tools.bench.timing import Run, Timing, interleave
from fuser.tools.isolation import in_fresh_processes
from fuser.tools.workloads import Sampler, Tensor, rope, to_torch

_TOKEN = (1, 4, 1, 64)
_OWN_TIME = "repeated less allocation, us"
_NEW_TIME = "new sizes, us"


def host(settings: Settings) -> Report:
    """A call of three arguments, on the CPU and against a CUDA driver whose calls do nothing."""
    report = Report("Host time per call; the CUDA driver does NOTHING, so its own time is not counted")
    report.rows["cpu, NumPy"] = _cpu_row(lambda array: array, settings.rounds)
    if "torch" in settings.peers:
        report.rows["cpu, PyTorch"] = _cpu_row(to_torch, settings.rounds)
        (report.rows["cuda, PyTorch"],) = in_fresh_processes(_cuda_row, [settings.rounds])
    report.judge_column(_OWN_TIME, max, "at most", 3)
    report.judge_column(_NEW_TIME, max, "at most", 10)
    return report


def rotate_last(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """A decoding step: the tables grow by a row for each token, but the work does not."""
    return rope(x, cos[-1], sin[-1])


@dataclass
class Rotator:
    """Holds two of the three arguments."""

    cos: Tensor
    sin: Tensor

    @jit
    def rotate(self, x: Tensor) -> Tensor:
        return rotate_last(x, self.cos, self.sin)


def _calls(convert: Callable[[Any], Any]) -> tuple[dict[str, Run], Any]:
    """The runs, and what both give the first time. A size recurs only once the memo has dropped it."""
    draw, lengths = Sampler(np.random.default_rng(0), 1), range(2, 2 + 2 * CAPACITY)
    x, (cos, sin) = draw.normal(*_TOKEN), draw.normal(2, lengths.stop, _TOKEN[-1])
    growing = [(convert(x), convert(cos[:length]), convert(sin[:length])) for length in lengths]
    following, function = itertools.cycle(growing).__next__, jit(rotate_last, dynamic=True)
    rotator = Rotator(*growing[0][1:])
    runs: dict[str, Run] = {
        "repeated": partial(jit(rotate_last), *growing[0]),
        "method": lambda: rotator.rotate(growing[0][0]),
        "new sizes": lambda: function(*following()),
    }
    return runs, rotate_last(x, cos[:2], sin[:2])


def _cpu_row(convert: Callable[[Any], Any], rounds: int) -> dict[str, Cell]:
    runs, expected = _calls(convert)
    check_results("host", runs, expected)
    return _row(interleave(runs, rounds))


def _cuda_row(rounds: int) -> dict[str, Cell]:
    """This changes the process for good. Results are allocated on the CPU, and that is timed apart."""
    import torch

    driver = _load_idle_driver()
    _disguise_tensors(torch, driver)
    runs, _ = _calls(to_torch)
    launch_count = ctypes.c_int64.in_dll(driver, "launch_count")
    for run in [*runs.values()] * 2:
        run()
    if launch_count.value != 2 * len(runs):
        raise WrongResultError(f"host: {2 * len(runs)} calls made {launch_count.value} launches")
    runs["allocation"] = partial(torch.empty, _TOKEN, dtype=torch.float32, device=None)
    times = interleave(runs, rounds)
    return _row(times) | {_OWN_TIME: 1e6 * (times["repeated"].median - times["allocation"].median)}


def _row(times: dict[str, Timing]) -> dict[str, Cell]:
    return {**times, _NEW_TIME: 1e6 * times["new sizes"].median}


def _load_idle_driver() -> ctypes.CDLL:
    """cuda-python then finds it by its name, already loaded."""
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "libcuda.so.1"), Path(__file__).with_name("idle_driver.c")
        flags = ["-O2", "-shared", "-fPIC", f"-Wl,-soname,{library.name}"]
        subprocess.run(["cc", *flags, "-o", str(library), str(source)], check=True)
        return ctypes.CDLL(str(library))


def _disguise_tensors(torch: Any, driver: ctypes.CDLL) -> None:
    """Makes every tensor say that it is on the GPU, both to Python and to C."""
    name = b"dlpack_exchange_api"
    new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    driver.disguise.restype, driver.disguise.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    table = driver.disguise(dlpack.capsule_pointer(torch.Tensor.__dlpack_c_exchange_api__, name))
    torch.Tensor.__dlpack_c_exchange_api__ = new_capsule(table, name, None)
    torch.Tensor.is_cpu, torch.Tensor.is_cuda, torch.Tensor.get_device = False, True, lambda tensor: 0
    torch.cuda.current_stream = lambda device: types.SimpleNamespace(cuda_stream=0)
    on_cpu = torch.empty
    torch.empty = lambda shape, dtype, device: on_cpu(shape, dtype=dtype)
