"""An audit in the terminal: its progress, the table of operators, and the defects."""

import sys
import time
from collections.abc import Iterator

from armdebug.audit.search import Findings
from armdebug.reports.audit.report import MARKS, AuditReport, shown_result
from armdebug.reports.notices import printable
from armdebug.reports.operators import short_names
from armdebug.reports.terminal import WIDTH, style, table, wrap
from armdebug.reports.words import counted

#: Where standard error is a log, progress is a line every so many seconds.
_LOG_SECONDS = 15
_LABEL = 14


class ProgressLine:
    """Call it with the findings so far, and `close` it at the end."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _LOG_SECONDS

    def __call__(self, findings: Findings) -> None:
        counts = f"{counted(findings.count(), 'case')}, {counted(len(findings.defects), 'defect')}"
        line = (
            f"armdebug: {counts}, after {findings.seconds:.0f} of {findings.allowed_seconds:.0f} s"
        )
        if sys.stderr.isatty():
            print(f"\r{line:<{WIDTH - 1}}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() >= self._due:
            print(line, file=sys.stderr, flush=True)
            self._due = time.monotonic() + _LOG_SECONDS

    def close(self) -> None:
        if sys.stderr.isatty():
            print("\r" + " " * (WIDTH - 1), end="\r", file=sys.stderr, flush=True)


def audit_lines(report: AuditReport) -> Iterator[str]:
    """The verdict comes last, where it stays on the screen."""
    yield wrap(f"Audit of {', '.join(filter(None, [report.target, report.version]))}")
    yield ""
    yield from _table(report)
    for number, defect in enumerate(report.defects, 1):
        yield ""
        yield style(wrap(f"{number}. {defect.title}", "   "), "red")
        for label, text in defect.details.items():
            yield wrap(f"   {label}:".ljust(_LABEL + 1) + text, " " * (_LABEL + 1))
        yield f"   Reproducer: {printable(str(defect.reproducer))}"
    yield ""
    yield from (style(wrap(warning), "yellow") for warning in report.warnings)
    yield style(wrap(report.headline), "green" if report.passed else "red")
    yield wrap(f"{report.tally or 'Nothing was run'}; {report.seconds:.0f} s, seed {report.seed}.")


def _table(report: AuditReport) -> Iterator[str]:
    kinds = report.kinds
    results = {
        name: [shown_result(row[kind]) if kind in row else None for kind in kinds]
        for name, row in report.operators.items()
    }
    rows = [[name, *(MARKS[x] if x else "" for x in row)] for name, row in results.items()]
    yield from table(["operator", *map(short_names, kinds)], rows, "<" + ">" * len(kinds))
    shown = {result for row in results.values() for result in row}
    key = "; ".join(f"{mark} {result}" for result, mark in MARKS.items() if result in shown)
    yield style(wrap(f"{key}; blank: not tried. A q marks a quantized type."), "dim")
