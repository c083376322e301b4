"""A distinct, readable and safe file name for every record."""

import re
from collections import Counter

from armdebug.dumps.record import Record
from armdebug.dumps.text.copies import copy_name

_MAX_BYTES = 255
_MAX_CHANGED_BYTES = 100
# Every changed name has a "~" and no plain one does, so a plain name is never taken by another.
_UNSAFE = re.compile(r"^[. -]|[^\w !#$%&'()+,.:;=@\[\]^{}-]")
_NOT_PORTABLE = re.compile(r"^[.-]|[^A-Za-z0-9_.-]")


def inference_of(file: str) -> int:
    """The inference that a file's name tells, for files that were parted from their manifest."""
    match = re.search(r"~inference([0-9]{1,9})[~.]", file)
    return int(match[1]) if match else 0


def can_name_a_file(name: str, is_accelerated: bool) -> bool:
    """Whether Arm NN's `-F`, which changes no name, can write a file for a layer."""
    printed = copy_name(name, 0) if is_accelerated else name
    return "/" not in name and len(f"{printed}.numpy".encode(errors="replace")) <= _MAX_BYTES


def copied_names(file: str) -> list[str]:
    """What a copy to a file system that has no `:` may have made of a file's name."""
    return [file.replace(":", other) for other in ("_", "-", "%3A", "\uf03a")]


class FileNames:
    """Hands out names that differ even on a file system that ignores case or has no `:`."""

    def __init__(self, suffix: str):
        self._suffix = suffix
        self._plain: set[str] = set()
        self._changed: Counter[str] = Counter()

    def choose(self, record: Record, *, portable: bool = False) -> str:
        """`<layerName>` and the suffix where that will do. `portable` suits any file system."""
        stem = (_NOT_PORTABLE if portable else _UNSAFE).sub("_", record.name) or "unnamed"
        tags = f"~slot{record.slot}" if record.slot else ""
        tags += f"~inference{record.inference}" if record.inference else ""
        name = stem + tags + self._suffix
        is_plain = stem == record.name and stem.isascii() and len(name) <= _MAX_BYTES
        if is_plain and not portable and _folded(name) not in self._plain:
            self._plain.add(_folded(name))
            return name
        changed = stem.encode()[:_MAX_CHANGED_BYTES].decode(errors="ignore") + tags
        self._changed[_folded(changed)] += 1
        return f"{changed}~{self._changed[_folded(changed)]}{self._suffix}"


def _folded(name: str) -> str:
    return name.casefold().replace(":", "_")
