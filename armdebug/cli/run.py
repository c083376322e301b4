"""`armdebug run`."""

import argparse

from armdebug.cli.run_flags import add_arguments as add_arguments
from armdebug.cli.run_flags import ignored

EXAMPLE = "armdebug run -m model.tflite -c GpuAcc,CpuRef -d input.npy --dump-dir gpu"


def main(arguments: argparse.Namespace) -> int:
    from armdebug.cli.job import Job

    return Job(arguments, ignored(arguments)).run()
