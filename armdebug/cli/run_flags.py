"""The flags of `armdebug run`, which are ExecuteNetwork's and a few more."""

import argparse
from pathlib import Path

from armdebug.cli import data_flags
from armdebug.cli.flags import add_layers, add_list, add_shapes, add_subgraph, add_switch, positive
from armdebug.cli.target_flags import RUNTIMES, add_target_arguments

#: ExecuteNetwork's flags that mean nothing here. A command line from a device may keep them.
IGNORED = [
    ("-l", "--dequantize-output"),
    ("-q", "--quantize-input"),
    ("-f", "--model-format"),
    ("-y", "--input-type"),
    ("-z", "--output-type"),
    ("-r", "--threshold-time"),
    ("-R", "--reuse-buffers"),
    ("-b", "--dynamic-backends-path"),
    ("-n", "--concurrent"),
    ("-P", "--thread-pool-size"),
    ("-D", "--armnn-tflite-delegate"),
    ("-a", "--enable-external-profiling"),
    ("--infer-output-shape",),
    ("--allow-expanded-dims",),
    ("--bf16-turbo-mode",),
    ("--enable-fast-math",),
    ("--import-inputs-if-aligned",),
    ("--tuning-level",),
    ("--tuning-path",),
    ("--MLGOTuningFilePath",),
    ("--save-cached-network",),
    ("--cached-network-filepath",),
    ("--serialize-to-armnn",),
    ("-g", "--file-only-external-profiling"),
    ("-j", "--outgoing-capture-file"),
    ("-k", "--incoming-capture-file"),
    ("-u", "--counter-capture-period"),
    ("--timeline-profiling",),
    ("--file-format",),
]
_LEVELS = ("debug", "info", "warning", "error")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "armdebug run -m MODEL [-d DATA] [TARGET] [-p | -F] [options]"
    _add_running(parser.add_argument_group("what to run"))
    add_target_arguments(parser, runtimes=f"{RUNTIMES} (default: our CpuRef and GpuAcc)")
    _add_dumping(parser.add_argument_group("dumping every tensor"))
    _add_results(parser.add_argument_group("results"))
    _add_comparing(parser.add_argument_group("comparing, layer by layer"))
    for flags in IGNORED:
        parser.add_argument(*flags, nargs="?", const=True, dest=flags[-1], help=argparse.SUPPRESS)


def ignored(arguments: argparse.Namespace) -> list[str]:
    """The flags given that have no effect."""
    return [flags[-1] for flags in IGNORED if getattr(arguments, flags[-1]) is not None]


def _add_running(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "-m", "--model-path", required=True, metavar="MODEL", help=".tflite or .onnx"
    )
    data_flags.add_arguments(group, "the inputs")
    add_list(group, "-i", "--input-name", "NAMES", "the inputs, in the order of -d and -s")
    add_shapes(group, "(default: the model's, or the data's)")
    add_subgraph(group)
    group.add_argument(
        "-I", "--iterations", type=positive, metavar="N", help="(default: one per set of inputs)"
    )
    add_switch(group, "--parse-unsupported", help=argparse.SUPPRESS)
    group.add_argument(
        "--number-of-threads", type=int, default=0, metavar="N", help="(default: one per core)"
    )


def _add_dumping(group: argparse._ArgumentGroup) -> None:
    add_switch(group, "-p", "--print-intermediate-layers", help="to stdout")
    add_switch(
        group,
        "-F",
        "--print-intermediate-layers-to-file",
        help="to ArmNNIntermediateLayerOutputs in the temporary directory",
    )
    group.add_argument("--dump-dir", type=Path, metavar="DIR", help="to this folder; implies -F")
    group.add_argument(
        "--dump-format", choices=("text", "npy"), default="text", help="npy is lossless; implies -F"
    )
    add_layers(group, "only these layers, or with a leading ! all but these")


def _add_results(group: argparse._ArgumentGroup) -> None:
    add_list(group, "-w", "--write-outputs-to-file", "FILES", "a .npy or text file per output")
    add_list(group, "-o", "--output-name", "NAMES", "the outputs to print and write, in order")
    add_switch(group, "-N", "--do-not-print-output", help="print neither outputs nor network info")
    add_switch(group, "-e", "--event-based-profiling", help="print the profile as Arm NN's JSON")
    add_switch(group, "--output-network-details", help="add each layer's details to the profile")
    add_switch(group, "--output-network-details-only", help="print those details alone")
    group.add_argument("--trace", type=Path, metavar="FILE", help="write the profile for Perfetto")
    add_switch(group, "-v", "--visualize-optimized-model", help="write the graph to <model>.dot")
    group.add_argument(
        "--log-level",
        type=str.lower,
        choices=_LEVELS,
        default="warning",
        metavar="LEVEL",
        help="info logs each workload's parameters on stderr",
    )


def _add_comparing(group: argparse._ArgumentGroup) -> None:
    add_switch(group, "-A", "--compare-with-tflite", help="with LiteRT, or with ONNX Runtime")
    add_list(group, "-B", "--compare-output-with-backend", "BACKENDS", "with other backends")
    add_list(group, "-C", "--compare-output", "FILES", "with files that -w wrote, or with a dump")
