"""A file to read at any offset, whatever form it came in."""

import bz2
import codecs
import gzip
import lzma
import os
import stat
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BufferedIOBase, BufferedReader, RawIOBase
from pathlib import Path
from typing import Any

from armdebug.dumps.problems import DamageError, DumpError, Problem

MAX_UNPACKED_BYTES = 64 << 30
#: Files of a tensor's bytes alone, which may begin with anything.
RAW_SUFFIXES = (".bin", ".raw", ".dat")
#: What the standard library's decompressors raise for a file that is cut off or damaged.
UNPACKING_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError)

_CHUNK = 1 << 20
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[Any], BufferedIOBase]]] = {
    "gzip": (b"\x1f\x8b", gzip.open),
    "xz": (b"\xfd7zXZ\0", lzma.open),
    "bzip2": (b"BZh", bz2.open),
}


class Source:
    """An open file. A pipe, or compressed or UTF-16 text, is first copied to a temporary file."""

    def __init__(self, path: Path | Iterable[bytes], label: str | None = None):
        """`path` may also be the file's content, in pieces."""
        self.label = label or ("standard input" if path == Path("-") else str(path))
        self.problems: list[Problem] = []
        self.is_raw = self.label.lower().endswith(RAW_SUFFIXES)
        if not isinstance(path, Path):
            self._spool(path)
        elif path == Path("-"):
            if sys.stdin.isatty():
                raise DumpError("standard input is a terminal: pipe a dump into it, or name one")
            self._spool(_chunks(sys.stdin.buffer))
        else:
            with path.open("rb") as file:
                if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    self._adopt(file.fileno())
                else:
                    self._spool(_chunks(file))
        if self.is_raw:
            return
        for name, (magic, decompressor) in _COMPRESSIONS.items():
            if self.starts_with(magic):
                self._spool(self._unpacked(name, decompressor(self.reader())))
        if self.starts_with(codecs.BOM_UTF16_LE):  # PowerShell's `>`
            text = codecs.iterdecode(_chunks(self.reader()), "utf-16", "replace")
            self._spool(map(str.encode, text))

    def starts_with(self, prefix: bytes, offset: int = 0) -> bool:
        return os.pread(self.descriptor, len(prefix), offset) == prefix

    def reader(self) -> BufferedReader:
        """A file object at the start, whose position no other thread or process shares."""
        return BufferedReader(_Cursor(self.descriptor))

    def check_unchanged(self) -> None:
        """Refuse a file that was written anew. One that only grew is a log still running."""
        now = os.fstat(self.descriptor)
        if now.st_mtime_ns != self._modified and now.st_size <= self.size:
            raise DamageError("the file was written again after it was opened")

    def _adopt(self, descriptor: int) -> None:
        self.descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self.descriptor)
        status = os.fstat(descriptor)
        self.size, self._modified = status.st_size, status.st_mtime_ns

    def _spool(self, pieces: Iterable[bytes]) -> None:
        with tempfile.TemporaryFile() as file:
            for piece in pieces:
                file.write(piece)
                require_within_limit(file.tell(), self.label)
            file.flush()
            self._adopt(file.fileno())

    def _unpacked(self, name: str, file: BufferedIOBase) -> Iterator[bytes]:
        try:
            yield from _chunks(file)
        except UNPACKING_ERRORS:
            self.problems.append(Problem(f"{self.label}: the {name} file is cut off or damaged"))


class _Cursor(RawIOBase):
    """Reads at its own position. A descriptor's position is shared across a fork."""

    def __init__(self, descriptor: int):
        self._descriptor, self._position = os.dup(descriptor), 0
        weakref.finalize(self, os.close, self._descriptor)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            offset += os.fstat(self._descriptor).st_size
        elif whence == os.SEEK_CUR:
            offset += self._position
        if offset < 0:
            raise OSError("a position before the start of the file")
        self._position = offset
        return offset


def require_within_limit(size: int, label: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        limit = f"{MAX_UNPACKED_BYTES >> 30} GiB"
        raise DumpError(f"{label}: over the limit of {limit}: save it unpacked")


def _chunks(file: Any) -> Iterator[bytes]:
    """What has come so far, so that a damaged end loses nothing before it."""
    return iter(partial(file.read1, _CHUNK), b"")
