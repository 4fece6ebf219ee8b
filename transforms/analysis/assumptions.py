"""What concretization has assumed about run-time sizes, and the guards that make it safe."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from fuser.dialects.algebra import (
    NEGATIONS,
    Atom,
    Choice,
    Expr,
    Fact,
    Size,
    Substitution,
    Symbol,
    coefficient,
    compare,
    example,
    leaves,
    nested_atoms,
    split_multiples,
    substitute,
    terms_of,
)
from fuser.dialects.loop_ops import Counts, in_every_iteration
from fuser.dialects.requirement import Requirement, assumption
from fuser.errors import UnsupportedError

_FIRST_COUNTER = 1 << 30
"""The counters' symbols come after all others, as they do in the IR."""


class Assumptions:
    """Turns facts into symbols, and learns from each guard: that two symbols are one, or a lower bound.

    What is learned changes how sizes resolve. `lessons` counts it, so that a caller can go over the function
    again until nothing is new.
    """

    def __init__(self, examples: Mapping[Fact, int], counts: Counts) -> None:
        self.examples: dict[Any, int] = dict.fromkeys(counts, 0)
        self.examples.update(examples)
        self._counts = counts
        self.lessons = 0
        self._guards: dict[tuple[Size, str, Size], Requirement] = {}
        self._known: dict[Atom, Size] = {}
        self._definitions: list[Size] = []
        self._counters: list[Size] = []
        self.resolve = Substitution(self._resolve_atom)
        for number, counter in enumerate(counts):
            assert isinstance(counter, Fact)
            self._counters.append(counter)
            self.bind(counter, Symbol(_FIRST_COUNTER + number, f"i{number}", 0, 0))

    @property
    def guards(self) -> list[Requirement]:
        return list(self._guards.values())

    def definition(self, symbol: Symbol) -> Size:
        number = symbol.number
        return (
            self._definitions[number] if number < _FIRST_COUNTER else self._counters[number - _FIRST_COUNTER]
        )

    def value(self, size: Size) -> int:
        return example(substitute(size, self.examples))

    def symbol(self, definition: Size, least: int | None) -> Symbol:
        number = len(self._definitions)
        self._definitions.append(self._in_facts(definition))
        return Symbol(number, f"s{number}", least, self.value(definition))

    def bind(self, atom: Atom, size: Size) -> None:
        assert atom not in self._known, f"{atom} is learned twice, so concretization would never end"
        self._known[atom] = size
        self.lessons += 1
        self.resolve = Substitution(self._resolve_atom)

    def _varies(self, size: Size) -> bool:
        """Whether it changes from one iteration of a loop to the next."""
        return bool(self._counts) and not leaves(self._in_facts(size)).isdisjoint(self._counts)

    def _in_facts(self, size: Size) -> Size:
        return Substitution(lambda atom: self.definition(atom) if isinstance(atom, Symbol) else None)(size)

    def _resolve_atom(self, atom: Atom) -> Size | None:
        if atom in self._known:
            return self.resolve(self._known[atom])
        if isinstance(atom, Choice) and atom.predicate in ("eq", "ne") and not self._varies(atom):
            # This is how broadcasting is spelled, so it decides structure. Other choices stay for run time.
            holds = self.decide(atom.lhs, atom.predicate, atom.rhs, "a size")
            return self.resolve(atom.if_true if holds else atom.if_false)
        rebuilt = atom.rebuild(self.resolve)
        # Simplifying may uncover a known atom: (n + 3) // 5 is 1 + (n - 2) // 5 once n is at least 2.
        uncovered = isinstance(rebuilt, Expr) and not self._known.keys().isdisjoint(nested_atoms(rebuilt))
        return self.resolve(rebuilt) if uncovered else rebuilt

    def require(self, requirement: Requirement) -> None:
        """Raises the requirement's error if the example breaks it, and otherwise guards it."""
        if self._counts:
            requirement = requirement.with_sizes(self._in_facts)
        for each in in_every_iteration(requirement, self._counts) if self._counts else [requirement]:
            self._require(each)

    def _require(self, requirement: Requirement) -> None:
        at_example = requirement.with_sizes(self.value)
        if not at_example.holds():
            raise at_example.failure()
        resolved = requirement.with_sizes(self.resolve)
        if not resolved.holds():
            guard = requirement.with_sizes(self._in_facts)
            self._guards.setdefault((guard.lhs, guard.predicate, guard.rhs), guard)
            self._learn(resolved.lhs - resolved.rhs, resolved.predicate)

    def decide(self, lhs: Size, predicate: str, rhs: Size, subject: str) -> bool:
        """The comparison's outcome in the example, which is assumed from here on."""
        outcome = bool(compare(predicate, self.value(lhs), self.value(rhs)))
        self.require(assumption(lhs, predicate if outcome else NEGATIONS[predicate], rhs, subject))
        return outcome

    def extent(self, size: Size, subject: str) -> Size:
        """Decides whether an extent is 0, 1 or more. Only in the last case does it stay a run-time value."""
        if self._varies(size):
            raise UnsupportedError(f"{subject} changes from one iteration of a loop to the next")
        value = self.value(size)
        self.decide(size, *(("ge", 2) if value > 1 else ("eq", value)), subject)
        return self.resolve(size) if value > 1 else value

    def factor(self, symbol: Symbol, divisor: Size, least: int = 1) -> None:
        """Assumes that `divisor` divides `symbol`, and names the quotient."""
        self.require(assumption(symbol % divisor, "eq", 0, f"the remainder of {self._in_facts(symbol)}"))
        self.bind(symbol, divisor * self.symbol(symbol // divisor, least))

    def _learn(self, gap: Size, predicate: str) -> None:
        if not isinstance(gap, Expr):
            return
        if predicate == "eq":
            self._learn_equality(gap)
        elif predicate != "ne":
            self._learn_bound((gap if predicate[0] == "g" else -gap) - predicate.endswith("t"))

    def _learn_equality(self, gap: Expr) -> None:
        """Solves gap = 0 for an atom, if the answer is a constant or has no negative term."""
        for atom in sorted(gap.atoms, key=_newest_symbol_first):
            scale = coefficient(gap, atom)
            rest = scale * atom - gap
            if not isinstance(scale, int) or not atom.leaves.isdisjoint(leaves(rest)):
                continue
            solution, leftover = split_multiples(rest, scale)
            plain = all(
                c > 0 and all(isinstance(a, Symbol) for a in atoms) for atoms, c in terms_of(solution)
            )
            if leftover == 0 and (isinstance(solution, int) or (isinstance(atom, Symbol) and plain)):
                self.bind(atom, solution)
                return

    def _learn_bound(self, surplus: Size) -> None:
        """Raises a symbol's lower bound, given that `surplus` is not negative."""
        if not isinstance(surplus, Expr) or len(surplus.atoms) != 1:
            return
        symbol = surplus.atoms[0]
        scale = coefficient(surplus, symbol)
        rest = surplus - scale * symbol
        if isinstance(symbol, Symbol) and isinstance(scale, int) and isinstance(rest, int) and scale > 0:
            self.bind(symbol, Symbol(symbol.number, symbol.name, -(rest // scale), symbol.example))


def _newest_symbol_first(atom: Atom) -> float:
    return -atom.number if isinstance(atom, Symbol) else math.inf
