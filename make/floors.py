"""Print what the extras given require, pinned to the floors. "strew" names the package's own.

A resolver's own choice of the lowest versions would pass over a floor that cannot be installed.
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

PROJECT = tomllib.loads(Path("pyproject.toml").read_text())["project"]


def requirements_of(extra: str) -> Iterator[str]:
    """Yield what an extra requires, also through other extras."""
    for requirement in PROJECT["optional-dependencies"][extra]:
        if others := re.fullmatch(r"strew\[(.+)\]", requirement):
            for other in others[1].split(","):
                yield from requirements_of(other)
        else:
            yield requirement


for extra in sys.argv[1:]:
    stated = PROJECT["dependencies"] if extra == "strew" else requirements_of(extra)
    print(*(requirement.replace(">=", "==") for requirement in stated), sep="\n")
