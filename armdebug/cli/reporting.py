"""The flags and the output that `diff`, `check` and `accuracy` share."""

import argparse
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from armdebug.reports.report import Report

#: Each is a flag, and a module of `armdebug.reports` with a function `to_<format>`.
_FORMATS = {
    "html": "write a page with plots and heatmaps, which works offline",
    "json": "write JSON; FILE - is standard output, for all of these",
    "csv": "write the table of layers, for a spreadsheet",
    "model_explorer": "write each node's error, for Model Explorer",
}
_STANDARD = Path("-")


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("results")
    group.add_argument("--exact", action="store_true", help="exit 0 only if all is identical")
    group.add_argument("--all", action="store_true", help="list every tensor, with all its metrics")
    add_destinations(group, _FORMATS)


def add_destinations(group: argparse._ArgumentGroup, formats: dict[str, str]) -> None:
    """A flag for each kind of file that results can go to."""
    for format, summary in formats.items():
        group.add_argument(f"--{format.replace('_', '-')}", type=Path, metavar="FILE", help=summary)
    group.set_defaults(formats=list(formats))


def check_destinations(arguments: argparse.Namespace, *sources: str | Path | None) -> None:
    """Call this before the work. `sources` are the dumps and other files that it will read."""
    from armdebug.dumps.folder import default_folder
    from armdebug.reports.destinations import require_writable
    from armdebug.run.inputs import require_replaceable
    from workloads.errors import require

    paths = list(_destinations(arguments).values())
    require(paths.count(_STANDARD) < 2, "only one result can go to standard output")
    files = [path for path in paths if path != _STANDARD]
    # Output files are joined by commas.
    names = [name for x in filter(None, sources) for name in (str(x), *str(x).split(",")) if name]
    named = [Path("/dev/stdin" if name == "-" else name) for name in names]
    runs = default_folder().parent.glob(f"{default_folder().name}*") if files else ()
    require_writable(files, [*named, *filter(Path.is_dir, runs)])
    require_replaceable(files, kept_suffixes=[".npy"])


def deliver(report: "Report", arguments: argparse.Namespace) -> int:
    """Print the report, write the files asked for, and return the exit status."""
    from armdebug.reports.comparison import print_comparison

    if report.network and report.network.model:  # a manifest may have named it
        check_destinations(arguments, report.network.model.path)
    write_results(
        arguments,
        lambda: print_comparison(report, everything=arguments.all),
        lambda format: getattr(import_module(f"armdebug.reports.{format}"), f"to_{format}")(report),
    )
    return report.exit_status(arguments.exact)


def write_results(
    arguments: argparse.Namespace, show: Callable[[], None], render: Callable[[str], str]
) -> None:
    """Call `show`, unless a file goes to standard output, and write what `render` gives."""
    from armdebug.reports.destinations import write_whole
    from armdebug.reports.terminal import reader_may_leave

    destinations = _destinations(arguments)
    try:
        with reader_may_leave():
            if _STANDARD not in destinations.values():
                show()
                sys.stdout.flush()
    finally:  # trouble with standard output must not cost the files
        for format, path in sorted(destinations.items(), key=lambda item: item[1] == _STANDARD):
            content = (render(format).removesuffix("\n") + "\n").encode()
            with reader_may_leave():
                if path == _STANDARD:
                    sys.stdout.buffer.write(content)
                else:
                    write_whole(path, content)


def _destinations(arguments: argparse.Namespace) -> dict[str, Path]:
    return {format: path for format in arguments.formats if (path := getattr(arguments, format))}
