"""What docs/dialects.md says is so."""

import re
from pathlib import Path

import numpy as np
import pytest

import strew

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "dialects.md").read_text()
TABLE = re.search(r"^\| Call \|.*?\n\n", PAGE, re.MULTILINE | re.DOTALL)[0]
HEADER, _, *ROWS = (
    [cell.strip(" `") for cell in line.strip("|").split("|")] for line in TABLE.strip().splitlines()
)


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
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", PAGE))
    assert named
    assert named <= set(re.findall(r"def (test_\w+)", sources))
