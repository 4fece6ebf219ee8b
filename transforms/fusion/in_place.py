"""Decides which updates happen in place, and whose memory each of those, and each loop, takes over.

It follows chains of updates and loops backwards, from what must end in memory: a written argument, a loop's
state, a result. A scatter is always in place. Memory has one taker. A chain that starts from what is taken
already starts from a copy.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from fuser.dialects.algebra import Size, example
from fuser.dialects.function import Function
from fuser.dialects.loop_ops import Carried, Final, Loop, Nesting
from fuser.dialects.scatter_ops import Scatter
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.tensor import Tensor, Use
from fuser.dialects.update_ops import Update
from fuser.dialects.view_ops import Broadcast
from fuser.transforms.analysis.demands import positions_of
from fuser.transforms.analysis.frame import frame_variables
from fuser.transforms.analysis.overlap import reads_what_it_overwrites
from fuser.transforms.fusion.segments import SMALL

LARGE_SHARE = 0.5
"""From here, writing all of a new tensor moves fewer bytes than writing the window twice."""
MOST_INLINED_UPDATES = 8
"""Each can add a read of the one before, so a long chain grows exponentially when it is inlined."""
MOST_INLINED_IN_RESULT = 2
"""A large result is in memory anyway, so its updates cost only their launches."""


class _Slot(NamedTuple):
    """A place that needs a tensor in memory: a field of an op, or a result's number."""

    user: Tensor | None
    field: str | int


def with_updates_in_place(function: Function) -> Function:
    if function.written or any(isinstance(tensor, Update | Scatter | Loop) for tensor in function.tensors()):
        return _Chooser(function).rewritten()
    return function


def _origin(tensor: Tensor) -> Tensor:
    """What a chain of updates and loops starts from."""
    while isinstance(tensor, Update | Scatter | Final):
        tensor = tensor.carried.initial if isinstance(tensor, Final) else tensor.target
    return tensor


