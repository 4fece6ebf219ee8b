"""What the back end fused, what it left to PyTorch, and why."""

from __future__ import annotations

import contextlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from torch.fx import Node

from fuser.torch_backend.claims import COMPUTE_BOUND, is_view, op_name
from fuser.torch_backend.fused import FusedRegion

_logger = logging.getLogger("fuser.torch_backend")
# Not a context variable: autograd compiles a GPU's backward graph on a thread of its own.
_open_reports: list[Report] = []


@dataclass(eq=False)
class GraphReport:
    """One graph, whose `kind` is "inference", "forward" or "backward". Ops are counted after decomposition.

    `regions` counts the uses of each region. `left` counts PyTorch's ops by (name, reason), apart from the
    `views`, which launch nothing.
    """

    kind: str
    regions: Counter[FusedRegion] = field(default_factory=Counter)
    left: Counter[tuple[str, str]] = field(default_factory=Counter)
    views: int = 0

    def add_region(self, fused: FusedRegion) -> None:
        self.regions[fused] += 1

    def add_node(self, node: Node, reason: str | None) -> None:
        self.views += is_view(node.target)
        if reason:
            self.left[op_name(node.target), reason] += 1

    @property
    def fused_ops(self) -> int:
        return sum(len(fused.region.ops) * uses for fused, uses in self.regions.items())

    @property
    def missed_ops(self) -> int:
        """Those left to PyTorch, other than matrix products, convolutions and attention."""
        return sum(count for (_, reason), count in self.left.items() if reason != COMPUTE_BOUND)

    def __str__(self) -> str:
        lines = [
            f"{self.kind} graph: {self.fused_ops} of {self.fused_ops + self.missed_ops} memory-bound ops "
            f"are in {self.regions.total()} regions, of which {len(self.regions)} differ"
        ]
        for fused, uses in self.regions.items():
            kernels = [kernel.schedule for program in fused.programs[-1:] for kernel in program.kernels]
            outcome = ", ".join(kernels) or ("no kernel" if fused.programs else "not run yet")
            lines.append(f"  fused {uses:>4} x {_tally(fused.region.ops)} -> {outcome}")
        lines += [f"  left  {count:>4} x {name}: {reason}" for (name, reason), count in self.left.items()]
        if self.views:
            lines.append(f"  left  {self.views:>4} views, which launch nothing")
        return "\n".join(lines)


@dataclass(eq=False)
class Report:
    """The graphs that were compiled while `reporting` was open. Print it."""

    graphs: list[GraphReport] = field(default_factory=list)

    @property
    def fused_fraction(self) -> float:
        """The share of the memory-bound ops that run in fuser's kernels. Views count on neither side."""
        fused = sum(graph.fused_ops for graph in self.graphs)
        return fused / (fused + sum(graph.missed_ops for graph in self.graphs)) if fused else 0.0

    @property
    def compiles(self) -> int:
        """How many Programs the regions have needed so far."""
        regions = {fused for graph in self.graphs for fused in graph.regions}
        return sum(fused.cache_info().compiles for fused in regions)

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.graphs)) or "no graph was compiled"


@contextlib.contextmanager
def reporting() -> Iterator[Report]:
    """Collects a report on every graph that the back end is given inside the block, on any thread.

    PyTorch compiles a model at its first call, and a backward graph at the first `backward()`.
    """
    report = Report()
    _open_reports.append(report)
    try:
        yield report
    finally:
        _open_reports.remove(report)


def publish(graph: GraphReport) -> None:
    _logger.info("%s", graph)
    for report in tuple(_open_reports):
        report.graphs.append(graph)


def _tally(names: Iterable[str]) -> str:
    return " ".join(name if count == 1 else f"{name}*{count}" for name, count in Counter(names).items())
