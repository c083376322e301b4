"""What `armdebug.check` and `armdebug.diff` return."""

from dataclasses import fields, replace
from typing import Any

from armdebug.compare.report import Comparison
from armdebug.reports.comparison import comparison_lines
from armdebug.reports.description import Culprit, Description
from armdebug.reports.findings import phrase
from armdebug.reports.terminal import unstyled
from workloads.errors import Error


class NothingComparedError(Error):
    """Comparing nothing is never a pass."""


class Report(Description):
    """Printing one gives what the command prints, and a notebook draws its page."""

    def __repr__(self) -> str:
        return unstyled("\n".join(comparison_lines(self)))

    def _repr_html_(self) -> str:
        from armdebug.reports.html import to_frame  # it loads Jinja

        return to_frame(self)


def describe(comparison: Comparison) -> Report:
    """Put a comparison into words. One that compared no layer is refused."""
    for row in comparison.layers:
        if row.findings:
            row.note = ": ".join(map(phrase, row.findings))
    faults = [Culprit(**_fields(fault)) for fault in comparison.faults]
    culprit = Culprit(**_fields(comparison.culprit)) if comparison.culprit else None
    report = replace(Report(**_fields(comparison)), faults=faults, culprit=culprit)
    if report.is_empty:
        dumps = " and ".join(report.sources[report.command == "check" :])
        usual = "no layer's output is there" if report.has_model else "no layer is in both; try -m"
        reason = next(iter(report.problems), usual)
        raise NothingComparedError(f"no layer of {dumps} could be compared: {reason}")
    return report


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}