class _Chooser:
    def __init__(self, function: Function) -> None:
        self._function, tensors = function, function.tensors()
        self._order, self._nesting = positions_of(tensors), Nesting(tensors)
        self._users: dict[Tensor, list[Tensor]] = defaultdict(list)
        for tensor in tensors:
            for operand in tensor.operands:
                self._users[operand].append(tensor)
        self._in_place: set[Tensor] = set()
        self._taken: set[Tensor] = set()
        self._placed: set[Tensor] = set()
        """The entries of loops' states whose first values have been given memory."""
        self._moving: set[Tensor] = set()
        """Those that do not always end in the memory that they started in."""
        self._copied: set[_Slot] = set()
        self._written_over: dict[_Slot, Tensor] = {}
        self._choose()

    def _choose(self) -> None:
        function, loops = self._function, self._nesting.loops.values()
        for loop in reversed(loops):
            # An entry that is updated has the first claim to its own memory.
            for carried, new in sorted(
                zip(loop.state, loop.yields), key=lambda pair: _origin(pair[1]) is not pair[0]
            ):
                if not self._claim(_Slot(carried, "yield"), new, loop.counter, carried):
                    self._moving.add(carried)
            self._place_inner_loops(loop.counter)
        for number, (position, result) in enumerate(function.written.items(), len(function.returned)):
            self._claim(_Slot(None, number), result, None, function.parameter(position))
        unclaimed = {}
        for number, result in enumerate(function.returned):
            edges = self._small_updates(result) if example(result.size) > SMALL else []
            if (
                isinstance(result, Final | Scatter)
                or len(edges) > MOST_INLINED_IN_RESULT
                or self._gains(result, None)
            ):
                self._claim(_Slot(None, number), result, None)
            else:
                unclaimed[_Slot(None, number)] = result
        self._place_inner_loops(None)
        self._copied.update(slot for slot, result in unclaimed.items() if result in self._in_place)

    def _place_inner_loops(self, scope: Size | None) -> None:
        """Gives memory to the loops and the updates of a scope that nothing has asked for."""
        for tensor in reversed(self._order):
            if not isinstance(tensor, Loop | Update | Scatter) or self._nesting.scope(tensor) != scope:
                continue
            if isinstance(tensor, Loop):
                for carried in (entry for entry in tensor.state if entry not in self._placed):
                    self._placed.add(carried)
                    self._claim(_Slot(carried, "initial"), carried.initial, scope)
            elif self._gains(tensor, scope) or (isinstance(tensor, Scatter) and tensor not in self._taken):
                self._claim(_Slot(tensor, "itself"), tensor, scope)

    def _gains(self, tensor: Tensor, scope: Size | None) -> bool:
        """Whether it ends a chain of small updates that is better in place, whoever needs it."""
        updates = [] if tensor in self._taken else self._small_updates(tensor)
        return len(updates) > MOST_INLINED_UPDATES or any(
            self._is_spare(u.target, scope) for u in updates[-1:]
        )

    def _small_updates(self, tensor: Tensor) -> list[Update]:
        updates = []
        while isinstance(tensor, Update) and tensor not in self._in_place and tensor.share < LARGE_SHARE:
            updates.append(tensor)
            tensor = tensor.target
        return updates

    def _is_spare(self, tensor: Tensor, scope: Size | None) -> bool:
        """Whether it has memory of the function's own, which is free for a step of this scope to take."""
        is_ours = isinstance(tensor, Carried | Final)
        return is_ours and tensor not in self._taken and self._nesting.scope(tensor) == scope

    def _claim(self, slot: _Slot, tensor: Tensor, scope: Size | None, home: Tensor | None = None) -> bool:
        """Gets the slot its tensor in memory of its own. True if that is `home`'s, as an argument must be."""
        stays = True
        for link in self._chain(tensor, scope, home):
            self._taken.add(link)
            if isinstance(link, Update | Scatter):
                self._in_place.add(link)
                if isinstance(link, Update):
                    self._own(_Slot(link, "value"), link.value, scope)
                slot, tensor = _Slot(link, "target"), link.target
            else:
                assert isinstance(link, Final)
                self._placed.add(link.carried)
                stays &= link.carried not in self._moving
                slot, tensor = _Slot(link.carried, "initial"), link.carried.initial
        if tensor not in self._taken and tensor is home:
            self._taken.add(tensor)
        elif home is not None and (not isinstance(home, Carried) or self._can_overwrite(home, tensor)):
            self._written_over[slot] = home
            self._taken.add(home)
            self._own(slot, tensor, scope)
        elif self._is_spare(tensor, scope):
            self._taken.add(tensor)
            stays = False
        else:
            self._own(slot, tensor, scope)
            stays = False
        return stays

    def _own(self, slot: _Slot, tensor: Tensor, scope: Size | None) -> None:
        """Has a kernel of this scope write the tensor, for this slot alone."""
        may_be_in_memory = tensor.in_memory or (isinstance(tensor, Update) and slot.field == "value")
        # Its other users compute it for themselves, and need not run before the overwrite.
        is_shared_fill = isinstance(tensor, Broadcast) and not tensor.source.rank and self._users[tensor][1:]
        if (
            may_be_in_memory
            or is_shared_fill
            or tensor in self._taken
            or self._nesting.scope(tensor) != scope
        ):
            self._copied.add(slot)
        else:
            self._taken.add(tensor)

    def _chain(self, tensor: Tensor, scope: Size | None, home: Tensor | None) -> list[Tensor]:
        """The updates and loops that are to share one buffer, latest first."""
        links: list[Tensor] = []
        is_for_argument = home is not None and scope is None
        while tensor not in self._taken and self._nesting.scope(tensor) == scope:
            if isinstance(tensor, Update | Scatter) and tensor not in self._in_place:
                links.append(tensor)
                tensor = tensor.target
            elif isinstance(tensor, Final) and tensor.carried not in self._placed:
                if is_for_argument and tensor.carried in self._moving:
                    break
                links.append(tensor)
                tensor = tensor.carried.initial
            else:
                break
        is_in_memory = (tensor is home and tensor not in self._taken) or self._is_spare(tensor, scope)
        kept = len(links)
        for position, link in reversed(list(enumerate(links))):
            if isinstance(link, Final | Scatter):
                is_in_memory = True
            elif isinstance(link, Update) and self._is_better_whole(link, is_in_memory, scope):
                kept, is_in_memory = position, False
        return links[:kept]

    def _is_better_whole(self, update: Update, is_in_memory: bool, scope: Size | None) -> bool:
        """A large one is, if its target is not in memory yet, or if buffers can alternate and would help."""
        if update.share < LARGE_SHARE:
            return False
        return not is_in_memory or (scope is not None and self._reads_neighbours(update))

    def _can_overwrite(self, carried: Carried, new: Tensor) -> bool:
        """Whether an entry's next value can go where the entry is, as it needs no neighbours."""
        is_updated = any(isinstance(user, Carried) or user in self._in_place for user in self._users[carried])
        is_yielded = any(isinstance(user, Loop) and carried in user.yields for user in self._users[carried])
        if carried in self._taken or is_updated or is_yielded:
            return False
        inlined = new
        while isinstance(inlined, Update) and inlined not in self._in_place:
            if inlined.share >= LARGE_SHARE and self._reads_neighbours(inlined):
                return False
            inlined = inlined.target
        updates = (
            user for user in self._users[carried] if isinstance(user, Update) and user.target is carried
        )
        if inlined is not carried and any(updates):
            return False
        return not self._is_spare(new, carried.counter) and not self._reads_neighbours(
            Update.of_whole(carried, new), new
        )

    def _reads_neighbours(self, update: Update, value: Tensor | None = None) -> bool:
        """An estimate, which takes reductions and other updates to be done by earlier kernels."""
        value = value or update.value
        at = frame_variables(value.shape)
        return reads_what_it_overwrites(
            update,
            [Use(value, at, ())],
            update.target_index(at),
            self._order,
            lambda tensor: (
                tensor.reduces
                or tensor in self._in_place
                or (isinstance(tensor, Update) and tensor is not value)
            ),
        )

    def rewritten(self) -> Function:
        new: dict[Tensor, Tensor] = {}
        for tensor in self._order:
            new[tensor] = self._rewritten(tensor, new)
        results = [
            self._filled(_Slot(None, number), result, new)
            for number, result in enumerate(self._function.results)
        ]
        return replace(self._function.with_tensors(new), results=results)

    def _rewritten(self, tensor: Tensor, new: dict[Tensor, Tensor]) -> Tensor:
        if isinstance(tensor, Carried):
            return replace(tensor, initial=self._filled(_Slot(tensor, "initial"), tensor.initial, new))
        if isinstance(tensor, Loop):
            yields = (
                self._filled(_Slot(old, "yield"), value, new)
                for old, value in zip(tensor.state, tensor.yields)
            )
            return replace(tensor.updated(new.__getitem__), yields=tuple(yields))
        if isinstance(tensor, Update) and tensor in self._in_place:
            target, value = (
                self._filled(_Slot(tensor, name), getattr(tensor, name), new) for name in ("target", "value")
            )
            return replace(tensor, target=target, value=value, in_place=True)
        if isinstance(tensor, Scatter):
            target = self._filled(_Slot(tensor, "target"), tensor.target, new)
            return replace(tensor.updated(new.__getitem__), target=target).parted()
        return tensor.updated(new.__getitem__)

    def _filled(self, slot: _Slot, old: Tensor, new: dict[Tensor, Tensor]) -> Tensor:
        tensor = new[old]
        if slot in self._copied or (tensor.in_memory and slot in self._written_over):
            tensor = Stage(
                tensor, "global", reason="its memory is not free to be overwritten", location=old.location
            )
        if slot not in self._written_over:
            return tensor
        home = self._written_over[slot]
        return Update.of_whole(new.get(home, home), tensor)
