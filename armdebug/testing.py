"""Assertions for users' own test suites."""

from typing import Any

from armdebug.api import check, diff
from armdebug.compare.sources import DumpSource, ModelSource
from armdebug.reports.report import Report


def assert_dumps_match(
    a: DumpSource,
    b: DumpSource,
    model: ModelSource | None = None,
    *,
    exact: bool = False,
    **options: Any,
) -> Report:
    """Fail with the report of `diff` unless both are whole, and differ by rounding at most."""
    __tracebackhide__ = True
    return _passed(diff(a, b, model, **options), exact)


def assert_dump_is_correct(
    model: ModelSource, dump: DumpSource, *, exact: bool = False, **options: Any
) -> Report:
    """Fail with the report of `check` unless the dump is whole, and each of its layers right."""
    __tracebackhide__ = True
    return _passed(check(model, dump, **options), exact)


def _passed(report: Report, exact: bool) -> Report:
    __tracebackhide__ = True
    if report.exit_status(exact):
        raise AssertionError(report)
    return report
