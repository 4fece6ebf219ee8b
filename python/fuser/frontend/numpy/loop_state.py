"""What changes from one iteration of a loop to the next, found by comparing before and after.

Two kinds of thing are carried: the contents of memories that the body writes to, and the values that it binds
anew in variables, attributes and items.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fuser.dialects.algebra import Expr, Size, substitute
from fuser.dialects.loop_ops import Carried, Loop, open_counters
from fuser.dialects.source_ops import Undefined
from fuser.frontend.broadcasting import broadcast_to
from fuser.frontend.builder import BOOL, Value
from fuser.frontend.numpy.complex_arrays import TracedComplex, joined
from fuser.frontend.numpy.memory import Contents, Memory
from fuser.frontend.numpy.numbers import INT64_RANGE, TracedFloat, TracedInt, python_int
from fuser.frontend.numpy.operands import as_size, as_value, convert
from fuser.frontend.numpy.places import Part
from fuser.frontend.numpy.proxies import Proxy
from fuser.frontend.numpy.recording import builder
from fuser.frontend.numpy.selection import Selection
from fuser.frontend.numpy.traced import Traced, TracedArray, TracedScalar
from fuser.frontend.numpy.watching import Place, Trial
from fuser.runtime.dtypes import DTYPES
from fuser.signature import Structure, flatten
from fuser.signature.objects import Absent


class Unsteady(Exception):
    """The iterations differ in more than the values that can be carried. Later ones may not."""


class _Nesting(NamedTuple):
    """How a value holds its leaves. A complex array holds two."""

    structure: Structure
    are_complex: tuple[bool, ...]

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        parts = iter(leaves)
        return self.structure.unflatten(
            [joined(next(parts), next(parts)) if is_pair else next(parts) for is_pair in self.are_complex]
        )


def _flattened(value: Any, changed: Collection[int] = ()) -> tuple[list[Any], _Nesting]:
    """It must hold none of the objects whose ids are `changed`, as what they held before is gone."""

    def is_leaf(part: Any) -> bool:
        if id(part) in changed and not issubclass(type(part), Proxy):
            raise Unsteady(f"it changes a {part.__class__.__name__} of its state, and then replaces it")
        return issubclass(type(part), Proxy | Traced)

    leaves, structure = flatten(value, is_leaf)
    parts = [part for leaf in leaves for part in (leaf.pair if isinstance(leaf, TracedComplex) else [leaf])]
    return parts, _Nesting(structure, tuple(isinstance(leaf, TracedComplex) for leaf in leaves))


def _is_size(number: Any) -> bool:
    return isinstance(number, TracedInt) or (type(number) is int and number in INT64_RANGE)


def _is_data(leaf: Any) -> bool:
    if type(leaf) is Selection:  # Its length is not fixed.
        return False
    if isinstance(leaf, TracedArray | TracedScalar | TracedFloat) or type(leaf) is float or _is_size(leaf):
        return True
    return (type(leaf) is np.ndarray or isinstance(leaf, np.generic)) and leaf.dtype in DTYPES.values()


def _describe(leaf: Any) -> str:
    if isinstance(leaf, np.ndarray) and _is_data(leaf):
        return f"{leaf.dtype}{list(as_value(leaf).example_shape)}"
    return str(leaf.__class__.__name__)


def _are_alike(old: Any, new: Any) -> bool:
    if not (_is_data(old) and _is_data(new) and old.__class__ is new.__class__):
        return False
    if not isinstance(old, np.ndarray):
        return True
    a, b = as_value(old), as_value(new)
    extents = (builder().decide(m, "eq", n) for m, n in zip(a.shape, b.shape))
    return (a.dtype, a.rank) == (b.dtype, b.rank) and all(extents)


@dataclass
class _Leaf:
    """Part of what a place holds. It is constant, or an integer with a `stride`, or else carried."""

    first: Any
    second: Any
    stride: Size | None = None

    @property
    def is_constant(self) -> bool:
        a, b = self.first, self.second
        return a is b or (type(a) is type(b) and type(a) in (bool, int, str) and a == b)


class Pattern:
    """How the live places differ after a trial's iterations. With `as_data`, no integer stays a size."""

    def __init__(self, trial: Trial, dead: Collection[Place], as_data: bool) -> None:
        self.trial, self.dead = trial, dead
        self.places: dict[Place, tuple[_Nesting, list[_Leaf]]] = {}
        owners = {id(place.owner) for place in trial.places if isinstance(place, Part)}
        for place, before in trial.places.items():
            after = place.get()
            if place not in dead and after is not before:
                (old, structure), (new, changed) = _flattened(before, owners), _flattened(after)
                if structure != changed:
                    raise Unsteady("its state is nested differently after an iteration")
                self.places[place] = structure, [_compared(a, b, as_data) for a, b in zip(old, new)]

    @property
    def rebound(self) -> list[_Leaf]:
        """The arrays that places hold in the stead of others."""
        changed = (leaf for _, own in self.places.values() for leaf in own if not leaf.is_constant)
        return [leaf for leaf in changed if isinstance(leaf.second, TracedArray)]

    @property
    def exchanges_memory(self) -> bool:
        """Whether an array that is written changes places, so that the iterations may take turns."""
        involved = (array for leaf in self.rebound for array in (leaf.first, leaf.second))
        is_written = any(_memory_of(array) in self.trial.memories for array in involved)
        return is_written and any(leaf.second.memory.made_at < self.trial.started_at for leaf in self.rebound)

    @property
    def goes_round(self) -> bool:
        """Whether some places only hand their arrays to each other."""
        moved = self.rebound
        for _ in self.rebound:
            moved = [leaf for leaf in moved if any(leaf.second is other.first for other in moved)]
        return bool(moved)

    def given_up(self) -> list[Memory]:
        """The memories that are written through a place which then holds another."""
        memories = (_memory_of(leaf.first) for leaf in self.rebound)
        return [memory for memory in memories if memory is not None and memory in self.trial.memories]

    def require_own_memories(self) -> None:
        """Once memory is written, it matters who shares it."""
        if not self.given_up() and not self.exchanges_memory:
            return
        firsts = [_memory_of(leaf.first) for leaf in self.rebound]
        seconds = [leaf.second.memory for leaf in self.rebound]
        views = any(
            getattr(array, "path", ()) for leaf in self.rebound for array in (leaf.first, leaf.second)
        )
        strangers = (m for m in seconds if m.made_at < self.trial.started_at and m not in firsts)
        if views or len(set(firsts)) < len(firsts) or len(set(seconds)) < len(seconds) or any(strangers):
            raise Unsteady("it writes to an array whose memory its state shares in a way that changes")


