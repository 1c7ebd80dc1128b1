"""The results as Markdown and as CSV."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import geometric_mean

from benchmarks.libraries import TITLES
from benchmarks.memory import RESOLUTION_BYTES
from benchmarks.runner import Json
from benchmarks.workloads import SUITES, steps


def mean_ratio(rows: Iterable[Json]) -> float | None:
    ratios = [row["ratio"] for row in rows if "ratio" in row]
    return geometric_mean(ratios) if ratios else None


def headline(rows: Iterable[Json]) -> str:
    timed = [row for row in rows if "ratio" in row]
    if not timed:
        return "No row has a ratio to a peer."
    worst = min(timed, key=lambda row: row["ratio"])
    return (
        f"Geometric mean of the ratio over all {len(timed)} rows: **{mean_ratio(timed):.2f}**. "
        f"The worst is `{worst['name']}`, at **{worst['ratio']:.2f}**."
    )


def misses_target(row: Json) -> bool:
    return "ratio" in row and row["target"] is not None and row["ratio"] < row["target"]


def passes_memory_bound(row: Json) -> bool:
    extra = row["strew"]["default"].get("extra_bytes") or 0
    return bool(extra > row.get("memory_bound_bytes", math.inf) + RESOLUTION_BYTES)


def faults(results: Json) -> list[str]:
    """Where strew failed, or did not give the serial loop's bits."""
    return [
        f"{row['name']} (threads: {threads}): {found['failure'] or 'the bits differ'}"
        for row in results["rows"]
        for threads, found in row.get("strew", {}).items()
        if not found.get("same_bits")
    ]


def hardware(results: Json) -> str:
    host = results["machine"]
    return f"{host['cpu']}, {host['cores']} cores, {host['memory_bytes'] / 2**30:.0f} GiB"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines))


def milliseconds(found: Json) -> str:
    if found["failure"]:
        return "wrong" if found["failure"].startswith("wrong") else "-"
    ms = found["seconds"] * 1e3
    return f"{ms:.0f}" if ms >= 100 else f"{ms:#.3g}"


def _ms_and_spread(found: Json) -> str:
    several = len(found.get("rounds", ())) > 1
    return milliseconds(found) + (f" (+{found['spread']:.0%})" if several else "")


def _mib(size: int | None) -> str:
    return "-" if size is None else f"{size / 2**20:.1f}"


def _target(row: Json) -> str:
    return "-" if row["target"] is None else f"{row['target']:g}" + " (missed)" * misses_target(row)


def _extra_and_bound(row: Json) -> str:
    extra, bound = row["strew"]["default"].get("extra_bytes"), row.get("memory_bound_bytes")
    return f"{_mib(extra)} / {_mib(bound)}" + " (over)" * passes_memory_bound(row)


def _summary_line(row: Json) -> list[str]:
    ours = row["strew"]["default"]
    rival = row["peers"].get(row.get("rival"))
    everyone = {"strew": ours, **row["peers"]}
    plan, floor = ours.get("explanation") or {}, row.get("floor_seconds")
    return [
        f"`{row['name']}`",
        _ms_and_spread(ours),
        f"{TITLES[row['rival']]} {_ms_and_spread(rival)}" if rival else "-",
        f"**{row['ratio']:.2f}**" if rival else "-",
        _target(row),
        "-" if ours["failure"] or not floor else f"{floor / ours['seconds']:.0%}",
        _extra_and_bound(row),
        _mib(rival.get("extra_bytes")) if rival else "-",
        ", ".join(str(plan[key] or "-") for key in ("strategy", "kernel", "threads"))
        if "strategy" in plan
        else "-",
        ", ".join(
            TITLES[name] for name, found in everyone.items() if found.get("same_bits") is False
        )
        or "none",
    ]


