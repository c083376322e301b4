"""`armdebug audit`."""

import argparse
from contextlib import closing
from pathlib import Path

from armdebug.cli.flags import add_shapes, add_subgraph
from armdebug.cli.reporting import add_destinations, check_destinations, write_results
from armdebug.cli.target_flags import add_target_arguments, target_options

EXAMPLE = "armdebug audit -T armnn -c GpuAcc --on ssh://board --minutes 10 -o defects"
_FORMATS = {
    "json": "write JSON; FILE - is standard output",
    "html": "write a page, which works offline",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser, timeout="ten times what most take")
    group = parser.add_argument_group("the cases")
    group.add_argument("-m", "--model-path", metavar="MODEL", help="try only this model's layers")
    add_shapes(group, "(default: the model's)")
    add_subgraph(group)
    group.add_argument(
        "--ops",
        action="append",
        default=[],
        metavar="GLOB",
        help="try only these operators, as `armdebug ops` names them; may be repeated",
    )
    group.add_argument(
        "--minutes", type=float, metavar="N", help="how long to take (default: 5, or 1 with --ops)"
    )
    group.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    group = parser.add_argument_group("results")
    group.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        help="a new or empty folder for the reproducers (default: a temporary one)",
    )
    add_destinations(group, _FORMATS)


def main(arguments: argparse.Namespace) -> int:
    from armdebug.api import audit
    from armdebug.reports.audit import files
    from armdebug.reports.audit.terminal import ProgressLine, audit_lines
    from armdebug.reports.repro import require_free

    if arguments.output:  # the other results may be meant to go in it
        require_free(arguments.output)
        arguments.output.mkdir(parents=True, exist_ok=True)
    check_destinations(arguments, arguments.model_path)
    with closing(ProgressLine()) as progress:
        report = audit(
            model=arguments.model_path,
            ops=arguments.ops,
            minutes=arguments.minutes,
            seed=arguments.seed,
            output=arguments.output,
            shapes=arguments.input_tensor_shape,
            subgraph=arguments.subgraph_number,
            progress=progress,
            **target_options(arguments),
        )
    write_results(
        arguments,
        lambda: print(*audit_lines(report), sep="\n"),
        lambda format: getattr(files, f"to_{format}")(report),
    )
    return report.exit_status()