def _memory_of(array: Any) -> Memory | None:
    return array.memory if isinstance(array, TracedArray) else None


def _compared(first: Any, second: Any, as_data: bool) -> _Leaf:
    leaf = _Leaf(first, second)
    if as_data and type(first) in (bool, int, float):
        return _as_data(first, second)
    if leaf.is_constant:
        return leaf
    if _is_size(first) and _is_size(second) and not as_data:
        leaf.stride = as_size("loop", second) - as_size("loop", first)
    elif as_data and isinstance(first, TracedInt | TracedFloat):
        return _as_data(first, second)
    elif not _are_alike(first, second):
        raise Unsteady(f"its state changes from {_describe(first)} to {_describe(second)}")
    return leaf


def _as_data(first: Any, second: Any) -> _Leaf:
    """A Python number takes the type that the body gives it."""
    if first is second:
        return _Leaf(first, second)
    if not (_is_data(second) or type(second) is bool) or as_value(second).rank:
        raise Unsteady(f"its state changes from {_describe(first)} to {_describe(second)}")
    value = as_value(second)
    if not np.can_cast(np.result_type(first.__class__(0), value.dtype), value.dtype):
        raise Unsteady(f"its state changes from {_describe(first)} to {_describe(second)}")
    return _Leaf(_like(second, convert("loop", first, value.dtype)), _like(second, value))


