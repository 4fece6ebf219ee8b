"""When a graph's writes to its inputs may happen.

AOTAutograd makes a graph functional, and ends it with one `copy_` into each input that changed. A region that
holds the `copy_` writes in place, and touches only the elements that differ from the input.
"""

import operator
from collections.abc import Container, Iterator

import torch
from torch._guards import TracingContext
from torch.fx import Node
from torch.multiprocessing.reductions import StorageWeakRef

from fuser.torch_backend.claims import is_view, is_write, may_refuse, op_name, tensors_of

_PARTIAL_WRITES = {
    *("slice_scatter", "select_scatter", "scatter", "scatter_add", "scatter_reduce"),
    *("index_put", "_unsafe_index_put", "index_copy", "index_add", "index_fill"),
}


def advance_writes(graph: torch.fx.Graph) -> None:
    """Moves each write up to the first other user of its value, and has those users read the input instead.

    Attention then reads a key cache where it lies. A write stays at the end if the old contents are still
    needed, or if a later op may yet refuse its operands and waiting costs only one more pass.
    """
    writes = list(filter(is_write, graph.nodes))
    if not writes:
        return
    positions = {node: position for position, node in enumerate(graph.nodes)}
    last_refusal = max((positions[node] for node in graph.nodes if may_refuse(node)), default=-1)
    own_results = _results_with_memory_of_their_own(graph.output_node())

    def advance(write: Node) -> bool:
        target, value = write.all_input_nodes[0], write.all_input_nodes[-1]
        users = [user for user in value.users if user is not write]
        if not users or not _can_stand_for(target, value) or not own_results.isdisjoint(aliases_of(value)):
            return False
        first = min(users, key=positions.__getitem__)
        if any(positions[reader] >= positions[first] for reader in old_readers(write)):
            return False
        if positions[first] <= last_refusal and not _changes_a_part(value):
            return False
        first.prepend(write)
        positions[write] = positions[first]
        for user in users:
            user.replace_input_with(value, write)
        return True

    for write in writes:
        for version in _earlier_versions(write):
            target = write.all_input_nodes[0]
            with graph.inserting_before(write):
                early = graph.call_function(torch.ops.aten.copy_.default, (target, version))
            early.meta = dict(write.meta)
            write.update_arg(0, early)
            if not advance(early):
                write.update_arg(0, target)
                graph.erase_node(early)
        advance(write)


def _earlier_versions(write: Node) -> list[Node]:
    """What the input holds between writes to its parts, as when the layers of a model share one cache."""
    target, value = write.all_input_nodes[0], write.all_input_nodes[-1]
    versions = []
    while is_view(value.target) or _is_partial_write(value):
        versions.append(value := value.all_input_nodes[0])
    return versions[-2::-1] if value is target else []


def old_readers(write: Node) -> Iterator[Node]:
    """The nodes that need what the input held before."""
    target = write.all_input_nodes[0]
    views = aliases_of(target, ending_at=[write])
    for view in views:
        for user in view.users:
            if user is not write and user not in views and user.op != "output":
                # An op with several results is computed where they are picked out.
                yield from (user, *(user.users if isinstance(user.meta.get("val"), list | tuple) else ()))


def aliases_of(node: Node, ending_at: Container[Node] = ()) -> dict[Node, None]:
    """The node, and its views."""
    storages, found, pending = storages_of(node), {node: None}, [node]
    while pending:
        for user in pending.pop().users:
            is_picked = user.target is operator.getitem and is_view(user.all_input_nodes[0].target)
            shares_memory = is_view(user.target) or is_picked or not storages.isdisjoint(storages_of(user))
            if shares_memory and user not in found and user not in ending_at:
                found[user] = None
                pending.append(user)
    return found


def storages_of(node: Node) -> set[StorageWeakRef]:
    strided = (tensor for tensor in tensors_of(node) if tensor.layout is torch.strided)
    return {StorageWeakRef(tensor.untyped_storage()) for tensor in strided}  # type: ignore[no-untyped-call]


def _can_stand_for(target: Node, value: Node) -> bool:
    def layout(node: Node) -> list[object]:
        (tensor,) = tensors_of(node)
        return [tensor.dtype, tensor.device, str((tensor.shape, tensor.stride(), tensor.storage_offset()))]

    return value.op == "call_function" and layout(target) == layout(value)


def _changes_a_part(value: Node) -> bool:
    while is_view(value.target):
        value = value.all_input_nodes[0]
    return _is_partial_write(value)


def _is_partial_write(node: Node) -> bool:
    return node.op == "call_function" and op_name(node.target) in _PARTIAL_WRITES


def _results_with_memory_of_their_own(output: Node) -> set[Node]:
    """All results but those that the caller is to get as an input, or as a view of one."""
    context = TracingContext.try_get()
    metadata = context and context.fw_metadata
    results = list(torch.utils._pytree.tree_leaves(output.args))
    if metadata:
        first = len(metadata.tokens) + metadata.num_mutated_inp_runtime_indices
        for position, result in enumerate(metadata.output_info, first):
            if result.output_type.name in ("is_input", "alias_of_input"):
                results[position] = None
    return {result for result in results if isinstance(result, Node)}