def _shortfalls(rows: list[Json]) -> Iterator[str]:
    seconds = {row["name"]: row["strew"]["default"].get("seconds") for row in rows}
    for row in filter(misses_target, rows):
        yield f"Under its target: `{row['name']}`, {row['ratio']:.2f} for {row['target']:g}"
    for row in (row for row in rows if row["at_most"]):
        other, most = row["at_most"]
        if seconds[row["name"]] and seconds.get(other):
            times = seconds[row["name"]] / seconds[other]
            verdict = "over" if times > most else "within"
            yield f"`{row['name']}` takes {times:.2f}x the time of `{other}`, {verdict} {most:g}"
    for row in filter(passes_memory_bound, rows):
        extra, bound = row["strew"]["default"]["extra_bytes"], row["memory_bound_bytes"]
        yield f"Over the memory bound: `{row['name']}`, {_mib(extra)} MiB for {_mib(bound)}"


def notes(results: Json) -> str:
    lines = [f"**strew is at fault** on {fault}" for fault in faults(results)]
    lines += _shortfalls([row for row in results["rows"] if "skipped" not in row])
    lines += [f"Skipped `{r['name']}`: {r['skipped']}" for r in results["rows"] if "skipped" in r]
    lines += [f"{TITLES[name]} was not timed: {why}" for name, why in results["missing"].items()]
    return "\n".join(f"- {line}" for line in lines)


def _against_rival(row: Json) -> list[str]:
    ours, rival = row["strew"]["default"], row["peers"][row["rival"]]
    times = _ms_and_spread(ours), f"{_ms_and_spread(rival)} `{rival['spelling']}`"
    return [f"`{row['name']}`", *times, f"**{row['ratio']:.2f}**"]


def _rivals_extra(row: Json) -> str:
    return _mib(row["peers"][row["rival"]]["extra_bytes"])


def message_passing(rows: list[Json]) -> str:
    """The passes over edges, with their memory beside that of the messages."""
    header = ["Workload", "strew, ms", "PyTorch, ms", "Ratio", "Target", "Extra MiB / bound"]
    header += ["PyTorch's extra MiB", "Edges x features, MiB"]
    lines = [
        [
            *_against_rival(row),
            _target(row),
            _extra_and_bound(row),
            _rivals_extra(row),
            _mib(row["message_bytes"]),
        ]
        for row in rows
        if {"ratio", "message_bytes", "memory_bound_bytes"} <= row.keys()
    ]
    return table(header, lines) if lines else ""


def _step_line(row: Json) -> list[str]:
    ours = row["strew"]["default"]
    shares = (f"{ours['explanation'][key]:.0%}" for key in ("dense_share", "product_share"))
    return [*_against_rival(row), *shares, _mib(ours["extra_bytes"]), _rivals_extra(row)]


def step_verdicts(ratios: dict[str, float]) -> Iterator[str]:
    """Whether the training steps meet the targets that span several rows."""
    if all(row.name in ratios for row in steps.ON_PUBMED):
        mean = geometric_mean(ratios[row.name] for row in steps.ON_PUBMED)
        verdict = "meets" if mean >= steps.MEAN_TARGET else "misses"
        yield f"The geometric mean on PubMed, **{mean:.2f}**, {verdict} {steps.MEAN_TARGET:g}"
    for small, large in zip(steps.ON_PUBMED, steps.TEN_TIMES, strict=True):
        if small.name in ratios and large.name in ratios:
            kept = ratios[large.name] / ratios[small.name]
            verdict = "meets" if kept >= steps.LEAST_SHARE_KEPT else "misses"
            yield (
                f"`{large.name}` keeps {kept:.0%} of the ratio of `{small.name}`, "
                f"which {verdict} {steps.LEAST_SHARE_KEPT:.0%}"
            )


