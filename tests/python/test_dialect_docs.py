"""What docs/dialects.md says is so."""

import re
from pathlib import Path

import numpy as np
import pytest

import strew
from support.differences import TESTS_OF_DIFFERENCE

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "dialects.md").read_text()


def cells(line):
    return [cell.strip(" `") for cell in line.strip("|").split("|")]


def section(heading):
    return PAGE.split(f"\n## {heading}\n")[1].partition("\n## ")[0]


HEADER, _, *ROWS = map(cells, re.findall(r"^\|.*", section("Side by side"), re.MULTILINE))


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


def test_each_difference_has_one_entry_among_the_tests():
    lines = re.findall(r"^- .*", section("Differences from the originals"), re.MULTILINE)
    found = [[phrase for phrase in TESTS_OF_DIFFERENCE if phrase in line] for line in lines]
    assert found == [[phrase] for phrase in TESTS_OF_DIFFERENCE]


def test_the_tests_of_each_difference_exist():
    folders = (ROOT / "tests" / name for name in ("python", "frameworks"))
    sources = "".join(path.read_text() for folder in folders for path in folder.glob("test_*.py"))
    defined = set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE))
    for difference, tests in TESTS_OF_DIFFERENCE.items():
        assert tests, difference
        assert set(tests) <= defined, difference
