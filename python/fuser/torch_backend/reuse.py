"""Has a region write a result over an input that nothing needs afterwards.

The gradient of a loss then takes the place of the logits, which are often the largest tensor of a step.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch._inductor.utils import get_donated_idxs
from torch.fx import Node
from torch.multiprocessing.reductions import StorageWeakRef

from fuser.dialects.algebra import example
from fuser.torch_backend.claims import example_arguments, op_name, tensors_of
from fuser.torch_backend.fused import FusedRegion
from fuser.torch_backend.layout import example_of, is_dense, memory_order
from fuser.torch_backend.partition import Group
from fuser.torch_backend.region import Region
from fuser.torch_backend.writes import storages_of
from fuser.transforms.fusion.chunks import excess_between_passes
from fuser.transforms.machine.cpu import Cpu

LEAST_BYTES = 1 << 20
"""A smaller tensor is not worth the microseconds that it takes to lend."""
_KEEPING_ORDER = {"view", "_unsafe_view", "alias", "detach", "_to_copy", "convert_element_type", "clone"}


@dataclass(frozen=True)
class Loan:
    """The memory of input number `input` holds output number `output`.

    It has that input's axes in `order`, and then `shape` if that is another. A loan that `is_checked` is of a
    saved tensor that the user may have kept too.
    """

    input: int
    output: int
    order: tuple[int, ...]
    shape: tuple[int, ...] | None
    is_checked: bool


class Lender:
    """Knows which memory is the graph's own, and the last of its `steps` to need each."""

    def __init__(self, graph: torch.fx.Graph, steps: Sequence[Node | list[Group]], kind: str) -> None:
        self._last_user: dict[StorageWeakRef, object] = {}
        self._foreign: set[StorageWeakRef] = set()
        self._shown: set[StorageWeakRef] = set()
        """Saved tensors that were also among the forward pass's results."""
        for step in steps:
            operands = step.all_input_nodes if isinstance(step, Node) else [n for g in step for n in g.inputs]
            self._last_user |= {storage: step for operand in operands for storage in storages_of(operand)}
            if isinstance(step, Node) and step.op != "placeholder" and not _keeps_nothing(step):
                self._foreign.update(*map(storages_of, (step, *operands)))
        donated = get_donated_idxs() or () if kind == "backward" else ()
        for position, node in enumerate(graph.find_nodes(op="placeholder")):
            if position not in donated:
                is_saved = kind == "backward" and not node.name.startswith(("primals", "tangents"))
                # On a GPU, another stream may still be reading a tensor that nobody holds.
                is_on_cpu = all(tensor.is_cpu for tensor in tensors_of(node))
                (self._shown if is_saved and is_on_cpu else self._foreign).update(storages_of(node))

    def loans(self, step: list[Group]) -> list[Loan]:
        """Those that need no check, if there are any."""
        group, *others = step
        readers = Counter(storage for node in group.inputs for storage in storages_of(node))
        free = {
            storage for storage, count in readers.items() if count == 1 and self._last_user[storage] is step
        }
        if others or not (free := free - self._foreign):
            return []
        return _matched(group, free - self._shown, False) or _matched(group, free & self._shown, True)


def _keeps_nothing(node: Node) -> bool:
    """ATen's ops hold on to neither their operands nor their results."""
    namespace = getattr(node.target, "namespace", getattr(node.target, "__module__", None))
    return node.op == "call_function" and namespace in ("aten", "prims", "_operator")


def _matched(group: Group, free: set[StorageWeakRef], is_checked: bool) -> list[Loan]:
    loans: dict[int, Loan] = {}
    for number, node in enumerate(group.inputs):
        if free.isdisjoint(storages_of(node)) or not _is_worth_lending(node.meta["val"]):
            continue
        spare, followers = node.meta["val"], _elementwise_followers(group, node)
        for position, output in enumerate(group.outputs):
            wanted = output.meta["val"]
            if position not in loans and output in followers and _can_hold(spare, wanted):
                order = memory_order(wanted)
                shape = None if spare.dim() == wanted.dim() else tuple(wanted.shape[axis] for axis in order)
                loans[position] = Loan(number, position, order, shape, is_checked)
                break
    return [loans[position] for position in sorted(loans)]


