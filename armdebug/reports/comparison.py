"""A comparison, for the terminal."""

from armdebug.compare.report import Report


def print_comparison(report: Report, everything: bool = False) -> None:
    print(report.headline)
