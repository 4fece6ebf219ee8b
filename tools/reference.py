"""Prints docs/reference.md, from the ops' declarations and the passes' docstrings.

python -m fuser.tools.reference > docs/reference.md
"""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import groupby

from fuser.dialects.compute_ops import ELEMENTWISE_COSTS
from fuser.dialects.declaration import DECLARATIONS, Declaration
from fuser.dialects.reader import FUNCTION_ATTRIBUTES, MAX_AXIS_STEPS, MAX_OPS
from fuser.dialects.screening import MAX_ALIAS_USES, MAX_NESTING, MAX_TEXT_BYTES
from fuser.dialects.size_reader import INDEX_OPS, MAX_FACTORS
from fuser.dialects.tensor import ELEMENT_BYTES, MAX_RANK
from fuser.tools.opt import OPTIONS
from fuser.transforms.driver.compiler import pipeline_for
from fuser.transforms.driver.pipeline import split_flag
from fuser.transforms.driver.registry import PASSES
from fuser.transforms.driver.standard import COMPILE
from fuser.transforms.schedulers.cpu.tiling import Tiling
from fuser.transforms.schedulers.gpu.parameters import Columns, Flat, Rows, Tiled

_FAMILIES = {
    "axis_ops": "Axes",
    "resize_ops": "Resizes",
    "view_ops": "Views",
    "gather_ops": "Gathers",
    "update_ops": "Writes",
    "tally_ops": "Tallies",
    "scan_ops": "Scans",
    "scatter_ops": "Scatters",
    "library_ops": "Library steps",
    "compute_ops": "Reductions",
    "source_ops": "Arguments and sizes",
    "requirement": "Guards",
    "schedule_ops": "Schedules",
}

_INTRODUCTION = """\
# Dialect and pass reference

`python -m fuser.tools.reference > docs/reference.md` makes this page from the source. Do not edit it.

```sh
fuser-opt examples/scheduled.mlir --compile=target=sm_90 --emit=ptx
```

A program is a `func.func` of one block. It takes tensors, scalars and `index` values, and returns tensors.
`iterdomain` ops are written in MLIR's generic form, and `!id` is short for `!iterdomain.id`, the type of
an axis. An operand or result marked `...` is variadic. A `flag` is a unit attribute, false when absent."""


_LOOPS = """\
A loop's state is tensors that keep their shapes. `scf.for` has `index` bounds and a positive constant step.
An `scf.while` has an `index` first in its state, which counts from 0, and a `tensor<i1>` last, which its
first region only extracts and tests. Positions may depend on a loop's index, and shapes may not.

With `iterdomain.written = [2, 0]`, a function's last two results are not returned. They are what arguments 2
and 0 hold after the call."""


def reference() -> str:
    return (
        "\n\n".join([_INTRODUCTION, *_ops(), *_upstream(), *_passes(), *_parameters(), *_tool(), *_limits()])
        + "\n"
    )


def _ops() -> Iterator[str]:
    def family(declaration: Declaration) -> int:
        return list(_FAMILIES).index(declaration.meaning.__module__.rpartition(".")[2])

    for number, declarations in groupby(sorted(DECLARATIONS.values(), key=family), family):
        yield f"## {list(_FAMILIES.values())[number]}"
        for declaration in declarations:
            yield f"### `{declaration.name}`"
            row = (
                _fields(declaration.operands),
                _fields(declaration.attributes),
                _fields(declaration.results),
            )
            yield _table(["Operands", "Attributes", "Results"], [row])
            for paragraph in (inspect.getdoc(declaration.meaning) or "").split("\n\n"):
                is_example = re.match(r'\s*(%|"iterdomain)', paragraph)
                yield f"```mlir\n{textwrap.dedent(paragraph)}\n```" if is_example else paragraph


