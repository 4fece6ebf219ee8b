"""Configures lit for the FileCheck tests. A test is textual IR, or a Python script that prints some."""

import os
import shlex
import sys
from pathlib import Path

import lit.formats

config = globals()["config"]
root = Path(__file__).parent
python = shlex.quote(sys.executable)

config.name = "fuser"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".py"]
config.excludes = ["python", "lit.cfg.py", "Inputs"]
config.test_source_root = str(root)
config.test_exec_root = str(root.parent / "build" / "lit")
config.substitutions.append(("%python", python))

config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), config.environment["PATH"]])
config.environment["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(root / "Inputs"), os.environ.get("PYTHONPATH")])
)
config.environment["FUSER_CACHE_DIR"] = os.path.join(config.test_exec_root, "cache")
