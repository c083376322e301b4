"""`armdebug ops`."""

import argparse

EXAMPLE = "armdebug ops '*conv*'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pattern", nargs="?", default="", help="part of a name or family, or a glob"
    )
    parser.add_argument(
        "--tflite", action="store_true", help="list TFLite's operators and their layers' names"
    )


def main(arguments: argparse.Namespace) -> int:
    from armdebug.reports.operators import describe_operators, describe_tflite

    describe = describe_tflite if arguments.tflite else describe_operators
    print("\n".join(describe(arguments.pattern)))
    return 0
