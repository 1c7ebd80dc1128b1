"""Times the benchmark's rows on a GPU, and prints a table. `python -m benchmarks.gpu --help`."""

import argparse
import json
import math
import os
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

# JAX would otherwise take three quarters of the GPU's memory from the others.
os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.55")

import jax
import torch
from torch import Tensor

import strew
from benchmarks import costs, machine
from benchmarks.gpu import entrants, jax_entrants, torch_entrants
from benchmarks.gpu.entrants import Entrant, Operands
from benchmarks.libraries.torch import load
from benchmarks.timing import WRONG
from benchmarks.workloads import SUITES, MissingDataError, Row, Workload

_ROUNDS = 7
_BATCH_SECONDS = 2e-3
# An entrant gets no further round once it has had this long.
_PATIENCE_SECONDS = 0.15
_SUITES = ("scatters", "segments", "messages", "caches")
# These call NumPy's dialect.
_ONLY_FOR_A_CPU = ("bincount", "bincount_weights")
# A serial chain grows in proportion, and one peer takes many seconds over the longer ones. A
# decoding step is meant to be small.
_UNSCALED = ("hot_scalar", "hot_row", "offsets_add_few", "kv_decode")


@dataclass
class Prepared:
    name: str
    work: Workload
    # What strew gives on the CPU.
    expected: tuple[Tensor, ...]
    floor_bytes: int
    # Finished. It holds any error until JAX's turn.
    jax_programs: Future[dict[str, Any]] | None


@dataclass
class Timing:
    column: str
    name: str
    seconds: float = math.inf
    slowest_round: float = math.inf
    exact: bool = False
    # The error's norm over that of the change that was asked for, in the worst result.
    relative_error: float = 0.0
    failure: str | None = None


def can_run(row: Row) -> bool:
    try:
        row.workload(1e-4)
    except MissingDataError as error:
        print(f"{row.name} is left out: {error}", file=sys.stderr)
        return False
    return True


def prepare(row: Row, options: argparse.Namespace) -> Prepared:
    work = row.workload(min(options.scale, 1) if row.name in _UNSCALED else options.scale)
    if options.plan and work.form == "rows":
        work = replace(work, strew_plans=True)
    programs = None
    with ThreadPoolExecutor(1) as pool:
        if "jax" in options.peers:
            programs = pool.submit(jax_entrants.compile_programs, work, options.device)
        expected = entrants.results_on_the_cpu(work)
    return Prepared(row.name, work, expected, costs.floor_bytes(work), programs)


def finish(tensor: Tensor) -> None:
    if tensor.is_cuda:
        torch.cuda.synchronize()


def same_bits(actual: Tensor, expected: Tensor) -> bool:
    bits = getattr(torch, f"int{8 * expected.itemsize}")
    return actual.dtype == expected.dtype and torch.equal(actual.view(bits), expected.view(bits))


def comparable(result: Tensor, expected: Tensor, work: Workload) -> Tensor:
    """A peer is spared converting its result, and filling empty segments as strew does."""
    if work.form not in ("segments", "coalesce"):
        return result
    result = result.to(expected.dtype)
    if work.form == "coalesce" or work.op == "softmax":
        return result
    counts = load(work.offsets()).diff().to(result.device)
    return result.where(counts.view(-1, *[1] * (result.ndim - 1)) > 0, expected)


def check(timing: Timing, results: list[Tensor], row: Prepared, x: Tensor) -> None:
    work, timing.exact = row.work, True
    for given, expected in zip(results, row.expected, strict=True):
        result = given.to(x.device)
        if result.shape != expected.shape:
            raise ValueError(f"gave shape {tuple(result.shape)}, not {tuple(expected.shape)}")
        if timing.name != "strew" and not same_bits(result, expected):
            result = comparable(result, expected, work)
        if same_bits(result, expected):
            continue
        timing.exact = False
        wanted = expected.float()
        is_change = (work.in_place and work.form != "paged") or work.form == "nd"
        change = torch.dist(wanted, x.float()) if is_change else wanted.norm()
        error = (torch.dist(result.float(), wanted) / change).nan_to_num(nan=math.inf).item()
        timing.relative_error = max(timing.relative_error, error)
    # Any winner is a fair `set` where no order is promised, and atomics on 16-bit sums must stall.
    if timing.relative_error > WRONG and not (
        work.form == "rows" and (work.op == "set" or x.itemsize == 2)
    ):
        raise ValueError(f"wrong result (relative error {timing.relative_error:.2g})")


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]


def measure(entrant: Entrant, row: Prepared, x: Tensor, most_rounds: int) -> Timing:
    work = row.work

    def run(calls: int) -> tuple[float, Any]:
        operand = entrant.load()
        finish(x)
        start = time.perf_counter()
        for _ in range(calls):
            result = entrant.call(operand)
            operand = result if work.in_place else operand
        entrant.wait(result)
        finish(x)
        return (time.perf_counter() - start) / calls, result

    timing = Timing(entrant.column, entrant.name)
    try:
        result = run(1)[1]
        results = result if isinstance(result, tuple) else (result,)
        check(timing, [entrant.unload(own) for own in results], row, x)
        del result, results
        rounds = [run(1)[0]]
        # A second `max` on the same `x` would change nothing, and be easier than the first.
        calls = 1 if work.in_place and work.op == "max" else math.ceil(_BATCH_SECONDS / rounds[0])
        while len(rounds) < most_rounds and sum(rounds) * calls < _PATIENCE_SECONDS:
            rounds.append(run(calls)[0])
        timing.seconds, timing.slowest_round = min(rounds), max(rounds[1:] or rounds)
    except Exception as error:  # noqa: BLE001 - each library raises its own kinds
        timing.failure = first_line(error)
    return timing


