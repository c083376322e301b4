"""`armdebug diff`."""

import argparse

from armdebug.cli import reporting
from armdebug.cli.check import add_model_arguments, model_options

EXAMPLE = """\
armdebug diff golden/ device.log -m model.tflite --json report.json
  armdebug diff float.log int8.log -m float.tflite -m int8.tflite"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "armdebug diff [A B] [-m MODEL] [options]"
    parser.add_argument("a", nargs="?", metavar="A", help="the dump that is taken as right")
    parser.add_argument("b", nargs="?", metavar="B", help="(default: the last two runs of -F)")
    add_model_arguments(parser, "append")
    reporting.add_output_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    from armdebug.api import diff

    models = list(dict.fromkeys(arguments.model_path or [None]))
    reporting.check_destinations(arguments, *models, arguments.a, arguments.b)
    options = model_options(arguments, "comparing")
    report = diff(arguments.a, arguments.b, models if models[1:] else models[0], **options)
    return reporting.deliver(report, arguments)
