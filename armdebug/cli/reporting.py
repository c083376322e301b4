"""The flags and the output that `diff` and `check` share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from armdebug.compare.report import Report


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("results")
    group.add_argument("--exact", action="store_true", help="exit 0 only if all is identical")
    group.add_argument("--all", action="store_true", help="list every tensor, with all its metrics")
    group.add_argument("--json", type=Path, metavar="FILE", help="write JSON; - is standard output")


def deliver(report: "Report", arguments: argparse.Namespace) -> int:
    """Print the report, write the files asked for, and return the exit status."""
    from armdebug.reports.comparison import print_comparison
    from armdebug.reports.json import to_json

    if arguments.json == Path("-"):
        print(to_json(report))
    else:
        print_comparison(report, everything=arguments.all)
        if arguments.json:
            arguments.json.write_text(to_json(report) + "\n")
    return report.exit_status(arguments.exact)
