"""The flags that name a target. `run`, `check` and `audit` share them."""

import argparse
from typing import TYPE_CHECKING, Any, cast

from armdebug.cli.flags import add_list, add_switch, positive

if TYPE_CHECKING:
    from armdebug.runtimes.target import Target, TargetOptions

RUNTIMES = "armnn, tflite, xnnpack, litert-gpu, tflite-micro or onnxruntime"


def add_target_arguments(
    parser: argparse.ArgumentParser, *, runtimes: str = RUNTIMES, timeout: str = "600"
) -> None:
    group = parser.add_argument_group("the target: a runtime, and the device that it is on")
    group.add_argument("-T", "--runtime", "--tflite-executor", metavar="RUNTIME", help=runtimes)
    add_list(group, "-c", "--compute", "BACKENDS", "its backends or providers, by preference")
    group.add_argument(
        "--on",
        metavar="DEVICE",
        help="ssh://[USER@]HOST[:PORT] or adb[:SERIAL] (default: this machine)",
    )
    group.add_argument(
        "--via",
        metavar="COMMAND",
        help="any other program, as 'COMMAND {model} {inputs} {outputs}'",
    )
    add_switch(group, "--fp16-turbo-mode", "--fp16", help="run float32 layers in float16")
    group.add_argument(
        "--timeout",
        type=positive,
        metavar="SECONDS",
        help=f"for one run of a model (default: {timeout})",
    )


def target_options(arguments: argparse.Namespace) -> "TargetOptions":
    """The flags that were given, as the keywords of the Python functions."""
    options: Any = {
        "runtime": arguments.runtime,
        "backends": arguments.compute,
        "on": arguments.on,
        "via": arguments.via,
        "fp16": arguments.fp16_turbo_mode,
        "timeout": arguments.timeout,
    }
    return cast("TargetOptions", {key: value for key, value in options.items() if value})


def target_of(arguments: argparse.Namespace) -> "Target | None":
    """The target that the flags name, if there are any."""
    from armdebug.runtimes.target import Target

    options = target_options(arguments)
    return Target(**options) if options else None
