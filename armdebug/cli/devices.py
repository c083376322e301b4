"""`armdebug devices`."""

import argparse

EXAMPLE = "PYOPENCL_CTX=1:0 armdebug devices"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def main(arguments: argparse.Namespace) -> int:
    from armdebug.reports.devices import describe_backends

    print("\n".join(describe_backends()))
    return 0
