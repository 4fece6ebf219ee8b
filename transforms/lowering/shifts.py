"""Computes each element once where a loop wants a tensor at several shifts along its lanes.

A box filter wants t[j], t[j + 1], ... t[j + 4]. The loop evaluates only the last of these vectors, and
carries it. Each of the others is one shuffle of that vector and the one from the iteration before.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from mlir import ir

from fuser.dialects.algebra import Variable, constant_part, leaves, slope
from fuser.dialects.algebra.indices import Index
from fuser.dialects.gather_ops import lookups_in
from fuser.dialects.tensor import Tensor, topological
from fuser.transforms.lowering.code import Code
from fuser.transforms.lowering.elements import Elements, Shifted
from fuser.transforms.lowering.indexer import Indexer
from fuser.transforms.lowering.variants import Body


@dataclass(frozen=True)
class Line:
    """Vectors of a tensor: the one at `leader`, and those that are so many lanes `behind` it."""

    tensor: Tensor
    lanes: int
    leader: Index
    behind: dict[Index, int]

    def before_first(self, code: Code, elements: Elements) -> ir.Value:
        """What an iteration before the first would have left, in the lanes that are used."""
        last = max(self.behind, key=self.behind.__getitem__)
        vector, unused = self._vector(code, elements, last), self.lanes - self.behind[last]
        return code.shuffle(vector, vector, [max(0, lane - unused) for lane in range(self.lanes)])

    def follow(self, elements: Elements, previous: ir.Value) -> None:
        for index, lag in self.behind.items():
            picks = range(self.lanes - lag, 2 * self.lanes - lag)
            elements.shifted[self.tensor, index] = Shifted(previous, self.leader, picks)

    def leading(self, code: Code, elements: Elements) -> ir.Value:
        return self._vector(code, elements, self.leader)

    def _vector(self, code: Code, elements: Elements, index: Index) -> ir.Value:
        return code.splat(elements.value(self.tensor, index), self.lanes)


def lines_of(body: Body, loop: Variable, indexer: Indexer) -> list[Line]:
    """Users come first, as a vector that is shuffled needs nothing of its producers."""
    demands, lanes = body.demands, indexer.lanes
    if lanes is None or not any(len(own) > 1 and _is_worth_it(t) for t, own in demands.wanted.items()):
        return []
    lines: list[Line] = []
    roots = list(filter(None, body.roots))
    needed = {(root.tensor, root.at) for root in roots}
    for tensor in reversed(topological([root.tensor for root in roots])):
        indices = [index for index in demands.wanted.get(tensor, ()) if (tensor, index) in needed]
        in_line = _by_shift(body, tensor, indices, loop, indexer) if _is_worth_it(tensor) else ()
        own = [line for shifts in in_line for line in _within_a_vector(tensor, shifts, lanes)]
        evaluated = (index for index in indices if not any(index in line.behind for line in own))
        needed |= {
            (use.tensor, use.at) for index in evaluated for use in demands.uses.get((tensor, index), ())
        }
        lines += own
    return lines


def _is_worth_it(tensor: Tensor) -> bool:
    """A load is as quick as a shuffle, and a mask is slow to shuffle."""
    return tensor.computes and tensor.dtype != "i1"


def _by_shift(
    body: Body, tensor: Tensor, indices: Sequence[Index], loop: Variable, indexer: Indexer
) -> Iterable[dict[int, Index]]:
    """Groups the indices that each iteration moves on by one vector, and that differ by a number of lanes."""
    groups: dict[Hashable, dict[int, Index]] = {}
    moving = {loop, indexer.lane}
    for index in indices:
        predicate, plain = body.demands.wanted[tensor][index], tuple(map(indexer.plain, index))
        axes = [axis for axis, at in enumerate(plain) if moving & leaves(at)]
        if len(axes) != 1 or moving & leaves(*predicate) or lookups_in(*index, *predicate):
            continue
        position, others = plain[axes[0]], plain[: axes[0]] + plain[axes[0] + 1 :]
        if indexer.across_lanes(position)[1] == 1 and slope(position, loop) == indexer.lanes:
            shift = constant_part(position)
            groups.setdefault((axes[0], position - shift, others, predicate), {})[shift] = index
    return groups.values()


def _within_a_vector(tensor: Tensor, by_shift: dict[int, Index], lanes: int) -> Iterator[Line]:
    shifts = sorted(by_shift)
    while shifts:
        leader = shifts.pop()
        if behind := {by_shift[shift]: leader - shift for shift in shifts if leader - shift <= lanes}:
            yield Line(tensor, lanes, by_shift[leader], behind)
            del shifts[-len(behind) :]
