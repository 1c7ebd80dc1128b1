"""Compares two runs, such as one at ten times the other's scale, and fails if a ratio halves."""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.report import table
from benchmarks.runner import Json

_LEAST_SHARE = 0.5


def _rows(path: str) -> dict[str, Json]:
    try:
        return {row["name"]: row for row in json.loads(Path(path).read_bytes())["rows"]}
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError):
        raise argparse.ArgumentTypeError(f"{path} is not a benchmark's results.json") from None


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("first", type=_rows, help="a results.json")
    parser.add_argument("second", type=_rows, help="another, with all or some of the same rows")
    options = parser.parse_args()
    first, second = options.first, options.second
    names = [name for name in second if "ratio" in first.get(name, ())]
    if not names:
        parser.error("no row of the second run has a ratio in the first")

    lines, failures = [], []
    for name in names:
        # A row that strew or all of its peers could not finish keeps nothing.
        before, after = first[name]["ratio"], second[name].get("ratio", 0.0)
        shown = f"{after:.2f}" if after else "-"
        lines.append([f"`{name}`", f"{before:.2f}", shown, f"{after / before:.0%}"])
        if after < _LEAST_SHARE * before:
            failures.append(f"`{name}`")
    print(table(["Workload", "First ratio", "Second ratio", "Kept"], lines), end="\n\n")
    if failures:
        print(f"These keep less than half of their ratio: {', '.join(failures)}.")
        return 1
    print(f"All {len(names)} rows keep at least half of their ratio.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
