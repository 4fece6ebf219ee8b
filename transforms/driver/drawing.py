"""Draws a program as Graphviz source: its ops inside their kernels, and the cuts between those."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath
from textwrap import wrap

from fuser.dialects.algebra import Fact
from fuser.dialects.function import Call, Function, Output
from fuser.dialects.loop_ops import Final, Loop
from fuser.dialects.reader import read_module
from fuser.dialects.schedule_ops import Stage
from fuser.dialects.source_ops import Argument, Constant, Strided
from fuser.dialects.tensor import Tensor
from fuser.dialects.view_ops import Broadcast
from fuser.transforms.driver.inspection import module_after

_MEMORY = 'shape=box3d, fillcolor="#e8e8e8"'
_STAGED = 'shape=cylinder, fillcolor="#c6e2ff"'
_RECOMPUTED = 'style="filled,rounded,dashed", fillcolor="#ffe3b3"'
_CUT = 'shape=box3d, color="#c0392b", fillcolor="#fadbd8"'
_LINE_WIDTH = 60


def draw(traced_ir: str, pipeline: Sequence[str]) -> str:
    """Each kernel is a cluster. Arrays in memory are boxes outside them, red where a cut put them there."""
    with module_after(traced_ir, pipeline, "schedule") as module:
        (host,) = read_module(module)
        return _Drawing(host).source()


class _Drawing:
    def __init__(self, host: Function) -> None:
        self._host = host
        self._lines: list[str] = []
        self._edges: list[str] = []
        self._count = 0
        arguments = [
            self._node(_MEMORY, f"argument {position}", "index" if isinstance(a, Fact) else _type(a))
            for position, a in enumerate(host.arguments)
        ]
        for number, (node, result) in enumerate(zip(self._function(host, arguments), host.results)):
            self._edge(node, self._node(_MEMORY, f"result {number}", _type(result)))

    def source(self) -> str:
        defaults = [
            f'graph [label={_label(self._host.name)}, labelloc=t, fontname="Helvetica"]',
            'node [shape=box, style="filled,rounded", fillcolor=white, fontname="Helvetica", fontsize=11]',
        ]
        return "\n  ".join(["digraph {", *defaults, *self._lines, *self._edges]) + "\n}\n"

    def _function(self, function: Function, arguments: Sequence[str | None]) -> list[str | None]:
        """Draws a function's ops, given the nodes of its arguments, and returns the nodes of its results."""
        nodes: dict[Tensor, str | None] = {}
        outputs: dict[Tensor, list[str | None]] = {}
        cuts: dict[tuple[Call, int], str] = {}

        def passed(operand: Tensor) -> str | None:
            if not isinstance(operand, Output):
                return nodes[operand]
            key = operand.call, operand.number
            if key not in cuts:
                cuts[key] = self._node(_CUT, "cut", _type(operand))
                self._edge(nodes[operand], cuts[key])
            return cuts[key]

        for tensor in function.tensors():
            if isinstance(tensor, Argument):
                nodes[tensor] = arguments[tensor.position]
            elif isinstance(tensor, Strided):
                nodes[tensor] = nodes[tensor.argument]
            elif isinstance(tensor, Output):
                nodes[tensor] = outputs[tensor.call][tensor.number]
            elif isinstance(tensor, Call):
                inputs = [passed(value) if isinstance(value, Tensor) else None for value in tensor.inputs]
                outputs[tensor] = self._kernel(tensor.kernel, inputs)
            elif isinstance(tensor, Final):
                nodes[tensor] = nodes[tensor.carried]
            elif isinstance(tensor, Loop):
                for old, new in zip(tensor.state, tensor.yields):
                    self._edge(nodes[new], nodes[old])
            elif _is_literal(tensor) and tensor not in function.results:
                nodes[tensor] = None
            else:
                nodes[tensor] = self._op(tensor)
                for operand in tensor.operands:
                    self._edge(nodes[operand], nodes[tensor])
        return [nodes[result] for result in function.results]

    def _kernel(self, kernel: Function, arguments: Sequence[str | None]) -> list[str | None]:
        self._count += 1
        label = _label(f"{kernel.name}: {kernel.attributes.get('schedule', 'library step')}", *kernel.notes)
        self._lines.append(f"subgraph cluster{self._count} {{ label={label}; fontsize=10; style=rounded")
        results = self._function(kernel, arguments)
        self._lines.append("}")
        return results

    def _op(self, tensor: Tensor) -> str:
        name, style = tensor.name, ""
        if isinstance(tensor, Stage):
            name, style = "staged", _STAGED
        elif tensor.copy:
            name, style = f"{name}, recomputed", _RECOMPUTED
        place = [f"{PurePath(tensor.location.file).name}:{tensor.location.line}"] if tensor.location else []
        return self._node(style, name, _type(tensor), *place)

    def _node(self, style: str, *lines: str) -> str:
        self._count += 1
        self._lines.append(f"n{self._count} [label={_label(*lines)}{style and ', '}{style}]")
        return f"n{self._count}"

    def _edge(self, source: str | None, target: str | None) -> None:
        if source and target:
            self._edges.append(f"{source} -> {target}")


def _is_literal(tensor: Tensor) -> bool:
    """Numbers such as the 2 in `2 * x` would crowd out the ops."""
    number = tensor.source if isinstance(tensor, Broadcast) else tensor
    return isinstance(number, Constant) and number.rank == 0


def _type(tensor: Tensor) -> str:
    return f"{tensor.dtype}[{', '.join(str(n) if isinstance(n, int) else '?' for n in tensor.shape)}]"


def _label(*lines: str) -> str:
    """A quoted string. Graphviz reads backslashes and HTML entities in one, and refuses a very long one."""
    wrapped = (part for line in lines[:8] for part in wrap(line, _LINE_WIDTH, max_lines=4))
    printable = ("".join(c if c.isprintable() else "?" for c in part) for part in wrapped)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(part.translate(escapes) for part in printable) + '"'
