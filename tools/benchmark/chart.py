"""A bar for each row that sets the speed of ddbfs against another program's."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from benchmark.rows import Row, digits

MET, MISSED, INK = "#3274a1", "#e1812c", "#222222"
TARGET: dict[str, Any] = {"marker": "|", "markersize": 15, "markeredgewidth": 2, "color": INK,
                          "linestyle": ""}


def draw(rows: list[Row], file: Path) -> None:
    figure = Figure(figsize=(10, 1.3 + 0.3 * len(rows)), layout="constrained")
    axes = figure.add_subplot(xscale="log")
    labels, speeds = [], [1.0]
    for place, row in enumerate(rows):
        assert row.baseline
        speed, target = ((row.result, row.at_least) if row.at_least else
                         (1 / row.result, 1 / row.at_most))
        axes.barh(place, speed - 1, left=1, height=0.6, color=MET if row.met else MISSED)
        axes.plot(target, place, **TARGET)
        axes.annotate(f"{digits(speed)} ×", (max(speed, target, 1), place), (6, 0),
                      textcoords="offset points", verticalalignment="center")
        labels.append(f"{row.work} / {row.baseline.name}".replace("`", ""))
        speeds += [speed, target]
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.set_yticks(range(len(rows)), labels)
    axes.set(xlim=(min(speeds) / 1.5, max(speeds) * 2), ylim=(len(rows) - 0.4, -0.6),
             xlabel="Speed of ddbfs as a multiple of its baseline's (right is faster)")
    axes.xaxis.set_major_formatter("{x:g} ×")
    axes.xaxis.set_minor_formatter("")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="lower left", ncols=3, frameon=False, handles=[
        Line2D([], [], label="target", **TARGET), Patch(color=MET, label="met"),
        Patch(color=MISSED, label="missed")])
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ddbfs"}):
        figure.savefig(file, metadata={"Date": None})
