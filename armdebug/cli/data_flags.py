"""`-d`, `--mean` and `--std`, which `run`, `check` and `accuracy` share."""

import argparse
import os
from pathlib import Path
from typing import Any


class _Files(argparse.Action):
    """Words as the shell expands them, or with commas between them as ExecuteNetwork takes them."""

    def __call__(self, _: Any, arguments: argparse.Namespace, words: Any, flag: Any = None) -> None:
        files = [file for word in words for file in _split(word)]
        setattr(arguments, self.dest, [*getattr(arguments, self.dest), *files])
        if words[1:]:
            arguments.last_data_words = words


def _split(word: str) -> list[str]:
    if os.path.lexists(word):
        return [word]
    return [part.strip() for part in word.split(",") if part.strip()]


def add_arguments(group: argparse._ActionsContainer, help: str, *, required: bool = False) -> None:
    group.add_argument(
        "-d",
        "--input-tensor-data",
        action=_Files,
        nargs="+",
        default=[],
        required=required,
        metavar="DATA",
        help=f"{help}: .npy, .npz, .bin, text or pictures; a folder, a glob or a dump",
    )
    group.add_argument(
        "--mean", type=_numbers, metavar="M", help="subtract this from the data; or R,G,B"
    )
    group.add_argument("--std", type=_numbers, metavar="S", help="then divide by this; or R,G,B")
    group.set_defaults(last_data_words=[])


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.strip("[]()").replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 127.5, got {text!r}") from None


def scaling(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"mean": arguments.mean, "std": arguments.std}


def files(arguments: argparse.Namespace) -> list[Path]:
    """Every file that `-d` may stand for, so that no result is written over one."""
    from armdebug.run.data.files import candidates

    return [file for word in arguments.input_tensor_data for file in candidates(word)]


def take_last(arguments: argparse.Namespace) -> str | None:
    """Take back the word that ends `-d in.txt device.log`, which is no data.

    After the shell's expansion of a glob, the last word is like the others, and stays.
    """
    if not arguments.last_data_words:
        return None
    from armdebug.run.data.files import PICTURES

    *others, last = map(Path, arguments.last_data_words)
    is_alike = all((path.parent, path.suffix) == (last.parent, last.suffix) for path in others)
    if last.suffix.lower() in PICTURES or (is_alike and others[1:]):
        return None
    word: str = arguments.last_data_words[-1]
    parts, data = _split(word), arguments.input_tensor_data
    end = max(n for n in range(len(data) + 1) if data[n - len(parts) : n] == parts)
    del data[end - len(parts) : end]
    return word
