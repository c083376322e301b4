"""The command line.

Each command is the module of its name, with `EXAMPLE`, `add_arguments(parser)` and
`main(arguments) -> exit status`. Only the one asked for is imported, and it imports the rest of the
package inside `main`, so that `--help` answers at once.
"""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

COMMANDS = {
    "run": "run a model, and dump the output of every layer",
    "check": "find the faulty layer in a dump, or in a run on a device",
    "diff": "compare two dumps layer by layer",
    "accuracy": "find the layers whose quantization harms the outputs",
    "instrument": "write a model whose outputs are its tensors, for an app of your own",
    "audit": "find a runtime's defects, by running many small models on it",
    "ls": "list the tensors of a dump",
    "show": "show one tensor of a dump",
    "convert": "write a dump as .npz, a folder or a log",
    "devices": "list the backends and OpenCL devices",
    "ops": "list the operators, by backend and data type",
    "demo": "plant a fault in a small network and find it",
}
TROUBLE = 2

_TRUTHS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(TROUBLE, f"{self.prog}: {message} (see {self.prog} --help)\n")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """ExecuteNetwork lets a switch be written `--switch=true` or `--switch=false`."""
        switches = {flag for x in self._actions if x.const is True for flag in x.option_strings}
        words = []
        for word in args:
            flag, _, value = word.partition("=")
            if flag not in switches or value.lower() not in _TRUTHS:
                words.append(word)
            elif _TRUTHS[value.lower()]:
                words.append(flag)
        return super().parse_known_args(words, namespace)


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="armdebug",
        description="Find the layer where a network goes wrong on an Arm device, and why.",
        epilog="Exit status: 0 nothing wrong, 1 a difference or fault found, 2 trouble.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if name in words[:1]:
            module = import_module(f"armdebug.cli.{name}")
            module.add_arguments(command)
            command.epilog = f"example:\n  {module.EXAMPLE}"
            command.set_defaults(main=module.main)
    arguments = parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version

        print(f"armdebug {version('armdebug')}")
        parser.exit()
    if "main" not in arguments:
        parser.error("name a command")
    return arguments


def main(words: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Trouble is one line on stderr."""
    arguments = parse(sys.argv[1:] if words is None else words)
    from armdebug.plugins import load_plugins
    from armdebug.reports.notices import printable, show_notices
    from workloads.errors import Error

    status = 0
    try:
        with show_notices(getattr(arguments, "log_level", "warning")):
            load_plugins()
            status = int(arguments.main(arguments))
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return status
    except KeyboardInterrupt:
        return 130
    except Error as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "out of memory"
    print(f"armdebug: {printable(message)}", file=sys.stderr)
    return TROUBLE


def script() -> NoReturn:
    """The `armdebug` program. Collecting and tearing down Numba's objects would double its time."""
    gc.set_threshold(200_000, 50, 100)
    if sys.stdout is None:  # closed, by `>&-`
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115, PTH123
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = main()
    except Exception:  # a bug of ours is trouble too: Python's status 1 would mean "fault found"
        sys.excepthook(*sys.exc_info())
        status = TROUBLE
    sys.stderr.flush()
    os._exit(status)
