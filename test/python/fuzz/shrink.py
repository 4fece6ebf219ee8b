"""Makes a failing case as small as it can be while it fails in the same way.

This works on the program and not on the choices that drew it, since each attempt costs a compile.
"""

import re
from dataclasses import replace

import numpy as np

from fuzz.arguments import Array
from fuzz.case import NAME, NAMESPACE, quietly
from fuzz.isolation import failure_of


def shrink(case, failure, attempts=50):
    """The smallest case found, and its failure."""
    if culprit := re.search(r"in call (\d+)", failure.detail):
        number, compiles = int(culprit[1]), case.options.get("compiles", len(case.calls))
        fewer = replace(case, calls=(*case.calls[: min(number, compiles)], case.calls[number]))
        found = failure_of(fewer)
        case, failure = (fewer, found) if found and found.kind == failure.kind else (case, failure)
    tried = {case.script()}
    progress = True
    while progress:
        progress = False
        for simplify in (
            _fewer_calls,
            _fewer_results,
            _fewer_steps,
            _fewer_options,
            _plainer_arguments,
            _smaller,
        ):
            candidates = simplify(case)
            while (candidate := next(candidates, None)) and len(tried) <= attempts:
                candidate = candidate.pruned()
                if candidate.script() in tried or (_values(candidate) is None and _values(case) is not None):
                    continue
                tried.add(candidate.script())
                found = failure_of(candidate)
                if found and found.kind == failure.kind:
                    case, failure, progress = candidate, found, True
                    candidates = simplify(case)
    return case, failure


def shrink_simulation(case, failure):
    for candidate in case.simpler():
        found = failure_of(candidate)
        if found and found.kind == failure.kind:
            return shrink_simulation(candidate, found)
    return case, failure


def _values(case):
    """Every value of the program in each call, or None if NumPy refuses one."""
    calls = []
    for call in case.calls:
        values = {name: x.values(0) if isinstance(x, Array) else x for name, x in call.items()}
        try:
            with quietly():
                for name, expression in case.steps.items():
                    values[name] = eval(expression, NAMESPACE, values)
        except (ValueError, IndexError, TypeError, OverflowError, AttributeError):
            return None
        calls.append(values)
    return calls


def _without(items):
    return (items[:k] + items[k + 1 :] for k in range(len(items)) if len(items) > 1)


def _fewer_calls(case):
    halves = (case.calls[: len(case.calls) // 2], case.calls[::2]) if len(case.calls) > 3 else ()
    for calls in *halves, *_without(case.calls):
        yield replace(case, calls=calls)


def _fewer_results(case):
    for results in _without(case.results):
        yield replace(case, results=results)


def _renamed(case, old, new):
    steps = {name: re.sub(rf"\b{old}\b", new, text) for name, text in case.steps.items() if name != old}
    return replace(case, steps=steps, results=tuple(new if name == old else name for name in case.results))


def _fewer_steps(case):
    values = _values(case)
    for name, expression in reversed(case.steps.items()):
        if values and name not in case.results:
            argument = f"x{100 + int(name[1:])}"
            arrays = (Array(np.asarray(known[name]).dtype.name, np.shape(known[name])) for known in values)
            calls = tuple(call | {argument: array} for call, array in zip(case.calls, arrays))
            yield replace(_renamed(case, name, argument), calls=calls)
        for operand in dict.fromkeys(NAME.findall(expression)):
            if not operand.startswith("s"):
                yield _renamed(case, name, operand)


def _fewer_options(case):
    for dropped in case.options:
        if dropped not in ("target", "compiles"):
            yield replace(
                case, options={name: value for name, value in case.options.items() if name != dropped}
            )


def _with_arrays(case, change, names):
    calls = (
        {name: change(x) if name in names and isinstance(x, Array) else x for name, x in call.items()}
        for call in case.calls
    )
    return replace(case, calls=tuple(calls))


def _plainer_arguments(case):
    everything = list(case.calls[0])
    for names in everything, *([name] for name in everything):
        yield _with_arrays(case, lambda x: Array(x.dtype, x.shape), names)
    yield _with_arrays(case, lambda x: replace(x, dtype="float32"), everything)
    for name, value in case.calls[0].items():
        if not isinstance(value, Array):
            yield _renamed(case, name, f"({value!r})")


def _smaller(case):
    extents = {n for call in case.calls for x in call.values() if isinstance(x, Array) for n in x.shape}
    for old in sorted(extents, reverse=True):
        for new in (n for n in (2, old // 2) if 1 < n < old):

            def resized(x, old=old, new=new):
                return replace(x, shape=tuple(new if n == old else n for n in x.shape))

            yield _with_arrays(case, resized, case.calls[0])
