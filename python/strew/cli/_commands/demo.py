"""Show two systems' rules side by side, then time an embedding gradient over a real text.

The demo prints what JAX and tenferro make of the same four scatters. It then adds 64 random floats
to one row of a table for each word of the text, with np.add.at and with strew, and prints the times
and a digest of each result. It fails if the bits differ.

The text may be UTF-8, UTF-16, or UTF-32 with a byte order mark, and is otherwise read as
Windows-1252. At most its first 8 MiB and 500,000 words are used. A file that is binary or holds no
words is refused.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import strew
from strew._types import NumPyArray
from strew.cli._commands.demo_text import Text, python_manual, read_text
from strew.cli._errors import CommandError
from strew.porting._bits import digest
from strew.porting._text_table import format_table

_WIDTH = 64
_REPEATS = 3

_Scatter = Callable[[NumPyArray], object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="?", type=Path, help="a text file (default: Python's language reference)"
    )


def _show_dialects() -> None:
    jax, tenferro = strew.dialects.jax, strew.dialects.tenferro
    x = np.array([10, 11, 12])
    rows = []
    for ids in ([1], [1, 1], [5], [-1]):
        index, updates = np.array(ids), np.full(len(ids), 99)
        added = tenferro.scatter(
            x,
            index[:, None],
            updates,
            update_window_dims=[],
            inserted_window_dims=[0],
            scatter_dims_to_operand_dims=[0],
            index_vector_dim=1,
        )
        results = (index, jax.at(x)[index].set(updates), added, tenferro.set_at(x, index, updates))
        rows.append([str(result.tolist()) for result in results])
    print(f"One scatter by two systems' rules: x = {x.tolist()}, and every update is 99.\n")
    header = ["indices", "JAX .at[].set", "tenferro scatter", "tenferro.set_at"]
    print(format_table(header, rows, sys.stdout.isatty()))
    print("\nJAX overwrites, counts -1 from the end and drops 5. tenferro adds, and clamps both.\n")


def _time(scatter: _Scatter, rows: int) -> tuple[float, NumPyArray]:
    """Return the least time that `scatter` takes on a zeroed table, and the table after it."""
    times = []
    table = np.empty((rows, _WIDTH), np.float32)
    for _ in range(_REPEATS):
        table.fill(0)
        start = time.perf_counter()
        scatter(table)
        times.append(time.perf_counter() - start)
    return min(times), table


def _show_gradient(text: Text) -> None:
    numbers: dict[str, int] = {}
    ids = np.array([numbers.setdefault(word, len(numbers)) for word in text.words])
    gradients = np.random.default_rng(0).standard_normal((len(ids), _WIDTH), np.float32)
    print(
        f"An embedding gradient over {text.origin}:\n{len(ids):,} words, {len(numbers):,} "
        f"distinct; the commonest occurs {np.bincount(ids).max():,} times.\n"
        f"Each adds {_WIDTH} random float32 values to its row. Best of {_REPEATS} runs:\n",
        flush=True,
    )

    def with_strew(threads: int) -> tuple[str, _Scatter]:
        table = np.empty((len(numbers), _WIDTH), np.float32)
        used = strew.explain(strew.scatter, table, ids, gradients, "add", threads=threads).threads
        label = "strew, 1 thread" if threads == 1 else f"strew, {used} of {threads} threads"
        return label, lambda x: strew.scatter(x, ids, gradients, "add", out=x, threads=threads)

    calls: list[tuple[str, _Scatter]] = [("np.add.at", lambda x: np.add.at(x, ids, gradients))]
    calls += map(with_strew, sorted({1, strew.get_num_threads()}))
    runs = [(label, *_time(call, len(numbers))) for label, call in calls]
    _, numpy_seconds, serial = runs[0]
    rows = [
        (label, f"{1e3 * seconds:.3f}", f"{numpy_seconds / seconds:.1f}x", digest(table)[:16])
        for label, seconds, table in runs
    ]
    print(format_table(["", "ms", "speed", "SHA-256 of the result"], rows, sys.stdout.isatty()))

    if any(table.tobytes() != serial.tobytes() for _, _, table in runs):
        raise CommandError("the results differ, which is a fault in strew; please report it")
    backwards = strew.scatter(np.zeros_like(serial), ids[::-1], gradients[::-1], "add")
    changed = np.count_nonzero(backwards != serial)
    print(f"\nThe bits agree. Adding in reverse order would change {changed:,} of the sums.")


def execute(arguments: argparse.Namespace) -> None:
    """Read the text first, so that nothing is printed if it is unusable."""
    text = python_manual() if arguments.text is None else read_text(arguments.text)
    _show_dialects()
    _show_gradient(text)
