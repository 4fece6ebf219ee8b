"""Random index expressions, checked against Python's integers.

An expression is built twice from one recipe: with the algebra, which simplifies it, and as a column of plain
integers, one for each sampled assignment of the symbols and variables.
"""

import functools
import itertools
import operator
import os
import random
from dataclasses import dataclass

import pytest

from fuser.dialects import algebra
from fuser.dialects.algebra import (
    Choice,
    Expr,
    Extreme,
    Leaf,
    Quotient,
    Remainder,
    Role,
    Symbol,
    Variable,
    divides,
    recombine,
    split_multiples,
)
from fuser.dialects.algebra.indices import (
    Within,
    conjoin,
    delinearize,
    dense_strides,
    implies,
    offset,
    reshape_groups,
    settle,
    unwrapper,
    within,
)

ROUNDS = int(os.environ.get("FUZZ_ALGEBRA_ROUNDS", 150))
POINTS = 24
FACTORS = (1, 2, 2, 3, 4, 4, 6, 8, 12, 16)


def value(size, point):
    """Evaluates without any of the algebra's own simplifications."""
    if not isinstance(size, Expr):
        return size
    if isinstance(size, Leaf):
        return point[size]
    if not isinstance(size, algebra.Atom):
        return sum(c * algebra.product(value(a, point) for a in atoms) for atoms, c in size.terms)
    fields = [field if isinstance(field, str) else value(field, point) for field in size.fields]
    match size, fields:
        case Quotient(), (a, b):
            return a // b
        case Remainder(), (a, b):
            return a % b
        case Extreme(), (kind, a, b):
            return min(a, b) if kind == "min" else max(a, b)
        case Choice(), (predicate, lhs, rhs, if_true, if_false):
            return if_true if getattr(operator, predicate)(lhs, rhs) else if_false
        case Within(), (position, _):
            return position
    raise NotImplementedError(type(size))


@dataclass
class Sampled:
    size: "int | Expr"
    values: list
    recipe: str

    @property
    def varying(self):
        return isinstance(self.size, Expr) and self.size.varying


