"""Brings the table of functions in docs/ops.md up to date with the registry, and leaves the prose alone.

python -m fuser.tools.function_list docs/ops.md
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

import numpy as np

from fuser.frontend import elementwise, special
from fuser.frontend.numpy.registry import RULES
from fuser.runtime.plan import LIBRARY_FUNCTIONS

_HEADING = "| Kind | Functions |\n|---|---|\n"
_TITLES = {"Scipy special": "`scipy.special`", "Nan statistics": "Skipping NaN", "Accumulations": "Scans"}
_REACH_LIBRARY_STEPS = {
    *["corrcoef", "cov", "dot", "einsum", "inner", "tensordot"],
    *["linalg.matmul", "linalg.matrix_power", "linalg.svdvals", "linalg.tensordot"],
}
_TABLE = re.compile(re.escape(_HEADING) + r"(\|.*\n)*")


def with_current_table(page: str) -> str:
    rows = (
        f"| {_TITLES.get(kind, kind)} | {' '.join(map(_marked, sorted(names)))} |\n"
        for kind, names in _names_by_kind().items()
    )
    updated, count = _TABLE.subn(_HEADING + "".join(rows), page)
    if count != 1:
        raise ValueError(f"the page must have one table that is headed {_HEADING.splitlines()[0]}")
    return updated


def _marked(name: str) -> str:
    """One that is, or can become, a library step has a dagger."""
    is_step = name in LIBRARY_FUNCTIONS or name in _REACH_LIBRARY_STEPS
    is_transform = name.startswith("fft.") and not name.endswith("shift")
    return f"`{name}`" + "†" * (is_step or is_transform)


def _names_by_kind() -> dict[str, set[str]]:
    """A function's kind is the name of the module that implements it."""
    ufuncs = {value.__name__ for value in vars(np).values() if isinstance(value, np.ufunc)}
    kinds: dict[str, set[str]] = {"Scipy special": set(special.NAMES)}
    for function, rule in RULES.items():
        module = rule.build.__module__.rpartition(".")[2]
        if name := rule.name if module == "scipy_special" else _spelling(function):
            kinds.setdefault(module.replace("_", " ").capitalize(), set()).add(name)
    return {"Ufuncs": {"divmod", *filter(elementwise.is_known, ufuncs)}, **dict(sorted(kinds.items()))}


def _spelling(function: object) -> str | None:
    """What follows `np.`, or None for the registry's entries that stand for an operator or a method."""
    name: str = getattr(function, "__name__", "")
    places = {"": np, "fft.": np.fft, "linalg.": np.linalg, "lib.stride_tricks.": np.lib.stride_tricks}
    found = (prefix + name for prefix, module in places.items() if getattr(module, name, None) is function)
    return None if isinstance(function, type) else next(found, None)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text()))
