"""Rules for `linalg` ops. A named op has indexing maps and a body too, so one rule serves nearly all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlir import ir

from fuser.dialects.algebra import Size
from fuser.dialects.algebra.indices import Shape
from fuser.dialects.resize_ops import Slice
from fuser.dialects.source_ops import Undefined
from fuser.dialects.tensor import Tensor, is_float
from fuser.dialects.update_ops import Update
from fuser.transforms.importing.elements import apply, as_data, onto_loops, permuted, reshaped, stretched
from fuser.transforms.importing.reductions import ACCEPTED, Accumulator, Reductions, reduced
from fuser.transforms.importing.site import Site

_STRUCTURED = (
    "abs add broadcast ceil copy div div_unsigned elementwise erf exp fill floor generic log map max min mul "
    "negf powf reciprocal reduce round rsqrt select sqrt square sub tanh transpose"
)


@dataclass(frozen=True)
class _Access:
    """For each axis of an operand: the loop that it follows, or None and the one position that is taken."""

    loops: tuple[int | None, ...]
    starts: tuple[int, ...]

    @classmethod
    def of(cls, site: Site, number: int, indexing: ir.AffineMap) -> _Access:
        results = list(indexing.results)
        loops = tuple(each.position if isinstance(each, ir.AffineDimExpr) else None for each in results)
        starts = tuple(each.value if isinstance(each, ir.AffineConstantExpr) else 0 for each in results)
        constants = sum(isinstance(each, ir.AffineConstantExpr) for each in results)
        if len(set(loops) - {None}) + constants != len(results):
            raise site.refusal(
                f"operand {number} is indexed by {indexing}; only projected permutations are accepted, in "
                "which each result is a constant or a different dimension"
            )
        return cls(loops, starts)

    def window_shape(self, extents: Shape) -> Shape:
        return tuple(1 if loop is None else extents[loop] for loop in self.loops)

    def read(self, operand: Tensor, extents: Shape) -> Tensor:
        shape = self.window_shape(extents)
        if shape != operand.shape or any(self.starts):
            operand = Slice(operand, self.starts, (1,) * operand.rank, shape)
        return onto_loops(operand, self.loops, len(extents))

    def written(self, target: Tensor, value: Tensor, extents: Shape) -> Tensor:
        followed = [loop for loop in self.loops if loop is not None]
        value = stretched(value, tuple(n if loop in followed else 1 for loop, n in enumerate(extents)))
        if followed != sorted(followed):
            value = reshaped(value, [extents[loop] for loop in sorted(followed)])
            value = permuted(value, [sorted(followed).index(loop) for loop in followed])
        value = reshaped(value, self.window_shape(extents))
        if not any(self.starts) and all(n == 1 for n, loop in zip(target.shape, self.loops) if loop is None):
            return value
        return Update(target, value, self.starts, (1,) * target.rank)


def _loop_extents(site: Site, operands: Sequence[Tensor], accesses: Sequence[_Access], count: int) -> Shape:
    """Each loop's extent, which every axis that follows it is required to have."""
    extents: list[Size] = []
    for loop in range(count):
        followers = [
            (operand.shape[axis], f"axis {axis} of operand {number}")
            for number, (operand, access) in enumerate(zip(operands, accesses))
            for axis, followed in enumerate(access.loops)
            if followed == loop
        ]
        extent, source = min(followers, key=lambda follower: not isinstance(follower[0], int))
        for other, subject in followers:
            site.require(other, "eq", extent, f"{subject} has extent {{lhs}}, but {source} has {{rhs}}")
        extents.append(extent)
    return tuple(extents)


def _structured(site: Site) -> list[Tensor]:
    from mlir.dialects.linalg import get_indexing_maps  # Slow to import, and `jit` never needs it.

    op, operands = site.op, list(map(as_data, site.operands))
    maps = [attribute.value for attribute in get_indexing_maps(op)]
    accesses = [_Access.of(site, number, indexing) for number, indexing in enumerate(maps)]
    extents = _loop_extents(site, operands, accesses, maps[0].n_dims if maps else 0)
    arguments = [access.read(operand, extents) for access, operand in zip(accesses, operands)]
    outputs = range(len(operands) - len(op.results), len(operands))
    accumulators = {}
    for number, position in enumerate(outputs):
        axes = tuple(
            loop for loop, n in enumerate(extents) if loop not in accesses[position].loops and n != 1
        )
        if axes:
            accumulators[number] = Accumulator(
                Undefined((), operands[position].dtype), arguments[position], axes
            )
            arguments[position] = accumulators[number].stand_in
    reductions = Reductions(site.importer.read_body(op, arguments, extents), arguments, accumulators, extents)

    def result(number: int, position: int) -> Tensor:
        if next(iter(op.results[number].uses), None) is None:  # Such as the position of a softmax's maximum.
            return operands[position]
        value = reductions.result(number)
        if value is None:
            raise site.refusal(f"result {number} is not computed in a way that is accepted: {ACCEPTED}")
        return accesses[position].written(operands[position], value, extents)

    return [result(number, position) for number, position in enumerate(outputs)]


def _softmax(site: Site) -> Tensor:
    source, output = site.operands
    axes = (site.op.attributes["dimension"].value,)
    if not is_float(source.dtype) or source.dtype != output.dtype:
        raise site.refusal(f"needs floats of one type, not {source.dtype} and {output.dtype}")
    site.conformed(output, source.shape, "the output")
    exponentials = apply("math.exp", apply("arith.subf", source, reduced(source, axes, "max")))
    return apply("arith.divf", exponentials, reduced(exponentials, axes, "sum"))


LINALG_RULES: dict[str, Callable[[Site], object]] = {
    **{f"linalg.{name}": _structured for name in _STRUCTURED.split()},
    "linalg.softmax": _softmax,
}
