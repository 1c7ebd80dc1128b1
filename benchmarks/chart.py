"""The results as a chart: each row's ratio to the fastest peer, its target and its floor."""

import math
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.libraries import TITLES
from benchmarks.report import hardware, headline
from benchmarks.runner import Json

_AHEAD, _BEHIND, _NEUTRAL = "#2a7ab0", "#d1603d", "#9aa5ad"
# More rows than this go in two columns.
_ROWS_IN_ONE_COLUMN = 36


def _draw_ratios(axes: Any, rows: list[Json]) -> None:
    ratios = [row["ratio"] for row in rows]
    colours = [_AHEAD if ratio >= 1 else _BEHIND for ratio in ratios]
    axes.barh([row["name"] for row in rows], [ratio - 1 for ratio in ratios], left=1, color=colours)
    for place, row in enumerate(rows):
        if row["target"]:
            axes.plot(row["target"], place, marker="|", color="black", markersize=9)
        label = f" {row['ratio']:.2f}x {TITLES[row['rival']]}"
        axes.text(max(row["ratio"], row["target"] or 1, 1), place, label, va="center", fontsize=9)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.3g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("fastest peer's time / strew's; | marks the target")


def _draw_floors(axes: Any, rows: list[Json]) -> None:
    shares = {
        place: 100 * row["floor_seconds"] / row["strew"]["default"]["seconds"]
        for place, row in enumerate(rows)
        if "floor_seconds" in row
    }
    bars = axes.barh(list(shares), [min(share, 100) for share in shares.values()], color=_NEUTRAL)
    axes.bar_label(bars, [f" {share:.0f}%" for share in shares.values()], fontsize=9)
    axes.set(xlim=(0, 190), xticks=[], yticks=[], xlabel="share of floor")


def draw(results: Json, path: Path) -> None:
    rows = [row for row in results["rows"] if "ratio" in row]
    ratios = [row["ratio"] for row in rows]
    marks = ratios + [row["target"] or 1 for row in rows]
    columns = 1 if len(rows) <= _ROWS_IN_ONE_COLUMN else 2
    height = math.ceil(len(rows) / columns)

    figure = Figure(figsize=(5 + 4 * columns, 1.6 + 0.24 * height), layout="constrained")
    panels = figure.subplots(1, 2 * columns, width_ratios=(4, 1) * columns)
    for column in range(columns):
        speed, floor = panels[2 * column : 2 * column + 2]
        part = rows[column * height : (column + 1) * height]
        _draw_ratios(speed, part)
        speed.set_xlim(min(0.5, min(ratios) / 1.2), max(2, *marks) * 5)
        _draw_floors(floor, part)
    for axes in panels:
        axes.set_ylim(height - 0.4, -0.6)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(
        f"{headline(rows).replace('*', '').replace('`', '')}\n"
        f"Above 1, strew is faster. {hardware(results)}; scale {results['settings']['scale']:g}",
        fontsize=11,
    )
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "strew"}):
        figure.savefig(path, dpi=150, metadata={"Date": None})