def time_row(row: Prepared, options: argparse.Namespace) -> list[Timing]:
    work = row.work
    x, *rest = (load(array).to(options.device) for array in (work.x, *Operands.of(work)))
    operands = Operands(*rest)
    row = replace(row, expected=tuple(tensor.to(x.device) for tensor in row.expected))
    field = {"strew": entrants.strew_entrants(work, x, operands)}
    if "torch" in options.peers:
        field["PyTorch"] = torch_entrants.entrants(work, x, operands)
    if row.jax_programs:
        field["JAX"] = jax_entrants.entrants(work, x, operands, row.jax_programs.result)
    timings: list[Timing] = []
    for library, its_entrants in field.items():
        try:
            timings.extend(measure(entrant, row, x, options.rounds) for entrant in its_entrants)
        except Exception as error:  # noqa: BLE001 - the other libraries and rows are still timed
            timings.append(Timing("setting up", library, failure=first_line(error)))
    return timings


def bandwidth(device: str, size: int) -> float:
    """Bytes read and written a second by a plain copy."""
    source = torch.randint(2**31, (size // 8,), device=device)
    target = torch.empty_like(source)
    best = math.inf
    for _ in range(_ROUNDS):
        finish(source)
        start = time.perf_counter()
        target.copy_(source)
        finish(source)
        best = min(best, time.perf_counter() - start)
    return 2 * source.nbytes / best


def table_line(name: str, floor: float, timings: list[Timing]) -> str:
    def best(column: str) -> Timing:
        found = (timing for timing in timings if timing.column == column)
        return min(found, key=lambda timing: timing.seconds, default=Timing(column, ""))

    def milliseconds(seconds: float) -> str:
        return f"{seconds * 1e3:#.3g}".rstrip(".") if seconds < 0.9995 else f"{seconds * 1e3:.0f}"

    own = best("strew").seconds
    cells = [f"`{name}`", f"{floor * 1e3:.2f}", milliseconds(own)]
    no_wait = best("strew, no wait").seconds
    cells.append("" if math.isinf(no_wait) else milliseconds(no_wait))
    for peer in (best("deterministic"), best("default")):
        if math.isinf(peer.seconds):
            cells += ["", ""]
        else:
            library = peer.name.split()[0] + ("" if peer.exact else " ≠")
            cells += [f"{milliseconds(peer.seconds)} {library}", f"{peer.seconds / own:.2f}"]
    return f"| {' | '.join(cells)} |"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("rows", nargs="*", default=["*"], help="names of rows, or patterns")
    parser.add_argument("--suite", nargs="+", choices=_SUITES, default=_SUITES)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--scale", type=float, default=16, help="times the CPU rows' updates")
    parser.add_argument("--rounds", type=int, default=_ROUNDS, help="the most for each entrant")
    parser.add_argument("--peers", nargs="*", choices=["torch", "jax"], default=["torch", "jax"])
    parser.add_argument("--plan", action="store_true", help="give every scatter of rows a plan")
    parser.add_argument("--output", type=Path, help="a JSON file for every spelling's figures")
    return parser.parse_args()


def save(path: Path, setting: str, results: dict[str, list[Timing]]) -> None:
    figures = {name: [asdict(timing) for timing in row] for name, row in results.items()}
    path.write_text(json.dumps({"setting": setting, "rows": figures}, indent=1))


def main() -> int:
    options = parse_options()
    rows = [
        row
        for suite in options.suite
        for row in SUITES[suite]
        if row.name not in _ONLY_FOR_A_CPU
        and any(fnmatch(row.name, pattern) for pattern in options.rows)
    ]
    rows = list(filter(can_run, rows))
    if not rows:
        sys.exit(f"no GPU row matches {' '.join(options.rows)}")
    speed = bandwidth(options.device, int(2**27 * options.scale))
    setting = (
        f"{torch.cuda.get_device_name() if options.device == 'cuda' else 'CPU'}, "
        f"copying {speed / 1e9:.0f} GB/s; scale {options.scale:g}; "
        f"strew {strew.__version__}{' with plans' * options.plan}, "
        f"PyTorch {torch.__version__}, JAX {jax.__version__}"
    )
    print(f"{setting}\nTimes in ms. ≠: not the serial loop's bits.\n")
    print("| Row | Floor | strew | No wait | Deterministic peer | Ratio | Default peer | Ratio |")
    print("| --- " * 8 + "|", flush=True)

    results: dict[str, list[Timing]] = {}
    # Making the data takes longer than timing it, but must not go on at the same time.
    side_by_side = max(1, min(machine.cores(), machine.describe()["memory_bytes"] // 10**10))
    for first in range(0, len(rows), side_by_side):
        with ThreadPoolExecutor(side_by_side) as pool:
            ready = list(pool.map(lambda r: prepare(r, options), rows[first:][:side_by_side]))
        while ready:
            row = ready.pop(0)
            results[row.name] = time_row(row, options)
            torch.cuda.empty_cache()
            print(table_line(row.name, row.floor_bytes / speed, results[row.name]), flush=True)
            # After each row, in case the GPU is taken away.
            if options.output:
                save(options.output, setting, results)

    wrong = False
    for name, timings in results.items():
        for timing in timings:
            is_wrong = timing.name == "strew" and (not timing.exact or timing.failure is not None)
            wrong |= is_wrong
            if timing.failure or is_wrong:
                print(f"{name}, {timing.name} ({timing.column}): {timing.failure or 'WRONG BITS'}")
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
