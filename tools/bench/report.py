"""What a section found: a table, and a verdict on each of its targets."""

import operator
import statistics
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from fuser.tools.bench.timing import Timing

Cell = Timing | float | int | str
Relation = Literal["at least", "more than", "at most"]

geomean = statistics.geometric_mean
_RELATIONS = {"at least": operator.ge, "more than": operator.gt, "at most": operator.le}


@dataclass(frozen=True)
class Verdict:
    subject: str
    figure: float
    relation: Relation
    target: float
    met: bool

    def __str__(self) -> str:
        outcome = "met   " if self.met else "MISSED"
        return f"{outcome} {self.subject}: {_spell(self.figure)} (target: {self.relation} {self.target:g})"


@dataclass
class Report:
    """`rows` maps each row's name to its cells, by column."""

    title: str
    rows: dict[str, dict[str, Cell]] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)

    def judge(self, subject: str, figure: float, relation: Relation, target: float) -> None:
        self.verdicts.append(Verdict(subject, figure, relation, target, _RELATIONS[relation](figure, target)))

    def judge_column(
        self,
        column: str,
        summary: Callable[[list[float]], float],
        relation: Relation,
        target: float,
        but: Collection[str] = (),
    ) -> None:
        """Judges a summary of the rows that have this column. If none has, the target was not measured."""
        cells = (row.get(column) for name, row in self.rows.items() if name not in but)
        figures = [cell for cell in cells if isinstance(cell, int | float)]
        if figures:
            subject = f"{column}, {summary.__name__.replace('_', ' ')} of {len(figures)}"
            self.judge(subject, summary(figures), relation, target)

    def __str__(self) -> str:
        """Markdown that also lines up in a terminal."""
        columns = list(dict.fromkeys(column for row in self.rows.values() for column in row))
        table = [["", *columns]]
        table += [[name, *(_spell(row.get(c, "")) for c in columns)] for name, row in self.rows.items()]
        widths = [max(3, *map(len, column)) for column in zip(*table)]
        table.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
        lines = [
            f"| {' | '.join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])} |"
            for name, *cells in table
        ]
        verdicts = [f"- {verdict}" for verdict in self.verdicts]
        return "\n".join([f"## {self.title}", "", *lines, "", *verdicts]).rstrip()


def progress(section: str, names: Collection[str]) -> Iterator[str]:
    """Yields the names, saying on standard error which one is under way."""
    erase, end = ("\r\033[K", "") if sys.stderr.isatty() else ("", "\n")
    for number, name in enumerate(names, 1):
        print(f"{erase}{section} {number}/{len(names)}: {name}", end=end, file=sys.stderr, flush=True)
        yield name
    print(erase, end="", file=sys.stderr, flush=True)


def _spell(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}" if cell < 2 else f"{cell:.2f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
