"""A process can load only one CUDA driver, so the tests that use the stand-in run in a process of their own.

To run some of them directly: `pytest test/python/standin/cuda_runtime_cases.py -k stream`.
"""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("cuda.bindings.driver")


def test_cases():
    cases = sorted(Path(__file__).parent.glob("*_cases.py"))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *cases]
    outcome = subprocess.run(command, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
