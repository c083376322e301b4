"""`armdebug check`."""

import argparse
import logging
from pathlib import Path
from typing import Any

from armdebug.cli import data_flags, flags, reporting
from armdebug.cli.target_flags import add_target_arguments, target_of, target_options

log = logging.getLogger(__name__)

EXAMPLE = """\
armdebug check -m model.tflite -d input.npy -T litert-gpu --on ssh://board
  armdebug check -m model.tflite device.log --repro bug/"""

_CONFIRMATIONS = {
    True: ", and its model shows the fault on the target",
    False: ", but its model does not show the fault on the target: send the whole model too",
    None: "",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "armdebug check [-m MODEL] [DUMP] [-d DATA] [TARGET] [options]"
    parser.add_argument(
        "dump",
        nargs="?",
        metavar="DUMP",
        help="a folder, log, .gz or .npz, output files, or - (default: the folder of run -F)",
    )
    add_model_arguments(parser)
    data_flags.add_arguments(parser, "the inputs that the run should have had")
    parser.add_argument(
        "--repro", type=Path, metavar="DIR", help="write a bug report for the vendor"
    )
    add_target_arguments(parser)
    reporting.add_output_arguments(parser)


def add_model_arguments(parser: argparse.ArgumentParser, action: str = "store") -> None:
    """The flags that say what was run. `diff` has them too, and its `-m` may be repeated."""
    parser.add_argument(
        "-m",
        "--model-path",
        action=action,
        metavar="MODEL",
        help=".tflite or .onnx (default: the one that a manifest names)",
    )
    flags.add_shapes(parser, "(default: the model's, or where it leaves them open, the dump's)")
    flags.add_subgraph(parser, None, "the manifest's, or 0")
    flags.add_layers(parser, "only these layers, as given to run; '!NAME' leaves one unjudged")


def model_options(arguments: argparse.Namespace, label: str) -> dict[str, Any]:
    from armdebug.reports.terminal import progress

    return {
        "shapes": arguments.input_tensor_shape,
        "subgraph": arguments.subgraph_number,
        "layers": arguments.layers,
        "progress": lambda items, weigh: progress(items, label, weigh),
    }


def main(arguments: argparse.Namespace) -> int:
    from armdebug.api import check
    from armdebug.reports.repro import require_free, write_repro

    target = target_options(arguments)
    if not (target or arguments.dump):
        arguments.dump = data_flags.take_last(arguments)
    sources = arguments.model_path, arguments.dump, *data_flags.files(arguments)
    reporting.check_destinations(arguments, *sources)
    if arguments.repro:
        require_free(arguments.repro)
    options = model_options(arguments, "checking") | data_flags.scaling(arguments)
    report = check(
        arguments.model_path, arguments.dump, arguments.input_tensor_data, **options, **target
    )
    status = reporting.deliver(report, arguments)
    if arguments.repro and report.culprit and report.culprit.read_evidence:
        is_confirmed = write_repro(report, arguments.repro, target_of(arguments))
        log.warning("the bug report is in %s%s", arguments.repro, _CONFIRMATIONS[is_confirmed])
    elif arguments.repro:
        log.warning("no bug report was written, as no layer's kernel is at fault")
    return status
