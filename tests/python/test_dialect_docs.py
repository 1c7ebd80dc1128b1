"""What docs/dialects.md says is so."""

import re
from pathlib import Path

import numpy as np
import pytest

import strew

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "dialects.md").read_text()


def cells(line):
    return [cell.strip(" `") for cell in line.strip("|").split("|")]


def tables_under(heading):
    """Return each table of a section as its header and its rows, of which it has some."""
    section = PAGE.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
    tables = (table.splitlines() for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE))
    return [[*map(cells, (header, first, *rest))] for header, _, first, *rest in tables]


HEADER, *ROWS = tables_under("Side by side")[0]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_the_calls_side_by_side_give_what_the_table_says(row):
    scope = {name: getattr(strew.dialects, name) for name in dir(strew.dialects)}
    scope["points"] = eval(re.search(r"`points` is `(.*)`", PAGE)[1])
    for heading, expected in zip(HEADER[1:], row[1:], strict=True):
        i = np.array(eval(heading.removeprefix("i = ")))
        scope.update(x=np.float32([10, 11, 12]), i=i, u=np.full(len(i), 99, "f4"))
        if expected == "error":
            with pytest.raises(IndexError):
                eval(row[0], scope)
        else:
            assert eval(row[0], scope).tolist() == list(map(float, expected.split(",")))


def test_each_difference_names_a_test_that_exists():
    folders = (ROOT / "tests" / name for name in ("python", "frameworks"))
    sources = "".join(path.read_text() for folder in folders for path in folder.glob("test_*.py"))
    defined = set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE))
    tables = tables_under("Differences from the originals")
    assert tables
    for _, *rows in tables:
        for _, difference, tests in rows:
            assert set(tests.split("`, `")) <= defined, difference
