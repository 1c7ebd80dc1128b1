"""The Makefile's targets, and which of them CI runs."""

import functools
import os
import re
import subprocess

from manual.pages import ROOT


@functools.cache
def make_targets():
    """Return the prerequisites of each target."""
    database = subprocess.run(
        ["make", "--print-data-base", "--question", "--no-builtin-rules", "Makefile"],
        cwd=ROOT,
        env=os.environ | {"MAKEFLAGS": "", "LC_ALL": "C"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    rules = re.findall(r"^([a-z][\w-]*):([^=\n]*)$", database, re.MULTILINE)
    return {target: prerequisites.split() for target, prerequisites in rules}


@functools.cache
def targets_in_ci():
    script = (ROOT / ".ci" / "run").read_text(encoding="utf-8")
    pending = " ".join(re.findall(r"^[^#\n]*\bmake (.*)", script, re.MULTILINE)).split()
    reached = set()
    while pending:
        target = pending.pop()
        if target in make_targets() and target not in reached:
            reached.add(target)
            pending += make_targets()[target]
    return reached
