"""The results as a chart: the ratio to the fastest peer, and the share of the floor."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.libraries import TITLES
from benchmarks.report import hardware, mean_ratio
from benchmarks.runner import Json

_AHEAD, _BEHIND, _NEUTRAL = "#2a7ab0", "#d1603d", "#9aa5ad"


def draw(results: Json, path: Path) -> None:
    rows = [row for row in results["rows"] if "ratio" in row]
    names = [row["name"] for row in rows]
    ratios = [row["ratio"] for row in rows]
    shares = [100 * row["floor_seconds"] / row["strew"]["default"]["seconds"] for row in rows]

    figure = Figure(figsize=(10, 1.6 + 0.28 * len(rows)), layout="constrained")
    speed, floor = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
    colours = [_AHEAD if ratio >= 1 else _BEHIND for ratio in ratios]
    speed.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
    for place, row in enumerate(rows):
        label = f" {row['ratio']:.2f}x {TITLES[row['rival']]}"
        speed.text(max(row["ratio"], 1), place, label, va="center", fontsize=9)
    speed.set_xscale("log", base=2)
    speed.set_xlim(min(0.5, min(ratios) / 1.2), max(2, *ratios) * 2.5)
    speed.set_ylim(len(rows) - 0.4, -0.6)
    speed.xaxis.set_major_formatter("{x:g}")
    speed.axvline(1, color="black", linewidth=0.8)
    speed.set_xlabel("fastest peer's time / strew's time (above 1, strew is faster)")

    floor.bar_label(floor.barh(names, shares, color=_NEUTRAL), fmt=" %.0f%%", fontsize=9)
    floor.set_xlim(0, max(100, *shares) * 1.3)
    floor.set_xlabel("share of the floor, %")
    floor.tick_params(left=False)
    for axes in (speed, floor):
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(
        f"strew against the fastest peer: geometric mean {mean_ratio(rows):.2f} over these rows\n"
        f"{hardware(results)}; scale {results['settings']['scale']:g}",
        fontsize=11,
    )
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "strew"}):
        figure.savefig(path, dpi=150, metadata={"Date": None})
