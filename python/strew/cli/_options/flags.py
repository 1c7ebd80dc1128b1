"""Between a parameter's name in Python and its flag on the command line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from strew.cli._errors import CommandError, UsageError


def flag(name: str) -> str:
    """Return the option that sets this parameter."""
    return "--" + name.replace("_", "-")


def loose_options(words: Sequence[str]) -> dict[str, str]:
    """Return the text for each parameter, with `--flag` as true and `--no-flag` as false."""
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
    """Respell the way out that an error offers: `bounds="drop"` becomes `--bounds drop`."""
    return re.sub(r'(\w+)="(\w+)"', lambda found: f"{flag(found[1])} {found[2]}", advice)


@contextmanager
def advice_as_flags() -> Iterator[None]:
    """Do that to the errors of the calls inside."""
    try:
        yield
    except (IndexError, TypeError, ValueError) as error:
        raise CommandError(as_flags(str(error))) from None