class World:
    """Some symbols and variables, and assignments to them that favour the ends of their ranges."""

    def __init__(self, seed):
        self.random = draw = random.Random(seed)
        self.points = [{} for _ in range(POINTS)]
        self.symbols, self.variables, self.made = [], [], []
        for name, least in ("n", 1), ("m", 2), ("z", 0), ("k", None):
            low = -9 if least is None else least
            self._add(
                Symbol(len(self.symbols), name, least, 5),
                lambda _, low=low: low + draw.choice((0, 0, 1, 2, 5, 9, 18)),
            )
        for number in range(3):
            extent = self.divisor().size

            def position(point, extent=extent):
                last = value(extent, point) - 1
                return draw.choice((0, last, draw.randint(0, last)))

            self._add(Variable(Role.AXIS, (number,), extent), position)

    def _add(self, leaf, choose):
        for point in self.points:
            point[leaf] = choose(point)
        sampled = Sampled(leaf, self.column(leaf), f"{leaf}<{leaf.extent if leaf.varying else leaf.least}>")
        (self.variables if leaf.varying else self.symbols).append(sampled)

    def column(self, size):
        return [value(size, point) for point in self.points]

    def constant(self, number):
        return Sampled(number, [number] * POINTS, str(number))

    def apply(self, name, ours, theirs, *operands):
        values = [theirs(*row) for row in zip(*(operand.values for operand in operands))]
        recipe = f"{name}({', '.join(operand.recipe for operand in operands)})"
        result = Sampled(ours(*(operand.size for operand in operands)), values, recipe)
        assert self.column(result.size) == values, f"{recipe} is not {result.size}"
        self.made.append(result)
        return result

    def binary(self, op, a, b):
        return self.apply(op.__name__, op, op, a, b)

    def divisor(self):
        """Fixed at launch and positive at every point, though not always provably so."""
        while True:
            kind = self.random.randrange(8)
            result = self.constant(self.random.choice(FACTORS))
            if kind >= 3:
                result = self.binary(operator.mul, result, self.random.choice(self.symbols[:2]))
            if kind >= 5:
                op = self.random.choice((operator.add, operator.mul, operator.sub))
                result = self.binary(op, result, self.expression(kind - 5, varying=False))
            if min(result.values) > 0:
                return result

    def expression(self, depth, varying=True):
        draw = self.random
        if depth == 0:
            kind = draw.randrange(6)
            if kind == 0:
                return self.constant(draw.randint(-9, 9))
            earlier = [made for made in self.made[-12:] if len(made.recipe) < 120 and varying >= made.varying]
            if kind == 1 and earlier:
                return draw.choice(earlier)
            return draw.choice(self.variables if varying and kind > 2 else self.symbols)

        def operand():
            return self.expression(draw.randrange(depth), varying)

        a = self.expression(depth - 1, varying)
        match draw.randrange(12):
            case 0 | 1:
                return self.binary(operator.add, a, operand())
            case 2:
                return self.binary(draw.choice((operator.sub, operator.mul)), a, operand())
            case 3 | 4:
                return self.binary(operator.add, self.binary(operator.mul, a, self.divisor()), operand())
            case 5 | 6:
                return self.binary(operator.floordiv, a, self.divisor())
            case 7 | 8:
                return self.binary(operator.mod, a, self.divisor())
            case 9:
                ours, theirs = draw.choice(((algebra.minimum, min), (algebra.maximum, max)))
                return self.apply(theirs.__name__, ours, theirs, a, operand())
            case 10:
                name = draw.choice(list(algebra.COMPARISONS))
                return self.apply(
                    f"choose_{name}",
                    lambda *sizes: algebra.choose(name, *sizes),
                    lambda lhs, rhs, yes, no: yes if getattr(operator, name)(lhs, rhs) else no,
                    *(self.expression(draw.randrange(depth), varying=False) for _ in range(4)),
                )
        extent = self.divisor()
        if all(0 <= at < end for at, end in zip(a.values, extent.values)):
            return self.apply("within", within, lambda at, _: at, a, extent)
        return self.apply("ceildiv", algebra.ceildiv, lambda x, y: -(-x // y), a, extent)


@pytest.fixture(params=range(2))
def worlds(request):
    return (World(f"{request.node.name} {seed}") for seed in range(ROUNDS))


def test_simplified_expressions_keep_their_values_and_stay_in_their_bounds(worlds):
    for world in worlds:
        world.expression(4)
        for made in world.made:
            size, context = made.size, f"{made.recipe} = {made.size}"
            assert algebra.least(size) <= min(made.values), context
            assert algebra.greatest(size) >= max(made.values), context
            low, high = map(world.column, algebra.bounds(size))
            assert all(a <= b <= c for a, b, c in zip(low, made.values, high)), context
            factor = algebra.common_factor(size)
            assert all(number % factor == 0 if factor else number == 0 for number in made.values), context
            assert world.column(unwrapper()(size)) == made.values, context


def test_substitution_and_slopes(worlds):
    for world in worlds:
        made = world.expression(3)
        size = unwrapper()(made.size)
        variable = world.random.choice(world.variables).size
        replacement = world.expression(2).size % variable.extent
        moved = [point | {variable: value(replacement, point)} for point in world.points]
        substituted = algebra.substitute(size, {variable: replacement})
        if not any(isinstance(atom, Within) for atom in algebra.nested_atoms(made.size)):
            assert world.column(substituted) == [value(size, point) for point in moved], made.recipe
        assert algebra.substitute(made.size, world.points[0]) == made.values[0], made.recipe
        step = algebra.slope(size, variable)
        for point in world.points if step is not None else ():
            start = value(size, point | {variable: 0})
            assert value(size, point) == start + point[variable] * value(step, point), made.recipe


def test_multiples_and_recombination(worlds):
    for world in worlds:
        position, divisor = world.expression(2), world.divisor()
        whole, rest = split_multiples(position.size, divisor.size)
        assert whole * divisor.size + rest == position.size
        if divides(divisor.size, position.size):
            assert not any(a % b for a, b in zip(position.values, divisor.values))
        shape = [world.divisor().size for _ in range(world.random.randint(1, 4))]
        index = delinearize(position.size, shape)
        if shape[0] != 1:
            assert world.column(offset(index, dense_strides(shape))) == position.values, position.recipe
        strides = [stride * world.random.choice((1, 1, 1, 2, -1)) for stride in dense_strides(shape)]
        address = algebra.total(map(operator.mul, index, strides)) + world.expression(2).size
        address = address * world.random.choice((1, 4, index[-1]))
        assert world.column(recombine(address)) == world.column(address), address


def test_predicates(worlds):
    for world in worlds:
        base = world.expression(1).size
        conditions = [
            base * world.random.choice((1, -1, 0)) + world.expression(world.random.randrange(3)).size
            for _ in range(4)
        ]
        *known, question = conditions
        holds = [all(value(condition, point) >= 0 for condition in known) for point in world.points]
        predicate = conjoin((), known)
        if predicate is None:
            assert not any(holds), known
            continue
        assert [all(value(c, point) >= 0 for c in predicate) for point in world.points] == holds, known
        answers = {number >= 0 for number, inside in zip(world.column(question), holds) if inside}
        assert settle(predicate, question) is None or answers <= {settle(predicate, question)}, conditions
        assert not implies(predicate, (question,)) or answers <= {True}, conditions
        for name in algebra.COMPARISONS:
            seen = set(map(getattr(operator, name), world.column(base), world.column(question)))
            assert algebra.compare(name, base, question) is None or seen == {
                algebra.compare(name, base, question)
            }


def test_reshape_groups_pair_equal_runs(worlds):
    for world in worlds:
        factors = [world.divisor().size for _ in range(4)]
        shapes = []
        for _ in range(2):
            cuts = sorted(world.random.choices(range(5), k=2))
            shapes.append(tuple(algebra.product(factors[a:b]) for a, b in zip((0, *cuts), (*cuts, 4))))
        groups = reshape_groups(*shapes)
        for side, shape in enumerate(shapes):
            assert [axis for group in groups for axis in group[side]] == [
                axis for axis, extent in enumerate(shape) if extent != 1
            ]
        for group in groups:
            old, new = (algebra.product(shape[axis] for axis in axes) for shape, axes in zip(shapes, group))
            assert old == new


@pytest.mark.parametrize("extreme", [algebra.minimum, algebra.maximum])
def test_an_extreme_is_spelled_the_same_in_any_order(extreme):
    a, b, c = (Symbol(number, name, 0, 5) for number, name in enumerate("abc"))
    orders = list(itertools.permutations([a, b + 1, c, a - 2, 7]))
    spellings = {extreme(*order) for order in orders} | {functools.reduce(extreme, order) for order in orders}
    assert len(spellings) == 1


def test_bounds_of_long_products():
    """Multiplied out, each of these would have a million terms."""
    extents = [Symbol(number, f"n{number}", 2, 2) for number in range(20)]
    whole, inner = algebra.product(extents), algebra.product(extents[1:])
    assert algebra.least(whole) == 1 << 20 and algebra.least(whole - inner) == 1 << 19
    assert algebra.greatest(inner - whole) == -(1 << 19)
    draw = random.Random(0)
    for _ in range(40):
        size = algebra.total(
            draw.randint(-3, 3) * algebra.product(draw.sample(extents[:10], 8)) for _ in range(3)
        )
        for _ in range(POINTS):
            point = {extent: draw.choice((2, 2, 3, 50)) for extent in extents}
            assert algebra.least(size) <= value(size, point) <= algebra.greatest(size)
