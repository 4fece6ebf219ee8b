"""A program with its calls and options, and the check of what fuser makes of it."""

import contextlib
import math
import re
import warnings
from dataclasses import dataclass, field, replace
from unittest import mock

import ml_dtypes
import numpy as np
import scipy

import fuser
from fuser.runtime.pool import guard_pages
from fuser.transforms.driver import compiler
from fuser.transforms.machine.cpu import Cpu
from fuser.transforms.machine.names import machine_named
from fuzz.arguments import Array
from fuzz.composed import composed
from fuzz.enclosure import Enclosure
from fuzz.speed import slowness
from fuzz.thresholds import lowered_thresholds

NAME = re.compile(r"\b[vxs]\d+\b")
"""Computed values, array arguments and scalar arguments."""
SLOWER = "slower than NumPy"
_REFUSALS = ValueError, IndexError, OverflowError, ZeroDivisionError


def assigned(x, key, value):
    y = np.copy(x)
    y[key] = value
    return y


def updated(x, key, step):
    y = np.copy(x)
    y[key] += step
    return y


def combined(ufunc, x, key, values):
    y = np.copy(x)
    ufunc.at(y, key, values)
    return y


NAMESPACE = {
    "np": np,
    "scipy": scipy,
    "composed": composed,
    "ops": fuser.ops,
    "bfloat16": ml_dtypes.bfloat16,
    "assigned": assigned,
    "updated": updated,
    "combined": combined,
}


@dataclass(frozen=True)
class Case:
    steps: dict
    """The expression of each value, in order."""
    results: tuple
    calls: tuple
    """For each call, a dict from the arguments' names to an `Array` or a scalar."""
    options: dict = field(default_factory=dict)
    """The keywords of `check`."""

    def source(self):
        lines = [f"def program({', '.join(self.calls[0])}):"]
        lines += (f"    {name} = {expression}" for name, expression in self.steps.items())
        return "\n".join([*lines, f"    return [{', '.join(self.results)}]"])

    def function(self):
        namespace = dict(NAMESPACE)
        exec(compile(self.source(), "<fuzz>", "exec"), namespace)
        return namespace["program"]

    def check(self):
        check(self.function(), *(list(call.values()) for call in self.calls), **self.options)

    def script(self):
        """A file that repeats the check when run from `test/python`."""
        lines = [f"    {list(call.values())}," for call in self.calls]
        lines += (f"    {name}={value!r}," for name, value in self.options.items())
        imports = (
            "import numpy as np\nimport scipy\nfrom ml_dtypes import bfloat16\n\nfrom fuser import ops\n"
        )
        imports += "from fuzz.case import Array, assigned, check, combined, composed, updated"
        return "\n".join([imports, "\n", self.source(), "\n", "check(", "    program,", *lines, ")", ""])

    def pruned(self):
        """Without the values and arguments that no result needs."""
        live = set(self.results)
        for name, expression in reversed(self.steps.items()):
            if name in live:
                live.update(NAME.findall(expression))
        return replace(
            self,
            steps={name: expression for name, expression in self.steps.items() if name in live},
            calls=tuple({name: value for name, value in call.items() if name in live} for call in self.calls),
        )


class Mismatch(AssertionError):
    """The first line of the message says which kind."""


@contextlib.contextmanager
def quietly():
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class _NeedsCompile(Exception):
    pass


def check(
    program,
    *calls,
    guard="after",
    strategy="auto",
    small_caches=False,
    compiles=math.inf,
    timed=False,
    low_thresholds=False,
    **options,
):
    """Makes each call of one jitted `program`, and raises unless it behaves as NumPy does.

    `strategy` is forced on `--recompute`. With `small_caches`, small arrays get the streaming stores and
    tiles of large ones. After `compiles` compiles, calls that need another are skipped: the rest cost little,
    and test that a Program is right for all that it accepts. If `timed`, a large first call must also keep
    up with NumPy, unless the compiler's choices were forced. With `low_thresholds`, short reductions are
    decomposed as long ones are.
    """
    jitted = fuser.jit(program, **options)
    usual = compiler.pipeline_for

    def pipeline_for(*args):
        if jitted.cache_info().compiles >= compiles:
            raise _NeedsCompile
        return tuple(f"{f} strategy={strategy}" if f.startswith("--recompute=") else f for f in usual(*args))

    caches = shrunken_caches() if small_caches else contextlib.nullcontext()
    thresholds = lowered_thresholds() if low_thresholds else contextlib.nullcontext()
    with guard_pages(guard), caches, thresholds, mock.patch.object(compiler, "pipeline_for", pipeline_for):
        for number, call in enumerate(calls):
            args = [x.build([number, k], guard) if isinstance(x, Array) else x for k, x in enumerate(call)]
            try:
                _check_call(jitted, program, args)
            except _NeedsCompile:
                continue
            except Exception as error:
                error.add_note(f"in call {number}")
                raise
    if timed and strategy == "auto" and not small_caches and not low_thresholds:
        args = [x.build([0, k], guard) if isinstance(x, Array) else x for k, x in enumerate(calls[0])]
        _check_speed(jitted, program, args)


def _check_speed(jitted, program, args):
    with quietly(), contextlib.suppress(*_REFUSALS):
        if slower := slowness(jitted, program, args):
            raise Mismatch(f"{SLOWER}\n{slower}")


def _check_call(jitted, program, args):
    try:
        with quietly():
            expected = program(*args)
    except _REFUSALS as error:
        _expect_refusal(jitted, args, error)
        return
    for position, results in enumerate(zip(jitted(*args), expected, enclose(program, args), strict=True)):
        with quietly():
            _compare(*results, f"result {position}")


def enclose(program, args):
    with quietly():
        results = program(*(Enclosure(x) if isinstance(x, np.ndarray) else x for x in args))
    return [result if isinstance(result, Enclosure) else Enclosure(result) for result in results]


def _expect_refusal(jitted, args, error):
    try:
        jitted(*args)
    except fuser.UnsupportedError:
        raise
    except fuser.FuserError:
        return
    except IndexError as own:
        if str(own) == str(error) == "tuple index out of range":  # The program's own Python, on a shape.
            return
        raise
    if not isinstance(error, IndexError):  # A gather whose elements are not used need not be checked.
        raise Mismatch(f"no error\nNumPy raises {error!r}")


def _compare(actual, expected, enclosure, where):
    actual, expected = np.asarray(actual), np.asarray(expected)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise Mismatch(
            f"wrong type\n{where}: {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
        )
    assert (enclosure.dtype, enclosure.shape) == (expected.dtype, expected.shape), "the reference is at fault"
    if not actual.flags.c_contiguous:
        raise Mismatch(f"not contiguous\n{where}")
    wrong = ~enclosure.holds(actual)
    if wrong.any():
        got, low, high = (np.asarray(x)[wrong][:4].tolist() for x in (actual, enclosure.low, enclosure.high))
        raise Mismatch(
            f"wrong values\n{where}: {wrong.sum()} of {actual.shape}, at {np.argwhere(wrong)[:4].tolist()}\n"
            f"got {got}\nlow {low}\nhigh {high}"
        )


@contextlib.contextmanager
def shrunken_caches():
    usual = Cpu.named
    machine_named.cache_clear()
    try:
        with mock.patch.object(
            Cpu, "named", lambda name: replace(usual(name), l2_bytes=16384, l3_bytes=1024, tlb_reach=65536)
        ):
            yield
    finally:
        machine_named.cache_clear()
