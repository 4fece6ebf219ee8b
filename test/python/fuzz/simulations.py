"""Draws programs that write to their arguments and loop, with arguments that may share their memory.

Their arithmetic is exact or rounds in one order only, so every byte must be NumPy's, between elements too.
"""

import contextlib
import itertools
import math
import mmap
from dataclasses import dataclass, replace
from random import Random
from unittest import mock

import numpy as np

import fuser
from fuser.frontend.numpy import rolling
from fuser.runtime.pool import guard_pages
from fuser.transforms.driver import compiler
from fuzz.arguments import Array, mprotect
from fuzz.case import Mismatch, quietly, shrunken_caches
from fuzz.statements import ARRAYS, draw_body

EXTENTS = {"cpu": (4, 5, 6, 7, 9, 16, 17, 33, 40, 64, 130, 300), "sim": (4, 5, 6, 7, 9, 16, 17, 33, 64)}
BUDGETS = {"cpu": (300, 3000, 3000, 90_000), "sim": (200, 600, 3000)}
SHARINGS = ("apart",) * 6 + ("same", "halves", "interleaved", "shifted")
"""How the first two arguments lie. Only `shifted` ones, which overlap in part, may be refused."""


@dataclass(frozen=True)
class Simulation:
    lines: tuple
    calls: tuple
    """For each call, the arguments' `Array`s, how they share memory, and the number of steps."""
    options: dict

    def source(self):
        return "\n".join(
            [f"def program({', '.join(ARRAYS)}, steps):", *(f"    {line}" for line in self.lines)]
        )

    def check(self):
        namespace = {"np": np, "fuser": fuser}
        exec(compile(self.source(), "<fuzz>", "exec"), namespace)
        check(namespace["program"], *self.calls, **self.options)

    def script(self):
        lines = [
            *(f"    {call}," for call in self.calls),
            *(f"    {k}={v!r}," for k, v in self.options.items()),
        ]
        imports = "import numpy as np\n\nimport fuser\nfrom fuzz.simulations import Array, check"
        return "\n".join([imports, "\n", self.source(), "\n", "check(", "    program,", *lines, ")", ""])

    def simpler(self):
        """Versions with less in them. Some are no valid programs, and fail in another way."""
        if self.calls[1:]:
            yield from (replace(self, calls=(call,)) for call in self.calls)
        depths = [len(line) - len(line.lstrip()) for line in self.lines]
        for first in reversed(range(len(self.lines) - 1)):
            stop = next(n for n in range(first + 1, len(depths)) if depths[n] <= depths[first])
            yield replace(self, lines=self.lines[:first] + self.lines[stop:])
        for name in self.options.keys() - {"target"}:
            yield replace(self, options={key: value for key, value in self.options.items() if key != name})


def draw_simulations(target, seed):
    return (_draw(Random(f"{seed} {number}"), target) for number in itertools.count())


def _draw(random, target):
    kind = "sim" if target == "sim" else "cpu"
    rank, budget = random.choice((1, 1, 2, 2, 2, 2, 3)), random.choice(BUDGETS[kind])
    dtype = random.choice(("float64", "float32", "int64", "int32", "int32", "int16", "uint8"))
    is_square = rank == 2 and random.random() < 0.3

    def draw_shape():
        while True:
            extents = (*EXTENTS[kind], budget - 1) if rank == 1 else EXTENTS[kind]
            shape = (random.choice(extents),) * rank if is_square else tuple(random.choices(extents, k=rank))
            if math.prod(shape) <= budget:
                return shape

    def draw_array(shape):
        array = Array(dtype, shape)
        if random.random() < 0.25:
            order, steps = (
                tuple(random.sample(range(rank), rank)),
                tuple(random.choices((1, 1, 1, 2, -1), k=rank)),
            )
            array = replace(array, order=order, steps=steps, row_gap=random.choice((0, 0, 3)))
        return array

    dynamic = random.choice((False, False, None, True))
    arrays = tuple(map(draw_array, [draw_shape()] * len(ARRAYS)))
    calls = [(arrays, random.choice(SHARINGS), random.randint(4, 9))]
    if random.random() < 0.4:  # The same sizes, where only overlap tells the calls apart, or else new ones.
        shape = draw_shape() if dynamic else arrays[0].shape
        steps = random.randint(0, 9) if dynamic else calls[0][2]
        calls.append((tuple(replace(array, shape=shape) for array in arrays), random.choice(SHARINGS), steps))
    options = {"target": target, "dynamic": dynamic, "guard": random.choice(("before", "after"))}
    if random.random() < 0.2:
        options["unroll"] = random.choice((2, 3))
    if random.random() < 0.15:
        options["strategy"] = random.choice(("stage", "recompute", "cut"))
    if target == "cpu" and random.random() < 0.25:
        options["small_caches"] = True
    return Simulation(tuple(draw_body(random, rank, dtype, is_square)), tuple(calls), options)


