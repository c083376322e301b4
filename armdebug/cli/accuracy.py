"""`armdebug accuracy`."""

import argparse
from pathlib import Path

from armdebug.cli import data_flags, flags, reporting

EXAMPLE = "armdebug accuracy float.tflite int8.tflite -d photos/ --std 255 --html a.html"

#: Each is a flag, and a function `to_<format>` of `armdebug.reports.accuracy.files`.
_FORMATS = {
    "html": "write a page with plots, which works offline",
    "json": "write JSON; FILE - is standard output, for all of these",
    "csv": "write the table of layers, for a spreadsheet",
    "keep_in_float": "write the layers to keep in float, as ai-edge-quantizer's recipe "
    "or as ONNX Runtime's nodes_to_exclude",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "armdebug accuracy FLOAT [QUANTIZED] -d DATA [options]"
    parser.add_argument(
        "models",
        nargs="*",
        metavar="FLOAT [QUANTIZED]",
        help=".tflite or .onnx; a float model alone is compared with itself in float16",
    )
    data_flags.add_arguments(parser, "the float model's inputs", required=True)
    flags.add_shapes(parser, "(default: the model's, or the data's)")
    parser.add_argument(
        "-x", "--subgraph-number", type=int, default=0, metavar="N", help="(default: 0)"
    )
    parser.add_argument(
        "--trials",
        type=flags.positive,
        metavar="N",
        help="measure harm and gains on N inputs (default: 8 to 64, by the model's size)",
    )
    group = parser.add_argument_group("results")
    group.add_argument("--all", action="store_true", help="list every layer, in the model's order")
    reporting.add_destinations(group, _FORMATS)


def main(arguments: argparse.Namespace) -> int:
    from armdebug.api import accuracy
    from armdebug.formats.format import FORMATS
    from armdebug.reports.accuracy import files
    from armdebug.reports.accuracy.text import accuracy_lines
    from armdebug.reports.terminal import progress
    from workloads.errors import require

    # `-d` takes every word after it, the models too if they come last.
    data = arguments.input_tensor_data
    models = [*arguments.models, *(word for word in data if Path(word).suffix[1:] in FORMATS)]
    arguments.input_tensor_data = [word for word in data if word not in models]
    require(len(models) in (1, 2), "name the float model, and then the quantized one")
    reporting.check_destinations(arguments, *models, *data_flags.files(arguments))
    report = accuracy(
        models[0],
        models[1] if models[1:] else None,
        arguments.input_tensor_data,
        **data_flags.scaling(arguments),
        shapes=arguments.input_tensor_shape,
        subgraph=arguments.subgraph_number,
        trials=arguments.trials,
        progress=lambda items, weigh: progress(items, "measuring", weigh),
    )
    reporting.write_results(
        arguments,
        lambda: print("\n".join(accuracy_lines(report, arguments.all))),
        lambda format: getattr(files, f"to_{format}")(report),
    )
    return 0
