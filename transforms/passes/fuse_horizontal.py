"""`--fuse-horizontal`: joins independent kernels into one launch."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from fuser.dialects.algebra import Size, example
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.tensor import Tensor
from fuser.transforms.analysis.dependences import Dependences
from fuser.transforms.analysis.preconditions import expect_bufferized, expect_unscheduled
from fuser.transforms.fusion.outlining import name_kernels, outline
from fuser.transforms.machine.gpu import Gpu

MAX_OPERANDS = Gpu.parameter_slots * 6 // 7
"""Of a joint kernel, results included. The lowering adds some sizes of its own to its parameters."""
SMALL_BYTES = 4 << 20
"""A larger kernel runs for so long that its launch does not matter."""


def share_a_launch(calls: list[Call], name: str) -> Call:
    """One kernel that calls them all. Each gets its own range of blocks, so they need not be alike."""
    members = set(calls)

    def outside(tensor: Tensor) -> Tensor | None:
        return (
            None if tensor in members or (isinstance(tensor, Output) and tensor.call in members) else tensor
        )

    results = [output for call in calls for output in call.outputs()]
    notes = (f"joins {len(calls)} independent {name}",)
    return outline(results, outside, {}, {"schedule": "horizontal", "notes": notes})


@dataclass(frozen=True)
class Rule:
    """`key` gives None for a kernel that is no candidate. Candidates group with those of an equal key."""

    name: str
    key: Callable[[Function], Hashable | None]
    minimum: int = 2
    shares_inputs: bool = True
    rewrite: Callable[[list[Call], str], Call] = share_a_launch


def _gathers(kernel: Function) -> Hashable | None:
    tensors = kernel.tensors()
    if not any(tensor.looks_up for tensor in tensors):
        return None
    return "tiled" if any(tensor.needs_tile for tensor in tensors) else "plain"


def _small_elementwise(kernel: Function) -> Hashable | None:
    written = sum(example(result.nbytes) for result in kernel.results)
    simple = not any(tensor.needs_tile or tensor.looks_up for tensor in kernel.tensors())
    return "small" if simple and written <= SMALL_BYTES else None


RULES = [
    Rule("gathers", _gathers),
    # Results of one input that --fuse kept apart are far apart in size, and stay apart.
    Rule("elementwise kernels", _small_elementwise, shares_inputs=False),
]
ANY_KERNELS = Rule("kernels", lambda kernel: any(tensor.needs_tile for tensor in kernel.tensors()))


def fuse_horizontal(function: Function, *, kernels: Literal["auto", "all"] = "auto") -> Function:
    """Joins gathers, and small elementwise kernels, that do not depend on each other.

    Kernels group only with others at the same depth in the graph of calls. So each is independent of every
    other member, and no two groups can form a cycle. The joint kernel goes where all its inputs are ready.
    With `kernels=all`, kernels of any size join, and so do reductions. Calls of one kernel that follow each
    other in a joint kernel share their code.
    """
    expect_bufferized("fuse-horizontal", function)
    expect_unscheduled("fuse-horizontal", function)
    depths: dict[Tensor, int] = {}
    for tensor in function.tensors():
        depths[tensor] = max((depths[operand] for operand in tensor.operands), default=0) + isinstance(
            tensor, Call
        )
    calls = [tensor for tensor in depths if isinstance(tensor, Call)]
    groups = _group(calls, RULES if kernels == "auto" else [ANY_KERNELS], depths, _turns(function))
    if not groups:
        return function
    new: dict[Tensor, Tensor] = {}
    outputs: dict[Tensor, list[Output]] = {}
    # At each depth the calls come first, as the other tensors there are their outputs.
    for tensor in sorted(depths, key=lambda tensor: (depths[tensor], not isinstance(tensor, Call))):
        if isinstance(tensor, Output):
            new[tensor] = outputs[tensor.call][tensor.number]
        elif not isinstance(tensor, Call):
            new[tensor] = tensor.updated(new.__getitem__)
        elif tensor not in groups:
            outputs[tensor] = tensor.updated(new.__getitem__).outputs()
        elif tensor not in outputs:
            group = groups[tensor]
            joint = iter(
                group.rule.rewrite(
                    [c.updated(new.__getitem__) for c in group.calls], group.rule.name
                ).outputs()
            )
            outputs |= {call: [next(joint) for _ in call.kernel.results] for call in group.calls}
    return name_kernels(function.with_tensors(new))


@dataclass
class _Group:
    rule: Rule
    calls: list[Call] = field(default_factory=list)
    arrays: set[Tensor] = field(default_factory=set)
    parameters: int = 0

    def admits(self, call: Call) -> bool:
        fits = self.parameters + _parameters(call) <= MAX_OPERANDS
        return fits and (self.rule.shares_inputs or self.arrays.isdisjoint(_arrays(call)))


def _parameters(call: Call) -> int:
    return len(call.inputs) + len(call.kernel.results)


def _arrays(call: Call) -> list[Tensor]:
    return [operand for operand in call.operands if operand.size != 1]


def _turns(function: Function) -> dict[Tensor, tuple[Size | None, int]]:
    """Each step's loop, and how many steps there must run first, if the host overwrites anything."""
    if not any(tensor.taken_over for tensor in function.tensors()):
        return {}
    dependences = Dependences(function)
    turns: dict[Tensor, tuple[Size | None, int]] = {}
    for step in dependences.in_order():
        earlier = (turns[other][1] + 1 for other in dependences.before[step])
        turns[step] = dependences.nesting.scope(step), max(earlier, default=0)
    return turns


def _group(
    calls: list[Call], rules: list[Rule], depths: dict[Tensor, int], turns: Mapping[Tensor, Hashable]
) -> dict[Tensor, _Group]:
    found: dict[Hashable, list[_Group]] = {}
    for call in calls:
        rule = next((rule for rule in rules if rule.key(call.kernel) is not None), None)
        if rule is None or call.kernel.loops or call.kernel.sweep or call.kernel.has_fixed_frame:
            continue
        candidates = found.setdefault((rule.name, rule.key(call.kernel), depths[call], turns.get(call)), [])
        group = next((group for group in candidates[-4:] if group.admits(call)), None)
        if group is None:
            candidates.append(group := _Group(rule))
        group.calls.append(call)
        group.arrays.update(_arrays(call))
        group.parameters += _parameters(call)
    groups = [group for same in found.values() for group in same if len(group.calls) >= group.rule.minimum]
    for group in groups:
        places = {kernel: place for place, kernel in enumerate(dict.fromkeys(c.kernel for c in group.calls))}
        group.calls.sort(key=lambda call: places[call.kernel])
    return {call: group for group in groups for call in group.calls}