def _is_worth_lending(spare: Any) -> bool:
    if not isinstance(spare, torch.Tensor) or not is_dense(spare) or spare.dtype.itemsize < 2:
        return False
    nbytes = example_of(spare.numel()) * spare.dtype.itemsize
    return LEAST_BYTES <= nbytes == example_of(spare.untyped_storage().nbytes())


def _can_hold(spare: torch.Tensor, wanted: torch.Tensor) -> bool:
    if spare.dtype != wanted.dtype:
        return False
    if spare.dim() == wanted.dim():
        return str((spare.shape, spare.stride())) == str((wanted.shape, wanted.stride()))
    is_static = all(isinstance(extent, int) for extent in (*spare.shape, *wanted.shape))
    return is_static and spare.is_contiguous() and wanted.is_contiguous()


def _elementwise_followers(group: Group, source: Node) -> set[Node]:
    """All that depends on the source, or nothing if some of it needs elements from other positions.

    The compiler would then have to compute the result elsewhere, and copy it.
    """
    followers, count = {source}, example_of(source.meta["val"].numel())
    for node in group.nodes:
        if not followers.isdisjoint(node.all_input_nodes) and not _sums_long_columns(node):
            is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
            keeps_order = is_pointwise or op_name(node.target) in _KEEPING_ORDER
            if not keeps_order or example_of(node.meta["val"].numel()) != count:
                return set()
            followers.add(node)
    return followers


def _sums_long_columns(node: Node) -> bool:
    """Such sums get kernels of their own, which have read everything before any element is overwritten."""
    if node.target is not torch.ops.aten.sum.dim_IntList:
        return False
    (terms, axes, *_), _ = example_arguments(node)
    if not terms.dim():
        return False
    summed = {axis % terms.dim() for axis in axes or range(terms.dim())}
    length = math.prod(example_of(terms.shape[axis]) for axis in summed)
    across = memory_order(terms)[-1]
    # A GPU has even less room than a CPU.
    excess = excess_between_passes(length, example_of(terms.shape[across]), Cpu)
    return across not in summed and example(excess) > 0


class Borrower:
    """Stands for `plain`, and gives the same outputs."""

    def __init__(self, plain: FusedRegion, loans: Sequence[Loan]) -> None:
        region = plain.region
        assert isinstance(region, Region)
        lent = {loan.output for loan in loans}
        outputs = tuple(output for position, output in enumerate(region.outputs) if position not in lent)
        written = tuple((loan.input, region.outputs[loan.output].value) for loan in loans)
        self.in_place = plain.like(replace(region, outputs=outputs, written=region.written + written))
        self.checked = [loan.input for loan in loans if loan.is_checked]
        self.__name__, self._plain, self._loans = plain.__name__, plain, loans

    def __call__(self, *args: Any) -> Sequence[torch.Tensor]:
        if not all(_is_sole_owner(args[number]) for number in self.checked):
            outputs: Sequence[torch.Tensor] = self._plain(*args)
            self.in_place.programs = self.in_place.programs or self._plain.programs  # For the report.
            return outputs
        outputs = list(self.in_place(*args))
        for loan in self._loans:
            lent = args[loan.input] if loan.shape else args[loan.input].permute(loan.order)
            # Autograd forbids writing to a view that a graph returns.
            outputs.insert(loan.output, torch.ops.aten._unsafe_view(lent, loan.shape or lent.shape))
        return outputs


def _is_sole_owner(tensor: torch.Tensor) -> bool:
    """Of memory that PyTorch allocated. The storage's Python object is its one other user."""
    storage = tensor.untyped_storage()
    return bool(storage.resizable()) and torch._C._storage_Use_Count(storage._cdata) == 2