def _like(leaf: Any, value: Value) -> Any:
    """A stand-in for the same type."""
    if isinstance(leaf, np.ndarray):
        return TracedArray(value)
    return TracedScalar(value) if isinstance(leaf, np.generic) else TracedFloat(value)


class Body:
    """One iteration that stands for all. Creating it puts what is carried into the places and memories."""

    def __init__(self, pattern: Pattern, counter: Expr) -> None:
        self._pattern, self._counter = pattern, counter
        self._state: list[Carried] = []
        self._yields: list[Value] = []
        given_up = pattern.given_up()
        self._memories = {m: self._carry(m.read()) for m in pattern.trial.memories if m not in given_up}
        for memory, value in self._memories.items():
            memory.replace(Contents(value))
        self._heads: dict[Place, list[tuple[Any, Value | None]]] = {}
        for place, (structure, own) in pattern.places.items():
            self._heads[place] = [self._head(leaf) for leaf in own]
            place.set(structure.unflatten(head for head, _ in self._heads[place]))

    def _carry(self, initial: Value) -> Value:
        carried = initial.derive(Carried, self._counter, len(self._state))
        assert isinstance(carried.tensor, Carried)
        self._state.append(carried.tensor)
        self._yields.append(carried)
        return carried

    def _head(self, leaf: _Leaf) -> tuple[Any, Value | None]:
        if leaf.stride is not None:
            return python_int(as_size("loop", leaf.first) + leaf.stride * self._counter), None
        if leaf.is_constant:
            return leaf.first, None
        carried = self._carry(as_value(leaf.first))
        return _like(leaf.second, carried), carried

    def _yield(self, carried: Value, value: Value) -> int:
        assert isinstance(carried.tensor, Carried)
        self._yields[carried.tensor.number] = broadcast_to(value, carried.shape)
        return carried.tensor.number

    def close(self, trial: Trial, count: Size | None, condition: Place | None) -> None:
        """After the `trial` of it: makes the loop, and leaves its results where the last iteration would."""
        if trial.effect:
            raise Unsteady(trial.effect)
        heads = {_memory_of(head) for own in self._heads.values() for head, _ in own}
        if any(memory not in self._memories and memory not in heads for memory in trial.memories):
            raise Unsteady("its iterations write to different arrays")
        Pattern(trial, self._pattern.dead, as_data=count is None).require_own_memories()
        memories = {memory: self._yield(carried, memory.read()) for memory, carried in self._memories.items()}
        places = {
            place: self._ending(place, before, memories, count) for place, before in trial.places.items()
        }
        carried_condition = None if condition is None else self._heads[condition][0][1]
        finals = self._finals(count, carried_condition)
        for memory, number in memories.items():
            memory.replace(Contents(finals[number]))
        for place, ending in places.items():
            if ending is not None:
                place.set(ending(finals))

    def maybe_shared(self, trial: Trial, count: Size) -> set[Memory]:
        """Memories of which two may be one after the loop, as places pass arrays on. It comes before `close`.

        The IR carries values, so it forgets which array a place took over from another. That is of no
        account if each was made by an iteration, for one place, and the first ones have left by the end.
        """
        held = {place: list(map(_memory_of, _flattened(place.get())[0])) for place in trial.places}
        successors = {
            head.memory: successor
            for place, heads in self._heads.items()
            for (head, carried), successor in zip(heads, held[place])
            if carried is not None and isinstance(head, TracedArray) and successor is not None
        }
        passing = {memory for memories in held.values() for memory in memories if memory in successors}
        if not passing:
            return set()
        handovers, are_new = 0, True
        while passing and handovers <= len(successors):
            origins = {successors[memory] for memory in passing}
            passing = {memory for memory in origins if memory in successors}
            are_new &= all(memory.made_at > trial.started_at for memory in origins - passing)
            handovers += 1
        are_distinct = len(set(successors.values())) == len(successors)
        if not passing and are_new and are_distinct and builder().decide(count, "gt", handovers):
            return set()
        firsts = (_memory_of(leaf.first) for leaf in self._pattern.rebound)
        return {*successors, *successors.values(), *filter(None, firsts)}

    def _finals(self, count: Size | None, condition: Value | None) -> list[Value]:
        """The loop's results. It has the condition last in its state."""
        state = sorted(self._state, key=lambda carried: condition is not None and carried is condition.tensor)
        yields = tuple(self._yields[carried.number].tensor for carried in state)
        loop = builder().emit(BOOL, Loop, self._counter, count, tuple(state), yields).tensor
        assert isinstance(loop, Loop)
        finals = sorted(loop.finals(), key=lambda final: final.carried.number)
        return [Value(builder(), final, value.dtype) for final, value in zip(finals, self._yields)]

    def _ending(
        self, place: Place, before: Any, memories: dict[Memory, int], count: Size | None
    ) -> Callable[[list[Value]], Any] | None:
        """A way to what the place holds after the loop, unless it holds that already."""
        after = place.get()
        if place not in self._heads and (after is before or after is Absent):
            return None
        if place not in self._heads and place not in self._pattern.dead:
            raise Unsteady("its iterations change different variables")
        parts, structure = _flattened(after)
        if place in self._heads:
            expected, own = self._pattern.places[place]
            if structure != expected:
                raise Unsteady("its state is nested differently after an iteration")
            numbers = list(self._next_entries(own, self._heads[place], parts, memories))
        else:
            numbers = [self._last_value(part, memories) for part in parts]

        def final(part: Any, number: int | None, finals: list[Value]) -> Any:
            if number is not None:
                return _like(part, finals[number])
            if isinstance(part, TracedInt) and count is not None:
                return python_int(substitute(part.integer, {self._counter: count - 1}))
            return part

        def ending(finals: list[Value]) -> Any:
            new = [final(part, number, finals) for part, number in zip(parts, numbers)]
            return after if all(a is b for a, b in zip(new, parts)) else structure.unflatten(new)

        return ending

    def _next_entries(
        self,
        own: list[_Leaf],
        heads: list[tuple[Any, Value | None]],
        parts: list[Any],
        memories: dict[Memory, int],
    ) -> Iterator[int | None]:
        """For each leaf of a live place, the entry that gives its last value, unless its memory will."""
        for leaf, (head, carried), part in zip(own, heads, parts):
            if leaf.stride is not None:
                if not _is_size(part) or as_size("loop", part) != as_size("loop", head) + leaf.stride:
                    raise Unsteady("an integer changes by different amounts")
            elif carried is None:
                if not _Leaf(head, part).is_constant:
                    raise Unsteady("its iterations change different variables")
            else:
                part = (
                    _as_data(head, part).second
                    if isinstance(head, TracedFloat) and part is not head
                    else part
                )
                if not _are_alike(head, part):
                    raise Unsteady(f"its state changes from {_describe(head)} to {_describe(part)}")
                number = self._yield(carried, as_value(part))
                if not isinstance(part, TracedArray):
                    yield number
                    continue
                if part.path or not self._changes(part.value):
                    self._last_value(part, memories)
                else:
                    memories.setdefault(part.memory, number)
            yield None

    def _last_value(self, part: Any, memories: dict[Memory, int]) -> int | None:
        """Carries something that the body only leaves behind. It is dropped again if nothing uses it."""
        if isinstance(part, TracedArray):
            memory = part.memory
            is_new = memory not in memories and type(memory) is Memory and not memory.contents.spoiled
            if is_new and (number := self._left_behind(memory.read())) is not None:
                memories[memory] = number
            return None
        return self._left_behind(part.value) if isinstance(part, TracedFloat | TracedScalar) else None

    def _left_behind(self, value: Value) -> int | None:
        if not self._changes(value):
            return None
        nothing = builder().emit(value.dtype, Undefined, value.shape, value.tensor.dtype)
        return self._yield(self._carry(nothing), value)

    def _changes(self, value: Value) -> bool:
        return self._counter in open_counters([value.tensor])