def check(program, *calls, guard="after", unroll=0, strategy="auto", small_caches=False, **options):
    """Raises unless each call, made twice, does what NumPy does. Every loop that can be rolled is."""
    jitted, usual = fuser.jit(program, **options), compiler.pipeline_for
    extra = {"--recompute": f" strategy={strategy}", "--unroll-loops": f" factor={unroll}"}

    def pipeline_for(*args):
        return tuple(flag + extra.get(flag.partition("=")[0], "") for flag in usual(*args))

    with (
        guard_pages(guard),
        shrunken_caches() if small_caches else contextlib.nullcontext(),
        mock.patch.object(compiler, "pipeline_for", pipeline_for),
        mock.patch.object(rolling, "MOST_UNROLLED_WORK", 0),
    ):
        for arrays, sharing, steps in calls:
            for _ in range(2 if options["target"] == "cpu" else 1):  # The second stays in C.
                _check_call(jitted, program, arrays, sharing, steps, guard)


def _check_call(jitted, program, arrays, sharing, steps, guard):
    (ours, our_memory), (theirs, their_memory) = (_arguments(arrays, sharing, guard) for _ in range(2))
    try:
        results = jitted(*ours, steps)
    except fuser.FuserError as error:
        if sharing != "shifted" or "which overlaps" not in str(error):
            raise
        results = expected = ()
    else:
        with quietly():
            expected = program(*theirs, steps)
    for number, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
        if type(actual) is not type(wanted) or np.asarray(actual).dtype != np.asarray(wanted).dtype:
            raise Mismatch(f"wrong type\nresult {number}: {actual!r}, not {wanted!r}")
        _compare(np.asarray(actual), np.asarray(wanted), f"result {number}")
    for name, actual, wanted in zip(ARRAYS, our_memory, their_memory):
        _compare(actual.view(arrays[0].dtype), wanted.view(arrays[0].dtype), f"the memory of {name}")


def _compare(actual, wanted, where):
    if actual.shape != wanted.shape or not np.array_equal(actual, wanted, equal_nan=True):
        places = np.argwhere(actual != wanted)[:4].tolist() if actual.shape == wanted.shape else actual.shape
        raise Mismatch(f"wrong values\n{where}, at {places}")


def _arguments(arrays, sharing, guard):
    """The arrays, and all the memory between the pages that guard them."""
    first, last = arrays[0], len(arrays[0].shape) - 1
    extent = first.shape[last]
    wider = {"halves": 2 * extent, "interleaved": 2 * extent, "shifted": extent + 1}.get(sharing, extent)
    described = [replace(first, shape=(*first.shape[:last], wider)), *arrays[1:]]
    built = [array.build(seed, guard) for seed, array in enumerate(described)]
    memory = [np.asarray(memoryview(array.base))[mmap.PAGESIZE : -mmap.PAGESIZE] for array in built]
    for array, usable in zip(built, memory):
        assert mprotect(usable.ctypes.data, usable.size, mmap.PROT_READ | mmap.PROT_WRITE) == 0
        array.flags.writeable = True
    whole = built[0]
    built[:2] = {
        "apart": built[:2],
        "same": (whole, whole),
        "halves": (whole[..., :extent], whole[..., extent:]),
        "interleaved": (whole[..., ::2], whole[..., 1::2]),
        "shifted": (whole[..., :-1], whole[..., 1:]),
    }[sharing]
    return built, memory
