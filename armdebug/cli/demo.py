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
    from tempfile import TemporaryDirectory

    import armdebug
    from armdebug.run.demo import FAULT, dump_both_runs, small_network

    reporting.check_destinations(arguments)
    logging.getLogger(__name__).warning("comparing a good run with %s", FAULT)
    with TemporaryDirectory(prefix="armdebug-") as scratch:
        good, bad = map(armdebug.load, dump_both_runs(arguments.dump_dir or Path(scratch)))
        if not arguments.dump_dir:  # the report need not name a folder that will be gone
            good.path, bad.path = Path(good.path.name), Path(bad.path.name)
        status = reporting.deliver(armdebug.diff(good, bad, small_network()), arguments)
    return 0 if status == 1 else TROUBLE
