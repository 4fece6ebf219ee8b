"""With this folder on PYTHONPATH, every Python process has the stand-in for a GPU."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))


class _TorchFinder:
    """Gives PyTorch its "cuda" device as soon as it is imported, which most processes never do."""

    def find_spec(self, name, path, target=None):
        spec = PathFinder.find_spec(name) if name == "torch" else None
        if spec is not None:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), __import__("standin_torch").install())
        return spec


sys.modules.update(cupy=None, jax=None)  # They need the real driver.
sys.meta_path.insert(0, _TorchFinder())
__import__("standin_driver").install()
