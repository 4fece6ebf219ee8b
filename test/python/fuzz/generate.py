"""Draws whole programs, with the calls to make of them."""

import contextlib
import itertools
import math
from dataclasses import replace
from random import Random

from fuzz import compositions, moves, spellings, walks
from fuzz.arguments import Array
from fuzz.case import NAME, Case, quietly
from fuzz.draft import Draft, Rejected

WEIGHTS = moves.WEIGHTS | spellings.WEIGHTS | compositions.WEIGHTS | walks.WEIGHTS

SHORT = (2, 3, 4, 5, 6, 7, 8, 9, 12, 1, 1, 2, 3, 4)
AROUND_VECTORS = (15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65)
AROUND_TILES = (96, 127, 128, 129, 130, 255, 256, 257, 300, 512, 520, 1023, 1024, 1030)
LONG = (2048, 2049, 4097, 8192, 10_000, 32_768, 33_001, 70_000, 131_073, 150_000)
"""Rows that outgrow registers and caches, and those that are split into chunks."""
BUDGETS = {
    "cpu": (600, 5000, 5000, 5000, 40_000, 40_000, 300_000),
    "sim": (600, 600, 3000, 3000, 10_000, 70_000),
    "cuda": (600, 3000, 10_000, 70_000, 300_000),
}
"""How many elements the first argument may have."""
SPARE_ELEMENTS = {"cpu": 600_000, "sim": 20_000, "cuda": 600_000}
OLDEST = {"cpu": "x86-64-v3", "cuda": "sm_80"}
POLICIES = (
    *[(False, 1, 2), (None, 1, 2)] * 3,
    *[(True, 1, 16)] * 5,
    *[(False, 2, 0), (True, 2, 12), (None, 2, 12), (None, 3, 12)],
)
"""`dynamic`, the calls that may compile, and the spare calls that run only if a Program accepts them."""


def draw_cases(target, seed):
    """Cases without end, no two with the same program. A seed always gives the same ones."""
    seen = set()
    for number in itertools.count():
        with quietly():
            case = _generate(Random(f"{seed} {number}"), target)
        if case.source() not in seen:
            seen.add(case.source())
            yield case


def _generate(random, target):
    budget = random.choice(BUDGETS[target])
    dynamic, calls, spare_calls = random.choice(POLICIES)
    spare_calls = min(spare_calls, SPARE_ELEMENTS[target] // budget)
    d = Draft(random, calls, spare_calls, most_elements=4 * budget)
    d.argument(_shapes(d, budget))
    # Leaving some moves out of each program makes long runs of the others likelier.
    kept = [move for move, weight in WEIGHTS.items() for _ in range(weight * d.chance(0.6))] or list(WEIGHTS)
    wanted, made = d.pick(2, 2, 3, 3, 4, 4, 5, 6, 8, 12), []
    for attempt in range(100):
        with contextlib.suppress(Rejected):
            x = d.argument(_shapes(d, budget)) if d.chance(0.04) else d.recent()
            made.append(d.pick(*(kept if attempt < 50 else WEIGHTS))(d, x))
        if len(made) == wanted:
            break
    used = {name for expression in d.steps.values() for name in NAME.findall(expression)}
    results = [name for name in made if name not in used][-4:]
    if not results or d.chance(0.25):
        results.insert(d.random.randint(0, len(results)), d.pick(*d.arrays))
    options = {"target": target, "dynamic": dynamic, "compiles": calls, **_options(d, target)}
    return Case(d.steps, tuple(results), tuple(_with_odd_sizes(d)), options).pruned()


def _extent(d, most):
    if d.chance(0.02):
        return 0
    classes = [[n for n in sizes if n <= most] for sizes in (SHORT, AROUND_VECTORS, AROUND_TILES, LONG)]
    classes = [sizes for sizes in classes if sizes]
    return d.pick(*d.pick(*classes, classes[-1]))


def _shapes(d, budget):
    """One shape for each call. Some axes stay as they are, so that not all of them become run-time values."""
    rank = d.pick(2, 2, 2, 2, 1, 1, 3, 3, 3, 4) if d.chance(0.99) else 0
    changing = [axis for axis in range(rank) if d.chance(0.6)]
    shapes = []
    for number in range(len(d.calls)):
        last = shapes[min(number, d.valid_calls) - 1] if shapes else None
        axes = changing if last else range(rank)
        shape = [1 if axis in axes else last[axis] for axis in range(rank)]
        for axis in d.random.sample(axes, len(axes)):
            most = 2 * budget // math.prod(max(1, extent) for extent in shape)
            near = last and d.chance(0.5 if number < d.valid_calls else 0.8)
            shape[axis] = min(most, _near(d, last[axis])) if near else _extent(d, max(1, most // 2))
        shapes.append(tuple(shape))
    return shapes


def _near(d, extent):
    """Likely to be served by the Program that was compiled for `extent`."""
    unit = math.gcd(extent, d.pick(32, 32, 4, 2, 1))
    return unit * d.random.randint(d.pick(0, extent // unit // 2), extent // unit * 3 // 2 + 3)


def _with_odd_sizes(d):
    """The calls, where now and then a spare one has an argument that no longer matches the others."""
    for number, call in enumerate(d.calls):
        name = d.pick(*call)
        if number >= d.valid_calls and isinstance(call[name], Array) and call[name].shape and d.chance(0.15):
            shape, axis = list(call[name].shape), d.axis(name)
            shape[axis] = d.pick(1, shape[axis] + 1, shape[axis] // 2)
            call = call | {name: replace(call[name], shape=tuple(shape))}
        yield call


def _options(d, target):
    options = {}
    if d.chance(0.5):
        options["guard"] = "before"
    if d.chance(0.3):
        options["strategy"] = d.pick("stage", "stage", "recompute", "cut")
    if d.chance(0.15):
        options["arch"] = d.pick("sm_90", "sm_100", "sm_120") if target == "sim" else OLDEST[target]
    if d.chance(0.1):
        options["check_indices"] = False
    if target == "cpu" and d.chance(0.35):
        options["small_caches"] = True
    return options
