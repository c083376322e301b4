"""A distinct, readable and safe file name for every record."""

import re
from collections import Counter

from armdebug.dumps.record import Record

_MAX_BYTES = 255
_MAX_CHANGED_BYTES = 100
# Every changed name has a "~" and no plain one does, so a plain name is never taken by another.
_UNSAFE = re.compile(r"^[. -]|[^\w !#$%&'()+,.:;=@\[\]^{}-]")
_NOT_PORTABLE = re.compile(r"^[.-]|[^A-Za-z0-9_.-]")


class FileNames:
    """Hands out names that differ even on a file system that ignores case."""

    def __init__(self, suffix: str):
        self._suffix = suffix
        self._uses: Counter[str] = Counter()

    def choose(self, record: Record, *, portable: bool = False) -> str:
        """`<layerName>` and the suffix where that will do. `portable` suits any file system."""
        stem = (_NOT_PORTABLE if portable else _UNSAFE).sub("_", record.name) or "unnamed"
        tags = f"~slot{record.slot}" if record.slot else ""
        tags += f"~inference{record.inference}" if record.inference else ""
        plain = stem + tags
        if stem == record.name and stem.isascii() and not self._uses[plain.casefold()]:
            self._uses[plain.casefold()] = 1
            if len(plain + self._suffix) <= _MAX_BYTES:
                return plain + self._suffix
        changed = stem.encode()[:_MAX_CHANGED_BYTES].decode(errors="ignore") + tags
        self._uses[changed.casefold()] += 1
        return f"{changed}~{self._uses[changed.casefold()]}{self._suffix}"
