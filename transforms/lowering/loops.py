"""Emits a nest's serial loops around its body, and picks the variant of the body for each iteration."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial

from mlir import ir

from fuser.dialects.algebra import Size, Variable, bounds, example, least, minimum, slope, substitute
from fuser.dialects.algebra.indices import Oracle, settle
from fuser.dialects.tensor import Use
from fuser.transforms.analysis.demands import Demands
from fuser.transforms.analysis.nests import KernelNests
from fuser.transforms.lowering.carrying import Carry
from fuser.transforms.lowering.elements import Elements, Emitter
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.stretches import Stretch, stretches_of
from fuser.transforms.lowering.variants import Body, form_of

Sink = Callable[[Body, Elements], None]
"""Does something with the values of a body's roots."""

LINEAR_SEARCH = 4


class LoopNest:
    """Loops that compute `roots`. Unless it `splits`, there is one body, with masks.

    The loops in `whole` run to their ends, even where nothing is left to do.
    """

    def __init__(
        self,
        emitter: Emitter,
        nests: KernelNests,
        serial: list[Variable],
        roots: Sequence[Use],
        splits: bool,
        whole: Sequence[Variable],
    ) -> None:
        self._emitter, self._code, self._indexer = emitter, emitter.code, emitter.indexer
        self._certain: set[Size] = set()
        self._trips = {
            loop: loop.extent if loop in whole else self._trip_count(serial[depth:], roots)
            for depth, loop in enumerate(serial)
        }

        def pull(oracle: Oracle) -> Body:
            demands = Demands(lambda c: True if self._indexer.plain(c) in self._certain else oracle(c))
            return Body(demands, list(nests.pull(roots, demands)))

        @cache
        def stretches(innermost: Variable | None) -> list[Stretch]:
            if splits:
                return stretches_of(pull, self._indexer, innermost)
            return [Stretch([], pull(lambda _: None))]

        self._stretches = stretches
        usual = stretches(serial[-1] if serial else None)
        self.likeliest = max(usual, key=lambda stretch: len(stretch.positions or ())).likeliest

    def usual_trips(self, loop: Variable) -> int:
        """In the example call. A loop over a run-time extent may stop well short of its own."""
        return max(1, example(bounds(self._trips.get(loop, loop.extent))[1]))

    def _trip_count(self, loops: list[Variable], roots: Sequence[Use]) -> Size:
        """Stops a loop where nothing is left to do, so that it need not test its way through an overshoot."""
        loop, inner = loops[0], [*loops[1:], *filter(None, [self._indexer.lane])]
        guards = [[self._indexer.plain(condition) for condition in root.predicate] for root in roots]
        trips = loop.extent
        for guard in guards[0]:
            step, others = slope(guard, loop), [slope(guard, variable) for variable in inner]
            if not (
                isinstance(step, int) and step < 0 and all(isinstance(s, int) and s <= 0 for s in others)
            ):
                continue
            if all(any(least(guard - own) >= 0 for own in each) for each in guards):
                slack = substitute(guard, dict.fromkeys([loop, *inner], 0))
                trips = minimum(trips, slack // -step + 1)
                self._certain |= {guard} if not any(others) else set()
        return trips

    def enter(self, loops: Sequence[Variable], inside: Callable[[], None]) -> None:
        _nested(self._indexer, [(loop, self._trips[loop]) for loop in loops], inside)

    def run(self, loops: Sequence[Variable], sink: Sink) -> None:
        """Emits these innermost loops of the nest, and its body."""
        if loops:
            self.enter(loops[:-1], lambda: self._run_stretches(loops[-1], sink))
        else:
            self._run_once(self._stretches(None)[0], sink)

    def _emit(self, body: Body, sink: Sink) -> None:
        sink(body, Elements(self._emitter, body.demands))

    def _run_stretches(self, loop: Variable, sink: Sink) -> None:
        code, indexer = self._code, self._indexer
        for stretch in self._stretches(loop):
            positions, start, stop = stretch.positions, 0, self._trips[loop]
            if positions is not None:
                start, stop = positions.start, minimum(stop, positions.stop)
            entries = [condition for variant in stretch.variants for condition in variant.entry]

            def once(position: ir.Value, stretch: Stretch = stretch) -> None:
                code.remember(loop, position)
                self._run_once(stretch, sink)

            if positions is not None and len(positions) == 1:
                with indexer.pinning(loop, start):
                    reached = code.compare("slt", indexer.value(start), indexer.value(stop))
                    code.when(reached, partial(once, indexer.value(start)))
            elif all(isinstance(slope(condition, loop), int) for condition in entries):
                self._run_innermost(stretch, loop, start, stop, sink)
            else:
                code.loop(indexer.value(start), indexer.value(stop), once)

    def _run_once(self, stretch: Stretch, sink: Sink) -> None:
        code = self._code
        no, yes = code.integer(0, "i1"), code.integer(1, "i1")

        def take(body: Body) -> ir.Value:
            self._emit(body, sink)
            return yes

        if not stretch.variants:
            take(stretch.likeliest)
            return
        taken = self._choose(stretch.variants, take, no)
        if (generic := stretch.generic) is not None:
            code.when(code.compare("eq", taken, no), lambda: self._emit(generic, sink))

    def _run_innermost(self, stretch: Stretch, loop: Variable, first: int, stop: Size, sink: Sink) -> None:
        """Each variant runs for as long as its assumptions hold, in a loop that tests nothing."""
        code, indexer = self._code, self._indexer

        def run_from(start: ir.Value, body: Body) -> ir.Value:
            end = stop
            for condition in map(self._in_worst_lane, body.entry):
                step = slope(condition, loop)
                assert isinstance(step, int)
                end = minimum(end, substitute(condition, {loop: 0}) // -step + 1) if step < 0 else end
            finish, elements = indexer.value(end), Elements(self._emitter, body.demands)
            elements.hoist(loop)

            carry = Carry(self._emitter, body, loop)

            def iteration(position: ir.Value, *carried: ir.Value) -> list[ir.Value]:
                code.remember(loop, position)
                code.forget(loop)
                carry.take_over(elements, carried)
                sink(body, elements)
                return carry.next_values(elements)

            if any(body.roots):
                code.loop(start, finish, iteration, carry.first_values(start, finish))
            return finish

        def advance(position: ir.Value) -> ir.Value:
            code.remember(loop, position)
            reached = self._choose(stretch.variants, lambda body: run_from(position, body), position)
            if (generic := stretch.generic) is None:
                return reached

            def straddle() -> list[ir.Value]:
                self._emit(generic, sink)
                return [code.apply("arith.addi", position, indexer.value(1))]

            return code.when(
                code.compare("eq", reached, position), straddle, lambda: [reached], [position.type]
            )[0]

        if stretch.variants:
            code.advance_until(indexer.value(first), indexer.value(stop), advance)
        else:
            run_from(indexer.value(first), stretch.likeliest)

    def _in_worst_lane(self, condition: Size) -> Size:
        first, step = self._indexer.across_lanes(condition)
        assert isinstance(step, int)
        return first + min(0, step) * ((self._indexer.lanes or 1) - 1)

    def _choose(
        self, variants: list[Body], take: Callable[[Body], ir.Value], otherwise: ir.Value
    ) -> ir.Value:
        """Takes the variant whose assumptions hold in every lane, by bisection if there are many."""
        if not variants:
            return otherwise
        pivot = _pivot(variants) if len(variants) > LINEAR_SEARCH else None
        if pivot is None:
            test, rest = tuple(map(self._in_worst_lane, variants[0].entry)), variants[1:]
            then = lambda: [take(variants[0])]  # noqa: E731
        else:
            condition, above, rest = pivot
            test = (self._in_worst_lane(condition),)
            then = lambda: [self._choose(above, take, otherwise)]  # noqa: E731
        holds, types = self._indexer.condition(test), [otherwise.type]
        return self._code.when(holds, then, lambda: [self._choose(rest, take, otherwise)], types)[0]


def whole_loops(indexer: Indexer, loops: Sequence[Variable], inside: Callable[[], None]) -> None:
    """Emits loops that run to their ends."""
    _nested(indexer, [(loop, loop.extent) for loop in loops], inside)


def _nested(indexer: Indexer, stops: Sequence[tuple[Variable, Size]], inside: Callable[[], None]) -> None:
    if not stops:
        inside()
        return
    loop, stop = stops[0]

    def body(position: ir.Value) -> None:
        indexer.code.remember(loop, position)
        _nested(indexer, stops[1:], inside)

    indexer.code.loop(indexer.value(0), indexer.value(stop), body)


def _pivot(variants: list[Body]) -> tuple[Size, list[Body], list[Body]] | None:
    """A condition that parts the variants evenly, those where it holds, and the rest."""
    form = max(variants[0].samples, key=lambda form: len({variant.samples[form] for variant in variants}))
    middle = sorted(variants, key=lambda variant: variant.samples[form])[len(variants) // 2]
    condition = next((c for c in middle.entry if form_of(c)[:2] == (form, 1)), None)
    if condition is None:
        return None
    sides = [settle(variant.entry, condition) for variant in variants]
    above, below = ([v for v, own in zip(variants, sides) if own is side] for side in (True, False))
    return (condition, above, below) if above and below and None not in sides else None
