"""Builds the ops of a kernel's body: structured control flow, with values remembered by scope."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from mlir import ir

from fuser.dialects.algebra import Atom, Expr
from fuser.dialects.attributes import scalar_attribute
from fuser.dialects.compute_ops import PREDICATES
from fuser.dialects.source_ops import Constant
from fuser.transforms.maths.conversion_choices import ANY_ORDER
from fuser.transforms.maths.emit import indexing

Body = Callable[..., "Sequence[ir.Value] | None"]


@dataclass
class Scope:
    point: ir.InsertionPoint
    opener: ir.Operation | None = None
    """The op whose region this is."""
    known: dict[Hashable, Any] = field(default_factory=dict)


def lanes_of(value: ir.Value) -> int | None:
    declared = value.type
    return declared.shape[0] if isinstance(declared, ir.VectorType) else None


def element_of(value: ir.Value) -> str:
    declared = value.type
    return str(declared.element_type if isinstance(declared, ir.VectorType) else declared)


class Code:
    """Values are scalars or vectors. An op on both kinds broadcasts the scalars."""

    def __init__(self, entry: ir.Block, location: ir.Location) -> None:
        self.location = location
        self._types: dict[tuple[str, int | None], ir.Type] = {}
        self.scopes = [Scope(ir.InsertionPoint(entry))]
        # Constants and parameters go before this op, so that every scope can use them.
        self._prologue_end = self.create("arith.constant", ["i1"], value=ir.BoolAttr.get(True))

    def type(self, element: str, lanes: int | None = None) -> ir.Type:
        if (element, lanes) not in self._types:
            self._types[element, lanes] = ir.Type.parse(f"vector<{lanes}x{element}>" if lanes else element)
        return self._types[element, lanes]

    def create(
        self,
        name: str,
        types: Sequence[ir.Type | str],
        *operands: ir.Value,
        regions: int = 0,
        **attributes: Any,
    ) -> ir.Operation:
        results = [self.type(given) if isinstance(given, str) else given for given in types]
        point = self.scopes[-1].point
        return ir.Operation.create(name, results, operands, attributes, None, regions, self.location, point)

    def op(self, name: str, result: ir.Type | str, *operands: ir.Value, **attributes: Any) -> ir.Value:
        return self.create(name, [result], *operands, **attributes).result

    def attribute(self, value: int, dtype: str = "i64") -> ir.Attribute:
        return ir.IntegerAttr.get(self.type(dtype), value)

    def recall(self, key: Hashable) -> Any:
        for scope in reversed(self.scopes):
            if key in scope.known:
                return scope.known[key]
        return None

    def depth_of(self, key: Hashable) -> int:
        return next(depth for depth in reversed(range(len(self.scopes))) if key in self.scopes[depth].known)

    def remember(self, key: Hashable, value: Any) -> Any:
        self.scopes[-1].known[key] = value
        return value

    def forget(self, loop: Atom) -> None:
        """Hides what enclosing scopes computed from an earlier value of a loop's variable."""
        for scope in self.scopes[self._outer_binding(loop) : -1]:
            for key in scope.known:
                size = key[1] if isinstance(key, tuple) and key[0] == "holds" else key
                if isinstance(size, Expr) and size is not loop and loop in size.leaves:
                    self.scopes[-1].known[key] = None

    def _outer_binding(self, loop: Atom) -> int:
        return next((depth for depth, scope in enumerate(self.scopes) if loop in scope.known), 0)

    @contextmanager
    def hoisted(self, depth: int) -> Iterator[None]:
        """Emits into an enclosing scope, before the op that is open in it."""
        scopes = self.scopes
        if depth + 1 < len(scopes):
            point = ir.InsertionPoint(scopes[depth + 1].opener)
            self.scopes = [*scopes[:depth], replace(scopes[depth], point=point)]
        yield
        self.scopes = scopes

    def in_prologue(self, key: Hashable, make: Callable[[], ir.Value]) -> ir.Value:
        known, scopes = self.scopes[0].known, self.scopes
        if key not in known:
            self.scopes = [Scope(ir.InsertionPoint(self._prologue_end), None, known)]
            known[key] = make()
            self.scopes = scopes
        return known[key]

    def constant(self, constant: Constant) -> ir.Value:
        def make() -> ir.Value:
            return self.op("arith.constant", constant.dtype, value=scalar_attribute(constant))

        return self.in_prologue(constant.identity(), make)

    def integer(self, value: int, dtype: str) -> ir.Value:
        bits = int(dtype[1:])
        wrapped = (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
        attribute = self.attribute
        return self.in_prologue(
            (value, dtype), lambda: self.op("arith.constant", dtype, value=attribute(wrapped, dtype))
        )

    def integers(self, values: Sequence[int], dtype: str) -> ir.Value:
        declared = self.type(dtype, len(values))

        def make() -> ir.Value:
            elements = ir.DenseElementsAttr.get([self.attribute(value, dtype) for value in values], declared)
            return self.op("arith.constant", declared, value=elements)

        return self.in_prologue((tuple(values), dtype), make)

    def zero(self, dtype: str, lanes: int | None = None) -> ir.Value:
        return self.splat(self.constant(Constant.of(0, dtype)), lanes)

    def splat(self, value: ir.Value, lanes: int | None) -> ir.Value:
        if lanes is None or lanes_of(value):
            return value
        known = self.recall((value, lanes))
        if known is None:
            known = self.op("vector.broadcast", self.type(str(value.type), lanes), value)
        return self.remember((value, lanes), known)

    def apply(self, name: str, *operands: ir.Value, to: str | None = None, **attributes: Any) -> ir.Value:
        """An elementwise op, whose result has the last operand's element type unless `to` is given."""
        widths = [lanes_of(operand) for operand in operands]
        lanes = next(filter(None, widths), None)
        if lanes and None in widths:
            operands = tuple(self.splat(operand, lanes) for operand in operands)
        return self.op(name, self.type(to, lanes) if to else operands[-1].type, *operands, **attributes)

    def combine(self, name: str, a: ir.Value, b: ir.Value) -> ir.Value:
        """A step of a reduction. Its order is free, so between 0.0 and -0.0 an extremum may be either."""
        if name in ("arith.maximumf", "arith.minimumf"):
            return self.apply(name, a, b, fastmath=ir.Attribute.parse("#arith.fastmath<nsz>"))
        return self.apply(name, a, b)

    def compare(self, predicate: str, a: ir.Value, b: ir.Value, op: str = "arith.cmpi") -> ir.Value:
        return self.apply(op, a, b, to="i1", predicate=self.attribute(PREDICATES[op].index(predicate)))

    def select(self, condition: ir.Value | None, if_true: ir.Value, if_false: ir.Value) -> ir.Value:
        return if_true if condition is None else self.apply("arith.select", condition, if_true, if_false)

    def both(self, a: ir.Value | None, b: ir.Value | None) -> ir.Value | None:
        return b if a is None else a if b is None else self.apply("arith.andi", a, b)

    def resized(self, value: ir.Value, dtype: str, signed: bool = True) -> ir.Value:
        old, new = int(element_of(value)[1:]), int(dtype[1:])
        widen = "arith.extsi" if signed else "arith.extui"
        return value if old == new else self.apply(widen if old < new else "arith.trunci", value, to=dtype)

    def advance(self, pointer: ir.Value, count: ir.Value, element: ir.Type) -> ir.Value:
        """The pointer `count` elements on: a vector of pointers if `count` is a vector."""
        declared = pointer.type if lanes_of(pointer) else self.type(str(pointer.type), lanes_of(count))
        return self.op("llvm.getelementptr", declared, pointer, count, **indexing(element))

    def lane(self, value: ir.Value, position: int) -> ir.Value:
        if not lanes_of(value):
            return value
        place = ir.DenseI64ArrayAttr.get([position])
        return self.op("vector.extract", value.type.element_type, value, static_position=place)

    def vector(self, elements: Sequence[ir.Value]) -> ir.Value:
        return self.op("vector.from_elements", self.type(str(elements[0].type), len(elements)), *elements)

    def shuffle(self, a: ir.Value, b: ir.Value, picks: Sequence[int]) -> ir.Value:
        declared = self.type(element_of(a), len(picks))
        return self.op("vector.shuffle", declared, a, b, mask=ir.DenseI64ArrayAttr.get(list(picks)))

    def in_any_order(self, value: ir.Value) -> ir.Value:
        """The same lanes. `--expand-arithmetic` may reorder them, which saves it shuffles."""
        if (lanes := lanes_of(value)) is None:
            return value
        copy = self.shuffle(value, value, range(lanes))
        copy.owner.attributes[ANY_ORDER] = ir.UnitAttr.get()
        return copy

    def fold_lanes(self, name: str, value: ir.Value, down_to: int | None = None) -> ir.Value:
        """Combines the halves of a vector until it has `down_to` lanes, or is a scalar."""
        while (lanes := lanes_of(value)) and lanes > (down_to or 0):
            if lanes == 2 and not down_to:
                return self.combine(name, self.lane(value, 0), self.lane(value, 1))
            halves = range(lanes // 2), range(lanes // 2, lanes)
            value = self.combine(name, *(self.shuffle(value, value, half) for half in halves))
        return value

    def _region(
        self, op: ir.Operation, number: int, types: Sequence[ir.Type], body: Body, end: str = "scf.yield"
    ) -> None:
        block = op.regions[number].blocks.append(*types, arg_locs=[self.location] * len(types))
        self.scopes.append(Scope(ir.InsertionPoint(block), op))
        self.create(end, [], *(body(*block.arguments) or ()))
        self.scopes.pop()

    def when(
        self,
        condition: ir.Value | None,
        then: Body,
        otherwise: Body | None = None,
        types: Sequence[ir.Type] = (),
    ) -> list[ir.Value]:
        """`scf.if`. A condition of None always holds."""
        if condition is None:
            return list(then() or ())
        op = self.create("scf.if", types, condition, regions=2)
        self._region(op, 0, [], then)
        if otherwise is not None:
            self._region(op, 1, [], otherwise)
        return list(op.results)

    def loop(self, start: ir.Value, stop: ir.Value, body: Body, carried: Sequence[ir.Value] = ()) -> None:
        """The body is given its position and the carried values, and returns the next of those."""
        step, types = self.integer(1, str(start.type)), [value.type for value in carried]
        op = self.create("scf.for", types, start, stop, step, *carried, regions=1)
        self._region(op, 0, [start.type, *types], body)

    def advance_until(self, start: ir.Value, stop: ir.Value, advance: Callable[[ir.Value], ir.Value]) -> None:
        """A loop whose body says where the next iteration starts."""
        op = self.create("scf.while", [start.type], start, regions=2)
        self._region(op, 0, [start.type], lambda at: [self.compare("slt", at, stop), at], "scf.condition")
        self._region(op, 1, [start.type], lambda at: [advance(at)])
