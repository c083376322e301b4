"""What `armdebug.accuracy` returns."""

from dataclasses import dataclass

from armdebug.reports.accuracy.description import AccuracyDescription
from armdebug.reports.accuracy.text import accuracy_lines
from armdebug.reports.terminal import unstyled


@dataclass(frozen=True, repr=False)
class AccuracyReport(AccuracyDescription):
    """Printing one gives what the command prints."""

    def __repr__(self) -> str:
        return unstyled("\n".join(accuracy_lines(self)))
