"""Assertions for users' own test suites."""

from os import PathLike
from typing import Any

from armdebug.compare.check import check
from armdebug.compare.diff import diff
from armdebug.compare.report import Report
from armdebug.compare.sources import DumpSource
from armdebug.graph.network import Network
from armdebug.reports.comparison import comparison_lines

Model = Network | str | PathLike[str]


def assert_dumps_match(
    a: DumpSource, b: DumpSource, model: Model | None = None, *, exact: bool = False, **options: Any
) -> Report:
    """Fail with the report of `diff` unless both are whole, and differ by rounding at most."""
    __tracebackhide__ = True
    return _passed(diff(a, b, model, **options), exact)


def assert_dump_is_correct(
    model: Model, dump: DumpSource, *, exact: bool = False, **options: Any
) -> Report:
    """Fail with the report of `check` unless the dump is whole, and each of its layers right."""
    __tracebackhide__ = True
    return _passed(check(model, dump, **options), exact)


def _passed(report: Report, exact: bool) -> Report:
    __tracebackhide__ = True
    if report.exit_status(exact):
        raise AssertionError("\n".join(comparison_lines(report)))
    return report
