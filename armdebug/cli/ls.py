"""`armdebug ls`."""

import argparse
import logging
from typing import TYPE_CHECKING

from armdebug.cli import TROUBLE

if TYPE_CHECKING:
    from armdebug.dumps.dump import Dump

EXAMPLE = "armdebug ls device.log -m model.tflite"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dump",
        nargs="?",
        metavar="DUMP",
        help="a folder, log, .gz or .npz, or - for standard input (default: the folder of run -F)",
    )
    parser.add_argument(
        "-m",
        "--model-path",
        metavar="MODEL",
        help="the dump's model, for the order, dtypes and quantization that Arm NN leaves out",
    )


def open_dump(arguments: argparse.Namespace) -> "Dump":
    import armdebug

    dump = armdebug.load(arguments.dump)
    if not arguments.model_path:
        return dump
    from armdebug.compare.sources import open_model
    from armdebug.dumps.saved import interpret

    network = open_model(arguments.model_path, dump)
    dump = dump if dump.ordered else armdebug.load(dump.path, network)
    dump = interpret(dump, network)[0].described_by(network)
    if not any(record.info for record in dump):
        logging.getLogger(__name__).warning(
            "%s: no layer has the name and shape of a tensor in %s", arguments.model_path, dump.path
        )
    return dump


def main(arguments: argparse.Namespace) -> int:
    from armdebug.reports.listing import print_listing, warn_of

    problems = print_listing(open_dump(arguments))
    warn_of(problems)
    return TROUBLE if problems else 0
