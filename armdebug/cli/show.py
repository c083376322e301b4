"""`armdebug show`."""

import argparse
import os
import re

from armdebug.cli import ls

EXAMPLE = "armdebug show device.log Conv2D:0:3 0,2:5,0,:"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    ls.add_arguments(parser)
    # argparse takes -1 for a value, but -1,0 for a flag.
    parser._negative_number_matcher = re.compile(r"-\d")
    parser.add_argument("layer", metavar="LAYER", help="a name that ls lists")
    parser.add_argument(
        "index", nargs="?", metavar="INDEX", help="a part, as in NumPy: 0,2:5,...,-1"
    )
    parser.add_argument(
        "--slot", type=int, metavar="N", help="the output slot (default: the lowest)"
    )
    parser.add_argument("--inference", type=int, metavar="N", help="counted from 0 (default: 0)")
    parser.add_argument(
        "--repeat",
        type=int,
        default=0,
        metavar="N",
        help="which of several layers of that name, counted from 0",
    )


def main(arguments: argparse.Namespace) -> int:
    from armdebug.dumps.problems import DumpError
    from armdebug.reports.listing import full_name, warn_of
    from armdebug.reports.tensor import note_others, print_tensor
    from workloads.errors import require

    if _lacks_dump(arguments):
        arguments.dump, arguments.layer, arguments.index = None, arguments.dump, arguments.layer
    try:
        dump = ls.open_dump(arguments)
        name = full_name(dump, arguments.layer)
        record = dump.record(name, arguments.slot, arguments.inference, arguments.repeat)
    except DumpError:
        lacks_layer = arguments.dump is None and os.path.lexists(arguments.layer)
        require(not lacks_layer, f"{arguments.layer}: name a layer too; `armdebug ls` lists them")
        raise
    print_tensor(record, arguments.index)
    note_others(record, dump)
    warn_of(dump.problems)
    return 0


def _lacks_dump(arguments: argparse.Namespace) -> bool:
    """Whether two words are LAYER INDEX, and not DUMP LAYER."""
    is_index = arguments.index is None and re.fullmatch(r"[-0-9:,. \[\]]+", arguments.layer)
    return (
        bool(is_index) and arguments.dump not in (None, "-") and not os.path.lexists(arguments.dump)
    )
