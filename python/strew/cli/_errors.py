"""Failures that the command line reports in one line, and the statuses of verdicts."""

# The command worked, and the results differ or the output is wrong.
FAILED = 3
# The command worked, and could not tell.
UNDECIDED = 4


class CommandError(Exception):
    """The command could not do its job. The exit status is 1."""


class UsageError(CommandError):
    """The options make no sense. The exit status is 2."""
