"""Counts of a framework's calls that strew ran, and of those that it left to the framework."""

from abc import ABC, abstractmethod
from collections import Counter


class Report(ABC):
    """Live counts of the executions that strew took over, and of those that it left."""

    @property
    @abstractmethod
    def calls(self) -> Counter[str]:
        """The executions taken, by the framework's name for the operation."""

    @property
    def reasons(self) -> Counter[tuple[str, str]]:
        """The executions left to the framework, by operation and reason."""
        return Counter()

    @property
    def taken(self) -> int:
        """The number of executions that strew ran."""
        return self.calls.total()

    @property
    def declined(self) -> int:
        """The number of executions that strew saw and left to the framework."""
        return self.reasons.total()

    def __repr__(self) -> str:
        return f"<strew.Report: {self.taken} taken, {self.declined} declined>"

    def __str__(self) -> str:
        calls, reasons = self.calls, self.reasons
        lines = [f"{calls.total()} taken"]
        lines += [f"{count:8}  {name}" for name, count in calls.most_common()]
        lines += [f"{reasons.total()} declined"]
        lines += [f"{count:8}  {name}: {why}" for (name, why), count in reasons.most_common()]
        return "\n".join(lines)