def _upstream() -> Iterator[str]:
    yield "## Upstream ops and types"
    elementwise = sorted(ELEMENTWISE_COSTS)
    rows = [
        ("Element types", _names(ELEMENT_BYTES)),
        *(
            (f"Elementwise `{dialect}`", _names(name.partition(".")[2] for name in names))
            for dialect, names in groupby(elementwise, lambda name: name.partition(".")[0])
        ),
        ("On `index` values", _names(INDEX_OPS)),
        ("Making tensors", _names(["arith.constant", "tensor.empty", "tensor.splat", "tensor.cast"])),
        ("Loops", _names(["scf.for", "scf.while"])),
        ("Between scalars and rank 0", _names(["tensor.from_elements", "tensor.extract"])),
        (
            "Function attributes",
            _fields({f"iterdomain.{a}": kind for a, kind in FUNCTION_ATTRIBUTES.items()}),
        ),
    ]
    yield _table(["Kind", "Supported"], rows)
    yield "`--import-upstream` turns [more of them](upstream.md) into these and ours."
    yield _LOOPS


def _passes() -> Iterator[str]:
    yield "## Passes"
    usual = [split_flag(flag)[0] for flag in pipeline_for([], "sm_80")]
    yield _wrapped(
        f"The pipeline for a GPU is {_names(f'--{name}' for name in usual)}. A CPU's has `--lower-to-cpu`. "
        "A `target` is `cpu` (this processor), a baseline such as `x86-64-v3`, or an architecture such as "
        "`sm_90`. Give several options as `--schedule='target=sm_90 tile=32'`."
    )
    yield _wrapped(
        "The first `target` that a pass is given is recorded in the module's `iterdomain.target`. Later "
        "passes take it from there, and refuse another. A pass's default holds only while the module has "
        "no target, and only lowering records its default."
    )
    for each in COMPILE, *(PASSES[name] for name in dict.fromkeys([*usual, *sorted(PASSES)])):
        yield f"### `--{each.name}`"
        yield each.documentation
        if defaults := each.defaults:
            options = (f"{option}={value}" for option, value in defaults.items())
            yield f"Options and defaults: {_names(options)}."


def _parameters() -> Iterator[str]:
    yield "## Schedule parameters"
    yield "`explain()` shows them in the form that `--schedule` takes: `lanes=8 extents=4x256 align=1`."
    for kind in Tiling, Flat, Tiled, Rows, Columns:
        yield f"### {'CPU' if kind is Tiling else 'GPU'}: `{kind.__name__}`"
        yield inspect.getdoc(kind) or ""
        yield f"Parameters: {_names(member.name for member in fields(kind) if member.repr)}."


def _tool() -> Iterator[str]:
    yield "## `fuser-opt`"
    yield _wrapped(
        "It reads a file or standard input, and runs our passes and upstream ones in the order given. An "
        "error in the IR is printed as `file:line:column: error: ...`, and every failure has exit status 1."
    )
    yield _table(["Option", "Meaning"], ((f"`{flag}`", meaning) for flag, meaning in OPTIONS.items()))


def _limits() -> Iterator[str]:
    yield "## Limits"
    yield "IR that passes a limit is refused with a diagnostic that names it."
    limits = {
        "Size of the text, in bytes": MAX_TEXT_BYTES,
        "Depth of nested brackets, aliases, or expressions for a size": MAX_NESTING,
        "Aliases that one alias expands to": MAX_ALIAS_USES,
        "Rank of a tensor": MAX_RANK,
        "Ops in a function": MAX_OPS,
        "Ops that derive one axis": MAX_AXIS_STEPS,
        "Factors in a product of sizes, multiplied out": MAX_FACTORS,
    }
    yield _table(["Quantity", "Limit"], ((what, f"{limit:,}") for what, limit in limits.items()))


def _fields(kinds: Mapping[str, str]) -> str:
    return ", ".join(f"`{name}`: {kind}" for name, kind in kinds.items()) or "none"


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 110, break_on_hyphens=False)


def _table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


if __name__ == "__main__":
    print(reference(), end="")
