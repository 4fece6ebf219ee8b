"""Draws whole programs, with the calls to make of them."""

import contextlib
import math

from hypothesis import strategies

from fuzz.case import NAME, Case
from fuzz.draft import Draft, Rejected
from fuzz.moves import WEIGHTS

SHORT = (2, 3, 4, 5, 6, 7, 8, 9, 12, 1, 1, 2, 3, 4)
AROUND_VECTORS = (15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65)
AROUND_TILES = (96, 127, 128, 129, 130, 255, 256, 257, 300, 512, 520, 1023, 1024, 1030)
LONG = (2048, 2049, 4097, 8192, 10_000, 32_768, 33_001, 70_000, 131_073, 150_000)
"""Rows that outgrow registers and caches, and those that are split into chunks."""
BUDGETS = {
    "cpu": (600, 5000, 5000, 5000, 40_000, 40_000, 300_000),
    "sim": (600, 600, 3000, 3000, 10_000, 70_000),
}
"""How many elements the first argument may have."""


def cases(target):
    """The Hypothesis strategy."""
    return strategies.randoms(use_true_random=True).map(lambda random: generate(random, target))


def generate(random, target):
    budget = random.choice(BUDGETS[target])
    d = Draft(random, calls=random.choice((1, 1, 1, 2, 2, 3)), most_elements=3 * budget)
    d.argument(_shapes(d, budget))
    # Leaving some moves out of each program makes long runs of the others likelier.
    moves = [move for move, weight in WEIGHTS.items() for _ in range(weight * d.chance(0.6))] or list(WEIGHTS)
    wanted, made = d.pick(1, 2, 3, 3, 4, 4, 5, 6, 8, 12), []
    for attempt in range(100):
        with contextlib.suppress(Rejected):
            x = d.argument(_shapes(d, budget)) if d.chance(0.04) else d.recent()
            made.append(d.pick(*(moves if attempt < 50 else WEIGHTS))(d, x))
        if len(made) == wanted:
            break
    used = {name for expression in d.steps.values() for name in NAME.findall(expression)}
    results = [name for name in made if name not in used][-4:]
    if not results or d.chance(0.25):
        results.insert(d.random.randint(0, len(results)), d.pick(*d.arrays))
    return Case(d.steps, tuple(results), tuple(d.calls), _options(d, target)).pruned()


def _extent(d, most):
    if d.chance(0.02):
        return 0
    classes = [[n for n in sizes if n <= most] for sizes in (SHORT, AROUND_VECTORS, AROUND_TILES, LONG)]
    classes = [sizes for sizes in classes if sizes]
    return d.pick(*d.pick(*classes, classes[-1]))


def _shapes(d, budget):
    """One shape for each call. Some axes stay as they are, so that not all of them become run-time values."""
    rank = d.pick(2, 2, 2, 2, 1, 1, 3, 3, 3, 4)
    changing = [axis for axis in range(rank) if d.chance(0.5)]
    shape, shapes = [1] * rank, []
    for _ in d.calls:
        axes = changing if shapes else range(rank)
        shape = [1 if axis in axes else extent for axis, extent in enumerate(shape)]
        for axis in d.random.sample(axes, len(axes)):
            shape[axis] = _extent(d, budget // math.prod(max(1, extent) for extent in shape))
            if shapes and d.chance(0.5):  # A size close to the last is likelier to reuse its Program.
                shape[axis] = max(0, shapes[-1][axis] + d.pick(-16, -4, -2, -1, 1, 2, 4, 8))
                shape[axis] = min(
                    shape[axis], budget // math.prod(max(1, n) for n in shape[:axis] + shape[axis + 1 :])
                )
        shapes.append(tuple(shape))
    return shapes


def _options(d, target):
    options = {"target": target, "dynamic": d.pick(None, None, True, True, False)}
    if d.chance(0.5):
        options["guard"] = "before"
    if d.chance(0.3):
        options["strategy"] = d.pick("stage", "stage", "recompute", "cut")
    if d.chance(0.15):
        options["arch"] = "x86-64-v3" if target == "cpu" else d.pick("sm_90", "sm_100", "sm_120")
    if target == "cpu" and d.chance(0.2):
        options["small_caches"] = True
    return options
