import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import handmade
import numpy as np
import pytest
import torch

from fuser.runtime.cpu import thread_count

PRELUDE = """
import os, handmade, numpy as np
program = handmade.program()
x = np.arange(1 << 16, dtype=np.float32)
def threads_started_by(argument):
    before = len(os.listdir("/proc/self/task"))
    assert np.array_equal(program(argument, 2.0), argument * 2 + 1)
    return len(os.listdir("/proc/self/task")) - before
"""

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="looks at the process through /proc")


def run_script(script, threads=""):
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + script],
        cwd=Path(__file__).parent,
        env=os.environ | {"FUSER_NUM_THREADS": threads},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=120,
    ).stdout.split()


@needs_proc
@pytest.mark.parametrize("threads", [1, 5])
def test_only_large_launches_use_the_threads_asked_for(threads):
    counts = run_script("print(threads_started_by(x[:100]), threads_started_by(x))", str(threads))
    assert counts == ["0", str(threads - 1)]


@needs_proc
def test_affinity_is_respected():
    script = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(threads_started_by(x))"
    assert run_script(script) == ["0"]


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1.5"])
def test_bad_thread_count(monkeypatch, setting):
    monkeypatch.setenv("FUSER_NUM_THREADS", setting)
    with pytest.raises(ValueError, match="FUSER_NUM_THREADS must be a positive integer"):
        thread_count()


@needs_proc
def test_tensors_borrow_pytorchs_threads_except_after_a_fork():
    script = """
import torch
torch.set_num_threads(2)
tensor = torch.from_numpy(x) + 0
print(threads_started_by(tensor), flush=True)
if os.fork() == 0:
    print(np.array_equal(program(tensor, 2.0), x * 2 + 1), len(os.listdir("/proc/self/task")), flush=True)
    os._exit(0)
os.wait()
"""
    assert run_script(script, "2") == ["0", "True", "2"]


@needs_proc
def test_pytorchs_limit_holds_on_a_new_thread_and_a_child_avoids_threads_that_only_pytorch_used():
    script = """
import signal, threading, torch
torch.set_num_threads(2)
tensor = torch.from_numpy(x) + 0
if os.fork() == 0:
    signal.alarm(60)
    print(np.array_equal(program(tensor, 2.0), x * 2 + 1), flush=True)
    os._exit(0)
os.wait()
torch.set_num_threads(1)
def count():
    before = len(os.listdir("/proc/self/task"))
    program(tensor, 2.0)
    print(len(os.listdir("/proc/self/task")) - before)
threading.Thread(target=count).start()
"""
    assert run_script(script, "4") == ["True", "0"]


@needs_proc
def test_fork_while_other_threads_are_calling():
    script = """
import threading
threads_started_by(x)
def keep_calling():
    while True:
        program(x, 1.0)
threading.Thread(target=keep_calling, daemon=True).start()
for _ in range(20):
    if os.fork() == 0:
        os._exit(threads_started_by(x))
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
    assert run_script(script, "3") == ["2"] * 20


def test_calls_from_many_threads(monkeypatch):
    monkeypatch.setenv("FUSER_NUM_THREADS", "4")
    program = handmade.program("cpu", ("via_scratch", "scale"))

    def call_often(seed):
        rng = np.random.default_rng(seed)
        for _ in range(300):  # Together these overflow the memo, so entries are dropped while they run.
            x = rng.random(rng.integers(20, 20_000), np.float32)
            for argument in x, x, torch.from_numpy(x):
                assert np.array_equal(program(argument, float(seed)), x * seed + 1)

    with ThreadPoolExecutor(6) as threads:
        assert len(list(threads.map(call_often, range(6)))) == 6
    monkeypatch.undo()
    handmade.program()(np.ones(1, np.float32), 1.0)  # Loading a Program reads the setting again.


@needs_proc
def test_a_million_calls_do_not_grow_memory():
    script = """
import torch
tensor = torch.ones(8)
def resident_bytes_after(calls):
    for call in range(calls // 4):
        program(x[:8], float(call))
        program(x[:8], 1.0)
        program(factor=1.0, x=x[:9])
        program(tensor, 1.0)
    for call in range(calls // 100):  # These all miss the memo.
        program(x[: 20 + call % 2000], 1.0)
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
before = resident_bytes_after(250_000)
print(resident_bytes_after(1_000_000) - before)
"""
    assert int(*run_script(script, "1")) < 500_000
