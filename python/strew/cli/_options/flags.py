"""Translates between a parameter's name in Python and its flag on the command line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from strew.cli._errors import CommandError, UsageError


def flag(name: str) -> str:
    """Return the flag for a parameter: `flat_bounds` gives `--flat-bounds`."""
    return "--" + name.replace("_", "-")


def loose_options(words: Sequence[str]) -> dict[str, str]:
    """Parse the options that argparse does not know, since they depend on the operator.

    `--mode clip --no-include-self` gives `{"mode": "clip", "include_self": "false"}`.
    """
    options, words = {}, list(words)
    while words:
        word = words.pop(0)
        if not word.startswith("--"):
            raise UsageError(f"{word!r} belongs to no option; quote a list that has spaces in it")
        name, equals, text = word[2:].partition("=")
        if not equals and name.startswith("no-"):
            name, text = name.removeprefix("no-"), "false"
        elif not equals:
            text = "true" if next(iter(words), "--").startswith("--") else words.pop(0)
        options[name.replace("-", "_")] = text
    return options


def as_flags(advice: str) -> str:
    """Rewrite the advice in an error for the shell: `bounds="drop"` becomes `--bounds drop`."""
    return re.sub(r'(\w+)="(\w+)"', lambda found: f"{flag(found[1])} {found[2]}", advice)


@contextmanager
def advice_as_flags() -> Iterator[None]:
    """Apply `as_flags` to the message of an error that the block raises."""
    try:
        yield
    except (IndexError, TypeError, ValueError) as error:
        raise CommandError(as_flags(str(error))) from None
