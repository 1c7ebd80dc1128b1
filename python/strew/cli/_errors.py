"""Failures that the command line reports in one line."""


class CommandError(Exception):
    """The command could not do its job. The exit status is 1."""


class UsageError(CommandError):
    """The options make no sense. The exit status is 2."""
