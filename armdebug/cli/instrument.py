"""`armdebug instrument`."""

import argparse
from pathlib import Path

from armdebug.cli import flags

EXAMPLE = "armdebug instrument model.tflite tapped.tflite --layers 'Conv2D*'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=".tflite or .onnx")
    parser.add_argument("out", type=Path, metavar="OUT", help="the new model, of the same kind")
    flags.add_layers(parser, "only these layers, or with a leading ! all but these")
    parser.add_argument("-T", "--runtime", help="the runtime that will run it, if we know that one")
    flags.add_shapes(parser, "(default: the model's)")
    flags.add_subgraph(parser)


def main(arguments: argparse.Namespace) -> int:
    from armdebug.api import instrument
    from armdebug.reports.terminal import reader_may_leave, table

    slots = instrument(
        arguments.model,
        arguments.out,
        layers=arguments.layers,
        runtime=arguments.runtime,
        shapes=arguments.input_tensor_shape,
        subgraph=arguments.subgraph_number,
    )
    rows = (
        (str(place), slot.layer.name, slot.tensor[1] if slot.tensor else "", str(slot.info))
        for place, slot in enumerate(slots)
    )
    with reader_may_leave():
        print(*table(("Output", "Layer", "Tensor", "Type"), rows, "><<<"), sep="\n")
    return 0