def training_steps(rows: list[Json]) -> str:
    names = {row.name for row in steps.ROWS}
    timed = [row for row in rows if row["name"] in names and "ratio" in row]
    if not timed:
        return ""
    header = ["Training step", "strew, ms", "PyTorch Geometric, ms", "Ratio", "Dense share"]
    header += ["Matrix products alone", "Peak MiB", "PyTorch Geometric's peak MiB"]
    verdicts = step_verdicts({row["name"]: row["ratio"] for row in timed})
    listed = "\n".join(f"- {verdict}" for verdict in verdicts)
    return f"{table(header, map(_step_line, timed))}\n\n{listed}".strip()


def summary(results: Json) -> str:
    rows = [row for row in results["rows"] if "skipped" not in row]
    header = ["Workload", "strew, ms", "Fastest peer, ms", "Ratio", "Target", "Share of floor"]
    header += ["Extra MiB / bound", "Peer's extra MiB", "Strategy, kernel, threads", "Bits differ"]
    parts = [table(header, map(_summary_line, rows)), headline(rows), notes(results)]
    parts += [message_passing(rows), training_steps(rows)]
    return "\n\n".join(filter(None, parts))


def _csv_line(suite: str, row: Json) -> list[str]:
    ours, rival = row["strew"]["default"], row["peers"][row["rival"]]
    peer = f"{TITLES[row['rival']]} {_ms_and_spread(rival)}" + " ≠" * (rival["same_bits"] is False)
    speed = _ms_and_spread(ours), peer, f"{row['ratio']:.2f}", _target(row)
    memory = _mib(ours.get("extra_bytes")), _mib(rival.get("extra_bytes"))
    return [suite, row["name"], row["description"], *speed, *memory]


def as_csv(results: Json) -> str:
    """The rows that have a ratio, as benchmarks/results keeps them."""
    suites = {row.name: suite for suite, rows in SUITES.items() for row in rows}
    header = ["Suite", "Row", "Work", "strew (ms)", "Fastest peer (ms)", "Ratio", "Target"]
    header += ["Extra MiB", "Peer's extra MiB"]
    lines = (_csv_line(suites[row["name"]], row) for row in results["rows"] if "ratio" in row)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *lines])
    return text.getvalue()


def scaling(results: Json) -> str:
    rows = [row for row in results["rows"] if "skipped" not in row]
    counts = [*map(str, results["settings"]["threads"]), "default"]
    header = ["Workload", *(f"threads: {count}" for count in counts)]
    return table(
        header, ([f"`{r['name']}`", *(milliseconds(r["strew"][n]) for n in counts)] for r in rows)
    )


def _peer_cell(found: Json) -> str:
    if found["failure"]:
        return milliseconds(found)
    return f"{milliseconds(found)}{'' if found['same_bits'] else ' ≠'} `{found['spelling']}`"


def markdown(results: Json) -> str:
    rows = [row for row in results["rows"] if "skipped" not in row]
    peers = [name for name in results["versions"] if name != "strew"]
    host, settings = results["machine"], results["settings"]
    versions = ", ".join(f"{TITLES[name]} {number}" for name, number in results["versions"].items())
    peer_lines = (
        [f"`{row['name']}`", row["description"], *(_peer_cell(row["peers"][p]) for p in peers)]
        for row in rows
    )
    peer_table = table(["Workload", "Work at scale 1", *map(TITLES.__getitem__, peers)], peer_lines)
    return f"""# Benchmark results

`{results["command"]}` on {hardware(results)}, {host["system"]}.
Measured bandwidth: {results["bandwidth"] / 1e9:.1f} GB/s. Python {host["python"]}, {versions}.

Scale {settings["scale"]:g}. A time is the minimum over {settings["rounds"]} rounds; in brackets,
how much slower the worst round was. A ratio above 1 means that strew is faster.

{summary(results)}

## strew by thread count, ms

{scaling(results)}

## Each peer's fastest spelling, ms

≠ marks bits that differ from the serial loop's, and - an operation that the peer lacks or that
failed (the JSON says why).

{peer_table}
"""
