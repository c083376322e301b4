"""`armdebug diff`."""

import argparse

from armdebug.cli import reporting
from armdebug.cli.check import add_model_arguments, model_options

EXAMPLE = "armdebug diff golden/ device.log -m model.tflite --json report.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "armdebug diff [A B] [-m MODEL] [options]"
    parser.add_argument("a", nargs="?", metavar="A", help="the dump that is taken as right")
    parser.add_argument("b", nargs="?", metavar="B", help="(default: the last two runs of -F)")
    add_model_arguments(parser)
    reporting.add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    from armdebug.api import diff

    reporting.check_destinations(arguments, arguments.model_path, arguments.a, arguments.b)
    options = model_options(arguments, "comparing")
    return reporting.deliver(
        diff(arguments.a, arguments.b, arguments.model_path, **options), arguments
    )
