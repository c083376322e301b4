"""`armdebug convert`."""

import argparse
from pathlib import Path

from armdebug.cli import TROUBLE, ls

EXAMPLE = "armdebug convert device.log device.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    ls.add_arguments(parser)
    parser.add_argument(
        "out",
        type=Path,
        metavar="OUT",
        help="an .npz file; a log (.log, .txt, .gz, or - for standard output); else a folder",
    )
    parser.add_argument(
        "--dump-format",
        choices=["text", "npy"],
        default="text",
        help="the format of a folder's files (default: text)",
    )


def main(arguments: argparse.Namespace) -> int:
    from armdebug.dumps.write.conversion import Conversion
    from armdebug.reports.listing import warn_of, with_progress
    from workloads.errors import require

    # Else the dump that was meant to be read would give way to the last run's.
    lacks_out = arguments.dump is None and (arguments.out.is_file() or any(arguments.out.glob("*")))
    require(not lacks_out, f"{arguments.out} exists: to convert it, name where to as well")
    dump = ls.open_dump(arguments)
    conversion = Conversion(dump, with_progress(dump, "converting"))
    conversion.write(arguments.out, arguments.dump_format)
    warn_of(conversion.problems)
    return TROUBLE if conversion.problems else 0
