"""`armdebug demo`."""

import argparse
from pathlib import Path

from armdebug.cli import TROUBLE, reporting

EXAMPLE = "armdebug demo --html report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dump-dir", type=Path, metavar="DIR", help="keep the two dumps in DIR")
    reporting.add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    """Finding the fault is success here."""
    import logging
    from dataclasses import replace
    from tempfile import TemporaryDirectory

    import armdebug
    from armdebug.demo import FAULT, dump_both_runs, small_network

    logging.getLogger(__name__).warning("comparing a good run with %s", FAULT)
    with TemporaryDirectory(prefix="armdebug-") as scratch:
        good, bad = dump_both_runs(arguments.dump_dir or Path(scratch))
        report = armdebug.diff(good, bad, small_network())
        status = reporting.deliver(replace(report, sources=(good.name, bad.name)), arguments)
    return 0 if status == 1 else TROUBLE
