"""Draws the headline figures: each contender's speed as a share of a plain copy's."""

from pathlib import Path

from fuser.tools.bench.report import Report
from fuser.tools.bench.timing import Timing

_COLOURS = {
    "fuser": "#d55e00",
    "torch.compile": "#0072b2",
    "jax.jit": "#009e73",
    "torch": "#8fc4e8",
    "numpy": "#a6a6a6",
}


def draw(report: Report, machine: str, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    shares = {
        name: {column: copy / cell for column, cell in row.items() if isinstance(cell, Timing)}
        for name, row in report.rows.items()
        if isinstance(copy := row.get("copy"), Timing)
    }
    contenders = [name for name in _COLOURS if any(name in row for row in shares.values())]
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    axes = figure.subplots()
    for number, contender in enumerate(contenders):
        width = 0.8 / len(contenders)
        centres = [group - 0.4 + (number + 0.5) * width for group in range(len(shares))]
        heights = [row[contender] for row in shares.values()]
        axes.bar(centres, heights, width, color=_COLOURS[contender], label=contender)
    axes.axhline(1, color="black", linewidth=0.8, linestyle="--", label="a copy of the same bytes")
    axes.set_xticks(range(len(shares)), list(shares), rotation=20, ha="right", rotation_mode="anchor")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel("speed, as a share of the copy's")
    axes.set_title(f"Higher is better. {machine}; allocator warm for everyone.", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.01)
    figure.legend(loc="outside upper center", ncols=len(contenders) + 1, frameon=False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fuser"}):
        figure.savefig(path, format="svg", metadata={"Date": None})
